"""A delivery goes only to someone who follows it at the time of the attempt."""

import pytest

from hookledger.model.times import HOUR, rfc3339
from tests.kit.calls import NEW, put, refusal

FOLLOWING = {"topics": ["shipments"], "keys": None, "event_types": None}

LEAVING = [{"topics": ["invoices"]}, {"keys": ["SHP-2"]}, {"event_types": ["shipment.lost", "order.*"]}]

UNSUBSCRIBED = {"a": ("skipped", "unsubscribed")}


def change(world, fields):
    world.api("PUT", "/v1/subscribers/a", fields).ok()


TYPES = ["order", "order.paid", "order.item.added", "orders.paid", "invoice.paid"]


@pytest.mark.parametrize("keys", [None, ["SHP-1"]])
@pytest.mark.parametrize(
    ("event_types", "taken"),
    [
        (["*"], TYPES),
        (["order.*"], ["order.paid", "order.item.added"]),
        (["order.item.*", "invoice.paid"], ["order.item.added", "invoice.paid"]),
    ],
)
def test_a_star_in_event_types_takes_all_or_a_prefix(world, keys, event_types, taken):
    world.subscribe("a", keys=keys, event_types=event_types)
    for version, event_type in enumerate(TYPES):
        world.send(version=version, type=event_type)
        world.drain()
    assert [post.body["type"] for post in world.receivers.posts] == taken


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("topics", star) for star in ["*", "acme.*"]),
        *(("keys", star) for star in ["*", "SHP-*"]),
        *(("event_types", star) for star in ["order*", "*.paid", "a.*.b", "**", "*.*"]),
    ],
)
def test_a_star_that_would_match_nothing_is_refused(world, field, value):
    assert (refusal(put(world, NEW | {field: [value]})), world.items()) == ((422, f"{field}.0"), [])


@pytest.mark.parametrize("leaving", LEAVING, ids=str)
def test_a_retry_is_skipped_once_the_subscriber_has_left(world, leaving):
    world.subscribe("a", keys=["SHP-1"])
    world.receivers.script("a", 500, 200)
    run = world.send()
    world.drain()
    change(world, leaving)
    world.settle()
    assert (world.outcomes(run), world.posts()) == (UNSUBSCRIBED, {"a": 1})
    assert world.tally(run) == ("finished", {"skipped": 1})


@pytest.mark.parametrize("leaving", LEAVING, ids=str)
def test_so_is_a_first_attempt_that_was_already_planned(world, leaving):
    world.subscribe("a")
    run = world.send()
    assert world.run(run)["planned"]
    change(world, leaving)
    world.settle()
    assert (world.outcomes(run), world.posts()) == (UNSUBSCRIBED, {})


def test_so_is_one_that_a_wider_cohort_takes_in(world):
    world.subscribe("a")
    run = world.send(cohort={"subscribers": []})
    world.drain()
    change(world, LEAVING[0])
    world.api("PUT", f"/v1/runs/{run}/cohort", {"percent": 100}).ok()
    world.settle()
    assert (world.outcomes(run), world.posts()) == (UNSUBSCRIBED, {})


@pytest.mark.parametrize("by", ["run", "subscriber"])
@pytest.mark.parametrize("leaving", LEAVING, ids=str)
def test_a_redrive_takes_it_only_when_the_subscriber_follows_again(make_world, leaving, by):
    world = make_world(retry_schedule=[])
    world.subscribe("a")
    world.receivers.script("a", 500, 200)
    run = world.send()
    world.drain()

    def redrive(state):
        if by == "run":
            world.api("POST", f"/v1/runs/{run}/redrive", {"states": [state]}).ok()
        else:
            world.api("POST", "/v1/subscribers/a/redrive", {"states": [state], "since": rfc3339(0)}).ok()
        world.advance(HOUR)

    change(world, leaving)
    for state in ("failed", "skipped"):
        redrive(state)
        assert (world.outcomes(run), world.posts()) == (UNSUBSCRIBED, {"a": 1})
    change(world, FOLLOWING)
    redrive("skipped")
    assert (world.outcomes(run), world.posts()) == ({"a": ("accepted", None)}, {"a": 2})


def test_a_reminder_is_sent_whatever_its_subscriber_follows(world):
    world.subscribe("a")
    world.remind("r", HOUR)
    change(world, {"topics": [], "event_types": ["other"]})
    world.advance(2 * HOUR)
    assert world.reminder("r")["state"] == "accepted"
