"""A row's `repeat`: from one cell, or from the columns every, unit, cron, count and until."""

import functools
import re
from collections.abc import Callable
from datetime import datetime
from typing import Any

import msgspec

from hookledger.cli.imports import cells
from hookledger.cli.imports.cells import BadCell
from hookledger.cli.imports.importer import Item, Readers, RowRejected, check_offsets
from hookledger.cli.repeats import EXAMPLES, interval_of
from hookledger.views import Fault

PARTS = ("every", "unit", "cron", "count", "until")
ALIASES = {f"repeat_{part}": part for part in PARTS}


def readers(moment: Callable[[Any], datetime]) -> Readers:
    return {
        "repeat": _rule,
        "every": _every,
        "unit": _unit,
        "cron": cells.name,
        "count": cells.scalar,  # in a row that does not repeat, it counts something else
        "until": moment,
    }


def _rule(value: Any) -> dict[str, Any]:
    text = cells.scalar(value)
    if not isinstance(text, str) or text.startswith("{"):
        return msgspec.json.decode(cells.json_object(value), type=dict[str, Any])
    if text.lower() in ("no", "none", "never", "once"):
        return {}
    if interval := interval_of(text):
        return interval
    if len(text.split()) == 5 and re.match(r"[\d*]", text):
        return {"cron": text}
    raise BadCell(f"must be an interval {EXAMPLES}, a cron expression, or the API's JSON")


def _every(value: Any) -> dict[str, Any]:
    return interval_of(str(cells.scalar(value))) or {"every": cells.whole_number(value)}


def _unit(value: Any) -> str:
    interval = interval_of(cells.name(value))
    if interval is None or interval["every"] != 1:
        raise BadCell("must be minute, hour, day, week, month or year")
    return str(interval["unit"])


def gather(item: Item) -> None:
    """Puts the parts into `repeat`. The API judges the rule."""
    check_offsets(item, "until")
    parts = {part: item.pop(part) for part in PARTS if part in item}
    whole = item.pop("repeat", {})
    if not whole and not parts.keys() & {"every", "unit", "cron"}:
        if "until" in parts:
            raise RowRejected(Fault("until", "ends a series, but the row does not repeat; is it expires_at?"))
        return
    if "count" in parts:
        try:
            parts["count"] = cells.whole_number(parts["count"])
        except BadCell as error:
            raise RowRejected(Fault("count", str(error))) from None
    item["repeat"] = functools.reduce(_merged, [parts.pop("every", {}), parts], whole)


def _merged(rule: dict[str, Any], more: dict[str, Any]) -> dict[str, Any]:
    for name in rule.keys() & more.keys():
        if rule[name] != more[name]:
            raise RowRejected(Fault(name, "is given in two columns, which differ"))
    return rule | more
