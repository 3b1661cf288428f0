"""A redrive that cannot be sent leaves the delivery where the next redrive will find it, and says why."""

import pytest

from hookledger.model.times import HOUR, rfc3339
from tests.kit.receivers import HANGS


@pytest.fixture
def world(make_world):
    world = make_world(retry_schedule=[])
    world.subscribe("a", "b")
    return world


def post(world, path, **body):
    response = world.api("POST", f"/v1/{path}", body)
    world.advance(HOUR)
    return response


@pytest.mark.parametrize(
    ("guarantee", "answer", "outcome"),
    [("at_least_once", 500, ("failed", "http_500")), ("at_most_once", HANGS, ("unknown", "timeout"))],
)
def test_a_runs_redrive_sends_to_the_others_and_keeps_the_disabled_one(world, guarantee, answer, outcome):
    for name in "ab":
        world.receivers.script(name, answer, 200)
    run, states = world.send(guarantee=guarantee), [outcome[0]]
    post(world, "subscribers/b/enable")
    post(world, "subscribers/a/disable")
    for _ in range(2):
        post(world, f"runs/{run}/redrive", states=states).ok()
        assert world.outcomes(run) == {"a": outcome, "b": ("accepted", None)}
    assert world.tally(run) == ("finished", {outcome[0]: 1, "accepted": 1})
    (kept,) = world.deliveries(run, state=outcome[0]).values()
    assert (kept["attempts"], "disabled" in kept["error"]) == (1, True)
    assert len(world.listed("/v1/subscribers/a/attempts")) == 1

    post(world, "subscribers/a/enable")
    post(world, "subscribers/a/redrive", since=rfc3339(0), states=states).ok()
    assert (world.tally(run), world.posts()) == (("finished", {"accepted": 2}), {"a": 2, "b": 2})


def test_a_redrive_that_reaches_only_the_disabled_is_refused(world):
    world.receivers.script("a", 410)
    run = world.send()
    world.remind("r", 0)
    world.receivers.script("a", 500, 410)
    world.advance(HOUR)
    for response in (
        post(world, f"runs/{run}/redrive", subscribers=["a"]),
        post(world, "reminders/r/redrive"),
    ):
        assert (response.status, "disabled" in response.text) == (409, True)
    assert (world.outcomes(run)["a"][0], world.reminder("r")["state"]) == ("failed", "failed")


def test_what_was_redriven_just_before_the_subscriber_was_disabled_stays_failed_too(make_world):
    world = make_world(retry_schedule=[], in_flight=1)  # or all would be in flight before the first reply
    world.subscribe("a")
    world.receivers.script("a", 500)
    runs = [world.send(version=version) for version in range(3)]
    world.remind("r", 0)
    world.advance(HOUR)
    world.receivers.script("a", 410)  # the first of the redriven disables it
    post(world, "subscribers/a/redrive", since=rfc3339(0)).ok()
    assert [*(world.outcomes(run)["a"][0] for run in runs), world.reminder("r")["state"]] == ["failed"] * 4
    assert world.posts()["a"] == 5


@pytest.mark.parametrize(
    ("guarantee", "change", "state"),
    [("at_least_once", {"status": "disabled"}, "failed"), ("at_most_once", {}, "unknown")],
)
def test_having_left_the_topic_hides_neither_that_nor_what_may_have_arrived(world, guarantee, change, state):
    world.receivers.script("a", 500)
    run = world.send(guarantee=guarantee)
    world.drain()
    world.api("PUT", "/v1/subscribers/a", change | {"topics": []}).ok()
    post(world, f"runs/{run}/redrive", states=[state]).ok()
    kept = world.deliveries(run)["a"]
    assert (kept["state"], kept["error"].startswith("not redriven"), world.posts()["a"]) == (state, True, 1)
