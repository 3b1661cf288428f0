"""Receivers that ask to be sent less."""

import math
from collections import Counter

from hookledger.model.times import DAY, HOUR, MINUTE, SECOND
from tests.kit.receivers import Answer
from tests.kit.world import names
from tests.shapes.platform import SteadyPlatform
from tests.shapes.receivers import OK, largest_excess, name_in
from tests.shapes.rows import Row, duration
from tests.shapes.traffic import is_finished, publish_steadily, store_reminders


def throttled_host(retry_after, count=38_400, rate=50):
    world, taken = SteadyPlatform(), Counter()
    world.subscribe(*names(count), host="one.test")

    def rule(subscriber, name):
        second = world.time // SECOND
        taken[second] += 1
        return Answer(200, 50) if taken[second] <= rate else Answer(429, 20, retry_after)

    world.receivers.rule = rule
    began, run = world.time, world.send()
    world.wait_for(lambda: is_finished(world, run), most_ms=5 * DAY, step_ms=10 * MINUTE)

    failed, accepted = world.run(run)["counts"]["failed"], world.receivers.accepted_at
    last_ms, ideal_ms = max(accepted.values(), default=math.inf) - began, count / rate * SECOND
    posts_each = len(world.receivers.posts) / count
    yield Row(
        f"{count:,} behind a host that takes {rate} a second and answers the rest 429, "
        + (f"with `Retry-After: {retry_after}`" if retry_after else "with no `Retry-After`"),
        f"none failed; at most {duration(2 * ideal_ms)}, and 2 POSTs for each",
        f"{failed:,} failed; {len(accepted):,} accepted, the last after {duration(last_ms)}; "
        f"{posts_each:.2f} POSTs for each",
        failed == 0 and len(accepted) == count and last_ms <= 2 * ideal_ms and posts_each <= 2,
    )


def retry_after():
    world, refusal = SteadyPlatform(), Answer(429, 50, "3600")
    world.subscribe("a")
    posts = world.receivers.posts

    def first_refused_at():
        return (posts[0].at if posts else world.time) + refusal.takes_ms

    world.receivers.rule = lambda *_: refusal if world.time < first_refused_at() + HOUR else OK
    events = publish_steadily(world, "K", 600, SECOND)
    reminders = store_reminders(world, [world.time + (15 + 30 * n) * SECOND for n in range(100)], ["a"])
    everything = [*events, *reminders]
    world.wait_for(lambda: world.receivers.has_accepted("a", everything), most_ms=DAY)

    asked_at = first_refused_at()
    early = [name_in(post.raw) for post in posts if asked_at < post.at < asked_at + HOUR]
    early_events = sum(name in events for name in early)
    accepted = world.receivers.acceptances("a", everything)
    last_ms = max(accepted, default=math.inf) - asked_at - HOUR
    yield Row(
        "A subscriber answers `Retry-After: 3600`",
        "no POST, from any run or reminder, until then; then all arrive",
        f"{early_events} POSTs of events and {len(early) - early_events} of reminders in the hour; "
        f"{len(accepted)} of {len(everything)} arrived, the last {duration(last_ms)} after it",
        not early and len(accepted) == len(everything),
    )


def rate_limit():
    shape = "`rate_limit: 5`, with 1,000 events and 1,000 reminders at once"
    target = "never over 5 a second plus a burst of 5; drains at 4 a second or more"
    world = SteadyPlatform()
    subscriber = {"url": "https://one.test/a", "topics": ["shipments"], "rate_limit": 5}
    response = world.api("PUT", "/v1/subscribers/a", subscriber)
    if response.status == 422:
        yield Row(shape, target, "no such thing", False)
        return
    response.ok()

    began = world.time
    events = publish_steadily(world, "K", 1000, gap_ms=5)
    backlog = [*events, *store_reminders(world, [began + 2 * SECOND] * 1000, ["a"])]
    world.wait_for(lambda: world.receivers.has_accepted("a", backlog), most_ms=HOUR)

    excess = largest_excess([post.at for post in world.receivers.posts], rate=5)
    accepted = world.receivers.acceptances("a", backlog)
    drain_rate = len(accepted) * SECOND / (max(accepted, default=math.inf) - began)
    yield Row(
        shape,
        target,
        f"largest excess {excess:,.2f}; {len(accepted):,} arrived, at {drain_rate:.2f} a second",
        excess <= 5 and drain_rate >= 4 and len(accepted) == len(backlog),
    )
