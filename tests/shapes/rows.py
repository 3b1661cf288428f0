"""The tables that are printed. Rows with the same header go in one table."""

import math
from dataclasses import dataclass

from hookledger.model.times import HOUR, SECOND


def line(*cells):
    return f"| {' | '.join(cells)} |"


def header(*titles):
    return f"{line(*titles)}\n{'|---' * len(titles)}|"


@dataclass(frozen=True)
class Row:
    HEADER = "| Shape | Target | Result | |\n|---|---|---|---|"

    shape: str
    target: str
    result: str
    met: bool | None  # None if there is no target

    def __str__(self):
        verdict = "" if self.met is None else "met" if self.met else "**missed**"
        return line(self.shape, self.target, self.result, verdict)


class Measure(Row):
    """A row about what traffic costs."""

    HEADER = "| Measure | Target | Result | |\n|---|---|---|---|"


def figure(amount):
    """Enough places to show a small miss: 12.004 must not read as 12."""
    return f"{amount:,.3f}".rstrip("0").rstrip(".")


def duration(span_ms):
    """What did not happen before its shape ended takes for ever."""
    if span_ms == math.inf:
        return "never"
    if span_ms >= HOUR:
        return f"{span_ms / HOUR:.1f} h"
    return f"{span_ms / SECOND:,.{2 if span_ms < 10 * SECOND else 0}f} s"
