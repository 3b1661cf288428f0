"""Follows: single keys that a subscriber takes, beside its own topics."""

import pytest

from hookledger.local.lambdas import Killed
from hookledger.model.times import MINUTE, SECOND
from tests.kit.calls import ACCEPTED, put, redrive, refusal
from tests.kit.tenants import follow, in_table, unfollow
from tests.kit.world import names, once_each


def follows(world, name="a", **query):
    return [(one["topic"], one["key"]) for one in world.listed(f"/v1/subscribers/{name}/follows", **query)]


def audience(world, version=1, **fields):
    return list(world.deliveries(world.send(version=version, **fields)))


def test_follows_add_to_what_topics_and_keys_give_and_event_types_still_narrow(world):
    world.subscribe("a", topics=["orders"], keys=["O-1"], event_types=["shipment.*"])
    follow(world, "a", "SHP-1", "SHP-2")
    follow(world, "a", "O-2", topic="orders")
    reached = {
        (topic, key): audience(world, topic=topic, key=key)
        for topic in ("shipments", "orders")
        for key in ("SHP-1", "SHP-3", "O-1", "O-2")
    }
    assert [one for one in reached if reached[one]] == [
        ("shipments", "SHP-1"),
        ("orders", "O-1"),
        ("orders", "O-2"),
    ]
    assert audience(world, 2, type="other") == []
    world.drain()
    assert world.posts() == {"a": 3}


def test_one_that_follows_a_key_in_two_ways_gets_it_once_and_keeps_it_when_one_ends(world):
    world.subscribe("a", keys=["SHP-1"])
    follow(world, "a", "SHP-1", "SHP-1")
    world.send()
    world.drain()
    unfollow(world, "a", "SHP-1")
    assert (world.posts(), audience(world, 2), follows(world)) == ({"a": 1}, ["a"], [])


def test_many_parties_follow_one_shipment(make_world):
    world = make_world(chunk_size=7)
    world.subscribe(*names(30), topics=[])
    world.subscribe("whole")
    for name in names(30)[::2]:
        follow(world, name, "SHP-1")
    run = world.send()
    world.drain()
    assert world.posts() == once_each([*names(30)[::2], "whole"])
    assert [one["run"] for one in world.listed("/v1/subscribers/s00002/attempts")] == [run]


def test_they_are_listed_in_order_and_a_put_leaves_them_alone(world):
    world.subscribe("a", topics=[])
    follow(world, "a", *reversed(names(70)))
    follow(world, "a", "x", topic="ship")
    put(world, {"topics": ["other"], "keys": ["K"]}).ok()
    unfollow(world, "a", "never followed", *names(70)[3:])
    assert follows(world, limit=2) == [("ship", "x"), *(("shipments", one) for one in names(3))]
    assert follows(world, topic="ship", limit=1) == [("ship", "x")]
    assert [follows(world, topic="ship", key=one) for one in "xy"] == [[("ship", "x")], []]


def test_a_retry_notices_that_its_follow_has_gone_and_a_redrive_takes_it_if_it_is_back(world):
    world.subscribe("a", topics=[])
    follow(world, "a", "SHP-1")
    world.receivers.script("a", 500, 200)
    run = world.send()
    world.drain()
    unfollow(world, "a", "SHP-1")
    world.advance(MINUTE)
    assert (world.outcomes(run), world.posts()) == ({"a": ("skipped", "unsubscribed")}, {"a": 1})
    follow(world, "a", "SHP-1")
    redrive(world, run, states=["skipped"])
    world.advance(MINUTE)
    assert world.outcomes(run) == {"a": ACCEPTED}


@pytest.mark.parametrize("start", ["follow", "topic", "type"])
def test_one_that_switches_between_a_follow_and_its_topic_at_any_point_is_not_missed(make_world, start):
    for point in range(1, 60):
        world = make_world()
        world.subscribe("a", topics=[] if start == "follow" else ["shipments"])
        if start == "follow":
            follow(world, "a", "SHP-1")
        elif start == "type":
            put(world, {"event_types": ["shipment.updated"]}).ok()

        def switch(world=world):
            if start == "follow":
                put(world, {"topics": ["shipments"]}).ok()
                unfollow(world, "a", "SHP-1")
            else:
                follow(world, "a", "SHP-1")
                put(world, {"topics": []}).ok()

        with world.before_effect(point, switch) as happened:
            run = world.send()
            world.drain()
        if not happened:
            return
        assert world.outcomes(run) == {"a": ACCEPTED}, point
    raise AssertionError("not every point was tried")


def test_requests_that_race_lose_no_follow_and_the_list_agrees_with_the_audience(make_world):
    for point in range(1, 5):
        world = make_world()
        world.subscribe("a", topics=[])
        with world.before_effect(point, lambda w=world: (follow(w, "a", "K2"), unfollow(w, "a", "K1"))):
            follow(world, "a", "K1", "K3")
        listed = [key for _, key in follows(world)]
        assert {"K2", "K3"} <= set(listed)
        assert [key for key in ("K1", "K2", "K3") if audience(world, key=key)] == listed


def test_a_follow_takes_the_same_requests_however_many_there_are(world):
    """`make shapes` does this with 100,000."""
    world.subscribe("a", topics=[])

    def requests(key):
        world.requests.clear()
        follow(world, "a", key)
        world.send(key=key)
        world.drain()
        unfollow(world, "a", key)
        return [name for name, _ in world.requests]

    follow(world, "a", "K0")  # a topic's first follow also stores its note
    among_none = requests("K1")
    follow(world, "a", *names(1000))
    world.advance(5 * SECOND)  # so that both publishes read whether Infrai is bypassed
    assert requests("K2") == among_none


def test_a_deleted_subscribers_follows_are_not_its_successors_and_are_cleared_away(world):
    world.subscribe("a", topics=[])
    follow(world, "a", "FOLLOWED", *names(600))
    world.api("DELETE", "/v1/subscribers/a").ok()
    world.subscribe("a", topics=[])
    follow(world, "a", "s00001")
    assert (audience(world, key="s00002"), follows(world)) == ([], [("shipments", "s00001")])
    world.advance(5 * MINUTE)
    assert in_table(world, ["FOLLOWED", "s00599"]) == set()
    assert audience(world, key="s00001") == ["a"]


def test_a_deletion_that_dies_first_leaves_the_follows(world):
    world.subscribe("a", topics=[])
    follow(world, "a", "SHP-1")
    with (
        pytest.raises(Killed),
        world.before_effect(1, world.die, lambda name, _: name == "transact_write_items"),
    ):
        world.api("DELETE", "/v1/subscribers/a")
    world.advance(5 * MINUTE)
    assert audience(world) == ["a"]
    world.api("DELETE", "/v1/subscribers/a").ok()
    world.advance(5 * MINUTE)
    assert in_table(world, ["follows#"]) == set()


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"keys": ["*"]}, "keys.0"),
        ({"topic": "*"}, "topic"),
        ({"keys": names(1001)}, "keys"),
        ({"keys": None}, "keys"),
    ],
)
def test_a_request_that_could_mean_everything_or_is_too_long_is_refused(world, body, field):
    world.subscribe("a")
    answer = world.api("POST", "/v1/subscribers/a/follow", {"topic": "t", "keys": ["k"]} | body)
    assert refusal(answer) == (422, field)
