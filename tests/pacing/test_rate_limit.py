"""`rate_limit` holds across all runs and reminders, and a backlog drains at nearly that rate."""

import math

import pytest

from hookledger.model.times import HOUR, MINUTE, SECOND
from tests.kit.calls import NEW, put, refusal
from tests.shapes.receivers import largest_excess
from tests.shapes.traffic import publish_steadily, store_reminders


def times(world, subscriber="a"):
    return [post.at for post in world.receivers.to(subscriber)]


@pytest.mark.parametrize("guarantee", ["at_least_once", "at_most_once"])
@pytest.mark.parametrize("rate", [0.1, 1, 2.5, 5, 40])
def test_a_backlog_of_events_and_reminders_keeps_to_the_limit_and_uses_most_of_it(
    make_platform, rate, guarantee
):
    world = make_platform()
    world.subscribe("a", rate_limit=rate)
    began, count = world.time, max(20, round(rate * 10))
    backlog = [
        *publish_steadily(world, "K", count, gap_ms=5, guarantee=guarantee),
        *store_reminders(world, [began] * count, ["a"]),
    ]
    world.advance(HOUR)
    assert world.receivers.has_accepted("a", backlog)
    assert len(times(world)) == len(backlog)
    assert largest_excess(times(world), rate) <= math.ceil(rate) + 0.05  # the intent's write takes 5 ms
    assert max(times(world)) - began <= len(backlog) / (0.8 * rate) * SECOND + 2 * SECOND


def test_it_holds_when_a_pause_ends(make_platform):
    world = make_platform()
    world.subscribe("a", rate_limit=2)
    events = publish_steadily(world, "K", 80, gap_ms=5)
    world.advance(3 * SECOND)
    world.api("POST", "/v1/pause").ok()
    world.advance(10 * MINUTE)
    world.api("POST", "/v1/resume").ok()
    world.advance(5 * MINUTE)
    assert world.receivers.has_accepted("a", events)
    assert largest_excess(times(world), 2) <= 2


def test_it_holds_up_no_neighbour_and_says_why_a_delivery_waits(world):
    world.subscribe("a", host="one.test", rate_limit=0.01)
    world.subscribe("b", host="one.test")
    runs = [world.send(version=version) for version in range(3)]
    world.advance(5 * SECOND)
    assert world.posts() == {"a": 1, "b": 3}
    waiting = world.deliveries(runs[2])["a"]
    assert (waiting["waiting_for"], waiting["attempts"]) == ("rate_limit", 0)
    world.advance(200 * SECOND)
    assert [(at - times(world)[0]) // SECOND for at in times(world)] == [0, 100, 200]


@pytest.mark.parametrize("new_limit", [None, 100])
def test_raising_or_clearing_it_frees_the_backlog(world, new_limit):
    world.subscribe("a", rate_limit=0.001)
    for version in range(5):
        world.send(version=version)
    world.advance(MINUTE)
    assert put(world, {"rate_limit": new_limit}).ok()["rate_limit"] == new_limit
    world.advance(5 * SECOND)
    assert world.posts() == {"a": 5}


def test_a_redrive_of_pending_keeps_each_delivery_in_its_place(world):
    world.subscribe("a", rate_limit=0.01)
    for version in range(3):
        world.send(version=version)
    world.advance(SECOND)
    assert world.api("POST", "/v1/subscribers/a/redrive", {"dry_run": True}).ok()["count"] == 0
    world.api("POST", "/v1/subscribers/a/redrive").ok()
    world.advance(205 * SECOND)
    assert world.posts() == {"a": 3}


def test_a_cancelled_backlog_does_not_delay_what_comes_after_it(world):
    world.subscribe("a", rate_limit=0.1)
    runs = [world.send(version=version) for version in range(50)]
    world.advance(SECOND)
    for run in runs:
        world.api("POST", f"/v1/runs/{run}/cancel").ok()
    world.advance(30 * SECOND)
    run = world.send(version=99)
    world.advance(SECOND)
    assert world.tally(run) == ("finished", {"accepted": 1})


def test_it_is_kept_when_left_out_and_a_shadow_run_ignores_it(world):
    world.subscribe("a", rate_limit=0.001)
    assert put(world, {"topics": ["shipments", "more"]}).ok()["rate_limit"] == 0.001
    runs = [world.send(version=version, shadow=True) for version in range(3)]
    world.drain()
    assert [world.outcomes(run)["a"] for run in runs] == [("skipped", "shadow")] * 3


@pytest.mark.parametrize("value", [0, -1, 0.0001, 1001, "5", True])
def test_a_limit_out_of_range_is_refused(world, value):
    assert refusal(put(world, NEW | {"rate_limit": value})) == (422, "rate_limit")


def test_a_limit_that_is_cleared_while_the_subscriber_is_disabled_frees_the_backlog_on_enabling(world):
    world.subscribe("a", rate_limit=0.001)
    for version in range(5):
        world.send(version=version)
    world.advance(MINUTE)
    put(world, {"status": "disabled"}).ok()
    put(world, {"rate_limit": None}).ok()
    world.api("POST", "/v1/subscribers/a/enable").ok()
    world.advance(5 * SECOND)
    assert world.posts() == {"a": 5}


def test_disabling_and_enabling_allows_no_extra_request(world):
    world.subscribe("a", rate_limit=0.05)
    for version in range(3):
        world.send(version=version)
    world.advance(5 * SECOND)
    world.api("POST", "/v1/subscribers/a/disable").ok()
    world.api("POST", "/v1/subscribers/a/enable").ok()
    world.advance(120 * SECOND)
    first, second, third = (post.at for post in world.receivers.posts)
    assert min(second - first, third - second) >= 20 * SECOND
