"""The seeds for P12 and P13."""

from pathlib import Path

import pytest

from tests.kit.backlog_mutations import BACKLOG_COMPLAINTS
from tests.simulation import pinned
from tests.simulation.run import has_order, simulate
from tests.simulation.test_simulation import is_caught, reached_by

ENDINGS = ["accepted", "failed", "skipped", "unknown"]
SITUATIONS = [
    *(f"receiver: {kind}" for kind in ["quick", "slow", "choosy", "hangs", "moody", "throttles", "down"]),
    *(f"waited for a version that ended {ending}" for ending in ENDINGS),
    "waited for a retry",
    "waited for a dead owner",
    "waited for a redriven version",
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
    reached = reached_by(filter(has_order, range(300, 2400)))
    assert [name for name in SITUATIONS if not reached[name]] == []


def test_a_seed_for_order_plays_the_same_way_twice():
    seeds = list(filter(has_order, range(70)))
    assert [simulate(seed) for seed in seeds] == [simulate(seed) for seed in seeds]


@pytest.mark.parametrize(("mutation", "complaint"), BACKLOG_COMPLAINTS.items())
def test_the_right_check_catches_a_broken_backlog(monkeypatch, mutation, complaint):
    monkeypatch.setattr(pinned, "PINS", Path(__file__).with_name("order_pinned.json"))
    assert is_caught(mutation, complaint, filter(has_order, range(10_000)))
