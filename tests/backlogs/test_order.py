"""P13: an `ordered` subscriber gets each key's versions in order, and `supersede` ends on the newest."""

import itertools

import pytest

from hookledger.model.times import DAY, HOUR, MINUTE, SECOND
from tests.kit.calls import ACCEPTED, put, redrive, send_test
from tests.kit.receivers import HANGS, Answer
from tests.kit.world import event, names
from tests.shapes.backlogs import out_of_order
from tests.shapes.receivers import OK


def got(world, name="a", key="SHP-1"):
    """The version of each attempt."""
    return [post.body["version"] for post in world.receivers.to(name) if post.body.get("key") == key]


def waits_for(world, run):
    return world.deliveries(run)["a"]["waiting_for_version"]


def held_up(world, later=2, **fields):
    """Version 1 has failed once, and has long to wait for its retry. Gives all the runs."""
    world.subscribe("a", ordered=True)
    world.receivers.script("a", Answer(500), 200)
    runs = [world.send(version=version, **fields) for version in range(1, 2 + later)]
    world.advance(20 * SECOND)
    return runs


def test_later_versions_wait_for_a_failing_one_and_say_so_while_other_work_goes_on(make_world):
    world = make_world(retry_schedule=[3600])
    runs = held_up(world)
    world.send(key="other")
    world.remind("r", SECOND)
    send_test(world).ok()
    world.advance(20 * SECOND)
    assert (got(world), world.posts()["a"]) == ([1], 4)
    assert [waits_for(world, run) for run in runs] == [None, 1, 1]
    listed = world.listed("/v1/subscribers/a/deliveries")
    assert {one["version"]: one["waiting_for_version"] for one in listed} == {1: None, 2: 1, 3: 1}

    world.advance(2 * HOUR)
    assert got(world) == [1, 1, 2, 3]
    assert [world.tally(run) for run in runs] == [("finished", {"accepted": 1})] * 3
    assert world.next_wake_at() is None


@pytest.mark.parametrize("ending", ["failed", "cancelled", "expired", "unordered"])
def test_the_next_goes_once_the_earlier_one_is_no_longer_in_the_way(make_world, ending):
    world = make_world(retry_schedule=[3600])
    world.subscribe("a", ordered=True)
    world.receivers.script("a", 500)
    first = world.send(version=1, **({"expires_at": world.in_(10 * MINUTE)} if ending == "expired" else {}))
    second = world.send(version=2)
    world.advance(MINUTE)
    world.receivers.script("a", *([500, 200, 500] if ending in ("failed", "unordered") else [200]))
    if ending == "cancelled":
        world.api("POST", f"/v1/runs/{first}/cancel").ok()
    elif ending == "unordered":
        assert put(world, {"ordered": False}).ok()["ordered"] is False
    world.advance({"failed": 2 * HOUR, "expired": 10 * MINUTE}.get(ending, 5 * SECOND))
    assert world.outcomes(second)["a"] == ACCEPTED
    assert world.outcomes(first)["a"] != ACCEPTED


def test_it_waits_behind_any_number_of_versions_that_it_does_not_take(make_world):
    world = make_world(retry_schedule=[3600])
    world.subscribe("a", ordered=True, event_types=["shipment.updated"])
    world.receivers.script("a", 500, 200)
    world.send(version=1)
    for version in range(2, 80):
        world.send(version=version, type="shipment.moved")
    last = world.send(version=80)
    world.advance(MINUTE)
    assert (got(world), waits_for(world, last)) == ([1], 1)


@pytest.mark.parametrize("between", [0, 60])
def test_it_waits_for_a_version_whose_message_was_lost(world, between):
    world.subscribe("a", ordered=True, event_types=["shipment.updated"])
    world.copies = 0
    world.send(version=1)
    world.copies = 1
    for version in range(between):
        world.send(version=2 + version, type="shipment.moved")
    second = world.send(version=99)
    world.advance(30 * SECOND)
    assert (got(world), waits_for(world, second)) == ([], 1)
    world.advance(3 * MINUTE)
    assert got(world) == [1, 99]


def test_it_waits_for_a_wide_run_that_has_not_come_to_it(make_platform):
    world = make_platform(chunk_size=10, lanes=1)
    world.subscribe(*names(100), event_types=["wide"])
    world.subscribe("z", ordered=True)
    world.send(version=1, type="wide")
    world.send(version=2)
    world.advance(MINUTE)
    assert got(world, "z") == [1, 2]


def test_a_wide_run_that_turns_out_not_to_be_for_it_holds_it_for_a_moment(make_platform):
    world = make_platform()
    world.subscribe(*names(20), event_types=["wide"])
    world.subscribe("a", ordered=True, event_types=["shipment.updated"])
    world.send(version=1, type="wide", deliver_at=world.in_(SECOND))
    world.advance(SECOND)
    world.send(version=2)
    world.advance(5 * SECOND)
    assert got(world) == [2]


def test_it_waits_for_a_late_version_that_fails_far_below_those_that_were_sent(make_world):
    world = make_world(retry_schedule=[3600])
    world.subscribe("a", ordered=True)
    for version in range(2, 40):
        world.send(version=version)
    world.drain()
    world.receivers.script("a", Answer(500), 200)
    world.send(version=1)
    world.drain()
    last = world.send(version=40)
    world.advance(10 * MINUTE)
    assert (got(world)[-1], waits_for(world, last)) == (1, 1)
    world.advance(2 * HOUR)
    assert got(world)[-3:] == [1, 1, 40]


def test_a_version_that_is_not_due_holds_nothing_back(world):
    world.subscribe("a", ordered=True)
    world.send(version=1, deliver_at=world.in_(DAY))
    world.send(version=2)
    world.advance(2 * DAY)
    assert got(world) == [2, 1]


def test_a_lower_version_that_comes_while_a_higher_one_is_in_flight_goes_before_its_retry(make_platform):
    world, answers = make_platform(), [HANGS]
    world.subscribe("a", ordered=True)
    world.receivers.rule = lambda *_: answers.pop() if answers else OK
    world.send(version=4)
    world.advance(3 * SECOND)
    world.send(version=2)
    world.advance(2 * MINUTE)
    assert got(world) == [4, 2, 4]
    assert world.receivers.posts[1].at >= world.receivers.posts[0].at + 15 * SECOND


def test_failed_versions_that_are_redriven_together_keep_their_order(make_world):
    world = make_world(retry_schedule=[])
    world.subscribe("a", ordered=True)
    world.receivers.script("a", *[500] * 5, 200)
    for version in range(1, 6):
        world.send(version=version)
    world.advance(MINUTE)
    world.api("POST", "/v1/subscribers/a/redrive", {}).ok()
    world.advance(MINUTE)
    assert got(world) == [1, 2, 3, 4, 5] * 2


def test_a_redrive_of_pending_does_not_take_a_version_past_a_lower_one(make_world):
    world = make_world(retry_schedule=[3600])
    *_, last = held_up(world)
    redrive(world, last, states=["pending"])
    world.advance(MINUTE)
    assert got(world) == [1]


@pytest.mark.parametrize("guarantee", ["at_least_once", "at_most_once"])
def test_a_batch_arrives_in_order_and_its_keys_side_by_side(make_platform, guarantee):
    world = make_platform()
    world.subscribe("a", ordered=True)
    events = [event(key=f"K{key}", version=n + 1, guarantee=guarantee) for key in range(30) for n in range(8)]
    began = world.time
    world.api("POST", "/v1/events/batch", {"events": events}).ok()
    world.advance(MINUTE)
    posts = world.receivers.posts
    assert (len(posts), out_of_order(posts, "a")) == (240, 0)
    assert posts[-1].at - began < 240 * OK.takes_ms / 2


@pytest.mark.parametrize("seed", range(3))
def test_after_an_outage_supersede_leaves_each_key_on_its_newest_version(make_platform, seed):
    world = make_platform(seed=seed)
    world.subscribe("a")
    world.receivers.rule = lambda *_: Answer(503)
    for version in range(1, 11):
        for key in range(6):
            world.send(key=f"K{key}", version=version, supersede=True)
            world.advance(10 * SECOND)
    world.receivers.rule = lambda *_: OK
    world.receivers.posts.clear()
    world.advance(2 * DAY)
    for key in range(6):
        posts = [post for post in world.receivers.posts if post.body["key"] == f"K{key}"]
        assert posts[-1].body["version"] == 10
        assert all(one.at + OK.takes_ms <= later.at for one, later in itertools.pairwise(posts))
