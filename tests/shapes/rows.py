"""The table that is printed."""

import math
from dataclasses import dataclass

from hookledger.model.times import HOUR, SECOND

HEADER = "| Shape | Target | Result | |\n|---|---|---|---|"


@dataclass(frozen=True)
class Row:
    shape: str
    target: str
    result: str
    met: bool

    def __str__(self):
        return f"| {self.shape} | {self.target} | {self.result} | {'met' if self.met else '**missed**'} |"


def duration(span_ms):
    """What did not happen before its shape ended takes for ever."""
    if span_ms == math.inf:
        return "never"
    if span_ms >= HOUR:
        return f"{span_ms / HOUR:.1f} h"
    return f"{span_ms / SECOND:,.{2 if span_ms < 10 * SECOND else 0}f} s"
