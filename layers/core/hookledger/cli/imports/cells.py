"""Turning what people put in a cell into what the API takes. What is ambiguous is refused, never guessed."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from enum import StrEnum
from typing import Any

import msgspec
from dateutil import parser

from hookledger.model import signing

# What a database export writes for no value.
NULLS = {"", "NULL", "null", "\\N"}
_POSTGRES_ELEMENT = re.compile(r'\s*(?:"((?:[^"\\]|\\.)*)"|([^{}",\\]+))\s*(?:,|$)', re.DOTALL)
# A list or a range, of which dateutil would take the last time, or read the end as an offset.
_SECOND_TIME = re.compile(
    r"(:\d\d|\d ?[ap]m)\b(.*(?<![\d:+-])(?<!\+ )\d\d?(:\d\d| ?[ap]m)|.*- ?(1[3-9]|2\d|\d):\d\d)",
    re.IGNORECASE,
)
TIME_CHARS = 100
ISO = "write it as 2030-01-21 09:00"


class BadCell(ValueError):
    pass


class DateOrder(StrEnum):
    dmy = "dmy"
    mdy = "mdy"


class JsonInString(StrEnum):
    parse = "parse"
    keep = "keep"


def scalar(value: Any) -> Any:
    """A JSON member decoded, or a CSV cell as it is. Text loses the spaces around it."""
    value = msgspec.json.decode(value) if isinstance(value, msgspec.Raw) else value
    return value.strip() if isinstance(value, str) else value


def any_text(value: Any) -> str:
    """Always text, so that 007 stays 007."""
    value = scalar(value)
    if type(value) is int:
        return str(value)
    if not isinstance(value, str):
        raise BadCell("must be text")
    return re.sub(r'^="(.*)"$', r"\1", value)  # how some exports keep a spreadsheet from dropping zeros


def name(value: Any) -> str:
    if re.fullmatch(r"\d([.,]\d+)?[Ee]\+\d+", str(scalar(value))):
        raise BadCell(
            "is a number that a spreadsheet has rounded; format the column as text and export it again"
        )
    return any_text(value)


def names(value: Any) -> list[str]:
    value = scalar(value)
    if isinstance(value, str) and value.startswith(signing.SECRET_PREFIX):
        raise BadCell("holds a signing secret; give --read-column to read this column as secret")
    if isinstance(value, str) and re.fullmatch(r"(\[[-\d:\[\]]+=)?\{.*\}", value, re.DOTALL):
        return _postgres_array(value[value.index("{") + 1 : -1].strip())
    if isinstance(value, str) and value.startswith("["):
        value = msgspec.json.decode(bytes(data(value)))
    elif isinstance(value, str):
        if ";" in value or "|" in value:
            raise BadCell(
                'is a list with ; or | in it; separate items with commas, or write it as JSON: ["a;b"]'
            )
        if set(value) & set('{}"') or re.fullmatch(r"'.*'|\(.*\)", value):
            raise BadCell('has quotes, braces or brackets in it; write a,b or ["a","b"]')
        value = [item for item in re.split(r"[,\r\n]", value) if item.strip()]
    return [name(item) for item in (value if isinstance(value, list) else [value])]


def _postgres_array(inside: str) -> list[str]:
    """`a,"b c"`, from between the braces. A quoted element is kept exactly, less its backslashes."""
    elements, position = [], 0
    while position < len(inside):
        element = _POSTGRES_ELEMENT.match(inside, position)
        if element is None:
            raise BadCell(
                'has braces, but is not a flat PostgreSQL array; write a,b or {a,"b c"} or ["a","b"]'
            )
        quoted, bare = element.groups()
        if bare and bare.strip().upper() == "NULL":
            raise BadCell("is a PostgreSQL array with a NULL in it; export it with array_remove(..., NULL)")
        elements.append(name(bare) if bare else re.sub(r"\\(.)", r"\1", quoted, flags=re.DOTALL))
        position = element.end()
    return elements


def whole_number(value: Any) -> int:
    # A spreadsheet may write 7 as 7.0 or 7,00. With three zeros it could be 7,000.
    whole = re.fullmatch(r"([0-9]{1,20})([.,]00?)?", str(scalar(value)))
    if whole is None:
        raise BadCell("must be a whole number from 0 up, in plain digits, such as 7 or 1000")
    return int(whole[1])


def data(value: Any) -> msgspec.Raw:
    """JSON, kept as it was written."""
    try:
        return value if isinstance(value, msgspec.Raw) else msgspec.json.decode(value, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadCell(
            f'must be JSON, with straight double quotes, such as {{"plan": "gold"}}: {error}'
        ) from None


def payload(value: Any, strings: JsonInString | None) -> msgspec.Raw:
    """A row's `data`. Many databases export a JSON column as a string that holds JSON."""
    raw = data(value)
    text = scalar(raw) if bytes(raw).startswith(b'"') else None
    if text is None or strings == JsonInString.keep:
        return raw
    if strings == JsonInString.parse:
        return data(text)
    if re.fullmatch(r'"?[{\[].*[}\]]"?', text, re.DOTALL):
        raise BadCell(
            "is a string that looks like JSON; give --json-in-string parse to send what it holds, or keep to"
            " send it as a string"
        )
    return raw


def json_object(value: Any) -> msgspec.Raw:
    """An object, or text that holds one."""
    return data(text) if isinstance(text := scalar(value), str) else value


def removable_object(value: Any) -> msgspec.Raw | None:
    """`none` removes what is stored, which a blank cell keeps."""
    return None if str(scalar(value)).lower() == "none" else json_object(value)


def description(value: Any) -> str:
    """Line breaks are kept, and are the same whichever system saved the file."""
    return re.sub(r"\r\n?", "\n", any_text(value))


def metadata(value: Any) -> dict[str, str]:
    """A number, true or false becomes text as it was written. A null is left out."""
    way_out = "; or leave the column out with --ignore-column"
    try:
        members = msgspec.json.decode(json_object(value), type=dict[str, msgspec.Raw])
    except (BadCell, msgspec.DecodeError):
        raise BadCell(f'must be a JSON object, such as {{"plan": "gold"}}{way_out}') from None
    written = {key: bytes(raw).decode() for key, raw in members.items() if bytes(raw) != b"null"}
    if any(text.startswith(("{", "[")) for text in written.values()):
        raise BadCell(f"may hold only text and numbers, and has a list or an object in it{way_out}")
    return {key: msgspec.json.decode(text) if text.startswith('"') else text for key, text in written.items()}


def secret(value: Any) -> str:
    if not signing.is_secret(text := name(value)):
        raise BadCell(
            "is not whsec_ and the base64 of 24 to 64 bytes. Leave it blank to have one made. If it is for"
            " another sender's signature, give --read-column COLUMN=legacy_secret"
        )
    return text


def word(meanings: dict[str, Any]) -> Callable[[Any], Any]:
    def read(value: Any) -> Any:
        text = re.sub(r"[\s-]+", "_", str(scalar(value)).lower())
        if text not in meanings:
            raise BadCell(f"must be one of {', '.join(meanings)}")
        return meanings[text]

    return read


flag = word(
    dict.fromkeys(["true", "t", "yes", "y", "1"], True) | dict.fromkeys(["false", "f", "no", "n", "0"], False)
)
status = word(
    dict.fromkeys(["active", "enabled"], "active") | dict.fromkeys(["disabled", "inactive"], "disabled")
)
guarantee = word({one: one for one in ("at_least_once", "at_most_once")})


def moment(value: Any, order: DateOrder | None) -> datetime:
    """Naive if the text has no offset."""
    text = " ".join(str(scalar(value)).split())
    if len(text) > TIME_CHARS:
        raise BadCell(f"is too long for a date and time; {ISO}")
    if re.fullmatch(r"[\d.,]+", text) and not re.fullmatch(r"\d\d?\.\d\d?\.\d+", text):
        raise BadCell(f"is a number, which could be Unix time or a spreadsheet's count of days; {ISO}")
    if not re.search(r"\d:\d\d|\d ?[ap]m", text, re.IGNORECASE):
        raise BadCell(f"has no time of day; {ISO}")
    if not re.search(r"(?<![\d:+])(?<!:\d\d[.-])(?<![ A-Z]-)\d{4}", text):
        raise BadCell(f"has no four-digit year; {ISO}")
    if _SECOND_TIME.search(text):
        raise BadCell(f"has more than one time of day; give each a row of its own, and {ISO}")
    day_first = _is_day_first(text, order)
    # dateutil would ignore the offset in "UTC +2", and read "CET+1" as an hour west.
    text = re.sub(r"(?i)(?<![a-z])(UTC|GMT) ?(?=[+-]\d)", "", text)
    if re.search(r"(?i):\d\d(\.\d+)? ?([ap]m ?)?(?![ap]m)[a-z]+ ?[+-]\d", text):
        raise BadCell("has both a zone name and an offset; keep only the offset")
    try:
        first, second = (
            parser.parse(text, dayfirst=day_first, default=default, tzinfos=_zone)
            for default in (datetime(2001, 1, 1), datetime(2002, 3, 3))  # noqa: DTZ001
        )
    except BadCell:
        raise
    except (ValueError, OverflowError):
        raise BadCell(f"is not a date and time that can be read; {ISO}") from None
    if first != second:
        raise BadCell(f"lacks its day, month or year; {ISO}")
    return first


def _is_day_first(text: str, order: DateOrder | None) -> bool:
    if (year_first := re.match(r"\d{4}[./-](\d\d?)[./-]\d", text)) and int(year_first[1]) > 12:
        raise BadCell(f"has no month {year_first[1]}; {ISO}")
    numeric = re.search(r"(?<![\d:./-])(\d\d?)([./ -]) ?(\d\d?)\2 ?\d{4}", text)
    if numeric is None:
        if re.match(r"\d{4}", text) or re.search(
            r"(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", text
        ):
            return False
        raise BadCell(f"is in a form that does not tell the day from the month; {ISO}")
    first, second = int(numeric[1]), int(numeric[3])
    if order is None:
        if first != second and max(first, second) <= 12 and numeric[2] != ".":  # nobody writes month.day.year
            raise BadCell(
                f"is ambiguous: {numeric[0]} could be day or month first. Give --date-order, or {ISO}"
            )
        order = DateOrder.dmy if first > 12 or numeric[2] == "." else DateOrder.mdy
    if (second if order == DateOrder.dmy else first) > 12:
        raise BadCell(f"is not a date in the order {order}; {ISO}")
    return order == DateOrder.dmy


def _zone(abbreviation: str | None, offset: int | None) -> tzinfo | None:
    if offset is not None:
        return timezone(timedelta(seconds=offset)) if offset else UTC
    if abbreviation:
        raise BadCell(
            f"has the zone {abbreviation}, and such names are ambiguous; give an offset, or --timezone"
        )
    return None
