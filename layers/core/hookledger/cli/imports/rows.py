"""One row of a user's file, whatever the file's format."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from hookledger.cli.imports.columns import BadHeading, Columns
from hookledger.views import Fault

HEADER_LINES = 50  # how far down a header is looked for
LINE_CHARS = 2 * 1024 * 1024


class BadFile(Exception):
    """Nothing more can be read from the file."""


@dataclass(frozen=True)
class Row:
    line: int
    fields: dict[str, Any]  # text from CSV; from JSON, `msgspec.Raw`
    fault: Fault | None = None
    item: int | None = None  # in a JSON array, where one line can hold many
    headed: Collection[str | None] = ()  # the fields that it has a cell for, even a blank one
    left_out: Mapping[str, Any] = field(default_factory=dict)  # its cells that steer nothing, by heading

    @property
    def place(self) -> str:
        return f"line {self.line}" + (f" (item {self.item})" if self.item else "")


def left_out_fault(values: Iterable[tuple[str, str]], columns: Columns) -> Fault | None:
    try:
        for heading, value in values:
            columns.check_left_out(heading, value)
    except BadHeading as error:
        return error.fault
    return None
