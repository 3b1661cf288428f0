"""An hour in which Infrai refuses messages, does not answer, or accepts them and pushes none."""

import functools
import math
import statistics
from dataclasses import replace

import greenlet

from hookledger.engine.scheduling.queues import Queues
from hookledger.model.errors import PublishError, PublishTimeout
from hookledger.model.times import HOUR, MINUTE, SECOND
from tests.kit.world import names
from tests.shapes.platform import BACKSTOP_OFFSET_MS, PUBLISH_MS, QUEUE_MS, SteadyPlatform
from tests.shapes.rows import Row, duration
from tests.shapes.traffic import DATA, is_finished, publish_steadily, store_reminders

FAILURES = {
    "refuses": "refuses every message",
    "hangs": "never answers",
    "silent": "accepts messages and pushes none",
}
WIDE = 38_400


class FailingInfrai:
    """While it is down, its cron does not call either, and the messages that it holds are lost."""

    def __init__(self, world, failure):
        self.world, self.failure, self.down_at = world, failure, math.inf

    @property
    def is_down(self):
        return self.failure is not None and self.down_at <= self.world.time < self.down_at + HOUR

    def publish(self, message, delay_seconds):
        world = self.world
        if self.is_down and self.failure == "hangs":
            world.sleep(round(world.settings.infrai_timeout_seconds * SECOND))
            raise PublishTimeout
        world.sleep(PUBLISH_MS)
        if self.is_down and self.failure == "refuses":
            raise PublishError
        if not self.is_down:
            world.spawn(lambda: self.is_down or world._push(message), delay_seconds * SECOND + QUEUE_MS)


class OutagePlatform(SteadyPlatform):
    """No tick is left out. No instance learns from another that Infrai fails, except through the ledger."""

    infrai = None

    def __init__(self, failure):
        super().__init__()
        self.infrai = FailingInfrai(self, failure)
        self._remembered = {}

    @property
    def services(self):
        """The slower case of each failure: a new instance meets a refusal, and an old one a silence."""
        if not self.infrai:
            return self._services
        queues = Queues(sqs=self, infrai=self.infrai, worker=self)
        if self.infrai.failure not in ("refuses", "hangs"):
            queues = self._remembered.setdefault(getattr(greenlet.getcurrent(), "function", "api"), queues)
        return replace(self._services, queues=queues)

    @services.setter
    def services(self, services):
        self._services = services

    def _invocation_of(self, function, timeout_ms):
        greenlet.getcurrent().function = function
        return super()._invocation_of(function, timeout_ms)

    def _is_worth_a_tick(self):
        return True

    def tick(self):
        if not self.infrai.is_down:
            super().tick()

    def go_down(self):
        """Just after a watch, which is the worst moment."""
        self.advance(2 * MINUTE - (self.time - BACKSTOP_OFFSET_MS) % MINUTE + SECOND // 2)
        self.infrai.down_at = self.time


def steady_events(failure):
    usual, (latencies, lateness) = max(_usual_events()), _events_and_reminders(failure, HOUR + MINUTE)
    worst, slow = max(latencies), sum(one > 2 * usual for one in latencies)
    yield Row(
        f"Infrai {FAILURES[failure]} for an hour, at two events a second",
        "none" if failure == "silent" else "the worst within twice the usual time",
        f"median {duration(statistics.median(latencies))} and worst {duration(worst)}, "
        f"against {duration(usual)}; {slow:,} of {len(latencies):,} took over twice that. "
        f"Of {len(lateness)} reminders that it held, the worst was {duration(max(lateness))} late",
        None if failure == "silent" else worst <= 2 * usual,
    )


@functools.cache
def _usual_events():
    return _events_and_reminders(None, MINUTE)[0]


def _events_and_reminders(failure, span_ms):
    """The time from each publish to its POST, and from each reminder's due time to its POST."""
    world = OutagePlatform(failure)
    world.subscribe("a", "reminded", host="a.test", topics=[])
    world.api("PUT", "/v1/subscribers/a", {"topics": ["shipments"]}).ok()
    due_times = [world.time + 3 * MINUTE + after for after in range(0, span_ms - 6 * MINUTE, 31 * SECOND)]
    reminders = store_reminders(world, due_times, ["reminded"])
    world.go_down()
    published_at = publish_steadily(world, "K", 2 * span_ms // SECOND, SECOND // 2, data=DATA)
    world.advance(span_ms)
    world.wait_for(lambda: world.receivers.has_accepted("a", published_at), most_ms=3 * HOUR)
    arrived_at = world.receivers.accepted_at
    return (
        [arrived_at.get(("a", key), math.inf) - at for key, at in published_at.items()],
        [
            arrived_at.get(("reminded", one), math.inf) - at
            for one, at in zip(reminders, due_times, strict=True)
        ],
    )


def wide_run():
    usual = _wide_run_ms(None)
    for failure, what in FAILURES.items():
        took = _wide_run_ms(failure)
        yield Row(
            f"Infrai {what} for an hour, from the start of a run of {WIDE:,}",
            "none" if failure == "silent" else "within twice the usual time",
            f"{duration(took)}, against {duration(usual)}",
            None if failure == "silent" else took <= 2 * usual,
        )


def _wide_run_ms(failure):
    world, runs = OutagePlatform(failure), []
    world.subscribe(*names(WIDE))
    world.go_down()
    began = world.time
    world.spawn(lambda: runs.append(world.send(data=DATA)))
    world.wait_for(lambda: runs and is_finished(world, runs[0]), most_ms=3 * HOUR)
    accepted_at = world.receivers.accepted_at.values()
    return max(accepted_at) - began if len(accepted_at) == WIDE else math.inf
