"""The seeds for P12 and P13."""

from pathlib import Path

import pytest

from hookledger.model.times import HOUR, MINUTE, SECOND
from tests.kit.backlog_mutations import BACKLOG_COMPLAINTS
from tests.kit.mutations import broken
from tests.kit.receivers import Answer
from tests.kit.world import is_send
from tests.simulation import pinned
from tests.simulation.run import has_order, simulate
from tests.simulation.test_simulation import is_caught, reached_by

ENDINGS = ["accepted", "failed", "skipped", "unknown"]
SITUATIONS = [
    *(f"receiver: {kind}" for kind in ["quick", "slow", "choosy", "hangs", "moody", "throttles", "down"]),
    *(f"waited for a version that ended {ending}" for ending in ENDINGS),
    "waited for a retry",
    "waited for a dead owner",
    "waited for a scheduled version",
    "waited for a version far back",
    "waited for a version of its batch",
    "waited for a version that a caller skipped",
    "waited for a version that was not planned",
    "passed a version that was not due",
    "a lower version came later",
    "two versions were in flight, as they may be",
    "superseded in a backlog",
    "waiting_for_version names the head of a line",
    *(f"skip: {status}" for status in [200, 404, 409]),
    *(f"skipped, and ended {state}" for state in ["skipped", "accepted"]),
    "skipped in a backlog",
    "skipped when it had failed",
    "ordered switched on",
    "ordered switched off",
    "body erased",
    "subscriber erased",
    "a reminder was handed over",
    "an owner had several in flight",
    "an owner died with a request in flight",
    "sent to a subscriber known to be slow",
    "went past a failing payload",
    "went past another key's failing version",
    "went past a version when order was switched off",
]


def test_no_seed_breaks_order_and_every_situation_is_reached():
    """It plays at least 100 seeds. Any change to the engine moves the rarest situations to other seeds."""
    seeds = list(filter(has_order, range(300, 10_000)))
    reached = reached_by(seeds[:100])
    for seed in seeds[100:]:
        if not all(reached[name] for name in SITUATIONS):
            reached += reached_by([seed])
    assert [name for name in SITUATIONS if not reached[name]] == []


def test_a_seed_for_order_plays_the_same_way_twice():
    seeds = list(filter(has_order, range(70)))
    assert [simulate(seed) for seed in seeds] == [simulate(seed) for seed in seeds]


@pytest.mark.parametrize(("mutation", "complaint"), BACKLOG_COMPLAINTS.items())
def test_the_right_check_catches_a_broken_backlog(monkeypatch, mutation, complaint):
    monkeypatch.setattr(pinned, "PINS", Path(__file__).with_name("order_pinned.json"))
    assert is_caught(mutation, complaint, filter(has_order, range(10_000)))


def versions_sent(world):
    return [post.body["version"] for post in world.receivers.posts]


def late_version(world):
    """Version 1 comes while version 2 is in flight, and that attempt then fails."""
    world.subscribe("a", ordered=True)
    world.receivers.script("a", Answer(500, takes_ms=10 * SECOND), 200)
    world.send(version=2)
    with world.before_effect(1, lambda: (world.send(version=1), world.drain()), is_send):
        world.drain()
    world.advance(HOUR)
    assert versions_sent(world) == [2, 1, 2]


def version_far_back(world):
    """Version 1 comes after version 30 was accepted, and waits for its retry when version 31 comes."""
    world.subscribe("a", ordered=True, event_types=["shipment.updated"])
    world.receivers.script("a", 200, 500, 200)
    for version in range(2, 30):
        world.send(version=version, type="shipment.weighed")
    for version in (30, 1, 31):
        world.send(version=version)
        world.advance(MINUTE)
    world.advance(HOUR)
    assert versions_sent(world) == [30, 1, 1, 31]


def redriven_version(world):
    """Version 1 has failed, and is waiting for a retry after its redrive when version 2 comes."""
    world.subscribe("a", ordered=True)
    world.receivers.script("a", 500, 500, 500, 200)
    run = world.send(version=1)
    world.advance(HOUR)
    world.api("POST", f"/v1/runs/{run}/redrive").ok()
    world.advance(MINUTE)
    world.send(version=2)
    world.advance(HOUR)
    assert versions_sent(world) == [1, 1, 1, 1, 2]


@pytest.mark.parametrize(
    ("situation", "mutation"),
    [
        (late_version, "a late version waits for a higher one with no timer"),
        (version_far_back, "the gate forgets what is further back"),
        (redriven_version, "the gate passes a version that waits for a retry"),
    ],
)
def test_order_holds_where_few_seeds_go(make_world, situation, mutation):
    situation(make_world(retry_schedule=[600]))
    with broken(mutation), pytest.raises(AssertionError):
        situation(make_world(retry_schedule=[600]))
