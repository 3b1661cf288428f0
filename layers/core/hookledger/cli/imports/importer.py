"""Sends a file's rows to the API: streamed, in batches, with a report of each rejected row."""

import contextlib
import hashlib
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from hookledger.cli.imports import cells, files
from hookledger.cli.imports.cells import BadCell
from hookledger.cli.imports.columns import Columns
from hookledger.cli.imports.files import Format
from hookledger.cli.imports.rows import BadFile, Row
from hookledger.cli.output import Failure, end, err, plain, print_json, say
from hookledger.model import limits
from hookledger.views import Fault, Problem, Result

Item = dict[str, Any]
Readers = Mapping[str, Callable[[Any], Any]]
Send = Callable[[Sequence[Item]], list[Result]]

# Of a request's 6 MB. Lambda counts the body as a JSON string, or as base64.
BATCH_BYTES = 2_500_000


class RowRejected(Exception):
    def __init__(self, fault: Fault) -> None:
        self.fault = fault


class Identity(NamedTuple):
    """The fields that make two rows one item, and the fault if a row differs from the one at `place`."""

    fields: Sequence[str]
    clash: Fault


BY_ID = Identity(("id",), Fault("id", "is also on {place}, with other values; merge the two rows"))


def read_cells(row: Row, readers: Readers, required: Sequence[str] = ("id",)) -> Item:
    if row.fault:
        raise RowRejected(row.fault)
    item = {}
    for name, value in row.fields.items():
        try:
            if not _is_blank(name, value):
                item[name] = readers[name](value)
        except (BadCell, msgspec.DecodeError) as error:
            raise RowRejected(Fault(name, str(error))) from None
    for name in required:
        if item.get(name, "") == "":
            raise RowRejected(Fault(name, "is required"))
    return item


def check_offsets(item: Item, *times: str) -> None:
    for name in times:
        if name in item and item[name].tzinfo is None and not item["timezone"]:
            raise RowRejected(Fault(name, "has no offset; add one, or a timezone column, or give --timezone"))


def refused(status: int, field: str, cause: str) -> Result:
    """The result of a row that the import itself finds wrong, once it has asked the API."""
    problem = Problem("about:blank", "Refused", status, f"{field}: {cause}", [Fault(field, cause)])
    return Result(None, status, problem)


def _is_blank(name: str, value: Any) -> bool:
    if isinstance(value, str):  # from CSV
        return value in cells.NULLS and (name, value) != ("data", "null")  # which is JSON
    return name != "data" and cells.scalar(value) in (None, "")


class Importer:
    def __init__(
        self,
        item_of: Callable[[Row], Item],
        send: Send,
        *,
        dry_run: bool,
        json: bool,
        identity: Identity = BY_ID,
        batch_items: int = limits.BATCH_ITEMS,
        outcome: str | None = None,
    ) -> None:
        """`outcome` is the word for every row that is taken, where the API does not say which are new."""
        self._item_of, self._send, self._dry_run, self._json = item_of, send, dry_run, json
        self._identity, self._batch_items, self._outcome = identity, batch_items, outcome
        outcomes = [outcome] if outcome else ["created", "changed", "unchanged"]
        self._counts = Counter(dict.fromkeys([*outcomes, "repeated", "rejected"], 0))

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
            message, done = f"{file}: {error}", self._counts.total()
            if done and not self._dry_run:
                message += (
                    f". The first {done:,} rows were imported; mend the file and import all of it again"
                )
            raise Failure(message) from None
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
                        raise RowRejected(
                            Fault("row", f"is {len(text):,} bytes, and data may be {limits.DATA_BYTES:,}")
                        )
                    if _is_repeat(seen, row, self._identity, item, text):
                        self._counts["repeated"] += 1
                        continue
                    batch.append((row, item))
                    size += len(text)
                except RowRejected as rejected:
                    batch.append((row, rejected.fault))
                if len(batch) == self._batch_items or size > BATCH_BYTES // 2:
                    yield batch
                    batch, size = [], 0
        yield batch

    def _carry_out(self, batch: Sequence[tuple[Row, Item | Fault]]) -> None:
        results = iter(self._send([item for _, item in batch if not isinstance(item, Fault)]))
        for row, item in batch:
            if isinstance(item, Fault):
                self._reject(row, [item])
            elif (result := next(results)).error:
                self._reject(row, [_with_way_out(fault, row, item) for fault in result.error.errors])
            else:
                if result.warning:
                    err.print(plain(f"{row.place}: warning: {result.warning}"), soft_wrap=True)
                self._counts[self._outcome or _outcome(result)] += 1

    def _reject(self, row: Row, faults: Sequence[Fault]) -> None:
        self._counts["rejected"] += 1
        for fault in faults:
            if self._json:
                print_json({"line": row.line, "item": row.item, "field": fault.field, "cause": fault.cause})
            else:
                err.print(plain(f"{row.place}: {fault.field}: {fault.cause}"), soft_wrap=True)


def _outcome(result: Result) -> str:
    if result.status in (201, 202):
        return "created"
    return "changed" if result.changed else "unchanged"


def _with_way_out(fault: Fault, row: Row, item: Item) -> Fault:
    if fault.field == "topics" and "topics" not in item:
        return Fault(fault.field, f"{fault.cause}; --topic gives one to rows that have none")
    if fault.field == "tenant" and fault.cause.startswith("no tenant"):
        leave_out = ". If the column is only a note, give --ignore-column" * ("tenant" in row.fields)
        return Fault(fault.field, f"{fault.cause}; `hookledger tenants put` or `import` makes it{leave_out}")
    return fault


def _is_repeat(seen: sqlite3.Connection, row: Row, identity: Identity, item: Item, text: bytes) -> bool:
    """Rejects a row that differs from an earlier one with its id, or each import would send both again."""
    item_id = msgspec.json.encode([item.get(name) for name in identity.fields])
    if "traceparent" in item:  # which is no part of the content
        text = msgspec.json.encode({name: item[name] for name in item if name != "traceparent"})
    content = hashlib.sha256(text).digest()[:12]
    if seen.execute("INSERT OR IGNORE INTO seen VALUES (?, ?, ?)", (item_id, row.place, content)).rowcount:
        return False
    place, earlier = seen.execute("SELECT place, hash FROM seen WHERE id = ?", (item_id,)).fetchone()
    if earlier != content:
        raise RowRejected(Fault(identity.clash.field, identity.clash.cause.format(place=place)))
    return True
