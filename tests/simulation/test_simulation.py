"""The quick set of seeds. `make simulate` runs 10,000."""

from collections import Counter

import pytest

from hookledger.handlers.api.app import ROUTES
from hookledger.ledger.table import LedgerUnavailable
from hookledger.model.times import HOUR, MINUTE
from tests.kit.mutations import MISDELIVERIES, broken
from tests.simulation.judging import Broken
from tests.simulation.platform import FAULTS
from tests.simulation.run import simulate

OUTCOMES = [
    "accepted",
    "failed",
    "unknown",
    "resent",
    "redriven",
    "revived",
    "too_late True",
    "too_late False",
    "ttl",
]
SKIPS = ["cancelled", "cohort", "deleted", "disabled", "expired", "superseded", "unsubscribed"]
ROUTES_THAT_WRITE = [f"{route.method} {route.path}" for route in ROUTES if route.method != "GET"]


@pytest.mark.parametrize("first", [0, 150])
def test_no_seed_breaks_a_promise_and_every_fault_outcome_and_writing_route_is_reached(first):
    reached = Counter()
    for seed in range(first, first + 150):
        try:
            reached += simulate(seed)[0]
        except Exception as error:
            error.add_note(f"python -m tests.simulation --first {seed} --seeds 1")
            raise
    expected = [*FAULTS, *OUTCOMES, *(f"skipped: {s}" for s in SKIPS), *ROUTES_THAT_WRITE]
    assert [name for name in expected if not reached[name]] == []


def test_a_seed_plays_the_same_way_twice():
    assert [simulate(seed) for seed in range(5)] == [simulate(seed) for seed in range(5)]


@pytest.mark.parametrize(
    "mutation",
    [
        "R3 commit before the last flush",
        "R6 a cancelled run hands nothing on",
        "R9 an open intent does not block",
        *MISDELIVERIES,
    ],
)
def test_the_checker_catches_a_broken_rule(mutation):
    with broken(mutation), pytest.raises(Broken):
        list(map(simulate, range(300)))


def test_a_worker_that_reads_after_its_lease_reopens_nothing(world):
    """Its record would make a delivery pending in a chunk that its successor has finished."""
    world.subscribe("a")
    run = world.send(expires_at=world.in_(MINUTE))
    world.step()
    world.api("POST", f"/v1/runs/{run}/redrive", {"states": ["skipped"]}).ok()
    world.work(world.published[-1].message)
    stall = world.before_effect(1, lambda: world.advance(HOUR), lambda name, _: name == "query")
    with stall, pytest.raises(LedgerUnavailable):
        world.step()
    assert world.outcomes(run) == {"a": ("skipped", "expired")}


def test_a_redrive_reaches_a_failure_that_was_recorded_after_its_chunk_was_counted(make_world):
    world = make_world(retry_schedule=[])
    world.subscribe("a")
    world.receivers.script("a", 500, 200)
    run = world.send(expires_at=world.in_(MINUTE))
    world.step()
    with world.before_effect(1, lambda: world.advance(HOUR), lambda name, _: name == "batch_write_item"):
        world.step()
    assert (world.tally(run)[1], world.outcomes(run)["a"][0]) == ({"skipped": 1}, "failed")
    world.api("POST", f"/v1/runs/{run}/redrive").ok()
    world.drain()
    assert world.tally(run) == ("finished", {"accepted": 1})
