"""Who starts next. A recipient waits while its host is busy, or while what we read about it is too old."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from urllib.parse import urlsplit

from msgspec import Struct

from hookledger.engine.invocation import Invocation
from hookledger.engine.mailing import Recipient
from hookledger.model.subscriber import Subscriber

# An attempt starts within this long of the reads for it. A change must stop attempts within a second of its
# answer, which leaves the other half for the reads themselves and for `JUST_READ_MS`.
FRESH_MS = 500
FEWEST_REREAD, MOST_REREAD = 8, 100  # the most is one ledger request


class Waiting(Struct, frozen=True):
    recipient: Recipient
    subscriber: Subscriber
    host: str
    read_at: int


class Lineup:
    """True while anyone is waiting."""

    def __init__(self, call: Invocation) -> None:
        self._call = call
        self._queues: dict[str, deque[Waiting]] = {}  # by host, and none is empty
        self._in_flight_to: Counter[str] = Counter()
        self._in_flight = 0
        self._started_since_read = 0

    def __bool__(self) -> bool:
        return bool(self._queues)

    def urls(self) -> list[str]:
        return [waiting.subscriber.url for queue in self._queues.values() for waiting in queue]

    def add(self, just_read: Sequence[tuple[Recipient, Subscriber]]) -> None:
        """They go, in this order, ahead of those who are already waiting for the same host."""
        if just_read:
            self._started_since_read = 0
        now = self._call.now()
        by_host: dict[str, list[Waiting]] = {}
        for recipient, subscriber in just_read:
            host = urlsplit(subscriber.url).netloc.lower()
            by_host.setdefault(host, []).append(Waiting(recipient, subscriber, host, now))
        for host, added in by_host.items():
            self._queues.setdefault(host, deque()).extendleft(reversed(added))

    def clear(self) -> None:
        self._queues.clear()

    def started(self, host: str) -> None:
        self._in_flight_to[host] += 1
        self._in_flight += 1
        self._started_since_read += 1

    def ended(self, host: str) -> None:
        self._in_flight_to[host] -= 1
        self._in_flight -= 1

    def take_ready(self) -> Iterator[Waiting]:
        """Each may start at the moment when it is given. The caller reports it as `started` if it does."""
        call = self._call
        for host in list(self._queues):
            while self._room_at(host) and self._is_next(host, fresh=True):
                if not call.has_time(call.settings.attempt_timeout_ms):
                    return
                yield self._take(host)
            if self._in_flight >= call.settings.in_flight:
                return

    def take_stale(self) -> list[Recipient]:
        """Those who could start if they were read again, and as many more from just behind them.

        The rest are not read until their turn, so a slow host does not make us read its queue each second.
        """
        stale: list[Recipient] = []
        # A slow ledger lets few start on each read, and must not be given more to read for that.
        likely = max(FEWEST_REREAD, 2 * self._started_since_read)
        most = min(MOST_REREAD, likely, 2 * (self._call.settings.in_flight - self._in_flight))
        for host in list(self._queues):
            if len(stale) == most:
                break
            enough = min(most, len(stale) + 2 * self._room_at(host))
            while len(stale) < enough and self._is_next(host, fresh=False):
                stale.append(self._take(host).recipient)
        return stale

    def _room_at(self, host: str) -> int:
        settings = self._call.settings
        return min(
            settings.in_flight - self._in_flight, settings.in_flight_per_host - self._in_flight_to[host]
        )

    def _is_next(self, host: str, *, fresh: bool) -> bool:
        queue = self._queues.get(host)
        return queue is not None and (self._call.now() - queue[0].read_at < FRESH_MS) == fresh

    def _take(self, host: str) -> Waiting:
        waiting = self._queues[host].popleft()
        if not self._queues[host]:
            del self._queues[host]
        return waiting
