"""Why a pending delivery is not being sent, and when it may be."""

from typing import NamedTuple

from hookledger.model.states import WaitReason
from hookledger.model.subscriber import Subscriber


class Wait(NamedTuple):
    reason: WaitReason | None
    next_attempt_at: int | None


def wait_in_backlog(subscriber: Subscriber, next_attempt_at: int | None, now: int) -> Wait:
    """Nothing is written for each delivery as a backlog's pace changes, so this asks the subscriber."""
    if subscriber.is_polled:
        return Wait(None, None)
    held_until = subscriber.held_until(now)
    if next_attempt_at and next_attempt_at > (held_until or now):
        return Wait(None, next_attempt_at)
    reason = subscriber.held_for(now) or (
        "outage" if subscriber.outage else "rate_limit" if subscriber.rate_limit else None
    )
    return Wait(reason, held_until or next_attempt_at)
