"""A subscriber that is down: what it does to others, what it costs, and how it is caught up."""

import math
import statistics

from hookledger.model.times import HOUR, MINUTE, SECOND
from tests.kit.receivers import HANGS, Answer
from tests.shapes.platform import SteadyPlatform
from tests.shapes.receivers import OK
from tests.shapes.rows import Row, duration
from tests.shapes.traffic import DATA, publish_steadily

CATCH_UP_MS = 7 * HOUR  # the longest that a shape waits for a backlog
BUSY_MINUTES = 10  # after a recovery. Events then thin out, so that the shape runs sooner.
SETTLE_MS = 2 * MINUTE


def hanging_subscriber():
    usual_median, usual_worst = _others_latency(OK)
    median, worst = _others_latency(HANGS)
    yield Row(
        "One subscriber hangs, at 5 events a second, with 100 workers",
        "from 30 s on, others are within 1.5 times their usual time",
        f"median {duration(median)} and worst {duration(worst)}, "
        f"against {duration(usual_median)} and {duration(usual_worst)}",
        median <= 1.5 * usual_median and worst <= 1.5 * usual_worst < math.inf,
    )


def _others_latency(busy_answer):
    """The median and the worst, for a subscriber of another topic that has an event every five seconds."""
    world, seconds = SteadyPlatform(workers=100), 420
    world.subscribe("busy", host="busy.test", topics=["busy"])
    world.subscribe("other", host="other.test", topics=["other"])
    world.receivers.rule = lambda subscriber, name: busy_answer if subscriber == "busy" else OK
    judged_from = world.time + 30 * SECOND
    publish_steadily(world, "B", 5 * seconds, SECOND // 5, topic="busy")
    published_at = publish_steadily(world, "O", seconds // 5, 5 * SECOND, topic="other")
    world.wait_for(lambda: world.receivers.has_accepted("other", published_at), most_ms=HOUR)
    latencies = [
        world.receivers.accepted_at.get(("other", key), math.inf) - at
        for key, at in published_at.items()
        if at >= judged_from
    ]
    return statistics.median(latencies), max(latencies)


def long_outage():
    outage, healthy = Outage(HANGS, 6 * HOUR), _healthy_event_dollars()
    each = (outage.dollars - outage.later_events * healthy) / outage.backlog
    yield Row(
        "Six hours of hanging, at an event a second",
        "at most 3 times a healthy event's cost",
        f"{each / healthy:.2f} times: ${each * 1e6:,.2f} a million, against ${healthy * 1e6:.2f}"
        + ("" if outage.caught_up else "; some were never accepted"),
        each <= 3 * healthy and outage.caught_up,
    )
    yield outage.recovery("It recovers, with events flowing", within_ms=20 * SECOND, least_rate=200)


def short_outage():
    yield Outage(Answer(500, 100), HOUR).recovery(
        "It recovers from one hour of 500s", within_ms=2 * MINUTE, least_rate=50
    )


def _healthy_event_dollars(count=600):
    world = SteadyPlatform()
    world.subscribe("a")
    world.usage.reset()
    publish_steadily(world, "K", count, SECOND, data=DATA)
    world.advance(count * SECOND + SETTLE_MS)
    return world.usage.dollars / count


class Outage:
    """An event a second while a subscriber is down, and further events until it has accepted those."""

    def __init__(self, answer, span_ms):
        world = SteadyPlatform()
        world.subscribe("a")
        world.usage.reset()
        recovered_at = world.time + span_ms
        world.receivers.rule = lambda *_: answer if world.time < recovered_at else OK
        backlog = publish_steadily(world, "K", span_ms // SECOND, SECOND, data=DATA)
        world.run_until(recovered_at)

        self.later_events = 0
        for minute in range(CATCH_UP_MS // MINUTE):
            if world.receivers.has_accepted("a", backlog):
                break
            count = 60 if minute < BUSY_MINUTES else 3
            publish_steadily(world, f"L{minute}-", count, MINUTE // count, data=DATA)
            self.later_events += count
            world.advance(MINUTE)
        world.advance(SETTLE_MS)

        self.backlog, self.dollars = len(backlog), world.usage.dollars
        self.waits_ms = [at - recovered_at for at in world.receivers.acceptances("a", backlog)]
        self.caught_up = len(self.waits_ms) == self.backlog

    def recovery(self, shape, *, within_ms, least_rate):
        waits_ms = self.waits_ms or [math.inf]
        first, median, last = waits_ms[0], statistics.median(waits_ms), waits_ms[-1]
        rate = len(self.waits_ms) * SECOND / max(1, last - first) if self.waits_ms else 0
        return Row(
            shape,
            f"its backlog starts within {duration(within_ms)}, at {least_rate} a second or more",
            f"starts after {duration(first)}, at {rate:,.1f} a second; {len(self.waits_ms):,} of "
            f"{self.backlog:,} accepted, half after {duration(median)} and the last after {duration(last)}",
            first <= within_ms and rate >= least_rate and self.caught_up,
        )
