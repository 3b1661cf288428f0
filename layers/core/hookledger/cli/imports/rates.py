"""Reading a rate limit as people write it. What is ambiguous is refused, never guessed."""

import re
from typing import Any

from hookledger.cli.imports.cells import BadCell, scalar

_NO_LIMIT = ("none", "unlimited", "no limit", "off")
_SECONDS = {
    **dict.fromkeys(["s", "sec", "second"], 1),
    **dict.fromkeys(["min", "minute"], 60),  # not m, which could be a month
    **dict.fromkeys(["h", "hr", "hour"], 3600),
}
_RATE = re.compile(
    rf"(?P<number>.+?)( ?(req|requests?)? ?(/|per |an? ) ?(?P<unit>{'|'.join(_SECONDS)})| ?rps)?"
)
# A group of thousands is told from decimals by a space or an apostrophe, or by decimals after it.
_GROUPED = re.compile(r"[1-9]\d{0,2}(([ '\u2019]\d{3})+([.,]\d+)?|(,\d{3})+\.\d+|(\.\d{3})+,\d+)")


def rate_limit(value: Any) -> float | None:
    """Requests a second. None clears the limit."""
    value = scalar(value)
    rate: float
    if type(value) in (int, float):
        rate = value
    else:
        text = " ".join(str(value).lower().split())
        if text in _NO_LIMIT:
            return None
        written = _RATE.fullmatch(text)
        assert written is not None  # a blank cell is not read
        rate = _number(written["number"]) / _SECONDS[written["unit"] or "s"]
    if rate == 0:
        raise BadCell("is 0, which could mean no limit or no requests; write none, or leave it blank")
    return rate


def _number(text: str) -> float:
    if ambiguous := re.fullmatch(r"([1-9]\d{0,2})[.,](\d{3})", text):
        whole, rest = ambiguous.groups()
        as_decimals = f"{whole}.{rest}0" if rest[-1] != "0" else f"{whole}.{rest}".rstrip("0").rstrip(".")
        raise BadCell(
            f"is ambiguous: {text} could have thousands or decimals; write {whole}{rest} or {as_decimals}"
        )
    if _GROUPED.fullmatch(text):
        text = re.sub(r"[ '\u2019]|[.,](?=.*[.,])", "", text)
    if not re.fullmatch(r"\+?(\d{1,9}([.,]\d*)?|[.,]\d+)(e[+-]?\d\d?)?", text):
        raise BadCell("must be a number of requests a second, such as 5 or 0.5, or a rate such as 300/min")
    return float(text.replace(",", "."))
