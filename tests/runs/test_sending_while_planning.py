"""A run sends its first chunks while the rest are planned, and can be changed meanwhile like any other."""

import pytest

from hookledger.model.times import HOUR, MINUTE
from tests.kit.calls import redrive
from tests.kit.planning import one_page_a_step
from tests.kit.world import names, once_each

EVERYONE = FIRST, SECOND, *OTHERS = names(6)


@pytest.fixture
def world(make_world):
    world = make_world(chunk_size=2, lanes=1, retry_schedule=[600])
    world.subscribe(*EVERYONE)
    return world


def half_planned(world, **fields):
    """Its first chunk has been sent. Gives its id, and its planner's next message, which is held back."""
    run = world.send(**fields)
    with one_page_a_step():
        world.step()
    planner = world.queue.pop()
    world.drain()
    return run, planner


def resume(world, planner):
    world.queue.append(planner)
    world.drain()


def test_it_counts_what_it_has_sent_and_is_not_finished(world):
    run, planner = half_planned(world)
    assert (world.tally(run), world.run(run)["planned"]) == (("running", {"accepted": 2}), False)
    assert [one["id"] for one in world.listed("/v1/runs", state="running")] == [run]
    assert world.listed("/v1/runs", state="finished") == []
    resume(world, planner)
    assert (world.tally(run), world.posts()) == (("finished", {"accepted": 6}), once_each(EVERYONE))


def test_a_cancel_stops_its_retries_and_all_that_is_yet_to_be_planned(world):
    world.receivers.script(FIRST, 500, 200)
    run, _ = half_planned(world)
    world.api("POST", f"/v1/runs/{run}/cancel").ok()
    world.advance(MINUTE)
    assert world.tally(run) == ("finished", {"accepted": 1, "skipped": 5})
    world.advance(HOUR)
    assert world.posts() == once_each([FIRST, SECOND])


def test_a_redrive_is_kept_until_the_plan_is_complete(world):
    world.receivers.script(FIRST, 400, 200)
    run, _ = half_planned(world, guarantee="at_most_once")
    assert world.tally(run) == ("running", {"accepted": 1, "failed": 1})
    redrive(world, run)
    assert world.tally(run) == ("running", {"accepted": 1, "pending": 1})
    with one_page_a_step():
        world.advance(MINUTE)
    assert world.tally(run) == ("finished", {"accepted": 6})


def test_a_wider_cohort_reaches_the_chunks_that_were_sent(world):
    run, _ = half_planned(world, cohort={"subscribers": [FIRST]})
    world.api("PUT", f"/v1/runs/{run}/cohort", {"percent": 100}).ok()
    world.advance(MINUTE)
    assert (world.tally(run), world.posts()) == (("finished", {"accepted": 6}), once_each(EVERYONE))


def test_a_delivery_can_be_skipped(world):
    world.receivers.script(FIRST, 500, 200)
    run, planner = half_planned(world)
    world.api("POST", f"/v1/runs/{run}/deliveries/{FIRST}/skip").ok()
    resume(world, planner)
    world.advance(HOUR)
    assert (world.tally(run), world.posts()[FIRST]) == (("finished", {"accepted": 5, "skipped": 1}), 1)


def test_what_it_has_sent_supersedes_an_older_version(world):
    world.receivers.script(FIRST, 500, 200)
    older = world.send(version=1)
    world.drain()
    half_planned(world, version=2, supersede=True)
    assert world.outcomes(older)[FIRST] == ("skipped", "superseded")


def test_an_ordered_subscriber_that_it_has_not_reached_waits_for_it(world):
    last = OTHERS[-1]
    world.api("PUT", f"/v1/subscribers/{last}", {"ordered": True}).ok()
    _, planner = half_planned(world, version=1)
    world.send(version=2)
    world.drain()
    resume(world, planner)
    world.advance(HOUR)
    assert [post.body["version"] for post in world.receivers.posts if post.subscriber == last] == [1, 2]


def test_a_pause_stops_the_planner_at_its_next_page(world):
    world.ledger_ms = 100
    run = world.send()
    with world.before_effect(
        1, lambda: world.api("POST", "/v1/pause").ok(), lambda name, _: name == "publish"
    ):
        world.drain()
    assert world.tally(run) == ("running", {"pending": 2})
