"""Decides who starts next and who waits. Every limit on when an attempt may start is in this file.

A recipient waits in this worker while its host, or the worker, has too many requests in flight. If sending
is paused or time runs out, it is dropped from the line: it stays pending, with no attempt used, and the
commit schedules the item again.
"""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from urllib.parse import urlsplit

from msgspec import Struct

from hookledger.engine.context import Context
from hookledger.engine.mailing import Recipient
from hookledger.engine.recorder import Recorder
from hookledger.engine.triage import triage
from hookledger.model.subscriber import Subscriber

# An attempt starts within this long of the reads that allowed it. A cancel must take effect within a second:
# 500 ms here, 200 ms for `JUST_READ_MS`, and the rest for the reads themselves.
FRESH_MS = 500
FEWEST_REREAD, MOST_REREAD = 8, 100  # the most is one ledger request
READ_AHEAD = 2  # times as many are read again as can start now


class Candidate(Struct, frozen=True):
    """A recipient that is due, with its subscriber as last read."""

    recipient: Recipient
    subscriber: Subscriber
    host: str
    read_at: int


class Dispatcher:
    def __init__(self, ctx: Context, recorder: Recorder) -> None:
        self._ctx = ctx
        self._recorder = recorder
        self._lines: dict[str, deque[Candidate]] = {}  # by host, and none is empty
        self._in_flight_to: Counter[str] = Counter()
        self._in_flight = 0
        self._started_since_read = 0

    @property
    def has_waiting(self) -> bool:
        return bool(self._lines)

    def waiting_urls(self) -> list[str]:
        return [candidate.subscriber.url for line in self._lines.values() for candidate in line]

    def line_up(self, pending: Sequence[Recipient]) -> None:
        """Reads their subscribers, and puts those who are due at the front of their hosts' lines."""
        due = triage(self._ctx, self._recorder, pending) if pending else []
        if not due:
            return
        if self._ctx.is_paused():
            self._lines.clear()
            return
        self._started_since_read = 0
        now = self._ctx.now()
        by_host: dict[str, list[Candidate]] = {}
        for recipient, subscriber in due:
            host = urlsplit(subscriber.url).netloc.lower()
            by_host.setdefault(host, []).append(Candidate(recipient, subscriber, host, read_at=now))
        for host, candidates in by_host.items():
            self._lines.setdefault(host, deque()).extendleft(reversed(candidates))

    def take_ready(self) -> Iterator[Candidate]:
        """Gives those who may start now. The caller reports each as `started` before it takes the next."""
        for host in list(self._lines):
            while self._room_at(host) and self._next_is(host, fresh=True) and self._has_time():
                yield self._take(host)
            if self._in_flight >= self._ctx.settings.in_flight:
                break
        if not self._has_time():
            self._lines.clear()

    def may_still_start(self, candidate: Candidate) -> bool:
        """The last check, made at the moment of sending. The next worker marks an expired delivery."""
        return self._has_time() and self._ctx.now() < candidate.recipient.expires_at

    def started(self, candidate: Candidate) -> None:
        self._in_flight_to[candidate.host] += 1
        self._in_flight += 1
        self._started_since_read += 1

    def ended(self, candidate: Candidate) -> None:
        self._in_flight_to[candidate.host] -= 1
        self._in_flight -= 1

    def take_for_reread(self) -> list[Recipient]:
        """Those who are about to start, but must be lined up again as their read is older than `FRESH_MS`.

        The rest are read when their turn comes, so that a slow host's line is not read every half second.
        """
        room = self._ctx.settings.in_flight - self._in_flight
        # A slow ledger lets only a few start on each read, and reading more would slow it further.
        likely_to_start = max(FEWEST_REREAD, READ_AHEAD * self._started_since_read)
        limit = min(MOST_REREAD, likely_to_start, READ_AHEAD * room)
        taken: list[Recipient] = []
        for host in list(self._lines):
            if len(taken) == limit:
                break
            limit_with_host = min(limit, len(taken) + READ_AHEAD * self._room_at(host))
            while len(taken) < limit_with_host and self._next_is(host, fresh=False):
                taken.append(self._take(host).recipient)
        return taken

    def _has_time(self) -> bool:
        return self._ctx.has_time(self._ctx.settings.attempt_timeout_ms)

    def _room_at(self, host: str) -> int:
        settings = self._ctx.settings
        return min(
            settings.in_flight - self._in_flight, settings.in_flight_per_host - self._in_flight_to[host]
        )

    def _next_is(self, host: str, *, fresh: bool) -> bool:
        if host not in self._lines:
            return False
        is_fresh = self._ctx.now() - self._lines[host][0].read_at < FRESH_MS
        return is_fresh == fresh

    def _take(self, host: str) -> Candidate:
        candidate = self._lines[host].popleft()
        if not self._lines[host]:
            del self._lines[host]
        return candidate
