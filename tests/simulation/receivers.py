"""The subscribers' side of a seed: each answers by its temper, and notes every attempt."""

import contextlib
import itertools
from collections import defaultdict
from dataclasses import replace

from msgspec import structs

from tests.kit.receivers import STALE, Receivers
from tests.simulation.notes import Try


class Witnesses(Receivers):
    def __init__(self, world, random, choose_temper, envelope_of):
        super().__init__(world)
        self.random, self.tries = random, []
        self._envelope_of = envelope_of
        self.tempers = defaultdict(choose_temper)
        self.stale_at = defaultdict(list)  # by subscriber: its requests that met a closing connection
        self._in_flight = {}  # by worker and ticket
        self._numbers = itertools.count()
        world.services = replace(world.services, clock=_Clock(self))

    def wait(self, span_ms):
        if running := self.world.running:
            running.waits.append((self.world.now(), self.world.now() + span_ms))
        super().wait(span_ms)

    def answer(self, subscriber, request):
        now, worker = self.world.now(), self.world.running
        if not request.at_most_once and self.random.random() < 0.05:
            self.stale_at[subscriber].append(now)
            return STALE
        attempt = self._in_flight[worker, request.ticket] = Try(
            at=now,
            url=request.url,
            subscriber=subscriber,
            headers=request.headers,
            raw=request.body,
            answer=self.tempers[subscriber](now, request.body),
            worker=worker,
            envelope_of=self._envelope_of,
        )
        self.tries.append(attempt)
        return attempt.answer

    @contextlib.contextmanager
    def session(self):
        with super().session() as session:
            collect = session.collect
            session.collect = lambda count, timeout_ms: list(map(self._hand_over, collect(count, timeout_ms)))
            yield session

    def _hand_over(self, reply):
        """Replies are made to differ, so that the checker can tell one from another in a log."""
        if attempt := self._in_flight.pop((self.world.running, reply.ticket), None):
            if reply.accepted:
                reply = structs.replace(reply, status=self.random.choice([200, 202, 204]))
            if reply.status not in (None, 204):
                reply = structs.replace(reply, excerpt=self.excerpt_for(attempt))
            attempt.heard_at, attempt.reply = self.world.now(), reply
        return reply

    def excerpt_for(self, attempt):
        return f"réponse {next(self._numbers)}"

    def find_outcomes(self):
        """Gives each attempt the record that its worker stored for it, if any."""
        for attempt in self.tries:
            records = [
                one
                for one in self.world.observed.records[attempt.webhook_id]
                if one.is_reply and one.worker is attempt.worker and one.attempt_at <= attempt.at <= one.at
            ]
            attempt.stored = max(records, key=lambda one: one.attempt_at, default=None)


class _Clock:
    """The engine's, so that its sleeps count as waiting. The ledger has the platform's own."""

    def __init__(self, receivers):
        self.now, self.sleep = receivers.world.now, receivers.wait
