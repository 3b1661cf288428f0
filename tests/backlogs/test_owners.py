"""An owner leaves nothing stranded or starved, and keeps to the worker's limits."""

import pytest

from hookledger.engine.backlogs import order
from hookledger.model.times import DAY, HOUR, MINUTE, SECOND
from tests.kit.calls import ACCEPTED, put, redrive, skip
from tests.kit.receivers import Answer
from tests.kit.world import names
from tests.shapes.receivers import OK, peak_in_flight
from tests.shapes.traffic import publish_steadily


def test_it_does_not_read_its_entries_without_pause_while_redriven_ones_are_in_flight(make_platform):
    world = make_platform(retry_schedule=[7200])
    world.subscribe("a")
    world.receivers.rule = lambda *_: Answer(500)
    sent = publish_steadily(world, "K", 40, 10)
    world.advance(30 * SECOND)
    world.receivers.rule = lambda *_: Answer(200, 10 * SECOND)
    for _ in range(3):
        world.api("POST", "/v1/subscribers/a/redrive", {}).ok()
    world.usage.reset()
    world.advance(MINUTE)
    assert world.receivers.has_accepted("a", sent)
    read = world.usage.reads_by_partition
    assert sum(units for (_, key), units in read.items() if key.startswith("entries#")) < 500


def test_an_empty_backlog_does_not_keep_the_old_urls_pause(world):
    world.subscribe("a", ordered=True)
    world.receivers.script("a", Answer(503, retry_after=str(DAY // SECOND)), 200)
    first = world.send()
    world.drain()
    skip(world, first).ok()
    world.advance(MINUTE)
    put(world, {"url": "https://new.test/a"}).ok()
    second = world.send(version=2)
    world.advance(SECOND)
    assert world.outcomes(second) == {"a": ACCEPTED}


def test_an_empty_backlog_does_not_keep_the_old_rate_limit(world):
    world.subscribe("a", rate_limit=0.001)
    world.send()
    world.advance(MINUTE)
    put(world, {"rate_limit": 100}).ok()
    world.send(version=2)
    world.advance(2 * SECOND)
    assert world.posts() == {"a": 2}


def test_a_skip_does_not_lose_another_subscribers_redrive(make_world):
    world = make_world(retry_schedule=[])
    world.subscribe("a", "b")
    for name in "ab":
        world.receivers.script(name, 500, 200)
    run = world.send()
    world.drain()
    redrive(world, run, subscribers=["a"])

    with world.before_effect(1, lambda: skip(world, run, "b").ok(), lambda name, _: name == "update_item"):
        world.advance(MINUTE)
    assert world.outcomes(run) == {"a": ACCEPTED, "b": ("skipped", "cancelled")}


def test_a_retry_gets_its_turn_among_first_attempts_that_never_let_up(make_platform):
    world, refusals = make_platform(), [Answer(500)]
    world.subscribe("a", rate_limit=1)
    world.receivers.rule = lambda *_: refusals.pop() if refusals else OK
    publish_steadily(world, "Early", 10, 1)
    publish_steadily(world, "K", 60, SECOND)
    world.advance(40 * SECOND)
    assert world.receivers.has_accepted("a", ["Early0"])


def test_a_redrive_of_many_backlogs_keeps_to_the_workers_requests(make_platform):
    world = make_platform(retry_schedule=[7200], in_flight=20)
    world.subscribe(*names(8))
    world.receivers.rule = lambda *_: Answer(500)
    runs = [world.send(key=f"K{number}") for number in range(10)]
    world.advance(30 * SECOND)
    world.receivers.rule = lambda *_: Answer(200, SECOND)
    world.receivers.posts.clear()
    world.api("POST", "/v1/pause").ok()
    for run in runs:
        redrive(world, run, states=["pending"])
    world.api("POST", "/v1/resume").ok()
    world.most_workers = 0
    world.advance(5 * MINUTE)
    assert len(world.receivers.posts) == 80
    assert peak_in_flight(world.receivers.posts, HOUR) <= 20 + 8


def test_subscribers_that_wait_for_their_rate_limits_share_workers(make_platform):
    world = make_platform()
    for number, name in enumerate(names(15)):
        world.subscribe(name, topics=[name], host=f"{name}.test", rate_limit=0.25)
        publish_steadily(world, name, 35, 10, topic=name)
        world.advance(1100 + number)
    world.advance(40 * SECOND)
    world.usage.reset()
    world.advance(MINUTE)
    assert world.usage.worker_ms <= 4 * MINUTE


def test_ten_slow_endpoints_on_one_host_do_not_hold_a_worker_for_each_event(make_platform):
    world = make_platform()
    world.subscribe(*names(10), host="one.test")
    world.receivers.rule = lambda *_: Answer(200, 5 * SECOND)
    publish_steadily(world, "K", 100, 500)
    world.advance(15 * SECOND)
    world.usage.reset()
    world.advance(30 * SECOND)
    assert world.usage.worker_ms <= 3 * 30 * SECOND


@pytest.mark.parametrize("is_disabled", [True, False])
def test_the_look_back_is_bounded_however_many_versions_a_subscriber_was_not_sent(
    make_world, monkeypatch, is_disabled
):
    monkeypatch.setattr(order, "MOST_PAGES", 2)

    def requests(versions):
        world = make_world()
        world.subscribe("a", ordered=True, **({"status": "disabled"} if is_disabled else {"keys": ["other"]}))
        for version in range(versions):
            world.send(version=version)
        world.drain()
        put(world, {"status": "active", "keys": None}).ok()
        world.advance(MINUTE)
        world.send(version=versions)
        world.requests.clear()
        world.drain()
        assert world.posts() == {"a": 1}
        return len(world.requests)

    assert requests(55) == requests(110)
