"""Several kinds of trouble at once, at rates that a seed chooses, and other ways of keeping a pace."""

import functools
import math
from random import Random

from hookledger.model.times import DAY, HOUR, MINUTE, SECOND
from tests.kit.receivers import HANGS, Answer
from tests.kit.world import names
from tests.shapes import backlogs
from tests.shapes.backlogs import OTHER, deal_out, missing, out_of_order, p99, waits
from tests.shapes.platform import SteadyPlatform
from tests.shapes.receivers import OK
from tests.shapes.rows import Row, duration
from tests.shapes.traffic import publish_steadily

SPAN_MS = 3 * MINUTE


def everything_at_once(seed):
    world, random = backlogs.world_with_other(seed), Random(f"mixed {seed}")
    began, many = world.time, backlogs.with_a_topic_each(world, 150)
    crowd = [f"w{one}" for one in names(3000)]
    world.subscribe(*crowd, topics=["wide"])
    for name in ("slow", "loud", "picky", "paced", "ordered"):
        world.subscribe(name, host=f"{name}.test", topics=[name], ordered=name == "ordered")

    slow_ms, loud_ms, pace = random.randint(3000, 12_000), random.randint(300, 1200), random.randint(3, 30)
    bad = {f"P{number}" for number in range(SPAN_MS // 500) if random.random() < 0.6}
    hanging, quota = {*many[:60], *crowd[::300]}, backlogs.quota(world, pace)
    answers = {
        OTHER: lambda _: OK,
        "slow": lambda _: Answer(200, slow_ms),
        "loud": lambda _: Answer(200, loud_ms),
        "picky": lambda name: HANGS if name in bad else OK,
        "paced": lambda _: quota(),
        "ordered": lambda _: Answer(500) if random.random() < 0.02 else Answer(200, random.randint(20, 400)),
    }

    def rule(subscriber, name):
        if subscriber in answers:
            return answers[subscriber](name)
        if subscriber in hanging and world.time < began + 2 * SPAN_MS:
            return HANGS
        return OK if subscriber[0] == "w" else Answer(200, random.randint(2000, 9000))

    world.receivers.rule = rule
    owed = deal_out(world, many, random.randint(400, 800), SPAN_MS)
    for name, gap_ms in (("slow", random.randint(100, 300)), ("paced", SECOND // (2 * pace))):
        owed += [
            (name, key) for key in publish_steadily(world, name, SPAN_MS // gap_ms // 2, gap_ms, topic=name)
        ]
    picky = publish_steadily(world, "P", SPAN_MS // 500, 500, topic="picky")
    for number in range(1500):
        send = functools.partial(world.send, topic="ordered", key=f"V{number % 50}", version=1 + number // 50)
        world.spawn(send, number * SPAN_MS // 1500)
    others = publish_steadily(world, "O", SPAN_MS // 250, 250, topic=OTHER)
    world.advance(MINUTE)
    owed += [("loud", key) for key in publish_steadily(world, "L", 4000, random.randint(3, 8), topic="loud")]
    for key in ("W1", "W2"):
        world.advance(40 * SECOND)
        world.send(topic="wide", key=key)
        owed += [(one, key) for one in crowd]
    world.advance(6 * HOUR)

    others_ms = p99(waits(world, OTHER, {key: at for key, at in others.items() if at >= began + 30 * SECOND}))
    good_ms = p99(waits(world, "picky", {key: at for key, at in picky.items() if key not in bad}))
    in_order = [post for post in world.receivers.to("ordered") if post.answer.status == 200]
    wrong, lost = out_of_order(world.receivers.posts, "ordered"), missing(world, owed) + 1500 - len(in_order)
    yield Row(
        f"Slow, hanging, bursting, picky, paced and ordered subscribers, and wide runs, at once: seed {seed}",
        "others' p99 under 3 s from 30 s on; good payloads' under 30 s; all arrive, and in order",
        f"{duration(others_ms)}; {duration(good_ms)}; {lost} did not arrive, and {wrong} were out of order",
        others_ms < 3 * SECOND and good_ms < 30 * SECOND and not lost + wrong,
    )


def token_bucket(rate, burst):
    """It names no time in its 429s, and they come back sooner than its acceptances."""
    world, count = SteadyPlatform(1, workers=backlogs.WORKERS), max(400, 60 * rate)
    world.subscribe("a")
    began, tokens, filled_at = world.time, burst, world.time

    def rule(*_):
        nonlocal tokens, filled_at
        tokens, filled_at = min(burst, tokens + (world.time - filled_at) * rate / SECOND), world.time
        if tokens < 1:
            return Answer(429, 15)
        tokens -= 1
        return Answer(200, 180)

    world.receivers.rule = rule
    sent = publish_steadily(world, "K", count, SECOND // (4 * rate))
    world.wait_for(lambda: world.receivers.has_accepted("a", sent), most_ms=DAY, step_ms=MINUTE)
    last_at = max(world.receivers.accepted_at.get(("a", key), math.inf) for key in sent)
    times, posts = (last_at - began) / (count / rate * SECOND), len(world.receivers.posts) / count
    yield Row(
        f"{count:,} events to a bucket that holds {burst} and fills at {rate} a second, with bare 429s",
        "1.25 times the ideal time; 1.5 POSTs each",
        f"{times:.2f} times; {posts:.2f}",
        times <= 1.25 and posts <= 1.5,
    )
