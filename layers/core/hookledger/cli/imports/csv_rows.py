"""The rows of a CSV file, as people, spreadsheets and databases save them."""

import csv
import itertools
import re
from collections.abc import Iterator, Sequence

from hookledger.cli.imports.cells import NULLS
from hookledger.cli.imports.columns import BadHeading, Columns, squashed
from hookledger.cli.imports.csv_cells import cell_fault, unguarded
from hookledger.cli.imports.csv_margins import Margins, is_row_above_header
from hookledger.cli.imports.rows import HEADER_LINES, LINE_CHARS, BadFile, Row, left_out_fault
from hookledger.views import Fault

DELIMITERS = ",;\t|"
_PSQL_DECORATION = re.compile(r"---[-+]*|\(\d+ rows?\)")


def csv_rows(lines: Iterator[str], columns: Columns) -> Iterator[Row]:
    csv.field_size_limit(LINE_CHARS)
    head = list(itertools.islice(lines, HEADER_LINES))
    skipped, delimiter, headings = _header(head, columns)
    try:
        names = columns.fields_for(headings)
    except BadHeading as error:
        raise BadFile(f"the column {error.fault.field!r} {error.fault.cause}") from None
    for line, text in enumerate(head[: max(0, skipped - 1)], 1):
        if is_row_above_header(_cells_of(text, delimiter), headings):
            yield Row(
                line, {}, Fault("row", "is above the header; move it below, or remove it if it is a title")
            )
    margins = Margins()
    written: list[str] = []  # the lines of the row that was read last

    def body() -> Iterator[str]:
        for text in itertools.chain(head[skipped:], lines):
            written.append(text)
            yield text

    reader = csv.reader(body(), delimiter=delimiter, skipinitialspace=True, strict=True)
    width = max(number for number, heading in enumerate(headings, 1) if heading.strip())
    trusted_widths = set(range(width, len(headings) + 1))  # and any that an unambiguous row has had
    unknown = [number for number, heading in enumerate(headings) if columns.steers_nothing(heading)]
    widths: set[bool] = set()  # whether rows have been full, and short
    while True:
        line = skipped + reader.line_num + 1
        written.clear()
        try:
            padded = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            raise BadFile(f'line {line}: {error}. A cell that opens with " must close with it') from None
        cells = [cell.strip() for cell in padded]
        if not any(cells):
            margins.see_blank_line()
            continue
        if len(cells) == 1 and _PSQL_DECORATION.fullmatch(cells[0]):
            continue
        if _is_header(cells, headings, columns):
            if _meanings(cells, columns) != _meanings(headings, columns):
                raise BadFile(f"line {line} is a second header, with other columns or another order")
            margins = Margins()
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
            fault = fault or _split_number(cells, "".join(written), names, columns)
        elif delimiter == "\t":
            fault = _doubled_backslash(cells, "".join(written), names)
        fault = fault or _quoted_space(padded, "".join(written), names, columns)
        fault = fault or left_out_fault(zip(headings, cells, strict=False), columns)
        widths.add(is_short)
        if not fault:
            trusted_widths.add(len(cells))
        fields = {
            name: cell if name in columns.exact else unguarded(cell)
            for name, cell in zip(names, cells, strict=False)
            if name and cell
        }
        fault = margins.fault(cells) or fault or cell_fault(fields, columns)
        left_out = {headings[n].strip(): cells[n] for n in unknown if n < len(cells) and cells[n]}
        yield Row(line, fields, fault, headed=names, left_out=left_out)


def _is_header(cells: Sequence[str], headings: Sequence[str], columns: Columns) -> bool:
    again, first = ({columns.knows(cell) for cell in line} - {None} for line in (cells, headings))
    repeats_id = any(
        cell == heading.strip() and columns.knows(cell) == columns.id_field
        for cell, heading in zip(cells, headings, strict=False)
    )
    return repeats_id or (columns.id_field in again and len(again) >= min(3, len(first)))


def _meanings(headings: Sequence[str], columns: Columns) -> dict[int, str]:
    meanings = (columns.knows(heading) or squashed(heading) for heading in headings)
    return {position: meaning for position, meaning in enumerate(meanings) if meaning}


def _shifted_list(
    cells: Sequence[str], text: str, headings: Sequence[str], names: Sequence[str | None], columns: Columns
) -> Fault | None:
    """In a row that is short or long, an unquoted `a,b` can be one list or two cells."""
    for position, (cell, following) in enumerate(itertools.pairwise(cells[: len(names)])):
        name, next_name = names[position], names[position + 1]
        takes_any_word = next_name in (None, "id", "description") or next_name in columns.lists
        if name in columns.lists and takes_any_word and _is_bare(cell, text) and _is_bare(following, text):
            return Fault(
                str(name),
                f"may run on into {headings[position + 1].strip()}, as the row has {len(cells)} cells and the"
                f" header {len(headings)}; put quotes around the list, even if it has one item",
            )
    return None


def _split_number(
    cells: Sequence[str], text: str, names: Sequence[str | None], columns: Columns
) -> Fault | None:
    """In a row that is short or long, an unquoted `2,5` can be one number or two cells."""
    for name, (cell, following) in zip(names, itertools.pairwise(cells), strict=False):
        if name and name in columns.units and cell.isdigit() and following.isdigit() and _is_bare(cell, text):
            return Fault(name, f"may be {cell},{following} cut in two at its comma; put quotes around it")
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


def _quoted_space(
    padded: Sequence[str], text: str, names: Sequence[str | None], columns: Columns
) -> Fault | None:
    for name, cell in zip(names, padded, strict=False):
        if name and name in columns.exact and cell.strip() not in ("", cell) and not _is_bare(cell, text):
            return Fault(
                name,
                "has a space at one end, which may or may not be part of it; remove that, or give the"
                " value in JSON, which keeps it",
            )
    return None


def _is_bare(cell: str, row_text: str) -> bool:
    """Whether the cell has a value that was written without quotes around it."""
    quoted = '"' + cell.replace('"', '""') + '"'
    return cell not in NULLS and quoted not in row_text


def _cells_of(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _header(head: Sequence[str], columns: Columns) -> tuple[int, str, list[str]]:
    """The header's line number, its delimiter and its headings. A title above it is passed over."""
    best: tuple[int, int, str, list[str]] | None = None
    for (number, line), delimiter in itertools.product(enumerate(head, 1), DELIMITERS):
        if best and best[0] > 1 and number > best[1]:
            break  # a fuller header further down is a second table's
        headings = _cells_of(line, delimiter)
        known = {columns.knows(heading) for heading in headings} - {None}
        if columns.id_field in known and (best is None or len(known) > best[0]):
            best = len(known), number, delimiter, headings
    if best:
        return best[1:]
    if columns.bare_ids and not any(delimiter in line for line in head for delimiter in DELIMITERS):
        return 0, ",", ["id"]
    wanted = "an id" if columns.id_field == "id" else f"a {columns.id_field}"
    raise BadFile(
        f"has no header with {wanted} column near its top; the columns are {', '.join(columns.known)}"
    )
