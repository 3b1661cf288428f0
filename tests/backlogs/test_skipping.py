"""Giving up on one delivery."""

import pytest

from hookledger.model.times import HOUR, MINUTE, SECOND
from tests.backlogs.test_order import got, held_up, waits_for
from tests.kit.calls import ACCEPTED, backlog, redrive, refusal, skip
from tests.kit.receivers import Answer
from tests.kit.world import is_send, names

SKIPPED = ("skipped", "cancelled")


def test_it_frees_the_key_at_once_and_a_repeat_changes_nothing(make_world):
    world = make_world(retry_schedule=[3600])
    first, second, third = held_up(world)
    answer = skip(world, first).ok()
    assert (answer["state"], answer["reason"], answer["attempts"]) == (*SKIPPED, 1)
    assert (waits_for(world, second), waits_for(world, third)) == (None, 2)
    world.advance(SECOND)
    assert got(world) == [1, 2, 3]
    assert skip(world, first).status == 200
    world.advance(2 * HOUR)
    assert (got(world), world.tally(first), backlog(world)) == ([1, 2, 3], ("finished", {"skipped": 1}), {})


def test_one_in_the_middle_of_the_line_is_left_out(make_world):
    world = make_world(retry_schedule=[3600])
    _, second, _ = held_up(world)
    skip(world, second).ok()
    world.advance(2 * HOUR)
    assert got(world) == [1, 1, 3]


def test_a_failed_one_is_no_longer_owed_or_redriven_and_its_neighbour_still_is(make_world):
    world = make_world(retry_schedule=[])
    world.subscribe("a", "b")
    for name in "ab":
        world.receivers.script(name, 500, 200)
    run = world.send()
    world.drain()
    skip(world, run).ok()
    assert (world.tally(run)[1], backlog(world)) == ({"failed": 1, "skipped": 1}, {})
    assert redrive(world, run, states=["failed", "skipped"])["count"] == 1
    world.advance(MINUTE)
    assert (world.outcomes(run), world.posts()) == ({"a": SKIPPED, "b": ACCEPTED}, {"a": 1, "b": 2})


def test_it_stops_one_that_is_in_line_in_a_worker(make_world):
    world = make_world(in_flight_per_host=1)
    world.subscribe("a", "b", host="one.test")
    world.receivers.script("a", Answer(takes_ms=SECOND))
    run = world.send()
    with world.before_effect(1, lambda: skip(world, run, "b").ok(), is_send):
        world.advance(MINUTE)
    assert (world.outcomes(run), world.posts()) == ({"a": ACCEPTED, "b": SKIPPED}, {"a": 1})


def test_it_takes_one_whose_lane_has_not_come_to_it(make_world):
    world = make_world(chunk_size=4, lanes=1)
    world.subscribe(*names(12))
    run = world.send()
    world.step()
    skip(world, run, names(12)[-1]).ok()
    world.advance(MINUTE)
    assert (world.tally(run), len(world.posts())) == (("finished", {"accepted": 11, "skipped": 1}), 11)


def test_an_attempt_that_had_begun_is_still_accepted(world):
    world.subscribe("a", ordered=True)
    run = world.send()
    with world.before_effect(1, lambda: skip(world, run).ok(), is_send):
        world.advance(MINUTE)
    assert world.tally(run) == ("finished", {"accepted": 1})


@pytest.mark.parametrize(("name", "status"), [("a", 409), ("nobody", 404)])
def test_only_a_pending_or_failed_delivery_can_be_skipped(world, name, status):
    world.subscribe("a")
    run = world.send()
    world.drain()
    assert refusal(skip(world, run, name)) == (status, "subscriber")
