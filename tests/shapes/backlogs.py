"""Subscribers that cannot keep up: what they do to others, what they cost, and whether they keep order."""

import functools
import math
from collections import Counter
from random import Random

from hookledger.model.times import DAY, HOUR, MINUTE, SECOND
from tests.kit.receivers import HANGS, Answer
from tests.kit.world import event, names
from tests.shapes.platform import SteadyPlatform
from tests.shapes.receivers import OK
from tests.shapes.rows import Row, duration
from tests.shapes.traffic import publish_steadily

WORKERS = 50
OTHER = "other"


def world_with_other(seed=0, workers=WORKERS):
    world = SteadyPlatform(seed, workers=workers)
    world.subscribe(OTHER, host="other.test", topics=[OTHER])
    return world


def answering(world, answer):
    world.receivers.rule = lambda subscriber, name: OK if subscriber == OTHER else answer


def waits(world, subscriber, published_at):
    accepted_at = world.receivers.accepted_at
    return [accepted_at.get((subscriber, key), math.inf) - at for key, at in published_at.items()]


def p99(spans_ms):
    return sorted(spans_ms)[int(len(spans_ms) * 0.99)]


def with_a_topic_each(world, count):
    ids = names(count)
    for one in ids:
        world.subscribe(one, host=f"{one}.test", topics=[one])
    return ids


def deal_out(world, ids, count, span_ms, prefix="K"):
    """An event for each subscriber in turn. Gives each one's subscriber and key."""
    owed = [(ids[number % len(ids)], f"{prefix}{number}") for number in range(count)]
    for number, (subscriber, key) in enumerate(owed):
        world.spawn(functools.partial(world.send, key=key, topic=subscriber), number * span_ms // count)
    return owed


def missing(world, owed):
    return sum(one not in world.receivers.accepted_at for one in owed)


def slow_subscriber(seconds=300):
    world = world_with_other()
    world.subscribe("slow", host="slow.test", topics=["slow"])
    answering(world, Answer(200, 14 * SECOND))
    own = publish_steadily(world, "S", 5 * seconds, SECOND // 5, topic="slow")
    others = publish_steadily(world, "O", seconds, SECOND, topic=OTHER)
    world.advance(HOUR)
    others_ms, own_ms = p99(waits(world, OTHER, others)), waits(world, "slow", own)
    half = len(own_ms) // 2
    early_ms, late_ms = max(own_ms[:half]), max(own_ms[half:])
    yield Row(
        "One subscriber answers 200 in 14 s, at 5 events a second",
        "others' p99 under 1 s; it keeps up",
        f"{duration(others_ms)}; its own wait at most {duration(early_ms)} in the first half, "
        f"and {duration(late_ms)} in the second",
        others_ms < SECOND and late_ms <= early_ms + 2 * SECOND < math.inf,
    )


def burst(reply_ms, workers, count=20_000):
    world = world_with_other(workers=workers)
    world.subscribe("loud", host="loud.test", topics=["loud"])
    answering(world, Answer(200, reply_ms))
    began, others = world.time, {}
    own = publish_steadily(world, "B", count, 2, topic="loud")
    while not world.receivers.has_accepted("loud", own) and world.time < began + HOUR:
        others |= publish_steadily(world, f"O{len(others)}-", 10, SECOND, topic=OTHER)
        world.advance(10 * SECOND)
    world.advance(10 * MINUTE)
    others_ms = p99(waits(world, OTHER, others))
    done_ms = max(world.receivers.accepted_at.get(("loud", key), math.inf) for key in own) + reply_ms - began
    must_be_done_ms = 120 * SECOND if reply_ms == SECOND else math.inf
    yield Row(
        f"{count:,} single events at 500 a second to one subscriber, with {reply_ms // SECOND} s replies "
        f"and {workers:,} workers",
        "others' p99 under 3 s" + ("; the burst is done in 120 s" if reply_ms == SECOND else ""),
        f"{duration(others_ms)}; done in {duration(done_ms)}, with at most {world.most_workers} workers",
        others_ms < 3 * SECOND and done_ms <= must_be_done_ms and done_ms < math.inf,
    )


def slow_endpoints(count=1200, span_ms=2 * MINUTE):
    world = world_with_other()
    ids = with_a_topic_each(world, 100)
    answering(world, Answer(200, 8 * SECOND))

    def stream(prefix):
        """Gives the others' times of publishing, the dollars for a million, and how many did not arrive."""
        world.usage.reset()
        owed = deal_out(world, ids, count, span_ms, prefix)
        others = publish_steadily(world, f"O{prefix}", span_ms // (2 * SECOND), 2 * SECOND, topic=OTHER)
        world.advance(20 * MINUTE)
        return others, world.usage.dollars / (count + len(others)) * 1e6, missing(world, owed)

    judged_from = world.time + 30 * SECOND
    others, dollars, lost = stream("K")
    others_ms = p99(waits(world, OTHER, {key: at for key, at in others.items() if at >= judged_from}))
    _, known_dollars, more_lost = stream("L")
    yield Row(
        "100 endpoints answer in 8 s, at 10 events a second in all, for two minutes",
        "others' p99 under 2 s from 30 s on; $35 a million, and $25 once they are known to be slow",
        f"{duration(others_ms)}; ${dollars:.2f}, and ${known_dollars:.2f}",
        others_ms < 2 * SECOND and dollars <= 35 and known_dollars <= 25 and not lost + more_lost,
    )


def hanging_endpoints(count=1000, span_ms=30 * MINUTE):
    world = world_with_other()
    ids = with_a_topic_each(world, count)
    back_at = world.time + span_ms
    world.receivers.rule = lambda subscriber, _: HANGS if subscriber != OTHER and world.time < back_at else OK
    world.usage.reset()
    owed = deal_out(world, ids, 3 * count, span_ms)
    others = publish_steadily(world, "O", 240, 10 * SECOND, topic=OTHER)
    world.advance(12 * HOUR)
    others_ms, lost = p99(waits(world, OTHER, others)), missing(world, owed)
    dollars = world.usage.dollars / (len(owed) + len(others)) * 1e6
    yield Row(
        f"{count:,} endpoints hang for 30 minutes, at 1.7 events a second",
        "others' p99 under 2 s; $120 a million",
        f"{duration(others_ms)}; ${dollars:.2f}; {lost} did not arrive afterwards",
        others_ms < 2 * SECOND and dollars <= 120 and not lost,
    )


def bad_payloads(share, count=720, seeds=range(2)):
    """An event every ten seconds for two hours, and then a week for the retries."""
    worst_ms, disabled = 0, 0
    for seed in seeds:
        for refusal in (HANGS, Answer(502, 100)):
            world, random = SteadyPlatform(seed, workers=WORKERS), Random(seed)
            world.subscribe("a")
            bad = {f"K{number}" for number in range(count) if random.random() < share}
            world.receivers.rule = lambda _, name, bad=bad, refusal=refusal: refusal if name in bad else OK
            sent = publish_steadily(world, "K", count, 10 * SECOND)
            world.advance(7 * DAY)
            good = {key: at for key, at in sent.items() if key not in bad}
            worst_ms = max(worst_ms, p99(waits(world, "a", good)))
            disabled += world.api("GET", "/v1/subscribers/a").ok()["status"] == "disabled"
    yield Row(
        f"{share:.0%} of one subscriber's payloads always time out, or always get 502",
        "good ones' p99 under 30 s; never disabled",
        f"{duration(worst_ms)} at worst, and {disabled} disabled, in {2 * len(seeds)} trials",
        worst_ms < 30 * SECOND and not disabled,
    )


def quota(world, rate):
    """Takes so many in each second, and answers the rest 429."""
    taken = Counter()

    def answer():
        taken[world.time // SECOND] += 1
        return OK if taken[world.time // SECOND] <= rate else Answer(429, 100, "1")

    return answer


def own_pace(count=5000, rate=10, seed=0):
    world = SteadyPlatform(seed, workers=WORKERS)
    world.subscribe("a")
    answer, began = quota(world, rate), world.time
    world.receivers.rule = lambda *_: answer()
    world.usage.reset()
    sent = publish_steadily(world, "K", count, SECOND // (5 * rate))
    world.wait_for(lambda: world.receivers.has_accepted("a", sent), most_ms=DAY, step_ms=MINUTE)
    last_at = max(world.receivers.accepted_at.get(("a", key), math.inf) for key in sent)
    times = (last_at - began) / (count / rate * SECOND)
    units, posts = world.usage.write_units / count, len(world.receivers.posts) / count
    yield Row(
        f"{count:,} events to a receiver that takes {rate} a second and answers the rest 429",
        "1.25 times the ideal time; 25 write units and 1.5 POSTs each",
        f"{times:.2f} times; {units:.1f} and {posts:.2f}",
        times <= 1.25 and units <= 25 and posts <= 1.5,
    )


def throttled_urls(count=5000):
    world, ids = SteadyPlatform(workers=WORKERS), names(count)
    world.subscribe(*ids, host="hooks.test")
    refused, began = set(ids[::5]), world.time
    world.receivers.rule = lambda one, _: (
        Answer(429, 100, "3600") if one in refused and world.time < began + HOUR else OK
    )
    world.send(key="K")
    world.advance(3 * HOUR)
    accepted_at = world.receivers.accepted_at
    healthy_ms = max(accepted_at.get((one, "K"), math.inf) for one in ids if one not in refused) - began
    lost = missing(world, [(one, "K") for one in refused])
    yield Row(
        f"{count:,} URLs on one host, a fifth of them throttled one by one for an hour",
        "the healthy ones within 10 s",
        f"{duration(healthy_ms)}; {lost} of the others did not arrive afterwards",
        healthy_ms <= 10 * SECOND and not lost,
    )


def stragglers(count=38_400):
    world, ids = SteadyPlatform(), names(count)
    world.subscribe(*ids)
    hanging, most = set(ids[::500]), []
    world.receivers.rule = lambda subscriber, name: HANGS if subscriber in hanging else OK
    for key in ("first", "second"):
        world.most_workers = 0
        world.send(key=key)
        world.advance(4 * MINUTE)
        most.append(world.most_workers)
    lost = missing(world, [(one, "second") for one in ids if one not in hanging])
    yield Row(
        f"A second run of {count:,} in which the same {len(hanging)} hang, with no cap on workers",
        "at most 24 workers",
        f"{most[1]}, against {most[0]} in the first",
        most[1] <= 24 and not lost,
    )


def out_of_order(posts, subscriber):
    """How many requests began before the version below them had been answered with a 200."""
    answered, count = {}, 0
    for post in (one for one in posts if one.subscriber == subscriber):
        key, version = post.body["key"], post.body["version"]
        count += version > 1 and answered.get((key, version - 1), math.inf) > post.at
        if post.answer.status == 200 and post.answer is not HANGS:
            answered.setdefault((key, version), post.at + post.answer.takes_ms)
    return count


def _ordered(keys, versions, least_rate, *, gap_ms=None):
    """Single events come every `gap_ms`, or else all at once, in batches. It is timed from the first."""
    world = SteadyPlatform(workers=WORKERS)
    world.subscribe("a", ordered=True)
    events = [event(key=f"K{key}", version=n + 1) for n in range(versions) for key in range(keys)]
    for number, one in enumerate(events if gap_ms else ()):
        world.spawn(functools.partial(world.send, **one), round(number * gap_ms))
    for start in range(0, 0 if gap_ms else len(events), 500):
        world.api("POST", "/v1/events/batch", {"events": events[start : start + 500]}).ok()
    began, posts = world.time, world.receivers.posts
    world.wait_for(lambda: len(posts) >= len(events), most_ms=HOUR)
    rate, wrong = len(posts) * SECOND / (posts[-1].at - began), out_of_order(posts, "a")
    return Row(
        f"`ordered`, with {f'{keys:,} keys' if keys > 1 else 'one key'} of {versions:,} versions and 100 ms "
        + (
            f"replies, published at {SECOND / gap_ms:.0f} a second"
            if gap_ms
            else "replies, published at once"
        ),
        f"{least_rate} a second, all in order",
        f"{rate:,.1f} a second; {wrong} of {len(posts):,} out of order",
        rate >= least_rate and not wrong and len(posts) == len(events),
    )


def many_ordered_keys(gap_ms=None):
    yield _ordered(1000, 10, 300, gap_ms=gap_ms)


def one_ordered_key():
    yield _ordered(1, 1000, 5)
