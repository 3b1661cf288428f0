"""A change reaches a worker that is sending: no attempt begins on the old terms over a second after it."""

import pytest

from hookledger.model.times import HOUR, MINUTE, SECOND
from tests.kit.receivers import HANGS, STALE, Answer
from tests.kit.world import is_send, names

NAMES = names(500)


def everyone(world, **fields):
    world.api("POST", "/v1/subscribers/batch", {"subscribers": [{"id": n, **fields} for n in NAMES]}).ok()


def during_the_sending(world, change, after_attempts):
    """Gives the attempts that began over a second after the change was answered."""

    def answered_at():
        ledger_ms, world.ledger_ms = world.ledger_ms, 0  # the caller's time is not the worker's
        change()
        world.ledger_ms = ledger_ms
        return world.now()

    with world.before_effect(after_attempts, answered_at, is_send) as answered:
        world.advance(MINUTE)
    return [post for post in world.receivers.posts if post.at > answered[0] + SECOND]


CHANGES = {
    "cancel": lambda world, run: world.api("POST", f"/v1/runs/{run}/cancel").ok(),
    "pause": lambda world, run: world.api("POST", "/v1/pause").ok(),
    "disable": lambda world, run: everyone(world, status="disabled"),
    "unsubscribe": lambda world, run: everyone(world, topics=[]),
    "delete": lambda world, run: [world.api("DELETE", f"/v1/subscribers/{name}").ok() for name in NAMES],
    "new URL": lambda world, run: everyone(world, url="https://new.test/new"),
}


@pytest.mark.parametrize("guarantee", ["at_least_once", "at_most_once"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_stops_a_run_within_a_second(make_world, change, guarantee):
    world = make_world()
    world.subscribe(*NAMES, host="slow.test")
    for name in NAMES:
        world.receivers.script(name, Answer(takes_ms=500))
    run = world.send(guarantee=guarantee)
    world.ledger_ms = 5
    late = during_the_sending(world, lambda: CHANGES[change](world, run), after_attempts=10)
    assert [post.url for post in late if post.url != "https://new.test/new"] == []

    world.api("POST", "/v1/resume").ok()
    world.advance(HOUR)
    state, counts = world.tally(run)
    assert (state, sum(counts.values()), counts["accepted"]) == ("finished", 500, len(world.receivers.posts))
    assert (counts["accepted"] == 500) == (change in ("pause", "new URL"))


@pytest.mark.parametrize("change", ["cancel", "replace", "pause"])
def test_a_change_stops_a_reminder_that_waits_behind_others_in_its_worker(make_world, change):
    world = make_world(in_flight_per_host=1)
    world.subscribe("a")
    world.receivers.script("a", Answer(takes_ms=700))
    reminder = {"due_at": world.in_(SECOND), "type": "t", "data": "old", "subscriber": "a"}
    world.api("POST", "/v1/reminders/batch", {"reminders": [reminder | {"id": n} for n in "rstuv"]}).ok()
    changes = {
        "cancel": lambda: world.api("DELETE", "/v1/reminders/v").ok(),
        "replace": lambda: world.remind("v", 0, data="new"),
        "pause": lambda: world.api("POST", "/v1/pause").ok(),
    }
    late = [post.body for post in during_the_sending(world, changes[change], after_attempts=1)]
    assert [body["data"] for body in late if body["reminder"] == "v"] == ["new"] * (change == "replace")


def test_a_pause_stops_a_worker_that_was_waiting_for_its_reminder_to_fall_due(world):
    world.subscribe("a")
    world.remind("r", 2 * SECOND)
    with world.before_effect(2, lambda: world.api("POST", "/v1/pause").ok()):
        world.work(world.published[0].message)
    assert world.receivers.posts == []


@pytest.mark.parametrize("cancelled", [False, True])
def test_a_request_that_met_a_stale_connection_goes_again_only_if_it_is_still_wanted(world, cancelled):
    world.subscribe("a")
    world.receivers.script("a", STALE, 200)
    run = world.send()
    with world.before_effect(1, lambda: cancelled and CHANGES["cancel"](world, run), is_send):
        world.drain()
    assert (world.deliveries(run)["a"]["attempts"], len(world.receivers.posts)) == (not cancelled,) * 2


def test_comparing_with_many_newer_versions_does_not_make_the_reads_of_subscribers_old(world):
    world.subscribe(*NAMES)
    older = world.send(version=0, deliver_at=world.in_(MINUTE))
    for version in range(1, 26):
        world.send(version=version, supersede=True, cohort={"subscribers": []})
    world.advance(MINUTE - SECOND)
    world.ledger_ms, read_at = 8, []

    def note(name, apply, request):
        read_at.extend([world.now()] * (f"subscriber#{NAMES[0]}" in str(request)))
        return apply()

    with world.watching(note):
        world.advance(MINUTE)
    assert (world.tally(older)[1], world.receivers.posts[0].at - read_at[0] < SECOND) == (
        {"accepted": 500},
        True,
    )


def test_those_who_wait_behind_a_hanging_host_are_not_read_again_and_again(world):
    world.subscribe(*NAMES, host="hanging.test")
    for name in NAMES:
        world.receivers.script(name, HANGS)
    world.send()
    world.step()
    world.requests.clear()
    world.step()
    batches = [request for operation, request in world.requests if operation == "batch_get_item"]
    read = sum(len(request["RequestItems"][world.table]["Keys"]) for request in batches)
    assert len(world.receivers.posts) == 3 * 64
    assert read <= len(NAMES) + 2 * len(world.receivers.posts)


def test_a_ledger_that_is_slower_than_the_bound_still_lets_everything_out(make_world):
    world = make_world(in_flight=2)
    world.subscribe(*names(20))
    run = world.send()
    world.ledger_ms = 1500
    world.advance(HOUR)
    assert world.tally(run) == ("finished", {"accepted": 20})
