"""A run's numbers are those of the lists that they open, and a cancellation can depend on them."""

from collections import Counter

import pytest

from hookledger.model.times import HOUR, MINUTE
from tests.kit.calls import redrive, refusal
from tests.kit.tenants import key, tenant
from tests.kit.world import names

EVERYONE = names(12)


@pytest.fixture
def world(make_world):
    """Three chunks, with a 404 in the first, a 404 and a 500 in the last, and a skip."""
    world = make_world(chunk_size=4, retry_schedule=[1])
    tenant(world, "acme")
    world.subscribe(*EVERYONE[:9])
    world.subscribe(*EVERYONE[9:], tenant="acme")
    world.api("POST", f"/v1/subscribers/{EVERYONE[5]}/disable").ok()
    for number, status in {1: 404, 9: 404, 10: 500}.items():
        world.receivers.script(EVERYONE[number], status)
    world.sent = world.send(broadcast=True)
    world.advance(MINUTE)
    return world


def cancel(world, run):
    return world.api("POST", f"/v1/runs/{run}/cancel", {"if_pending": True})


def assert_numbers_match_lists(world):
    def check(counted, **query):
        listed = Counter(one["state"] for one in world.deliveries(world.sent, **query).values())
        assert Counter(counted["counts"]) == listed + Counter(total=listed.total())
        for one in counted["reasons"]:
            found = world.deliveries(world.sent, state=one["state"], reason=one["reason"], limit=1, **query)
            assert len(found) == one["count"]

    check(world.run(world.sent))
    for chunk in world.listed(f"/v1/runs/{world.sent}/chunks"):
        check(chunk, chunk=chunk["number"])


def test_deliveries_are_listed_by_reason(world):
    def found(**query):
        return [EVERYONE.index(one) for one in world.deliveries(world.sent, **query)]

    assert (found(reason="http_404", limit=1), found(reason="disabled")) == ([1, 9], [5])
    assert (found(reason="http_404", state="skipped"), found(reason="timeout")) == ([], [])
    assert [found(reason=one, subscriber=EVERYONE[1]) for one in ("http_404", "http_500")] == [[1], []]
    assert found(reason="http_404", bearer=key(world, tenant="acme")) == [9]


def test_each_chunk_has_its_own_reasons(world):
    chunks = world.listed(f"/v1/runs/{world.sent}/chunks")
    assert [{one["reason"] for one in chunk["reasons"]} for chunk in chunks] == [
        {"http_404"},
        {"disabled"},
        {"http_404", "http_500"},
    ]
    assert_numbers_match_lists(world)


@pytest.mark.parametrize(
    ("body", "counts"),
    [
        ({}, {"pending": 3, "skipped": 1}),
        ({"states": ["failed", "skipped"]}, {"pending": 4}),
        ({"subscribers": EVERYONE[9:10]}, {"pending": 1, "failed": 2, "skipped": 1}),
    ],
)
def test_what_a_waiting_redrive_takes_is_counted_as_pending_until_it_is_done(world, body, counts):
    assert redrive(world, world.sent, **body)["counts"]["pending"] == counts["pending"]
    assert world.tally(world.sent) == ("running", {"accepted": 8, **counts})
    assert redrive(world, world.sent, dry_run=True, **body)["count"] == 0
    for _ in range(20):
        assert_numbers_match_lists(world)
        if not world.step():
            world.sleep(500)
    assert world.tally(world.sent) == ("finished", {"accepted": 8, "failed": 3, "skipped": 1})


def test_if_pending_leaves_a_finished_run_open_and_cancels_one_that_a_redrive_waits_on(world):
    assert refusal(cancel(world, world.sent)) == (409, "if_pending")
    posts = world.posts()
    redrive(world, world.sent)
    assert [cancel(world, world.sent).ok()["cancelled"] for _ in range(2)] == [True, True]
    world.advance(HOUR)
    assert (world.posts(), cancel(world, world.sent).status) == (posts, 200)


def test_if_pending_cancels_a_run_that_is_not_planned_yet(world):
    assert cancel(world, world.send(version=2, deliver_at=world.in_(HOUR))).ok()["cancelled"] is True


@pytest.mark.parametrize("steps", [0, 1])
def test_if_pending_cancels_a_run_whose_cohort_has_just_been_widened(world, steps):
    run = world.send(version=2, cohort={"subscribers": EVERYONE[:1]})
    world.advance(MINUTE)
    assert cancel(world, run).status == 409
    posts = world.posts()
    world.api("PUT", f"/v1/runs/{run}/cohort", {"percent": 100}).ok()
    for _ in range(steps):
        world.step()
    cancel(world, run).ok()
    world.advance(HOUR)
    assert world.posts() == posts
