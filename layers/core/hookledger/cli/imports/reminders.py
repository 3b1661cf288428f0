"""`hookledger reminders import`."""

import functools
from typing import Annotated

import typer

from hookledger.cli.connecting import Json, with_client
from hookledger.cli.imports import cells
from hookledger.cli.imports.cells import DateOrder, JsonInString
from hookledger.cli.imports.columns import Columns
from hookledger.cli.imports.importer import Importer, Item, Readers, RowRejected, read_cells
from hookledger.cli.imports.options import (
    DryRun,
    Encoding,
    File,
    FileFormat,
    Ignored,
    Renamed,
    renamed_columns,
)
from hookledger.cli.imports.rows import Row
from hookledger.cli.output import Failure
from hookledger.client import Client
from hookledger.model.zones import check_zone
from hookledger.views import Fault

HINTS = {
    "due_at": "^(time|hour|timeofday|duetime)$",
    "data": "data|payload|body",
    "timezone": "zone|tz|offset",
    "expires_at": "expir|until|deadline",
    "guarantee": "guarantee|once",
    "that a reminder was sent or cancelled": "stat|cancel|sent|fired|delet|done",
}
ALIASES = {"reminder_id": "id", "subscriber_id": "subscriber"}


@with_client
def import_reminders(
    client: Client,
    file: File,
    dry_run: DryRun = False,
    timezone: Annotated[str | None, typer.Option(help="The IANA zone of times that have no offset.")] = None,
    date_order: Annotated[
        DateOrder | None, typer.Option(help="How to read a date such as 01/02/2030.")
    ] = None,
    allow_past: Annotated[
        bool, typer.Option("--allow-past", help="Send at once what is over an hour late.")
    ] = False,
    file_format: FileFormat = None,
    encoding: Encoding = "utf-8",
    ignore_column: Ignored = None,
    read_column: Renamed = None,
    json_in_string: Annotated[
        JsonInString | None, typer.Option(help="Whether `data` that is a string holds JSON, or is text.")
    ] = None,
    json: Json = False,
) -> None:
    """Create or replace reminders from a file. A repeat sends nothing again, and revives nothing."""
    try:
        timezone = timezone and check_zone(timezone)
    except ValueError as error:
        raise Failure(f"--timezone {error}") from None
    moment = functools.partial(cells.moment, order=date_order)
    readers: Readers = {
        **dict.fromkeys(["id", "subscriber", "url", "type", "timezone"], cells.name),
        "due_at": moment,
        "expires_at": moment,
        "data": functools.partial(cells.payload, strings=json_in_string),
        "guarantee": cells.guarantee,
        "allow_past": cells.flag,
    }

    def item_of(row: Row) -> Item:
        item: Item = {"data": {}, "allow_past": allow_past, "timezone": timezone} | read_cells(row, readers)
        for name in ("due_at", "expires_at"):
            if name in item and item[name].tzinfo is None and not item["timezone"]:
                raise RowRejected(
                    Fault(name, "has no offset; add one, or a timezone column, or give --timezone")
                )
        return item

    send = functools.partial(client.put_reminders, dry_run=dry_run, keep_cancelled=True)
    columns = Columns(
        list(readers),
        ALIASES | renamed_columns(read_column, readers),
        ignore_column or (),
        HINTS,
        plural="reminders",
    )
    Importer(item_of, send, dry_run=dry_run, json=json).run(file, file_format, encoding, columns)
