"""`hookledger subscribers import`."""

import contextlib
import functools
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from hookledger.cli.connecting import Json, with_client
from hookledger.cli.imports import cells, descriptions, legacy, rates, secrets_file
from hookledger.cli.imports.cells import BadCell
from hookledger.cli.imports.columns import TENANT_HINT, Columns, squashed
from hookledger.cli.imports.importer import Importer, Item, Readers, RowRejected, Send, read_cells
from hookledger.cli.imports.options import (
    AllowNoTenant,
    DryRun,
    Encoding,
    File,
    FileFormat,
    Ignored,
    Renamed,
    Tenant,
    renamed_columns,
)
from hookledger.cli.imports.ownership import Ownership
from hookledger.cli.imports.rows import Row
from hookledger.cli.output import Failure
from hookledger.client import ApiError, Client
from hookledger.views import BodyFormat, Fault, SignatureScheme


def _destination(value: Any) -> msgspec.Raw:
    if str(cells.scalar(value)).lower().startswith(("http://", "https://")):
        raise BadCell("holds a URL; give --read-column destination=url")
    return cells.json_object(value)


def _tls(value: Any) -> dict[str, Any] | None:
    """A list of subscribers shows `expires_at`, which the API takes from the certificate."""
    if (given := cells.removable_object(value)) is None:
        return None
    members = msgspec.json.decode(given, type=dict[str, Any])
    return {name: one for name, one in members.items() if name != "expires_at"}


READERS: Readers = {
    "id": cells.name,
    "url": cells.name,
    "destination": _destination,
    "oauth2": cells.removable_object,
    "tls": _tls,
    "asymmetric_signature": cells.flag,
    "tenant": cells.name,
    "topics": cells.names,
    "all_topics": cells.flag,
    "keys": cells.names,
    "event_types": cells.names,
    "headers": cells.json_object,
    "status": cells.status,
    "secret": cells.secret,
    **legacy.READERS,
    "rate_limit": rates.rate_limit,
    # Svix's newer name for it. Its lists can have both.
    "throttle_rate": rates.rate_limit,
    "ordered": cells.flag,
    "description": cells.description,
    "metadata": cells.metadata,
    # Other senders have one of these in place of a status.
    "disabled": cells.flag,
    "enabled": cells.flag,
}
DESCRIBING = ("description", "metadata")
LISTS = ("topics", "keys", "event_types")
ALIASES = {
    "subscriber_id": "id",
    "tenant_id": "tenant",
    "topic": "topics",
    "key": "keys",
    **dict.fromkeys(["event_type", "enabled_events", "filter_types"], "event_types"),
    **dict.fromkeys(["active", "is_active"], "enabled"),
    **dict.fromkeys(["rate_limit_per_second", "requests_per_second", "rps"], "rate_limit"),
    **dict.fromkeys(["is_ordered", "in_order"], "ordered"),
    **legacy.ALIASES,
}
UNITS = dict.fromkeys(["rate_limit", "throttle_rate"], "requests a second")
# For each field, what the name of an unknown column may contain if it is meant for that field.
HINTS = {
    "tenant": TENANT_HINT,
    **legacy.HINTS,
    "keys": "key|filter|follow|channel",
    "event_types": "event|type",
    "headers": "header|auth|token|password",
    "status": "stat|active|enable|disable|pause|delet|archiv|suspend|block|unsub",
    "secret": "secret|sign(?!up|edup)|hmac",
    "rate_limit": "^(max)?(rate|limit)|ratelimit|throttl|[rq]p[sm]$|per(sec|min|hour)",
    "ordered": "ordered|ordering|inorder|fifo|sequential",
}
DESCRIPTIVE = descriptions.headings(
    f"{descriptions.OF_AN_ACCOUNT} object (api)?version livemode (last)?(success|failure)(count|at)"
)


@with_client
def import_subscribers(
    client: Client,
    file: File,
    dry_run: DryRun = False,
    tenant: Tenant = None,
    allow_no_tenant: AllowNoTenant = False,
    topic: Annotated[
        list[str] | None, typer.Option(help="A topic for rows that give no topics. Repeatable.")
    ] = None,
    body: Annotated[BodyFormat | None, typer.Option(help="The body for rows that give none.")] = None,
    legacy_header: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="For rows that have a legacy_secret and no legacy_header."),
    ] = None,
    legacy_scheme: Annotated[
        SignatureScheme | None, typer.Option(help="For rows that have a legacy_secret and no legacy_scheme.")
    ] = None,
    secrets_out: Annotated[
        Path | None, typer.Option(help="Append each new subscriber's id and secret to this JSON Lines file.")
    ] = None,
    file_format: FileFormat = None,
    encoding: Encoding = "utf-8",
    ignore_column: Ignored = None,
    read_column: Renamed = None,
    json: Json = False,
) -> None:
    """Create or update subscribers from a file. A repeat rotates no secret, and enables nobody."""
    try:
        topics = [one for given in topic or () for one in cells.names(given)]
    except BadCell as error:
        raise Failure(f"--topic {error}") from None

    ownership = Ownership(client, tenant, allow_no_tenant=allow_no_tenant)
    defaults: Item = {name: value for name, value in (("topics", topics), ("body", body)) if value}
    shared_parts = legacy.shared_parts(legacy_header, legacy_scheme)

    def item_of(row: Row) -> Item:
        given = read_cells(row, READERS)
        item = defaults | given
        if given.get("all_topics") and "topics" not in given:
            item.pop("topics", None)
        legacy.gather(row, item, shared_parts)
        ownership.assign(row, item)
        is_blank = "topics" in row.headed and "topics" not in item and "all_topics" not in item
        if is_blank and item.get("tenant") and "id" in item and not _exists(client, item["id"]):
            raise RowRejected(Fault("topics", "is blank; list them, or set all_topics to take the tenant's"))
        if "throttle_rate" in item:
            rate = item.pop("throttle_rate")
            if item.setdefault("rate_limit", rate) != rate:
                raise RowRejected(Fault("rate_limit", "differs from throttle_rate; keep only one of them"))
        signs = [
            item.pop("status", None) == "disabled",
            item.pop("disabled", False),
            not item.pop("enabled", True),
        ]
        # `active` is never sent: a new subscriber is so anyway, and a disabled one must stay disabled.
        return item | {"status": "disabled"} if any(signs) else item

    renamed = renamed_columns(read_column, READERS)
    columns = Columns(
        list(READERS),
        ALIASES | renamed,
        ignore_column or (),
        HINTS,
        lists=LISTS,
        plural="subscribers",
        units=UNITS,
        exact=["legacy_secret"],
        descriptive=DESCRIPTIVE,
        only_in_rows=[name for name in READERS if name not in ("id", "url", "status", "topics", *DESCRIBING)],
        describing=[name for name in DESCRIBING if name not in map(squashed, renamed)],
    )
    with contextlib.ExitStack() as open_files:
        send: Send = functools.partial(client.put_subscribers, dry_run=dry_run)
        if secrets_out and not dry_run:
            send = open_files.enter_context(secrets_file.opened(client, secrets_out)).put_subscribers
        Importer(item_of, send, dry_run=dry_run, json=json).run(file, file_format, encoding, columns)


def _exists(client: Client, subscriber_id: str) -> bool:
    """A blank cell leaves an existing subscriber as it is, but would give a new one every topic."""
    try:
        client.subscriber(subscriber_id)
    except ApiError as error:
        if error.status not in (404, 422):
            raise
        return False
    return True
