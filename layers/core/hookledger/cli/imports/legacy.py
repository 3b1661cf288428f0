"""Reading a subscriber's `body` and legacy signature: as one object, or from a column for each part."""

import re
from typing import Any, get_args

import msgspec

from hookledger import views
from hookledger.cli.imports import cells
from hookledger.cli.imports.cells import BadCell
from hookledger.cli.imports.importer import Item, Readers, RowRejected
from hookledger.cli.imports.rows import Row
from hookledger.cli.output import Failure
from hookledger.views import Fault

SCHEMES = get_args(views.SignatureScheme)
PARTS = {"legacy_header": "header", "legacy_scheme": "scheme", "legacy_secret": "secret"}


def _secret(value: Any) -> str:
    """Every character counts, so JSON's text is kept as it is, with any spaces around it."""
    if isinstance(value, msgspec.Raw) and bytes(value).startswith(b'"'):
        return msgspec.json.decode(value, type=str)
    return cells.name(value)


def _scheme(value: Any) -> str:
    text = re.sub(r"\s", "", str(cells.scalar(value)).lower())
    if text not in SCHEMES:
        raise BadCell(f"must be one of {', '.join(SCHEMES)}")
    return text


READERS: Readers = {
    "body": cells.word({one: one for one in ("envelope", "data")}),
    "legacy_signature": cells.removable_object,
    "legacy_header": cells.name,
    "legacy_scheme": _scheme,
    "legacy_secret": _secret,
}
ALIASES = {f"legacy_signature_{part}": column for column, part in PARTS.items()}
HINTS = {
    "legacy_header": "(signature|hmac).*header|header.*(signature|hmac)",
    "legacy_scheme": "(signature|signing|hmac)(scheme|format|encoding)",
    "legacy_secret": "(old|legacy).*secret",
}


def shared_parts(header: str | None, scheme: views.SignatureScheme | None) -> dict[str, str]:
    """What the command line gives for every row that has a legacy secret."""
    if header is not None and not header.strip():
        raise Failure("--legacy-header is empty")
    return {part: value for part, value in (("header", header), ("scheme", scheme)) if value}


def gather(row: Row, item: Item, shared: dict[str, str]) -> None:
    """Replaces the item's parts with the one field that the API takes."""
    parts = {part: item.pop(column) for column, part in PARTS.items() if column in item}
    if "legacy_signature" in item:
        if parts:
            raise RowRejected(Fault("legacy_signature", "is also given in parts; keep only one of them"))
        return
    # A blank cell says that the row has no such secret. A missing column is more likely a mistake.
    if not parts and (not shared or "legacy_secret" in row.headed):
        return
    signature = shared | parts
    for column, part in PARTS.items():
        if part not in signature:
            option = "--read-column COLUMN=legacy_secret" if part == "secret" else f"--legacy-{part}"
            raise RowRejected(Fault(column, f"is required for a legacy signature; add it, or give {option}"))
    item["legacy_signature"] = signature
