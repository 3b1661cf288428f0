"""The states of a delivery, and which of them a redrive can take."""

from typing import Literal, get_args

State = Literal["pending", "accepted", "failed", "skipped", "unknown"]
Guarantee = Literal["at_least_once", "at_most_once"]

STATES: tuple[State, ...] = get_args(State)
# A skip for any other reason, such as a cancel, is what somebody asked for, and a redrive leaves it alone.
REDRIVABLE_SKIPS = ("disabled", "expired", "unsubscribed")


def is_redrivable(state: State, reason: str | None) -> bool:
    return reason in REDRIVABLE_SKIPS if state == "skipped" else state in ("failed", "unknown")
