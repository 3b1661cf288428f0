"""How long a delivery waits while its subscriber may not be sent to. Waiting uses no attempt."""

from hookledger.model.delivery import Delivery, Record
from hookledger.model.retry import MAX_JITTER, RetryPolicy
from hookledger.model.states import WaitReason
from hookledger.model.subscriber import Breaker, Subscriber
from hookledger.model.times import DAY, HOUR

FIRST_WAIT_LIMIT_MS = 2 * HOUR
WAIT_LIMIT_MS = DAY


def waiting(subscriber: str, delivery: Delivery, reason: WaitReason, *, now: int, until: int) -> Record:
    return Record(
        subscriber=subscriber,
        kind="waiting",
        at=now,
        round=delivery.round,
        reason=reason,
        next_attempt_at=until,
        place=delivery.next_place(),
    )


def breaker_for(subscriber: Subscriber, delivery: Delivery, *, is_addressed: bool) -> Breaker | None:
    """Whoever redrives, resends or tests has reason to think that the receiver is back, so it gives way."""
    if subscriber.breaker is None or (is_addressed and not delivery.attempts):
        return None
    return None if delivery.awaits_operators_attempt else subscriber.breaker


def wait_for_hold(
    subscriber: Subscriber,
    delivery: Delivery,
    retries: RetryPolicy,
    *,
    now: int,
    expires_at: int,
    breaker: Breaker | None,
    watches: bool,
) -> Record | None:
    """None unless the subscriber is held. One delivery `watches` an outage: it is back for the next test."""
    reason: WaitReason
    if subscriber.retry_after_at and now < subscriber.retry_after_at:
        reason, earliest = "retry_after", subscriber.retry_after_at
        until = earliest + retries.spread_ms(delivery.throttles, round((earliest - now) * MAX_JITTER))
    elif breaker and now < breaker.next_test_at:
        reason, earliest = "outage", breaker.next_test_at
        until = earliest if watches else max(earliest, now + _outage_wait_ms(breaker, delivery, now))
    else:
        return None
    # A delivery that will expire comes back while it can still be sent.
    until = min(until, max(earliest, (now + expires_at) // 2))
    return waiting(subscriber.id, delivery, reason, now=now, until=until)


def _outage_wait_ms(breaker: Breaker, delivery: Delivery, now: int) -> int:
    """A recovery wakes the delivery. This wait ends first only if nothing else is sent that could find one.

    Each wake costs over half as much as a delivery, so the waits are long, and each is three times the last.
    """
    last = delivery.rescheduling
    if last and delivery.waiting_for == "outage":
        return min(3 * (now - last.at), WAIT_LIMIT_MS)
    if delivery.last_retry:
        return 0  # it may be all there is to test the receiver with, so it comes back for the next test
    return min(now - breaker.opened_at, FIRST_WAIT_LIMIT_MS)
