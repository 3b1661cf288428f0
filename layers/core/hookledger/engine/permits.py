"""The limits that belong to a subscriber, and so hold across all workers: its holds and its rate limit."""

from collections.abc import Sequence

from msgspec.structs import replace

from hookledger.engine.context import Context
from hookledger.engine.mailing import Recipient
from hookledger.engine.recorder import Recorder
from hookledger.ledger.pacing import Admission
from hookledger.ledger.table import LedgerBusy
from hookledger.model.retry import RetryPolicy
from hookledger.model.subscriber import Subscriber
from hookledger.model.waiting import breaker_for, wait_for_hold, waiting


class Permits:
    def __init__(self, ctx: Context, recorder: Recorder, retries: RetryPolicy) -> None:
        self._ctx = ctx
        self._recorder = recorder
        self._retries = retries

    def wait_if_held(self, recipient: Recipient, subscriber: Subscriber) -> bool:
        """Records a wait if the subscriber is held. This needs no read, as the subscriber has been read."""
        if recipient.mailing.shadow or not (subscriber.retry_after_at or subscriber.breaker):
            return False
        record = wait_for_hold(
            subscriber,
            recipient.delivery,
            self._retries,
            now=self._ctx.now(),
            expires_at=recipient.expires_at,
        )
        if record:
            self._recorder.add(recipient, record)
        return record is not None

    @staticmethod
    def would_be_test(recipient: Recipient, subscriber: Subscriber) -> bool:
        return breaker_for(subscriber, recipient.delivery) is not None and not recipient.mailing.shadow

    def take_test(self, subscriber: Subscriber) -> bool:
        """Of all the deliveries that are due when the breaker's next test is, one gets it."""
        assert subscriber.breaker is not None
        tested = replace(subscriber, breaker=subscriber.breaker.after_test(self._ctx.now()))
        try:
            return self._ctx.ledger.subscribers.amend_if_unchanged(tested)
        except LedgerBusy:
            return False

    def admit(self, recipient: Recipient, subscriber: Subscriber) -> Admission:
        assert subscriber.rate_limit is not None
        limit = self._ctx.ledger.pacing.rate_limit(subscriber.uid, subscriber.rate_limit)
        return limit.admit(self._ctx.now(), has_booking=self.has_booking(recipient))

    @staticmethod
    def has_booking(recipient: Recipient) -> bool:
        return recipient.has_booking or recipient.delivery.waiting_for == "rate_limit"

    def book(
        self, recipients: Sequence[Recipient], subscriber: Subscriber, *, earliest: int, keep_until: int
    ) -> set[Recipient]:
        """Books each a time. Gives those whose time is after `keep_until`, who now wait in the ledger."""
        assert subscriber.rate_limit is not None
        now = self._ctx.now()
        limit = self._ctx.ledger.pacing.rate_limit(subscriber.uid, subscriber.rate_limit)
        put_off = set()
        for recipient, at in zip(recipients, limit.book(len(recipients), now, earliest), strict=True):
            recipient.has_booking = True
            if at > keep_until:
                self._recorder.add(
                    recipient, waiting(recipient.id, recipient.delivery, "rate_limit", now=now, until=at)
                )
                put_off.add(recipient)
        return put_off
