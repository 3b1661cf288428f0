"""Much work for one receiver at one moment."""

import math

from hookledger.model.times import HOUR, MINUTE, SECOND
from tests.kit.receivers import HANGS, Answer
from tests.kit.world import names
from tests.shapes.platform import SteadyPlatform
from tests.shapes.receivers import OK, peak_in_flight
from tests.shapes.rows import Row, duration
from tests.shapes.traffic import has_pending_reminders, store_reminders

WIDE = 38_400
HEALTHY = "zzz-healthy"  # sorts last, so it is in the run's last chunk


def slow_host():
    world, began = _wide_run_for_an_hour(Answer(200, 10 * SECOND))
    yield _in_flight(f"{WIDE:,} on one host that answers in 10 s", world, began)


def hanging_host():
    world, began = _wide_run_for_an_hour(HANGS)
    yield _in_flight(f"{WIDE:,} on one host that hangs, for an hour", world, began)

    first_at, retried_at = {}, []
    for post in _to_the_host(world):
        if post.subscriber in first_at:
            retried_at.append(post.at)
        else:
            first_at[post.subscriber] = post.at
    all_tried_at = max(first_at.values()) if len(first_at) == WIDE else math.inf
    early = sum(at < all_tried_at for at in retried_at)
    yield Row(
        "The same: the order of its attempts",
        "first attempts go before retries",
        f"{early / max(1, len(retried_at)):.1%} of retries ({early:,} of {len(retried_at):,}) began before "
        f"the last first attempt; {len(first_at):,} were tried, all after {duration(all_tried_at - began)}",
        early == 0 and len(first_at) == WIDE,
    )


def _wide_run_for_an_hour(answer):
    world = SteadyPlatform()
    world.subscribe(*names(WIDE), host="one.test")
    world.subscribe(HEALTHY, host="other.test")
    world.receivers.rule = lambda subscriber, name: OK if subscriber == HEALTHY else answer
    began = world.time
    world.send(key="K")
    world.advance(HOUR)
    return world, began


def _to_the_host(world):
    return [post for post in world.receivers.posts if post.subscriber != HEALTHY]


def _in_flight(shape, world, began):
    most = 2 * _lanes_times_cap(world)
    peak = peak_in_flight(_to_the_host(world), world.settings.attempt_timeout_ms)
    healthy_ms = world.receivers.accepted_at.get((HEALTHY, "K"), math.inf) - began
    return Row(
        shape,
        f"at most {most:,} in flight: twice lanes times the per-host cap",
        f"{peak:,} in flight; a healthy subscriber on another host got it after {duration(healthy_ms)}",
        peak <= most and healthy_ms < math.inf,
    )


def _lanes_times_cap(world):
    return world.settings.lanes * world.settings.in_flight_per_host


def reminder_burst(count=20_000):
    world = SteadyPlatform()
    world.receivers.rule = lambda *_: Answer(200, SECOND)
    last_ms = _fire_together(world, count, subscribers=1)
    most, arrived = _lanes_times_cap(world), len(world.receivers.accepted_at)
    peak = peak_in_flight(world.receivers.posts, world.settings.attempt_timeout_ms)
    yield Row(
        f"{count:,} reminders for one subscriber in one second",
        f"at most {most:,} in flight: lanes times the per-host cap; all within 60 s",
        f"{peak:,} in flight; {arrived:,} arrived, the last after {duration(last_ms)}",
        peak <= most and arrived == count and last_ms <= MINUTE,
    )


def throttled_table(subscribers, count=80_000):
    world = SteadyPlatform()
    last_ms = _fire_together(world, count, subscribers, throttled=True)
    arrived = len(world.receivers.accepted_at)
    duplicates = len(world.receivers.posts) - arrived
    errors, timeouts = world.usage.errors["worker"], world.usage.timeouts["worker"]
    yield Row(
        f"{count:,} reminders in one second, with the table throttling, for "
        + ("one subscriber" if subscribers == 1 else f"{subscribers:,} subscribers"),
        "no duplicate, worker error or timeout; all arrive",
        f"{duplicates:,} duplicates, {errors:,} worker errors, {timeouts:,} timeouts; "
        f"{arrived:,} arrived, the last after {duration(last_ms)}",
        duplicates == errors == timeouts == 0 and arrived == count,
    )


def _fire_together(world, count, subscribers, *, throttled=False):
    """Gives the time from when the reminders were due to the last acceptance."""
    world.subscribe(*names(subscribers))
    due_at = world.time + 3 * HOUR
    store_reminders(world, [due_at] * count, names(subscribers))
    world.run_until(due_at - 5 * SECOND)
    world.usage.reset()
    if throttled:
        world.throttle()
    # One that has arrived may be sent again, for as long as the ledger holds it as pending.
    world.wait_for(lambda: not has_pending_reminders(world), most_ms=2 * HOUR)
    world.advance(2 * MINUTE)
    return max(world.receivers.accepted_at.values(), default=math.inf) - due_at
