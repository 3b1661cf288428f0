"""P12: a subscriber that is slow, down or bursting holds a bounded number of workers."""

from random import Random

import pytest

from hookledger.model.times import HOUR, MINUTE, SECOND
from tests.kit.receivers import HANGS, Answer
from tests.kit.world import event, names
from tests.shapes.backlogs import deal_out, missing, waits, with_a_topic_each
from tests.shapes.receivers import OK, peak_in_flight
from tests.shapes.traffic import publish_steadily


def most_workers_from(world, settle_ms, span_ms):
    world.advance(settle_ms)
    world.most_workers = 0
    world.advance(span_ms)
    return world.most_workers


@pytest.mark.parametrize("answer", [Answer(200, 14 * SECOND), Answer(200, 2 * SECOND), HANGS], ids=str)
def test_a_slow_subscriber_has_one_worker_and_those_that_hand_over(make_platform, answer):
    world = make_platform()
    world.subscribe("a")
    world.receivers.rule = lambda *_: answer
    publish_steadily(world, "K", 450, 200)
    assert most_workers_from(world, 20 * SECOND, MINUTE) <= 3


def test_it_is_known_to_be_slow_before_its_first_reply(make_platform):
    world = make_platform()
    world.subscribe("a")
    world.receivers.rule = lambda *_: Answer(200, 14 * SECOND)
    publish_steadily(world, "K", 60, 200)
    assert most_workers_from(world, 0, 13 * SECOND) <= 14


def test_a_burst_that_fills_the_workers_goes_to_the_backlog(make_platform):
    world = make_platform(workers=20)
    world.subscribe("a")
    world.subscribe("other", topics=["other"], host="other.test")
    world.receivers.rule = lambda name, _: Answer(200, 600) if name == "a" else OK
    own = publish_steadily(world, "K", 1500, 10)
    others = publish_steadily(world, "O", 15, SECOND, topic="other")
    world.advance(MINUTE)
    assert max(waits(world, "other", others)) < 2 * SECOND
    assert world.receivers.has_accepted("a", own)


def test_one_worker_waits_for_many_slow_subscribers(make_platform):
    world = make_platform()
    ids = with_a_topic_each(world, 40)
    world.receivers.rule = lambda *_: Answer(200, 8 * SECOND)
    owed = deal_out(world, ids, 320, 80 * SECOND)
    assert most_workers_from(world, 25 * SECOND, 50 * SECOND) <= 6
    world.advance(MINUTE)
    assert missing(world, owed) == 0


def test_one_that_is_quick_again_goes_without_its_backlog(world):
    world.subscribe("a")
    world.receivers.script("a", Answer(takes_ms=3 * SECOND), 200)
    for version in range(4):
        world.send(version=version)
        world.advance(10 * SECOND)
    assert [kind for kind, _ in world.invocations] == ["chunk", "chunk", "backlog", "chunk", "chunk"]


@pytest.mark.parametrize("refusal", [HANGS, Answer(502)], ids=["hangs", "502"])
def test_payloads_that_fail_hold_up_no_others(make_platform, refusal):
    world, random = make_platform(), Random(1)
    world.subscribe("a")
    bad = {f"K{number}" for number in range(400) if random.random() < 0.8}
    world.receivers.rule = lambda _, name: refusal if name in bad else OK
    sent = publish_steadily(world, "K", 400, 500)
    world.advance(5 * MINUTE)
    assert max(waits(world, "a", {key: at for key, at in sent.items() if key not in bad})) < 20 * SECOND


def test_a_redrive_of_payloads_that_time_out_holds_up_no_new_event(make_platform):
    world = make_platform(retry_schedule=[1], in_flight=8)
    world.subscribe("a")
    world.receivers.rule = lambda _, name: HANGS if name.startswith("BAD") else OK
    publish_steadily(world, "BAD", 20, SECOND)
    world.advance(10 * MINUTE)
    assert world.api("POST", "/v1/subscribers/a/redrive", {}).ok()["count"] == 20
    world.advance(20 * SECOND)
    sent = publish_steadily(world, "K", 1, SECOND)
    world.advance(5 * MINUTE)
    assert max(waits(world, "a", sent)) < 5 * SECOND


def test_a_backlog_keeps_to_the_workers_requests_and_does_not_starve_one_beside_it(make_platform):
    world = make_platform(in_flight=20)
    world.subscribe("a", rate_limit=1000)
    world.subscribe("b", rate_limit=1000, keys=["K0"], host="b.test")
    world.receivers.rule = lambda *_: Answer(200, SECOND)
    world.api("POST", "/v1/events/batch", {"events": [event(key=f"K{n}") for n in range(99)]}).ok()
    began = world.time
    world.advance(MINUTE)
    assert peak_in_flight(world.receivers.posts, HOUR) <= 21
    assert (world.posts()["a"], world.receivers.to("b")[0].at - began < 2 * SECOND) == (99, True)


def test_urls_that_are_throttled_one_by_one_do_not_slow_their_host(make_platform):
    world, ids = make_platform(), names(500)
    world.subscribe(*ids, host="hooks.test")
    refused = set(Random(1).sample(ids, 200))
    world.receivers.rule = lambda name, _: Answer(429, 20, "3600") if name in refused else OK
    world.send(key="K")
    world.advance(5 * SECOND)
    assert missing(world, [(one, "K") for one in ids if one not in refused]) == 0


def test_an_owner_reads_no_more_of_a_long_backlog_than_of_a_short_one(make_platform):
    def units_for_half_a_minute(waiting):
        world = make_platform()
        world.subscribe("a", rate_limit=0.001)
        for start in range(0, waiting, 100):
            world.api(
                "POST", "/v1/events/batch", {"events": [event(key=f"K{start + n}") for n in range(100)]}
            )
        world.advance(5 * MINUTE)
        world.api("PUT", "/v1/subscribers/a", {"rate_limit": 2}).ok()
        world.usage.reset()
        world.advance(30 * SECOND)
        return world.usage.read_units / len(world.receivers.posts)

    assert units_for_half_a_minute(1000) <= 1.05 * units_for_half_a_minute(100)


def test_a_backlog_that_is_always_busy_is_not_overdue(make_platform):
    world = make_platform()
    world.subscribe("a", rate_limit=1)
    publish_steadily(world, "K", 800, 500)
    world.advance(6 * MINUTE)
    assert world.api("GET", "/v1/status").ok()["oldest_overdue"] is None
