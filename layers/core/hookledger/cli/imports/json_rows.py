"""The rows of a JSON or JSON Lines file."""

from collections.abc import Iterator

import ijson
import msgspec

from hookledger.cli.imports import json_lists
from hookledger.cli.imports.columns import BadHeading, Columns
from hookledger.cli.imports.json_numbers import Spellings
from hookledger.cli.imports.rows import BadFile, Row, left_out_fault
from hookledger.cli.output import err
from hookledger.views import Fault

_NO_VALUE = (b"null", b'""', b"{}")


def jsonl_rows(lines: Iterator[str], columns: Columns) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            yield _object_row(line.strip().removeprefix("\ufeff").encode(), columns, number)


class _Feed:
    """Gives the parser one line at a time, so that it is known which line an item ends on."""

    def __init__(self, pieces: Iterator[str], spellings: Spellings) -> None:
        self._pieces, self._ended_line = pieces, False
        self.line = 1
        self._spellings = spellings

    def read(self, size: int) -> bytes:
        piece = next(self._pieces, "") if size else ""
        if piece:
            self.line += self._ended_line
            self._ended_line = piece.endswith(("\n", "\r"))
        if size:
            self._spellings.see(piece)
        return piece.encode()


def json_rows(pieces: Iterator[str], prefix: str, columns: Columns) -> Iterator[Row]:
    spellings, pages = Spellings(), json_lists.Pages(prefix, columns)
    feed = _Feed(pieces, spellings)
    events = spellings.restored(ijson.parse(feed, multiple_values=True))
    try:
        for number, item in enumerate(
            ijson.items(pages.watching(events) if "." in prefix else events, prefix), 1
        ):
            yield _object_row(msgspec.json.encode(item), columns, feed.line, number)
        if pages.more_follow:
            err.print("warning: the file's last page says that more follow; import those too", soft_wrap=True)
    except json_lists.RowsElsewhere as error:
        raise BadFile(f"line {feed.line}: {error}") from None
    except (ijson.JSONError, RecursionError, UnicodeError) as error:
        raise BadFile(f"line {feed.line} is not valid JSON: {str(error).splitlines()[0]}") from None


def _object_row(text: bytes, columns: Columns, line: int, item: int | None = None) -> Row:
    if columns.bare_ids and not text.startswith(b"{"):
        text = b'{"id":' + text + b"}"
    try:
        members = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
        headed = [columns.knows(name) for name in members]
        members = {name: value for name, value in members.items() if _has_value(name, bytes(value), columns)}
        names = columns.fields_for(list(members))
    except (msgspec.DecodeError, RecursionError) as error:
        return Row(line, {}, Fault("row", f"is not a JSON object: {error}"), item)
    except BadHeading as error:
        return Row(line, {}, error.fault, item)
    fields = {name: value for name, value in zip(names, members.values(), strict=True) if name}
    left_out = {name: value for name, value in members.items() if columns.steers_nothing(name)}
    others = ((name, bytes(value).decode()) for name, value in left_out.items())
    return Row(line, fields, left_out_fault(others, columns), item, headed, left_out)


def _has_value(heading: str, text: bytes, columns: Columns) -> bool:
    """A member with none filters nothing, whatever its name."""
    name = columns.knows(heading)
    return name == "data" or text not in ((b"null",) if name else _NO_VALUE)
