"""A subscriber changes what it follows: at each point of a publish, with a death, or after accepting."""

import contextlib
import itertools

import pytest

from hookledger.local.lambdas import Killed
from hookledger.model.times import HOUR
from tests.kit.calls import put
from tests.kit.mutations import broken
from tests.kit.world import names, once_each

UNFILTERED = {"topics": ["shipments"], "keys": None, "event_types": None}
WAYS = {
    "topic": UNFILTERED,
    "key": UNFILTERED | {"keys": ["SHP-1"]},
    "type": UNFILTERED | {"event_types": ["shipment.updated"]},
    "wildcard": UNFILTERED | {"event_types": ["shipment.*"]},
    "many keys": UNFILTERED | {"keys": [f"SHP-{number}" for number in range(49)]},
    "any type, among many": UNFILTERED | {"event_types": ["*", *(f"t{number}" for number in range(49))]},
}
ELSEWHERE = UNFILTERED | {"keys": ["other"]}


def is_read_of_memberships(name, request):
    return (
        name == "query"
        and ":pk" in (values := request["ExpressionAttributeValues"])
        and (values[":pk"]["S"].startswith(("topic#", "type#")))
    )


def switch_before_each_read(make_world, old, new, ahead_ms, crowd):
    """An event that is due is read by the API, one that is scheduled by a worker, and a crowd in pages."""
    for point in itertools.count(1):
        world = make_world()
        world.subscribe(*names(crowd))
        world.subscribe("a", **WAYS[old])
        with world.before_effect(
            point, lambda world=world: put(world, WAYS[new]).ok(), is_read_of_memberships
        ) as switched:
            world.send(deliver_at=world.in_(ahead_ms))
            world.advance(HOUR)
        assert world.posts() == once_each(["a", *names(crowd)]), f"missed: {old}, {new}, {point}"
        if not switched:
            assert point > (4 if crowd else 1)
            return


@pytest.mark.parametrize(("ahead_ms", "crowd"), [(0, 0), (1000, 0), (1000, 11)])
@pytest.mark.parametrize("old", WAYS)
def test_a_subscriber_that_switches_as_its_audience_is_read_is_in_it(make_world, old, ahead_ms, crowd):
    for new in (one for one in WAYS if one != old):
        switch_before_each_read(make_world, old, new, ahead_ms, crowd)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("is_joining", [False, True])
def test_the_audience_agrees_with_the_subscriber_wherever_its_change_died(make_world, way, is_joining):
    old, new = (ELSEWHERE, WAYS[way]) if is_joining else (WAYS[way], ELSEWHERE)
    for point in itertools.count(1):
        world = make_world()
        world.subscribe("a", **old)
        with world.before_effect(point, world.die) as died, contextlib.suppress(Killed):
            put(world, new).ok()
        follows = world.api("GET", "/v1/subscribers/a").ok()["keys"] != ["other"]
        assert list(world.deliveries(world.send())) == ["a"] * follows, point
        if not died:
            break


@pytest.mark.parametrize("old", WAYS)
def test_an_acceptance_in_a_wide_run_stays_in_the_log_through_any_switch(make_world, old):
    world = make_world()
    ways = dict(zip(names(len(WAYS) + 1), [*WAYS.values(), ELSEWHERE], strict=True))
    world.subscribe(*names(11), **WAYS[old])
    run = world.send()
    world.advance(HOUR)
    for name, way in ways.items():
        put(world, way, name).ok()
        assert [one["run"] for one in world.listed(f"/v1/subscribers/{name}/attempts")] == [run], way


@pytest.mark.parametrize(
    ("mutation", "old", "new", "crowd"),
    [
        ("a membership does not linger", "key", "topic", 0),
        ("a slow reader counts on the linger", "key", "topic", 0),
        ("a planner reads filters only once", "topic", "key", 11),
    ],
)
def test_a_switch_shows_a_broken_order(make_world, mutation, old, new, crowd):
    with broken(mutation), pytest.raises(AssertionError, match="missed"):
        switch_before_each_read(make_world, old, new, 0, crowd)


def test_a_death_shows_a_retired_membership_that_stays_trusted(make_world):
    with broken("a retired membership stays trusted"), pytest.raises(AssertionError):
        test_the_audience_agrees_with_the_subscriber_wherever_its_change_died(make_world, "key", False)
