"""Decides who starts next and who waits. Every limit on when an attempt may start is applied here.

A recipient waits in this worker only for a moment: while its host or the worker has too many requests in
flight, or until the next start that a pace allows. For anything longer it leaves the line, and waits in the
ledger with no attempt used. `permits.py` has a subscriber's limits, and `hosts.py` a host's.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from hookledger.engine.context import Context
from hookledger.engine.direct import slots
from hookledger.engine.direct.hosts import Host, Hosts
from hookledger.engine.direct.permits import Permits
from hookledger.engine.sending.mailing import Recipient
from hookledger.engine.sending.recorder import Recorder
from hookledger.engine.sending.triage import too_many_to_compare, triage
from hookledger.model.subscriber import Subscriber
from hookledger.model.times import SECOND

# An attempt starts within this long of the reads that allowed it. A cancel must take effect within a second:
# 500 ms here, 200 ms for `JUST_READ_MS`, and the rest for the reads themselves.
FRESH_MS = 500
FEWEST_REREAD, MOST_REREAD = 8, 100  # the most is one ledger request
READ_AHEAD = 2  # times as many are read again as can start now
LONGEST_IDLE_MS = 5 * SECOND  # for a host's pace
# Messages are timed in whole seconds, so a delivery can come this much before a rate limit lets it start.
RATE_LIMIT_PATIENCE_MS = 2500
# Attempts are stragglers this long after the last one started, or once only one in twenty is in flight.
STRAGGLE_MS = SECOND
STRAGGLER_SHARE = 20


class Candidate(Struct, frozen=True):
    """A recipient that is due, with its subscriber as last read."""

    recipient: Recipient
    subscriber: Subscriber
    host: Host
    read_at: int

    @property
    def is_limited(self) -> bool:
        return self.subscriber.rate_limit is not None and not self.recipient.mailing.shadow


@dataclass(eq=False, slots=True)
class _Line:
    """Each host has one. A subscriber with a rate limit has its own, so that it holds up nobody else."""

    host: Host
    candidates: deque[Candidate] = field(default_factory=deque)
    not_before: int = 0
    refused_since: int | None = None

    @property
    def next_start_at(self) -> int:
        return max(self.not_before, self.host.next_start_at)


class Dispatcher:
    def __init__(self, ctx: Context, *, recorder: Recorder, hosts: Hosts, permits: Permits) -> None:
        self._ctx = ctx
        self._recorder = recorder
        self._hosts = hosts
        self._permits = permits
        self._lines: dict[tuple[Host, str], _Line] = {}
        self._to_reread: list[Recipient] = []
        self._unfinished_hosts: set[Host] = set()  # those that a later worker will need a slot for
        self._in_flight = 0
        self._started = self._started_since_read = 0
        self._last_lane_start_at = ctx.now()
        self.next_start_at: int | None = None  # if a line is waiting for a time
        self.has_stalled = False

    @property
    def has_waiting(self) -> bool:
        return bool(self._lines or self._to_reread)

    def waiting_urls(self) -> list[str]:
        return [candidate.subscriber.url for line in self._lines.values() for candidate in line.candidates]

    def line_up(self, pending: Sequence[Recipient]) -> None:
        """Reads their subscribers, and puts those who may be sent to at the front of their lines."""
        due = triage(self._ctx, self._recorder, pending) if pending else []
        if not due:
            return
        if self._ctx.is_paused():
            self._lines.clear()
            return
        self._started_since_read = 0
        now = self._ctx.now()
        by_host: dict[Host, list[Candidate]] = {}
        for recipient, subscriber in due:
            if not self._permits.wait_if_held(recipient, subscriber):
                host = self._hosts.of(subscriber.url)
                by_host.setdefault(host, []).append(Candidate(recipient, subscriber, host, read_at=now))
        for host, candidates in by_host.items():
            for candidate in reversed(self._with_a_turn(host, candidates)):
                key = _line_key(candidate)
                if key not in self._lines:
                    self._lines[key] = _Line(host)
                self._lines[key].candidates.appendleft(candidate)

    def _with_a_turn(self, host: Host, due: list[Candidate]) -> list[Candidate]:
        """First attempts go before retries, and a wide run's later workers need a slot for a busy host."""
        if len(due) == 1:
            return due
        first = [one for one in due if one.recipient.delivery.last_retry is None]
        retries = [one for one in due if one.recipient.delivery.last_retry is not None]
        hosts = self._hosts
        if (
            not hosts.use_slots
            or hosts.is_in_lane
            or host.has_asked_for_slot
            or len(due) < slots.many(self._ctx)
        ):
            return first + retries
        going, later = (first, retries) if first or hosts.other_chunks_have_untried() else (retries, [])
        if going and not hosts.take_slot(host):
            going, later = [], due
        if later:
            _put_off(later, hosts.come_back_at())
        return going

    def take_ready(self) -> Iterator[Candidate]:
        """Gives those who may start now. The caller reports each as `started` before it takes the next."""
        self.next_start_at = None
        if self._unfinished_hosts and self._hosts.use_slots and self._hosts.is_in_lane:
            for line in self._lines.values():
                self._leave_lane_if_struggling(line)
        for key, line in list(self._lines.items()):
            while self._is_ready(line) and self._is_fresh(line) and self._has_time():
                yield line.candidates.popleft()
            self._tidy(key, line)
            if self._in_flight >= self._ctx.settings.in_flight:
                break
        if not self._has_time():
            self.has_stalled = self.has_stalled or (self.has_waiting and not self._started)
            self._unfinished_hosts.update(line.host for line in self._lines.values())
            self._lines.clear()
            self._to_reread.clear()

    def _leave_lane_if_struggling(self, line: _Line) -> None:
        """Such a host goes on under a slot, so that the rest of the run does not wait behind it."""
        host, hosts = line.host, self._hosts
        if host.is_struggling and line.candidates:
            if not host.has_asked_for_slot:
                hosts.take_slot(host)
            if host.slot is None:
                _put_off(line.candidates, hosts.come_back_at())
                line.candidates.clear()

    def _tidy(self, key: tuple[Host, str], line: _Line) -> None:
        wait_ms = line.next_start_at - self._ctx.now()
        if wait_ms > LONGEST_IDLE_MS:
            _put_off(line.candidates, line.next_start_at)
            line.candidates.clear()
        if not line.candidates:
            self._lines.pop(key, None)
        elif wait_ms > 0:
            self.next_start_at = min(self.next_start_at or line.next_start_at, line.next_start_at)

    def needs_permit(self, candidate: Candidate) -> bool:
        """Whether a ledger write must allow it. A healthy subscriber with no rate limit needs none."""
        return candidate.is_limited or self._permits.would_be_test(candidate.recipient, candidate.subscriber)

    def take_permit(self, candidate: Candidate) -> bool:
        """If not, the candidate is back in line or waits in the ledger."""
        recipient, subscriber = candidate.recipient, candidate.subscriber
        if self._permits.would_be_test(recipient, subscriber):
            is_test = self._permits.take_test(subscriber)
            self.reread(candidate.subscriber, candidate.host)  # its other deliveries must see the breaker
            if not is_test:
                self._to_reread.append(recipient)
                return False
        return not candidate.is_limited or self._admit(candidate)

    def _admit(self, candidate: Candidate) -> bool:
        line, permits = self._lines[_line_key(candidate)], self._permits
        admission = permits.admit(candidate.recipient, candidate.subscriber)
        if admission.is_admitted:
            line.refused_since = None
            return True
        now = self._ctx.now()
        line.candidates.appendleft(candidate)
        line.not_before, line.refused_since = admission.next_at, line.refused_since or now
        to_book = [one.recipient for one in line.candidates]
        if max(now, admission.next_at) - line.refused_since <= RATE_LIMIT_PATIENCE_MS:
            to_book, keep_until = [one for one in to_book if not permits.has_booking(one)], now + SECOND
        else:
            keep_until = now - 1  # their bookings have been missed, so all book again and none stays in line
        if to_book:
            put_off = permits.book(
                to_book, candidate.subscriber, earliest=admission.next_at, keep_until=keep_until
            )
            line.candidates = deque(one for one in line.candidates if one.recipient not in put_off)
        return False

    def may_still_start(self, candidate: Candidate) -> bool:
        """The last check, made at the moment of sending. The next worker marks an expired delivery."""
        if self._has_time():
            return self._ctx.now() < candidate.recipient.expires_at
        self.has_stalled = not self._started
        return False

    def started(self, candidate: Candidate) -> None:
        host, now = candidate.host, self._ctx.now()
        host.in_flight += 1
        self._in_flight += 1
        self._started += 1
        self._started_since_read += 1
        if host.pace:
            host.pace.started(now)
        if host.slot is None:
            self._last_lane_start_at = now

    def ended(self, candidate: Candidate) -> None:
        candidate.host.in_flight -= 1
        self._in_flight -= 1
        if candidate.host.is_struggling:
            self._unfinished_hosts.add(candidate.host)

    def line_up_again(self, recipient: Recipient) -> None:
        self._to_reread.append(recipient)

    def reread(self, subscriber: Subscriber, host: Host) -> None:
        """The subscriber has changed, so whatever is in line for it starts only after another read."""
        for line in filter(None, (self._lines.get((host, name)) for name in ("", subscriber.id))):
            self._to_reread += [
                one.recipient for one in line.candidates if one.subscriber.id == subscriber.id
            ]
            line.candidates = deque(one for one in line.candidates if one.subscriber.id != subscriber.id)

    def is_nearly_done(self) -> bool:
        """Whether the lane can move on: all that it covers has started, and only stragglers are in flight."""
        if self._to_reread or any(line.host.slot is None for line in self._lines.values()):
            return False
        if any(host.in_flight and host.slot is None for host in self._unfinished_hosts):
            return False  # or the next chunk would double the load on a host that cannot keep up
        in_flight = self._in_flight - sum(host.in_flight for host in self._hosts.with_slots)
        few_left = in_flight * STRAGGLER_SHARE <= self._started
        return few_left or self._ctx.now() - self._last_lane_start_at >= STRAGGLE_MS

    def take_for_reread(self) -> list[Recipient]:
        """Those who are about to start, but must be lined up again as their read is older than `FRESH_MS`.

        The rest are read when their turn comes, so that a slow host's line is not read every half second.
        """
        room = self._ctx.settings.in_flight - self._in_flight
        # A slow ledger lets only a few start on each read, and reading more would slow it further.
        likely_to_start = max(FEWEST_REREAD, READ_AHEAD * self._started_since_read)
        limit = min(MOST_REREAD, likely_to_start, READ_AHEAD * room)
        taken: list[Recipient] = []
        for line in self._lines.values():
            if len(taken) == limit:
                break
            limit_with_line = min(limit, len(taken) + READ_AHEAD * self._room_at(line.host))
            while len(taken) < limit_with_line and self._is_ready(line) and not self._is_fresh(line):
                taken.append(line.candidates.popleft().recipient)
        taken += self._to_reread
        later = too_many_to_compare(taken, self._ctx.now())
        self._to_reread = [one for one in taken if one in later]
        return [one for one in taken if one not in later]

    def _has_time(self) -> bool:
        return self._ctx.has_time(self._ctx.settings.attempt_timeout_ms)

    def _room_at(self, host: Host) -> int:
        settings = self._ctx.settings
        return min(settings.in_flight - self._in_flight, settings.in_flight_per_host - host.in_flight)

    def _is_ready(self, line: _Line) -> bool:
        return (
            bool(line.candidates) and self._room_at(line.host) > 0 and line.next_start_at <= self._ctx.now()
        )

    def _is_fresh(self, line: _Line) -> bool:
        return self._ctx.now() - line.candidates[0].read_at < FRESH_MS


def _line_key(candidate: Candidate) -> tuple[Host, str]:
    return candidate.host, candidate.subscriber.id if candidate.is_limited else ""


def _put_off(candidates: Iterable[Candidate], until: int) -> None:
    """This needs no record. The commit makes their item due again at that time."""
    for candidate in candidates:
        candidate.recipient.not_before = until
