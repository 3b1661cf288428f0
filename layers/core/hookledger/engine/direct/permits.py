"""The limits that belong to a subscriber, and so hold across all workers: its holds and its rate limit."""

import contextlib
from collections.abc import Sequence

from msgspec.structs import replace

from hookledger.engine.context import Context
from hookledger.engine.sending.mailing import Recipient
from hookledger.engine.sending.recorder import Recorder
from hookledger.ledger.pacing import Admission
from hookledger.ledger.table import LedgerBusy
from hookledger.model.retry import RetryPolicy
from hookledger.model.subscriber import Breaker, Subscriber
from hookledger.model.waiting import breaker_for, wait_for_hold, waiting

# A wide chunk is one wake however many of its subscribers wait, so it needs no write for each.
MOST_WATCHES_STORED = 10


class Permits:
    def __init__(self, ctx: Context, recorder: Recorder, retries: RetryPolicy) -> None:
        self._ctx = ctx
        self._recorder = recorder
        self._retries = retries
        self._watched: set[str] = set()  # uids

    def wait_if_held(self, recipient: Recipient, subscriber: Subscriber) -> bool:
        """Records a wait if the subscriber is held."""
        if recipient.mailing.shadow or not (subscriber.retry_after_at or subscriber.breaker):
            return False
        is_unwatched = subscriber.breaker is not None and not subscriber.breaker.is_watched
        watches = is_unwatched and subscriber.uid not in self._watched
        record = wait_for_hold(
            subscriber,
            recipient.delivery,
            self._retries,
            now=self._ctx.now(),
            expires_at=recipient.expires_at,
            breaker=_breaker(recipient, subscriber),
            watches=watches,
        )
        if record is None:
            return False
        self._recorder.add(recipient, record)
        if watches and record.reason == "outage":
            self._note_watched(subscriber)
        return True

    def _note_watched(self, subscriber: Subscriber) -> None:
        """If this is not stored, another delivery comes back for the test too, which costs only a wake."""
        assert subscriber.breaker is not None
        self._watched.add(subscriber.uid)
        if len(self._watched) <= MOST_WATCHES_STORED:
            with contextlib.suppress(LedgerBusy):
                watched = replace(subscriber.breaker, is_watched=True)
                self._ctx.ledger.subscribers.amend_if_unchanged(replace(subscriber, breaker=watched))

    @staticmethod
    def would_be_test(recipient: Recipient, subscriber: Subscriber) -> bool:
        return _breaker(recipient, subscriber) is not None and not recipient.mailing.shadow

    def take_test(self, subscriber: Subscriber) -> bool:
        """Of all the deliveries that are due when the breaker's next test is, one gets it."""
        assert subscriber.breaker is not None
        tested = replace(subscriber, breaker=subscriber.breaker.after_test(self._ctx.now()))
        try:
            return self._ctx.ledger.subscribers.amend_if_unchanged(tested)
        except LedgerBusy:
            return False

    def admit(self, recipient: Recipient, subscriber: Subscriber) -> Admission:
        limit = self._ctx.ledger.pacing.rate_limit(subscriber)
        return limit.admit(self._ctx.now(), has_booking=self.has_booking(recipient))

    @staticmethod
    def has_booking(recipient: Recipient) -> bool:
        return recipient.has_booking or recipient.delivery.waiting_for == "rate_limit"

    def book(
        self, recipients: Sequence[Recipient], subscriber: Subscriber, *, earliest: int, keep_until: int
    ) -> set[Recipient]:
        """Books each a time. Gives those whose time is after `keep_until`, who now wait in the ledger."""
        now = self._ctx.now()
        limit = self._ctx.ledger.pacing.rate_limit(subscriber)
        put_off = set()
        for recipient, at in zip(recipients, limit.book(len(recipients), now, earliest), strict=True):
            recipient.has_booking = True
            if at > keep_until:
                self._recorder.add(
                    recipient, waiting(recipient.id, recipient.delivery, "rate_limit", now=now, until=at)
                )
                put_off.add(recipient)
        return put_off


def _breaker(recipient: Recipient, subscriber: Subscriber) -> Breaker | None:
    return breaker_for(subscriber, recipient.delivery, is_addressed=recipient.mailing.is_addressed)
