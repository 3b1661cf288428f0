"""hookledger tells the followers of its own topic what has gone wrong, and what has come right."""

import itertools
import logging

import pytest

from hookledger.model.times import DAY, HOUR, MINUTE, SECOND
from tests.kit.calls import refusal
from tests.kit.world import event, names


def following(make_world, **settings):
    world = make_world(**settings)
    world.subscribe("ops", topics=["hookledger"], host="ops.test")
    world.subscribe("a")
    return world


def told(world):
    return [(post.body["type"], post.body["data"]) for post in world.receivers.to("ops")]


def summary(world):
    return [(kind, data["subscriber"], data["reason"]) for kind, data in told(world)]


def test_five_minutes_of_failures_and_the_first_success_after_them_are_each_told_once(make_world):
    world = following(make_world)
    world.receivers.script("a", 500)
    for version in range(20):
        world.send(version=version)
        world.advance(14 * SECOND)
    assert told(world) == []
    world.advance(HOUR)
    world.receivers.script("a", 200)
    world.send(version=99)
    world.advance(HOUR)
    assert summary(world) == [
        ("subscriber.failing", "a", "http_500"),
        ("subscriber.recovered", "a", "accepted"),
    ]
    assert {(data["tenant"], tuple(data["subscribers"])) for _, data in told(world)} == {(None, ("a",))}


def test_a_short_spell_of_failures_and_an_operators_disable_are_not_told(make_world):
    world = following(make_world)
    world.receivers.script("a", 500, 200)
    world.send()
    world.advance(HOUR)
    world.api("POST", "/v1/subscribers/a/disable").ok()
    world.advance(HOUR)
    assert told(world) == []


def test_a_410_tells_of_the_subscriber_and_of_the_delivery(make_world):
    world = following(make_world)
    world.receivers.script("a", 410)
    run = world.send()
    world.advance(5 * SECOND)
    assert sorted(summary(world)) == [
        ("deliveries.failed", "a", "http_410"),
        ("subscriber.disabled", "a", "gone"),
    ]
    failed = dict(told(world))["deliveries.failed"]
    assert (failed["state"], failed["count"], failed["runs"], failed["reminders"]) == ("failed", 1, [run], [])


def test_five_days_of_failures_tell_of_the_disabling(make_world):
    world = following(make_world)
    world.receivers.script("a", 500)
    for version in range(7):
        world.send(version=version)
        world.advance(DAY)
    assert summary(world).count(("subscriber.disabled", "a", "failing")) == 1


def test_an_unknown_reminder_is_told(make_world):
    world = following(make_world)
    world.receivers.script("a", 500)
    world.remind("r", 0, guarantee="at_most_once")
    world.advance(MINUTE)
    ((kind, data),) = told(world)
    assert (kind, data["state"], data["reminders"]) == ("deliveries.failed", "unknown", ["r"])


def test_a_dead_host_makes_a_few_notices_that_name_everyone(make_world):
    world = following(make_world, retry_schedule=[400])
    world.subscribe(*names(1200), host="dead.test", topics=["wide"])
    for name in names(1200):
        world.receivers.script(name, 500)
    world.send(topic="wide")
    world.advance(HOUR)
    for kind in ("subscriber.failing", "deliveries.failed"):
        notices = [data["subscribers"] for one, data in told(world) if one == kind]
        assert (sorted(itertools.chain(*notices)), len(notices) <= 6) == (names(1200), True)


def test_hours_of_failing_deliveries_make_a_few_notices_that_count_them_all(make_world):
    world = following(make_world, retry_schedule=[])
    world.receivers.script("a", 400)
    for version in range(240):
        world.send(version=version)
        world.advance(MINUTE)
    world.advance(2 * HOUR)
    counts = [data["count"] for kind, data in told(world) if kind == "deliveries.failed"]
    assert (sum(counts), len(counts) <= 15) == (240, True)


@pytest.mark.parametrize("status", [500, 410])
def test_a_notice_that_fails_makes_no_other(make_world, status):
    world = following(make_world)
    world.subscribe("second", topics=["hookledger"], host="second.test")
    world.receivers.script("second", status)
    world.receivers.script("a", 410)
    world.send()
    world.advance(10 * DAY)
    assert {subscriber for _, subscriber, _ in summary(world)} == {"a"}
    assert world.next_wake_at() is None


@pytest.mark.parametrize("when", ["before", "after"])
def test_no_death_loses_a_notice(make_world, when):
    for point in itertools.count(1):
        world, effects = following(make_world, retry_schedule=[400]), []
        world.receivers.script("a", 500)

        def watcher(name, apply, request, world=world, effects=effects, point=point):
            if name in ("get_item", "query", "batch_get_item"):
                return apply()
            effects.append(name)
            answer = world.die() if (len(effects), when) == (point, "before") else apply()
            return world.die() if (len(effects), when) == (point, "after") else answer

        world.send()
        world.advance(MINUTE)
        with world.watching(watcher):
            world.advance(20 * MINUTE)
        world.receivers.script("a", 200)
        world.send(version=2)
        with world.watching(watcher):
            world.advance(20 * MINUTE)
        kinds = {kind for kind, _ in told(world)}
        assert kinds == {"subscriber.failing", "deliveries.failed", "subscriber.recovered"}, point
        if len(effects) < point:
            break


def test_a_follower_may_take_some_types_only(make_world):
    world = make_world()
    world.subscribe("ops", topics=["hookledger"], event_types=["subscriber.*"], host="ops.test")
    world.subscribe("a")
    world.receivers.script("a", 410)
    world.send()
    world.advance(MINUTE)
    assert summary(world) == [("subscriber.disabled", "a", "gone")]
    assert len(world.listed("/v1/runs", topic="hookledger")) == 1


def test_with_no_follower_there_is_a_log_line_and_a_metric_and_no_work(world, caplog):
    world.subscribe("a")
    world.receivers.script("a", 410)
    world.send()
    with caplog.at_level(logging.WARNING, "hookledger"):
        world.advance(HOUR)
    lines = [(record.type, record.subscribers) for record in caplog.records if record.message == "notice"]
    assert sorted(lines) == [("deliveries.failed", ["a"]), ("subscriber.disabled", ["a"])]
    assert (world.counts["SubscribersDisabled"], world.counts["DeliveriesFailed"]) == (1, 1)
    assert [kind for kind, _ in world.invocations] == ["chunk"]


def test_callers_cannot_publish_to_the_topic(world):
    assert refusal(world.api("POST", "/v1/events", event(topic="hookledger"))) == (422, "topic")


def test_a_stalled_workers_failure_does_not_replace_the_notice_of_an_unknown_outcome(world):
    world.subscribe("operator", topics=["hookledger"])
    world.subscribe("a")
    world.receivers.script("a", 400)
    world.send(guarantee="at_most_once")

    def stall_until_another_worker_has_finished():
        world.sleep(3 * MINUTE)
        world.tick()
        world.step()

    with world.before_effect(1, stall_until_another_worker_has_finished, lambda name, _: name == "send"):
        world.step()
    world.advance(HOUR)
    assert sorted(post.body["data"]["state"] for post in world.receivers.to("operator")) == [
        "failed",
        "unknown",
    ]
