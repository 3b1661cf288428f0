"""A small audience is planned as its event is published. From there on, it is a run like any other."""

import pytest

from hookledger.model.run import SMALL_AUDIENCE
from hookledger.model.times import HOUR, MINUTE, SECOND
from tests.kit.calls import ACCEPTED, redrive
from tests.kit.receivers import HANGS
from tests.kit.world import event, is_claim, names, once_each

SIZES = pytest.mark.parametrize("size", [1, SMALL_AUDIENCE, SMALL_AUDIENCE + 1])


def kinds(world):
    return [kind for kind, _ in world.invocations]


@pytest.mark.parametrize(
    ("size", "workers"), [(SMALL_AUDIENCE, ["chunk"]), (SMALL_AUDIENCE + 1, ["run", "chunk"])]
)
def test_a_small_run_takes_one_worker_and_no_message(world, size, workers):
    world.subscribe(*names(size))
    run = world.send()
    world.advance(HOUR)
    assert (kinds(world), len(world.published)) == (workers, len(workers) - 1)
    assert (world.posts(), world.tally(run)) == (once_each(names(size)), ("finished", {"accepted": size}))


def test_an_audience_is_small_only_if_all_ways_of_following_add_up_to_that(world):
    world.subscribe(*names(12)[:4])
    world.subscribe(*names(12)[4:8], keys=["SHP-1"])
    world.subscribe(*names(12)[8:], event_types=["shipment.*"])
    world.send()
    world.drain()
    assert (kinds(world), world.posts()) == (["run", "chunk"], once_each(names(12)))


def test_an_event_that_nobody_follows_is_finished_at_once_and_can_be_read(world):
    world.subscribe("a", event_types=["order.*"])
    answer = world.api("POST", "/v1/events", event(data={"n": 1}))
    run = answer.json
    assert (answer.status, run["state"], run["planned"], run["counts"]["total"]) == (202, "finished", True, 0)
    assert (world.published, world.next_wake_at()) == ([], None)
    assert world.api("POST", "/v1/events", event(data={"n": 1})).status == 200
    assert '"n": 1' in world.api("GET", f"/v1/runs/{run['id']}/body").ok()["body"]
    assert world.listed("/v1/runs", state="finished") == [run]


def test_a_scheduled_event_goes_to_those_who_follow_it_when_it_falls_due(world):
    world.subscribe("leaves")
    run = world.send(deliver_at=world.in_(2 * HOUR))
    world.api("DELETE", "/v1/subscribers/leaves").ok()
    world.subscribe("joins")
    world.advance(3 * HOUR)
    assert world.outcomes(run) == {"joins": ACCEPTED}


@SIZES
def test_it_can_be_cancelled(world, size):
    world.subscribe(*names(size))
    run = world.send()
    world.api("POST", f"/v1/runs/{run}/cancel").ok()
    world.drain()
    assert (world.tally(run), world.posts()) == (("finished", {"skipped": size}), {})


@SIZES
def test_it_can_be_shadowed_widened_and_redriven(make_world, size):
    world = make_world(retry_schedule=[])
    world.subscribe(*names(size))
    world.receivers.script("s00000", 500, 200)
    shadow, run = world.send(shadow=True), world.send(cohort={"subscribers": []})
    world.drain()
    assert [set(world.outcomes(one).values()) for one in (shadow, run)] == [
        {("skipped", "shadow")},
        {("skipped", "cohort")},
    ]
    world.api("PUT", f"/v1/runs/{run}/cohort", {"percent": 100}).ok()
    world.advance(MINUTE)
    assert redrive(world, run)["count"] == 1
    world.advance(MINUTE)
    assert world.tally(run) == ("finished", {"accepted": size})
    assert world.posts() == once_each(names(size)) | {"s00000": 2}


@pytest.mark.parametrize("joining", [0, 20], ids=["by a small run", "by a wide run"])
@SIZES
def test_it_can_be_superseded(world, size, joining):
    world.subscribe(*names(size))
    for name in names(size):
        world.receivers.script(name, 500, 200)
    old = world.send(version=1)
    world.drain()
    world.subscribe(*(f"new{number}" for number in range(joining)))
    world.send(version=2, supersede=True)
    world.advance(HOUR)
    assert set(world.outcomes(old).values()) == {("skipped", "superseded")}


def test_a_dead_workers_item_is_taken_up_after_its_lease_however_often_it_was_rescued(world):
    world.subscribe("a")
    world.copies = 0
    run = world.send()
    for _ in range(7):
        world.time = world.next_wake_at()
        world.tick()
        rescue = world.queue.pop()
    assert world.next_wake_at() == world.time + HOUR
    with world.before_effect(1, world.die, lambda name, _: name == "send"):
        world.work(rescue.message)
    world.advance(3 * MINUTE)
    assert world.outcomes(run) == {"a": ACCEPTED}


def test_a_scan_that_finds_a_chunk_leased_leaves_it_to_its_worker(make_world):
    world = make_world(grace_seconds=1)
    world.subscribe("a")
    world.receivers.script("a", HANGS, 200)
    run = world.send()

    def tick_later():
        world.sleep(2 * SECOND)
        world.tick()

    with world.before_effect(1, tick_later, lambda name, _: name == "send"):
        world.step()
    assert world.sqs.published == []
    assert sum(is_claim(*request) for request in world.requests) == 1
    world.advance(MINUTE)
    assert (world.outcomes(run), world.posts()) == ({"a": ACCEPTED}, {"a": 2})


def test_of_two_requests_that_publish_one_event_at_once_the_loser_leaves_no_work(world):
    world.subscribe("a")
    with world.before_effect(1, world.send, lambda name, _: name == "put_item") as first:
        second = world.api("POST", "/v1/events", event())
    world.advance(2 * MINUTE)
    assert (second.status, second.json["id"]) == (200, first[0])
    assert (world.posts(), world.next_wake_at()) == ({"a": 1}, None)
    assert [run["id"] for run in world.listed("/v1/runs", state="finished")] == first
