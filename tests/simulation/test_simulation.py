"""The quick set of seeds. `make simulate` runs 10,000."""

import functools
from collections import Counter

import pytest

from hookledger.handlers.api.app import ROUTES
from hookledger.ledger.table import LedgerUnavailable
from hookledger.model.times import HOUR, MINUTE
from tests.kit.mutations import MISDELIVERIES, MISFILINGS, MISPACINGS
from tests.kit.receivers import Answer
from tests.simulation.formats import SCHEMES
from tests.simulation.judging import Broken
from tests.simulation.pinned import any_catches
from tests.simulation.platform import FAULTS
from tests.simulation.run import CROWD_EVERY, has_crowd, has_tenants, plot_of, simulate, verdict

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
FORMATS = ["body: envelope", "body: data", *(f"legacy signature: {one}" for one in SCHEMES)]
QUEUES = ["Queue=infrai", "Queue=sqs", "infrai bypassed"]
SKIPS = ["cancelled", "cohort", "deleted", "disabled", "expired", "superseded", "unsubscribed"]
SITUATIONS = [
    "throttled by its own quota",
    "throttled by a shared quota",
    "hold",
    "long Retry-After",
    "never accepts",
    "one payload refused",
    "brought forward",
    "caught up",
    "tried in an outage",
    "a return was found",
    "a good payload among bad ones",
    "mostly fails",
    "well again",
    "rate limit used in full",
    "rate limit changed",
    "rate limit cleared",
    "redrive of pending",
    "dry run",
    "redrive followed",
    "slot taken",
    "slot missed",
    "subscriber.failing",
    "subscriber.recovered",
    "subscriber.disabled",
    "deliveries.failed",
    "a notice failed",
    *(
        f"outstanding: {why}"
        for why in ["pending", "failed", "unknown", "retry_after", "outage", "rate_limit"]
    ),
    *(f"filter: {value}" for value in ["active", "disabled", "ok", "failing", "held"]),
]
# For each mutation: the plot that shows it soonest, and what the checker must say.
CAUGHT_BY = {
    "a retry ignores Retry-After": ("stubborn", "retried before its Retry-After"),
    "a hold is never stored": ("resting", "sent to a subscriber that is held"),
    "a hold is stored only at the end": ("quota", "a worker ignored its Retry-After"),
    "an operator's redrive overrules a hold": ("resting", "sent to a subscriber that is held"),
    "a backlog ignores a stored hold": ("resting", "sent to a subscriber that is held"),
    "a held subscriber's deliveries are not handed over": ("resting", "sent to a subscriber that is held"),
    "a start does not move the rate limit's clock": ("rate limit", "over the rate limit"),
    "a commit forgets the rate limit's clock": ("rate limit", "over the rate limit"),
    "an owner does not rest after a crash": ("rate limit", "over the rate limit"),
    "there is never an outage": ("down", "too many tries in an outage"),
    "a commit forgets the absences": ("down", "too many tries in an outage"),
    "an outage is not stored": ("down", "too many tries in an outage"),
    "an outage's gap grows without end": ("down", "a return was not found"),
    "an owner stays in an outage that has ended": ("down", "an outage outlasted a return"),
    "the end of an outage is not stored": ("down", "not caught up"),
    "a failing payload holds up the others": ("ailing", "a good payload was held up"),
    "a catch-up takes nothing early": ("outage", "not caught up"),
    "any acceptance makes a subscriber well": ("ailing", "its health is ok, but it mostly fails"),
    "an outage counts after its end": ("outage", "unwell, but it has recovered"),
    "mostly failing is not reported": ("ailing", "mostly failing, and in no notice"),
    "an owner's failures are not reported": ("moody", "a failed delivery is in no notice"),
    "reminders have no rate limit": ("rate limit", "over the rate limit"),
    "a burst is one too large": ("rate limit", "over the rate limit"),
    "no 429 is excused": ("quota", "failed for a receiver's pace"),
    "every 429 is excused": ("stubborn", "work is left after the bound"),
    "giving up is a skip": ("stubborn", "never accepted, and never failed"),
    "a wait uses a step": ("stubborn", "failed with attempts to spare"),
    "a held delivery fails": ("resting", "failed untried"),
    "an early attempt uses a step": ("flapping", "failed too soon"),
    "a step takes four failures": ("stubborn", "over twice the schedule's attempts"),
    "every recovery brings a retry forward": ("flapping", "brought forward twice in a step"),
    "a recovery starts no catch-up": ("outage", "not caught up"),
    "a catch-up takes failed deliveries": ("ailing", "redriven, but nobody asked"),
    "a retry gets no marker": ("outage", "missing from the outstanding list:"),
    "a marker keeps its first state": ("stubborn", "missing from the outstanding list of its state"),
    "pages of the outstanding list overlap": ("outage", "listed as outstanding twice"),
    "the outstanding list reads one record": ("outage", "the outstanding list disagrees"),
    "a filter trusts its index": ("stubborn", "a filter disagrees"),
    "a dry run redrives": ("quota", "a dry run wrote"),
    "a dry run counts every state": ("outage", "a dry run miscounts"),
    "a redrive never finishes": ("stubborn", "redrive never finished"),
    "a redrive counts twice": ("stubborn", "a redrive miscounts"),
    "a redrive's total leaves out the pending": ("stubborn", "counts do not add up"),
    "a redrive counts everything as accepted": ("stubborn", "counts are made up"),
    "a dead worker's failures are not reported": ("moody", "a failed delivery is in no notice"),
    "facts are removed before they are published": ("moody", "a failed delivery is in no notice"),
    "a disabling is not reported": ("moody", "a disabling is in no notice"),
    "a failing subscriber is not reported": ("outage", "a failing subscriber is in no notice"),
    "a failure is reported at once": ("outage", "a false notice"),
    "a recovery is not reported": ("outage", "a recovery is in no notice"),
    "every recovery is reported": ("outage", "a false notice"),
    "a failed notice is reported": ("moody", "a notice is about a notice"),
}
IN_CROWDS = [
    "several wide chunks",
    "a lane came to the end of a growing plan",
    "small run planned by the API",
    "small run planned by a worker",
    "small runs shared a message",
    "nobody follows",
    "a run was rescued from its batch",
    "an acceptance was its run's commit",
    "published twice at once",
    "published by rivals",
    "switched while planned",
    "slot taken",
    "slot missed",
    "skipped: superseded",
    "throttled by a shared quota",
    "runs listed in a pause",
    *(f"batch: {result}" for result in [202, 200, 409, "dry run"]),
    *(f"log: {what}" for what in ["packed", "packed, and has left", "an earlier owner's pack"]),
    *(f"runs listed: {state}" for state in ["scheduled", "running", "finished"]),
    *(f"reminders listed: {state}" for state in ["pending", "accepted"]),
]
# What the checker must say of each.
COMPLAINTS = {
    "a pack has no pointer": "missing from its subscriber's log",
    "a chunk is read without its packs": "P4: an acceptance was resent",
    "one delivery is read without its pack": "P4: an acceptance was undone",
    "supersede reads no packs": "sent though superseded",
    "a log reads no packs": "missing from its subscriber's log",
    "a log skips the rest of a second": "missing from its subscriber's log",
    "a pack counts for a later owner of the id": "or of another subscriber",
    "a span is forgotten on leaving": "missing from its subscriber's log",
    "a subscriber with no spans is packed": "missing from its subscriber's log",
    "an audience leaves out wildcards": "a subscriber was left out",
    "an audience trusts a key whatever the type": "an audience that it never joined",
    "a running chunk is not filed": "a list of runs disagrees",
    "a new small run is not listed as running": "a list of runs disagrees",
    "a reminder stays filed as pending": "a list of reminders disagrees",
    "a pause misses its copies": "sent during a pause",
}
ROUTES_THAT_WRITE = [f"{route.method} {route.path}" for route in ROUTES if route.method != "GET"]


@functools.cache
def played(seed):
    """What a seed reaches. Several tests ask for the same seeds."""
    return simulate(seed)[0]


def reached_by(seeds):
    reached = Counter()
    for seed in seeds:
        try:
            reached += played(seed)
        except Exception as error:
            error.add_note(f"python -m tests.simulation --first {seed} --seeds 1")
            raise
    return reached


def test_no_kind_of_seed_breaks_a_promise():
    assert reached_by(range(2 * CROWD_EVERY))["attempts"]


@pytest.mark.parametrize("first", [0, 150])
def test_no_seed_breaks_a_promise_and_every_fault_outcome_and_writing_route_is_reached(first):
    reached = reached_by(range(first, first + 150))
    expected = [*FAULTS, *QUEUES, *FORMATS, *OUTCOMES, *(f"skipped: {s}" for s in SKIPS), *ROUTES_THAT_WRITE]
    assert [name for name in expected if not reached[name]] == []


def test_no_backlog_breaks_a_promise_and_every_situation_is_reached():
    reached = reached_by(filter(plot_of, range(300, 900)))
    assert [name for name in SITUATIONS if not reached[name]] == []


def test_no_crowd_breaks_a_promise_and_every_way_of_publishing_and_filing_is_reached():
    reached = reached_by(filter(has_crowd, range(300, 900)))
    assert [name for name in IN_CROWDS if not reached[name]] == []


def test_a_seed_plays_the_same_way_twice():
    seeds = [*range(5), *filter(plot_of, range(21)), *filter(has_tenants, range(5, 50))]
    assert [simulate(seed) for seed in seeds] == [simulate(seed) for seed in seeds]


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
    assert is_caught(mutation, Broken.__name__, (seed for seed in range(3000) if not has_tenants(seed)))


def is_caught(mutation, complaint, seeds):
    """On a seed where that check passes without the mutation."""

    def complains(change, seed):
        return complaint in (verdict(change, seed)[1] or "")

    return any_catches(mutation, seeds, lambda seed: complains(mutation, seed) and not complains(None, seed))


@pytest.mark.parametrize("mutation", MISPACINGS)
def test_the_right_check_catches_a_broken_pace_list_or_notice(mutation):
    plot, complaint = CAUGHT_BY[mutation]
    assert is_caught(mutation, complaint, (seed for seed in range(50_000) if plot_of(seed) == plot))


@pytest.mark.parametrize("mutation", MISFILINGS)
def test_the_right_check_catches_what_is_misfiled(mutation):
    assert is_caught(mutation, COMPLAINTS[mutation], filter(has_crowd, range(2000)))


def test_a_worker_that_reads_after_its_lease_reopens_nothing(world):
    """Its record would make a delivery pending in a chunk that its successor has finished."""
    world.subscribe("a")
    world.receivers.script("a", Answer(503, retry_after="600"))  # a chunk's first worker reads no records
    run = world.send(expires_at=world.in_(MINUTE))
    world.step()
    world.api("POST", f"/v1/runs/{run}/redrive", {"states": ["skipped"]}).ok()
    stall = world.before_effect(1, lambda: world.advance(HOUR), lambda name, _: name == "query")
    with stall, pytest.raises(LedgerUnavailable):
        world.step()
    assert world.outcomes(run) == {"a": ("skipped", "expired")}
    history = world.api("GET", f"/v1/runs/{run}/deliveries/a").ok()["history"]
    assert [entry["kind"] for entry in history] == ["retry", "skipped"]


def test_a_redrive_reaches_a_failure_that_was_recorded_after_its_chunk_was_counted(make_world):
    world = make_world(retry_schedule=[])
    world.subscribe("a")
    world.receivers.script("a", 500, 200)
    run = world.send(expires_at=world.in_(MINUTE))
    with world.before_effect(1, lambda: world.advance(HOUR), lambda name, _: name == "batch_write_item"):
        world.step()
    assert (world.tally(run)[1], world.outcomes(run)["a"][0]) == ({"skipped": 1}, "failed")
    world.api("POST", f"/v1/runs/{run}/redrive", {"reasons": ["expired"]}).ok()
    world.drain()
    assert world.tally(run) == ("finished", {"accepted": 1})
