"""A subscriber that asks for a pause gets it, from every run and reminder. Nobody else is held."""

import itertools

import pytest

from hookledger.model.times import HOUR, MINUTE, SECOND
from tests.kit import dynamo
from tests.kit.calls import ACCEPTED, put, redrive
from tests.kit.receivers import Answer
from tests.kit.world import is_commit, is_send

AN_HOUR = Answer(429, retry_after="3600")


@pytest.mark.parametrize("status", [429, 503, 500])
def test_nothing_is_sent_to_it_until_then_and_its_neighbour_on_the_host_is_not_held(world, status):
    world.subscribe("a", "b", host="shared.test")
    world.receivers.script("a", Answer(status, retry_after="3600"), 200)
    world.send(version=1)
    world.advance(MINUTE)
    run = world.send(version=2)
    world.remind("r", MINUTE)
    world.advance(HOUR - 2 * MINUTE)

    assert world.posts() == {"a": 1, "b": 2}
    for waiting in (world.deliveries(run)["a"], world.reminder("r")):
        assert (waiting["state"], waiting["waiting_for"], waiting["attempts"]) == (
            "pending",
            "retry_after",
            0,
        )
        assert waiting["next_attempt_at"] == world.api("GET", "/v1/subscribers/a").ok()["held_until"]
    assert world.api("GET", "/v1/subscribers/a").ok()["health"] == "held"

    world.advance(8 * MINUTE)
    assert (world.posts()["a"], world.outcomes(run)["a"], world.reminder("r")["attempts"]) == (4, ACCEPTED, 1)
    assert world.api("GET", "/v1/subscribers/a").ok()["health"] == "ok"


def test_it_stops_the_reminders_that_are_in_line_behind_it(make_world):
    world = make_world(in_flight=1)
    world.subscribe("a")
    world.receivers.script("a", AN_HOUR)
    batch = [
        {"id": f"r{n}", "due_at": world.in_(0), "type": "t", "data": {}, "subscriber": "a"} for n in range(5)
    ]
    world.api("POST", "/v1/reminders/batch", {"reminders": batch}).ok()
    world.advance(30 * MINUTE)
    assert world.posts() == {"a": 1}


def test_no_redrive_goes_before_it(world):
    world.subscribe("a")
    world.receivers.script("a", AN_HOUR, 200)
    run = world.send()
    world.advance(MINUTE)
    redrive(world, run, states=["pending"])
    world.api("POST", "/v1/subscribers/a/redrive").ok()
    world.advance(HOUR - 2 * MINUTE)
    assert world.posts() == {"a": 1}
    world.advance(2 * MINUTE)
    assert world.outcomes(run) == {"a": ACCEPTED}


def test_a_new_url_ends_the_hold_and_gets_what_was_waiting(world):
    world.subscribe("a")
    world.receivers.script("a", AN_HOUR)
    world.send(version=1)
    world.advance(MINUTE)
    run = world.send(version=2)
    world.advance(MINUTE)
    put(world, {"url": "https://new.test/moved"}).ok()
    world.advance(5 * SECOND)
    assert world.outcomes(run) == {"a": ACCEPTED}


def test_a_delivery_that_expires_during_the_hold_is_skipped_untried(world):
    world.subscribe("a")
    world.receivers.script("a", AN_HOUR)
    world.send(version=1)
    world.drain()
    run = world.send(version=2, expires_at=world.in_(10 * MINUTE))
    world.advance(11 * MINUTE)
    assert (world.outcomes(run), world.posts()) == ({"a": ("skipped", "expired")}, {"a": 1})


def test_a_hold_that_was_recorded_is_stored_wherever_its_worker_dies(make_world):
    for point in itertools.count(1):
        world = make_world()
        world.subscribe("a")
        world.receivers.script("a", AN_HOUR)
        run = world.send()
        has_sent = []

        def after_the_send(name, request, has_sent=has_sent):
            has_sent += [True] * is_send(name, request)
            return bool(has_sent) and not is_send(name, request)

        with world.before_effect(point, world.die, after_the_send) as died:
            world.step()
        world.advance(5 * MINUTE)
        before = world.posts()["a"]
        world.send(version=2)
        world.advance(5 * MINUTE)
        assert (world.posts()["a"], world.deliveries(run)["a"]["reason"]) == (before, "http_429"), point
        if not died:
            break


def test_a_hold_is_stored_though_the_table_throttles_at_first(world):
    world.subscribe("a")
    world.receivers.script("a", AN_HOUR)
    world.send()
    refusals = [dynamo.error("ThrottlingException")] * 5

    def throttling(name, apply, request):
        if name == "put_item" and request["Item"]["sk"]["S"] == "subscriber" and refusals:
            raise refusals.pop()
        return apply()

    with world.watching(throttling):
        world.drain()
    assert (refusals, world.api("GET", "/v1/subscribers/a").ok()["held_for"]) == ([], "retry_after")


@pytest.mark.parametrize("dies", [False, True])
def test_the_old_urls_retry_after_delays_nothing_at_a_new_one(world, dies):
    world.subscribe("a")
    world.receivers.script("a", Answer(503, retry_after="86400"))
    first = world.send(version=1)
    with world.before_effect(1 if dies else 0, world.die, is_commit):
        world.step()
    world.advance(SECOND)
    put(world, {"url": "https://new.test/moved"}).ok()
    world.advance(3 * MINUTE)
    second = world.send(version=2)
    world.advance(SECOND)
    assert (world.outcomes(first), world.outcomes(second)) == ({"a": ACCEPTED}, {"a": ACCEPTED})
