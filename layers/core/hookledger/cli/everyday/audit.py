"""`hookledger audit`."""

import itertools
from datetime import datetime
from typing import Annotated

import typer

from hookledger.cli.connecting import Json, with_client
from hookledger.cli.everyday.keys import id_of_key
from hookledger.cli.options import Limit, time_of
from hookledger.cli.output import Failure, print_list, state
from hookledger.client import Client


def _instant(text: str) -> datetime:
    """The API takes no filter here, so it cannot be left to read the time."""
    given = time_of(text, ago=True)
    try:
        at = given if isinstance(given, datetime) else datetime.fromisoformat(text.upper())
    except ValueError:
        at = None
    if at is None or at.tzinfo is None:
        raise Failure("--since must be a span such as 3d, or a time with an offset such as 2030-01-21T09:00Z")
    return at


@with_client
def audit(
    client: Client,
    since: Annotated[
        str | None, typer.Option(help="A time with an offset, or a span before now such as 3d.")
    ] = None,
    key: Annotated[str | None, typer.Option(help="Only this key's: its id, itself, or `stack`.")] = None,
    action: Annotated[str | None, typer.Option(help="Only this action, such as get_secret.")] = None,
    target: Annotated[str | None, typer.Option(help="Only what was done to the thing with this id.")] = None,
    limit: Limit = None,
    json: Json = False,
) -> None:
    """List the changes that were made and the secrets that were read, newest first."""
    key = key and id_of_key(key)
    earliest = None if since is None else _instant(since)
    recent = itertools.takewhile(lambda one: earliest is None or one.at >= earliest, client.audit())
    print_list(
        (
            one
            for one in recent
            if key in (None, one.key) and action in (None, one.action) and target in (None, one.target)
        ),
        limit,
        json,
        ["Key", "Tenant", "At", "Action", "Target", "Outcome", "Address"],
        lambda one: (one.key, one.tenant, one.at, one.action, one.target, state(one.outcome), one.address),
    )
