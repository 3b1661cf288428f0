"""Importing subscribers and reminders: streamed, in batches, and safe to repeat."""

import codecs
import contextlib
import functools
import hashlib
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from hookledger.cli import cells, files, secrets_file
from hookledger.cli.cells import BadCell, DateOrder, JsonInString
from hookledger.cli.columns import Columns
from hookledger.cli.files import Format
from hookledger.cli.output import Failure, end, err, plain, print_json, say
from hookledger.cli.rows import BadFile, Row
from hookledger.cli.wiring import Json, with_client
from hookledger.client import Client
from hookledger.model import limits
from hookledger.model.zones import check_zone
from hookledger.views import Fault, Result

Item = dict[str, Any]
Readers = Mapping[str, Callable[[Any], Any]]
Send = Callable[[Sequence[Item]], list[Result]]

# Of a request's 6 MB. Lambda counts the body as a JSON string, or as base64.
BATCH_BYTES = 2_500_000


def _encoding(name: str) -> str:
    try:
        "".encode(name)
        return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name
    except LookupError:
        raise typer.BadParameter("is not an encoding") from None


File = Annotated[
    Path, typer.Argument(help="CSV, JSON or JSON Lines; - is standard input.", show_default=False)
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Check every row against the API, and store nothing.")
]
FileFormat = Annotated[
    Format | None, typer.Option("--format", help="If the file's name and start do not tell.")
]
Encoding = Annotated[str, typer.Option(callback=_encoding, help="The file's text encoding.")]
Ignored = Annotated[
    list[str] | None, typer.Option("--ignore-column", help="A column to leave out. Repeatable.")
]
Renamed = Annotated[
    list[str] | None,
    typer.Option("--read-column", metavar="COLUMN=FIELD", help="Read a column as this field. Repeatable."),
]

SUBSCRIBER_READERS: Readers = {
    "id": cells.name,
    "url": cells.name,
    "topics": cells.names,
    "keys": cells.names,
    "event_types": cells.names,
    "headers": cells.headers,
    "status": cells.status,
    "secret": cells.secret,
    # Other senders have one of these in place of a status.
    "disabled": cells.flag,
    "enabled": cells.flag,
}
SUBSCRIBER_LISTS = ("topics", "keys", "event_types")
SUBSCRIBER_ALIASES = {
    "subscriber_id": "id",
    "topic": "topics",
    "key": "keys",
    **dict.fromkeys(["event_type", "enabled_events", "filter_types"], "event_types"),
    **dict.fromkeys(["active", "is_active"], "enabled"),
}
SUBSCRIBER_HINTS = {
    "keys": "key|filter|follow|channel",
    "event_types": "event|type",
    "headers": "header|auth|token|password",
    "status": "stat|active|enable|disable|pause|delet|archiv|suspend|block|unsub",
    "secret": "secret|sign(?!up|edup)|hmac",
}
REMINDER_HINTS = {
    "due_at": "^(time|hour|timeofday|duetime)$",
    "data": "data|payload|body",
    "timezone": "zone|tz|offset",
    "expires_at": "expir|until|deadline",
    "guarantee": "guarantee|once",
    "that a reminder was sent or cancelled": "stat|cancel|sent|fired|delet|done",
}
REMINDER_ALIASES = {"reminder_id": "id", "subscriber_id": "subscriber"}


@with_client
def import_subscribers(
    client: Client,
    file: File,
    dry_run: DryRun = False,
    topic: Annotated[
        list[str] | None, typer.Option(help="A topic for rows that give no topics. Repeatable.")
    ] = None,
    secrets_out: Annotated[
        Path | None, typer.Option(help="Append each new subscriber's id and secret to this JSON Lines file.")
    ] = None,
    file_format: FileFormat = None,
    encoding: Encoding = "utf-8",
    ignore_column: Ignored = None,
    read_column: Renamed = None,
    timezone: Annotated[str | None, typer.Option(hidden=True)] = None,  # so that one command line serves both
    json: Json = False,
) -> None:
    """Create or update subscribers from a file. A repeat changes no secret, and enables nobody."""
    try:
        topics = [one for given in topic or () for one in cells.names(given)]
    except BadCell as error:
        raise Failure(f"--topic {error}") from None

    def item_of(row: Row) -> Item:
        item: Item = ({"topics": topics} if topics else {}) | _item(row, SUBSCRIBER_READERS)
        signs = [
            item.pop("status", None) == "disabled",
            item.pop("disabled", False),
            not item.pop("enabled", True),
        ]
        # `active` is never sent: a new subscriber is so anyway, and a disabled one must stay disabled.
        return item | {"status": "disabled"} if any(signs) else item

    aliases = SUBSCRIBER_ALIASES | _renamed(read_column, SUBSCRIBER_READERS)
    columns = Columns(
        list(SUBSCRIBER_READERS),
        aliases,
        ignore_column or (),
        SUBSCRIBER_HINTS,
        SUBSCRIBER_LISTS,
        "subscribers",
    )
    with contextlib.ExitStack() as open_files:
        send: Send = functools.partial(client.put_subscribers, dry_run=dry_run)
        if secrets_out and not dry_run:
            send = open_files.enter_context(secrets_file.opened(client, secrets_out)).put_subscribers
        _Import(item_of, send, dry_run=dry_run, json=json).run(file, file_format, encoding, columns)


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
        item: Item = {"data": {}, "allow_past": allow_past, "timezone": timezone} | _item(row, readers)
        for name in ("due_at", "expires_at"):
            if name in item and item[name].tzinfo is None and not item["timezone"]:
                raise _Rejected(
                    Fault(name, "has no offset; add one, or a timezone column, or give --timezone")
                )
        return item

    send = functools.partial(client.put_reminders, dry_run=dry_run, keep_cancelled=True)
    columns = Columns(
        list(readers),
        REMINDER_ALIASES | _renamed(read_column, readers),
        ignore_column or (),
        REMINDER_HINTS,
        plural="reminders",
    )
    _Import(item_of, send, dry_run=dry_run, json=json).run(file, file_format, encoding, columns)


def _renamed(pairs: Sequence[str] | None, readers: Readers) -> dict[str, str]:
    renamed = {
        column.strip(): name.strip() for column, _, name in (one.rpartition("=") for one in pairs or ())
    }
    if not all(column and name in readers for column, name in renamed.items()):
        raise Failure(f"--read-column must be COLUMN=FIELD, and the fields are {', '.join(readers)}")
    return renamed


class _Rejected(Exception):
    def __init__(self, fault: Fault) -> None:
        self.fault = fault


def _item(row: Row, readers: Readers) -> Item:
    if row.fault:
        raise _Rejected(row.fault)
    item = {}
    for name, value in row.fields.items():
        try:
            if not _is_blank(name, value):
                item[name] = readers[name](value)
        except (BadCell, msgspec.DecodeError) as error:
            raise _Rejected(Fault(name, str(error))) from None
    if not item.get("id"):
        raise _Rejected(Fault("id", "is required"))
    return item


def _is_blank(name: str, value: Any) -> bool:
    if isinstance(value, str):  # from CSV
        return value in cells.NULLS and (name, value) != ("data", "null")  # which is JSON
    return name != "data" and cells.scalar(value) in (None, "")


class _Import:
    def __init__(
        self,
        item_of: Callable[[Row], Item],
        send: Send,
        *,
        dry_run: bool,
        json: bool,
    ) -> None:
        self._item_of, self._send, self._dry_run, self._json = item_of, send, dry_run, json
        self._counts = Counter(created=0, changed=0, unchanged=0, repeated=0, rejected=0)

    def run(self, file: Path, file_format: Format | None, encoding: str, columns: Columns) -> None:
        size = file.stat().st_size if file.is_file() else None
        bar = TextColumn("{task.fields[rows]:,} rows"), BarColumn(), TaskProgressColumn()
        try:
            with (
                files.opened(file, encoding) as (text, bytes_read),
                Progress(
                    *bar, console=err, transient=True, disable=self._json or not err.is_terminal
                ) as progress,
            ):
                task = progress.add_task("", total=size, rows=0)
                for batch in self._batches(files.read(text, file.name, file_format, columns)):
                    self._carry_out(batch)
                    progress.update(task, completed=bytes_read(), rows=self._counts.total())
        except BadFile as error:
            done = self._counts.total() if not self._dry_run else 0
            note = (
                f". The first {done:,} rows were imported; mend the file and import all of it again"
                * bool(done)
            )
            raise Failure(f"{file}: {error}{note}") from None
        if self._json:
            print_json({**self._counts, "dry_run": self._dry_run, "left_out": sorted(columns.left_out)})
        else:
            if columns.left_out:
                err.print(f"Columns left out: {plain(sorted(columns.left_out))}", soft_wrap=True)
            told = ", ".join(
                f"{count:,} {name}" for name, count in self._counts.items() if count or name != "repeated"
            )
            say(told, ". This was a dry run; nothing was stored." if self._dry_run else ".")
        end(all_well=not self._counts["rejected"])

    def _batches(self, source: Iterator[Row]) -> Iterator[list[tuple[Row, Item | Fault]]]:
        batch: list[tuple[Row, Item | Fault]] = []
        size = 0
        # On disk, so that memory does not grow with the file.
        with contextlib.closing(sqlite3.connect("")) as seen:
            seen.executescript(
                "PRAGMA cache_size = -500; CREATE TABLE seen (id PRIMARY KEY, place, hash) WITHOUT ROWID"
            )
            for row in source:
                try:
                    item = self._item_of(row)
                    text = msgspec.json.encode(item, order="sorted")
                    if len(text) > BATCH_BYTES // 2:
                        raise _Rejected(
                            Fault("row", f"is {len(text):,} bytes, and data may be {limits.DATA_BYTES:,}")
                        )
                    if _is_repeat(seen, row, item["id"], text):
                        self._counts["repeated"] += 1
                        continue
                    batch.append((row, item))
                    size += len(text)
                except _Rejected as rejected:
                    batch.append((row, rejected.fault))
                if len(batch) == limits.BATCH_ITEMS or size > BATCH_BYTES // 2:
                    yield batch
                    batch, size = [], 0
        yield batch

    def _carry_out(self, batch: Sequence[tuple[Row, Item | Fault]]) -> None:
        results = iter(self._send([item for _, item in batch if not isinstance(item, Fault)]))
        for row, item in batch:
            if isinstance(item, Fault):
                self._reject(row, [item])
            elif (result := next(results)).error:
                self._reject(row, [_with_way_out(fault, item) for fault in result.error.errors])
            else:
                if result.warning:
                    err.print(plain(f"{row.place}: warning: {result.warning}"), soft_wrap=True)
                self._counts[
                    "created" if result.status == 201 else "changed" if result.changed else "unchanged"
                ] += 1

    def _reject(self, row: Row, faults: Sequence[Fault]) -> None:
        self._counts["rejected"] += 1
        for fault in faults:
            if self._json:
                print_json({"line": row.line, "item": row.item, "field": fault.field, "cause": fault.cause})
            else:
                err.print(plain(f"{row.place}: {fault.field}: {fault.cause}"), soft_wrap=True)


def _with_way_out(fault: Fault, item: Item) -> Fault:
    if fault.field == "topics" and "topics" not in item:
        return Fault(fault.field, f"{fault.cause}; --topic gives one to rows that have none")
    return fault


def _is_repeat(seen: sqlite3.Connection, row: Row, item_id: str, text: bytes) -> bool:
    """Were the later of two different rows to win, each import would replace a reminder and send it."""
    content = hashlib.sha256(text).digest()[:12]
    if seen.execute("INSERT OR IGNORE INTO seen VALUES (?, ?, ?)", (item_id, row.place, content)).rowcount:
        return False
    place, earlier = seen.execute("SELECT place, hash FROM seen WHERE id = ?", (item_id,)).fetchone()
    if earlier != content:
        raise _Rejected(Fault("id", f"is also on {place}, with other values; merge the two rows"))
    return True
