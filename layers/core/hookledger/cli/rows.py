"""Reading a user's CSV, JSON or JSON Lines file as rows of named fields, one row at a time."""

import contextlib
import csv
import io
import itertools
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, TextIO

import ijson
import msgspec

from hookledger.cli import json_lists
from hookledger.cli.cells import NULLS
from hookledger.cli.columns import BadHeading, Columns
from hookledger.cli.output import err
from hookledger.model import limits
from hookledger.views import Fault

DELIMITERS = ",;\t|"
HEADER_LINES = 50  # how far down a header is looked for
LINE_CHARS = 2 * 1024 * 1024
_PIECE_CHARS = 64 * 1024
_NO_VALUE = (b"null", b'""', b"{}")
_PSQL_DECORATION = re.compile(r"---[-+]*|\(\d+ rows?\)")


class Format(StrEnum):
    csv = "csv"
    json = "json"
    jsonl = "jsonl"


class BadFile(Exception):
    """Nothing more can be read from the file."""


@dataclass(frozen=True)
class Row:
    line: int
    fields: dict[str, Any]  # text from CSV; from JSON, `msgspec.Raw`
    fault: Fault | None = None
    item: int | None = None  # in a JSON array, where one line can hold many

    @property
    def place(self) -> str:
        return f"line {self.line}" + (f" (item {self.item})" if self.item else "")


@contextlib.contextmanager
def opened(path: Path, encoding: str) -> Iterator[tuple[TextIO, Callable[[], int]]]:
    """Gives the text, and a function that tells how many bytes have been read. `-` is standard input."""
    try:
        file = contextlib.nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb")
    except OSError as error:
        raise BadFile(error.strerror) from None
    with file as raw:
        yield io.TextIOWrapper(raw, encoding, newline=""), raw.tell if raw.seekable() else lambda: 0


def read(text: TextIO, name: str, given: Format | None, columns: Columns) -> Iterator[Row]:
    pieces = _pieces(text)
    head = list(itertools.islice(pieces, HEADER_LINES))
    start, rest = "".join(head).lstrip(), itertools.chain(head, pieces)
    if "\0" in start:
        raise BadFile(
            "is not plain text. Save it as CSV UTF-8, or give --encoding utf-16 if that is what it is"
        )
    if not start:
        raise BadFile("is empty")
    is_table = name.lower().endswith((".csv", ".tsv")) or start[0] not in "[{"
    if given == Format.csv or (given is None and is_table and not name.lower().endswith((".json", ".jsonl"))):
        return _csv_rows(_lines(rest), columns)
    pieces, start = _peek(rest)
    rows_at = "item" if start[0] == "[" else json_lists.find(start, columns)
    # A first object that goes on past its line is no JSON Lines, whatever the file is called.
    if given == Format.jsonl or not (rows_at or re.match(r"\{\s*\n", start)):
        return _jsonl_rows(_lines(pieces), columns)
    return _json_rows(pieces, rows_at or "", columns)


def _peek(pieces: Iterator[str]) -> tuple[Iterator[str], str]:
    """Gives all the pieces again, and a start that is longer than any row."""
    head, size = [], 0
    for piece in pieces:
        head.append(piece)
        if (size := size + len(piece)) > 2 * limits.DATA_BYTES:
            break
    return itertools.chain(head, pieces), "".join(head).lstrip()


def _pieces(text: TextIO) -> Iterator[str]:
    """Lines, a long one in parts: a whole JSON export can be on one."""
    try:
        while piece := text.readline(_PIECE_CHARS):
            yield piece
    except UnicodeError:
        raise BadFile(
            f"is not {text.encoding.removesuffix('-sig')} text. Save it as CSV UTF-8, or give --encoding:"
            " cp1252 for Excel's plain CSV, utf-16 for its Unicode text"
        ) from None


def _lines(pieces: Iterator[str]) -> Iterator[str]:
    line, number = "", 1
    for piece in pieces:
        line += piece
        if len(line) > LINE_CHARS:
            raise BadFile(f"line {number} is over {LINE_CHARS:,} characters")
        if line.endswith(("\n", "\r")):
            yield line
            line, number = "", number + 1
    if line:
        yield line


def _csv_rows(lines: Iterator[str], columns: Columns) -> Iterator[Row]:
    csv.field_size_limit(LINE_CHARS)
    head = list(itertools.islice(lines, HEADER_LINES))
    skipped, delimiter, headings = _header(head, columns)
    try:
        names = columns.fields_for(headings)
    except BadHeading as error:
        raise BadFile(f"the column {error.fault.field!r} {error.fault.cause}") from None
    written: list[str] = []  # the lines of the row that was read last

    def body() -> Iterator[str]:
        for text in itertools.chain(head[skipped:], lines):
            written.append(text)
            yield text

    reader = csv.reader(body(), delimiter=delimiter, skipinitialspace=True, strict=True)
    width = max(number for number, heading in enumerate(headings, 1) if heading.strip())
    trusted_widths = set(range(width, len(headings) + 1))  # and any that an unambiguous row has had
    widths: set[bool] = set()  # whether rows have been full, and short
    while True:
        line = skipped + reader.line_num + 1
        written.clear()
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            raise BadFile(f'line {line}: {error}. A cell that opens with " must close with it') from None
        if not any(cells) or (len(cells) == 1 and _PSQL_DECORATION.fullmatch(cells[0])):
            continue
        as_header = [columns.knows(cell) for cell in cells]
        if "id" in as_header and len(set(filter(None, as_header))) >= min(3, len(set(filter(None, names)))):
            if any(name != again for name, again in itertools.zip_longest(names, as_header)):
                raise BadFile(f"line {line} is a second header, with other columns or another order")
            continue  # two files were joined
        fault, is_short = None, any(names[len(cells) :])
        # An unnamed first column is a row number. Anywhere else, a value with no name has slipped.
        if stray := [
            n for n, cell in enumerate(cells) if n and cell and not "".join(headings[n : n + 1]).strip()
        ]:
            fault = Fault(
                f"column {stray[0] + 1}", f"has no heading; put quotes around a cell that holds {delimiter!r}"
            )
        elif is_short and not written[-1].endswith(("\n", "\r")) and widths == {False}:
            fault = Fault("row", "is short and has no line ending, so the file may have been cut off")
        elif delimiter == "," and (len(cells) < width or len(cells) not in trusted_widths):
            fault = _shifted_list(cells, "".join(written), headings, names, columns)
        elif delimiter == "\t":
            fault = _doubled_backslash(cells, "".join(written), names)
        fault = fault or _left_out_fault(zip(headings, cells, strict=False), columns)
        widths.add(is_short)
        if not fault:
            trusted_widths.add(len(cells))
        yield Row(
            line, {name: cell for name, cell in zip(names, cells, strict=False) if name and cell}, fault
        )


def _left_out_fault(values: Iterable[tuple[str, str]], columns: Columns) -> Fault | None:
    try:
        for heading, value in values:
            columns.check_left_out(heading, value)
    except BadHeading as error:
        return error.fault
    return None


def _shifted_list(
    cells: Sequence[str], text: str, headings: Sequence[str], names: Sequence[str | None], columns: Columns
) -> Fault | None:
    """In a row that is short or long, an unquoted `a,b` can be one list or two cells."""
    for position, (cell, following) in enumerate(itertools.pairwise(cells[: len(names)])):
        name, next_name = names[position], names[position + 1]
        takes_any_word = next_name is None or next_name == "id" or next_name in columns.lists
        if name in columns.lists and takes_any_word and _is_bare(cell, text) and _is_bare(following, text):
            return Fault(
                str(name),
                f"may run on into {headings[position + 1].strip()}, as the row has {len(cells)} cells and the"
                f" header {len(headings)}; put quotes around the list, even if it has one item",
            )
    return None


def _doubled_backslash(cells: Sequence[str], text: str, names: Sequence[str | None]) -> Fault | None:
    for name, cell in zip(names, cells, strict=False):
        if name and "\\\\" in cell and _is_bare(cell, text):
            return Fault(
                name,
                "has a doubled backslash, which PostgreSQL's text format writes for a single one; export"
                " with FORMAT csv, or put quotes around the cell",
            )
    return None


def _is_bare(cell: str, row_text: str) -> bool:
    """Whether the cell has a value that was written without quotes around it."""
    quoted = '"' + cell.replace('"', '""') + '"'
    return cell not in NULLS and quoted not in row_text


def _header(head: Sequence[str], columns: Columns) -> tuple[int, str, list[str]]:
    """The header's line number, its delimiter and its headings. A title above it is passed over."""
    best: tuple[int, int, str, list[str]] | None = None
    for (number, line), delimiter in itertools.product(enumerate(head, 1), DELIMITERS):
        headings = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        known = {columns.knows(heading) for heading in headings} - {None}
        if "id" in known and (best is None or len(known) > best[0]):
            best = len(known), number, delimiter, headings
    if best:
        return best[1:]
    if columns.bare_ids and not any(delimiter in line for line in head for delimiter in DELIMITERS):
        return 0, ",", ["id"]
    raise BadFile(f"has no header with an id column near its top; the columns are {', '.join(columns.known)}")


def _jsonl_rows(lines: Iterator[str], columns: Columns) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            yield _object_row(line.strip().removeprefix("\ufeff").encode(), columns, number)


class _Feed:
    """Gives the parser one line at a time, so that it is known which line an item ends on."""

    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces, self._ended_line = pieces, False
        self.line = 1

    def read(self, size: int) -> bytes:
        piece = next(self._pieces, "") if size else ""
        if piece:
            self.line += self._ended_line
            self._ended_line = piece.endswith(("\n", "\r"))
        return piece.encode()


def _json_rows(pieces: Iterator[str], prefix: str, columns: Columns) -> Iterator[Row]:
    feed, encode = _Feed(pieces), msgspec.json.Encoder(decimal_format="number").encode
    events, pages = ijson.parse(feed, multiple_values=True), json_lists.Pages(prefix, columns)
    try:
        for number, item in enumerate(
            ijson.items(pages.watching(events) if "." in prefix else events, prefix), 1
        ):
            yield _object_row(encode(item), columns, feed.line, number)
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
        members = {name: value for name, value in members.items() if _has_value(name, bytes(value), columns)}
        names = columns.fields_for(list(members))
    except (msgspec.DecodeError, RecursionError) as error:
        return Row(line, {}, Fault("row", f"is not a JSON object: {error}"), item)
    except BadHeading as error:
        return Row(line, {}, error.fault, item)
    fields = {name: value for name, value in zip(names, members.values(), strict=True) if name}
    others = ((name, bytes(value).decode()) for name, value in members.items() if not columns.knows(name))
    return Row(line, fields, _left_out_fault(others, columns), item)


def _has_value(heading: str, text: bytes, columns: Columns) -> bool:
    """A member with none filters nothing, whatever its name."""
    name = columns.knows(heading)
    return name == "data" or text not in ((b"null",) if name else _NO_VALUE)
