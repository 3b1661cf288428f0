"""Options of the commands that read a file."""

import codecs
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Annotated

import typer

from hookledger.cli.imports.cells import DateOrder, JsonInString
from hookledger.cli.imports.files import Format
from hookledger.cli.output import Failure
from hookledger.model.zones import check_zone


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
Tenant = Annotated[
    str | None, typer.Option(help="Whose the whole file is. A row that names another tenant is rejected.")
]
AllowNoTenant = Annotated[
    bool,
    typer.Option("--allow-no-tenant", help="Read a blank tenant cell as no tenant, and do not reject it."),
]
Dates = Annotated[DateOrder | None, typer.Option(help="How to read a date such as 01/02/2030.")]
Strings = Annotated[
    JsonInString | None, typer.Option(help="Whether `data` that is a string holds JSON, or is text.")
]


def zone_of(timezone: str | None) -> str | None:
    try:
        return check_zone(timezone) if timezone else None
    except ValueError as error:
        raise Failure(f"--timezone {error}") from None


def renamed_columns(pairs: Sequence[str] | None, fields: Collection[str]) -> dict[str, str]:
    renamed = {
        column.strip(): name.strip() for column, _, name in (one.rpartition("=") for one in pairs or ())
    }
    if not all(column and name in fields for column, name in renamed.items()):
        raise Failure(f"--read-column must be COLUMN=FIELD, and the fields are {', '.join(fields)}")
    return renamed
