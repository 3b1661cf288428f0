"""Marks a subscriber as failing, and disables one that is gone or has done nothing but fail."""

from enum import IntEnum

from msgspec.structs import replace

from hookledger.engine.context import Context
from hookledger.model.attempt import Reply
from hookledger.model.subscriber import FAILING_ATTEMPTS, FAILING_LIMIT_MS, Subscriber

TRIES = 3
LOG_READ = 100


class _Signal(IntEnum):
    """If one invocation gets several from a subscriber, the highest counts."""

    FAILED = 0
    ACCEPTED = 1
    GONE = 2


class Health:
    """What one invocation learns about its subscribers. It is stored last, so that it delays no record."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._signals: dict[str, tuple[_Signal, Subscriber]] = {}

    def observe(self, subscriber: Subscriber, reply: Reply) -> None:
        signal = _signal_of(reply)
        if subscriber.id not in self._signals or signal > self._signals[subscriber.id][0]:
            self._signals[subscriber.id] = signal, subscriber

    def store(self) -> None:
        """Writes the highest signals first, while there is time. A later reply makes up for the rest."""
        for signal, subscriber in sorted(self._signals.values(), key=lambda pair: pair[0], reverse=True):
            if not self._ctx.can_spare_time():
                return
            self._amend(subscriber, signal)

    def _amend(self, seen: Subscriber, signal: _Signal) -> None:
        store = self._ctx.ledger.subscribers
        current: Subscriber | None = seen
        for _ in range(TRIES):
            if current is None or (current.uid, current.url) != (seen.uid, seen.url):
                return  # the reply came from a URL that the subscriber no longer has
            amended = self._after(current, signal)
            if amended is current or store.amend_if_unchanged(amended):
                return
            current = store.get(seen.id)

    def _after(self, subscriber: Subscriber, signal: _Signal) -> Subscriber:
        since, now = subscriber.failing_since, self._ctx.now()
        if subscriber.disabled_reason:
            return subscriber
        if signal == _Signal.GONE:
            return replace(subscriber, disabled_reason="gone")
        if signal == _Signal.ACCEPTED:
            return subscriber if since is None else replace(subscriber, failing_since=None)
        if since is None:
            return replace(subscriber, failing_since=now)
        if now - since < FAILING_LIMIT_MS:
            return subscriber
        # `failing_since` can miss a success that raced it, or whose worker died, so the log is checked.
        log = self._ctx.ledger.deliveries.log(subscriber.uid, "", LOG_READ, newest_first=True)
        earliest = since - self._ctx.settings.lease_ms
        attempts = [
            entry.record for entry in log.entries if entry.record.attempt and entry.record.at >= earliest
        ]
        if any(record.kind == "accepted" for record in attempts):
            return replace(subscriber, failing_since=now)
        if len(attempts) >= FAILING_ATTEMPTS:
            return replace(subscriber, disabled_reason="failing")
        return subscriber


def _signal_of(reply: Reply) -> _Signal:
    if reply.gone:
        return _Signal.GONE
    return _Signal.ACCEPTED if reply.accepted else _Signal.FAILED
