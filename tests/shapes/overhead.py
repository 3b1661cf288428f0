"""What `supersede` adds to the work, and what healthy traffic takes."""

import functools
from typing import NamedTuple

from hookledger.model.times import HOUR, MINUTE, SECOND
from tests.kit.receivers import Answer
from tests.kit.world import names
from tests.shapes.platform import SteadyPlatform
from tests.shapes.receivers import OK
from tests.shapes.rows import Row
from tests.shapes.traffic import DATA, publish_steadily, store_reminders


class Baseline(NamedTuple):
    write_units: int
    messages: int


# What these shapes take today, so that nothing can add to it unnoticed. Less is welcome.
EVENTS_FOR_ONE = Baseline(write_units=10_000, messages=0)
EVENTS_FOR_THREE = Baseline(write_units=15_000, messages=0)
WIDE_RUN_ON_MANY_HOSTS = Baseline(write_units=1556, messages=77)
WIDE_RUN_ON_ONE_HOST = Baseline(write_units=2237, messages=77)
REMINDERS_DUE_TOGETHER = Baseline(write_units=32_002, messages=24)
TOLERANCE = 1.02


def supersede():
    without, _ = _versions_with_one_dead(supersede=False)
    invocations, up_to_date = _versions_with_one_dead(supersede=True)
    yield Row(
        "`supersede` with one dead subscriber of three",
        "at most 1.5 times the worker invocations",
        f"{invocations / without:.2f} times: {invocations:,} against {without:,}"
        + ("" if up_to_date else "; a healthy subscriber lacks the newest version"),
        invocations <= 1.5 * without and up_to_date,
    )


def _versions_with_one_dead(*, supersede, versions=200, gap_ms=10 * SECOND):
    """The workers invoked, and whether the healthy subscribers got the newest version."""
    world = SteadyPlatform()
    dead, *living = names(3)
    world.subscribe(dead, *living)
    world.receivers.rule = lambda subscriber, name: Answer(503, 100) if subscriber == dead else OK
    for number in range(versions):
        send = functools.partial(world.send, version=number + 1, supersede=supersede, data=DATA)
        world.spawn(send, number * gap_ms)
    world.advance(versions * gap_ms + 10 * MINUTE)
    got_newest = {post.subscriber for post in world.receivers.posts if post.body["version"] == versions}
    return world.usage.invocations["worker"], got_newest >= set(living)


def small_events(subscribers, baseline, count=1000):
    world = _with_subscribers(subscribers)
    publish_steadily(world, "K", count, SECOND // 50, data=DATA)
    yield _against(baseline, f"{count:,} events, each for {subscribers}", world, count * subscribers)


def wide_run(host, baseline, count=38_400):
    world = _with_subscribers(count, host)
    world.send(data=DATA)
    yield _against(baseline, f"a run of {count:,} on {'one host' if host else 'many hosts'}", world, count)


def reminders_due_together(baseline, count=2000, subscribers=200):
    world = _with_subscribers(subscribers)
    store_reminders(world, [world.time + 3 * HOUR] * count, names(subscribers))
    world.advance(3 * HOUR)
    shape = f"{count:,} reminders due together for {subscribers}, stored and sent"
    yield _against(baseline, shape, world, count)


def _with_subscribers(count, host=None):
    world = SteadyPlatform()
    world.subscribe(*names(count), host=host)
    world.usage.reset()
    return world


def _against(baseline, shape, world, deliveries):
    world.advance(HOUR)  # so that work which was put off is counted too
    units, messages = world.usage.write_units, world.usage.messages
    missing = deliveries - len(world.receivers.accepted_at)
    within = units <= TOLERANCE * baseline.write_units and messages <= TOLERANCE * baseline.messages
    return Row(
        f"All healthy: {shape}",
        f"at most 2% over {baseline.write_units:,} write units and {baseline.messages:,} messages",
        f"{units:,} ({units / baseline.write_units - 1:+.1%}) and "
        f"{messages:,}" + (f"; {missing:,} did not arrive" if missing else ""),
        within and not missing,
    )
