"""Why a pending delivery has not been sent, and until when, in words."""

from datetime import datetime

from hookledger import views
from hookledger.cli.output import plain

Waiter = views.Delivery | views.Reminder

ITS_TURN = "It may be waiting its turn behind a slow or throttling host."
_WAITS: dict[views.WaitReason, str] = {
    "retry_after": "the receiver asked for a pause. It waits until {at}.",
    "outage": "the receiver seems to be down. It is sent when that recovers, and looked at again by {at}.",
    "rate_limit": "it is in line for the subscriber's rate limit. Its turn is at {at}.",
}


def why_waiting(waiter: Waiter) -> str | None:
    return _WAITS[waiter.waiting_for].format(at=plain(waiter.next_attempt_at)) if waiter.waiting_for else None


def next_attempt(waiter: Waiter) -> datetime | str | None:
    """For a table. In an outage the time is only the latest, as a recovery wakes the delivery sooner."""
    return f"by {plain(waiter.next_attempt_at)}" if waiter.waiting_for == "outage" else waiter.next_attempt_at
