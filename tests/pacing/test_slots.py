"""Retries and bursts of reminders are bounded as first attempts are, and a throttled table loses nothing."""

import pytest

from hookledger.model.times import HOUR, MINUTE, SECOND
from tests.kit import dynamo
from tests.kit.receivers import HANGS, Answer
from tests.kit.world import is_claim, is_commit, names
from tests.shapes.receivers import peak_in_flight
from tests.shapes.traffic import store_reminders


@pytest.mark.parametrize(
    "answer", [HANGS, Answer(200, 10 * SECOND), Answer(503, 4 * SECOND)], ids=["hangs", "slow", "slow 503"]
)
def test_a_wide_run_on_one_host_has_at_most_twice_its_lanes_in_flight(make_platform, answer):
    world = make_platform(chunk_size=80, lanes=2, in_flight_per_host=10, retry_schedule=[5, 5])
    world.subscribe(*names(1200), host="one.test")
    world.receivers.rule = lambda *_: answer
    run = world.send()
    world.advance(3 * HOUR)
    posts = world.receivers.posts
    assert world.tally(run)[0] == "finished"
    assert peak_in_flight(posts, 15 * SECOND) <= 2 * 2 * 10
    assert (
        len({post.subscriber for post in posts[:1200]}) == 1200
    )  # every first attempt came before any retry


def test_reminders_for_one_subscriber_have_at_most_its_lanes_in_flight(make_platform):
    world = make_platform(lanes=3, in_flight_per_host=20)
    world.subscribe("a")
    world.receivers.rule = lambda *_: Answer(200, SECOND)
    reminders = store_reminders(world, [world.time + MINUTE] * 1500, ["a"])
    world.advance(HOUR)
    assert world.receivers.has_accepted("a", reminders)
    assert (len(world.receivers.posts), peak_in_flight(world.receivers.posts, 15 * SECOND)) == (1500, 40)


def burst(make_platform, count, subscribers=("a",)):
    """Reminders that are due together, with 1 s replies. Gives the world, and when the last was accepted."""
    world = make_platform(lanes=4)
    world.subscribe(*subscribers)
    world.receivers.rule = lambda *_: Answer(200, SECOND)
    due_at = world.time + MINUTE
    store_reminders(world, [due_at] * count, subscribers)
    world.run_until(due_at - SECOND)
    world.usage.reset()
    world.advance(HOUR)
    assert len(world.receivers.posts) == len(world.receivers.accepted_at) == count
    return world, max(world.receivers.accepted_at.values()) - due_at


@pytest.mark.parametrize("count", [2500, 7500])
def test_a_burst_uses_most_of_the_room_and_at_most_ten_messages_a_second_ask_for_it(make_platform, count):
    world, last_ms = burst(make_platform, count)
    room = 3 * 64
    assert peak_in_flight(world.receivers.posts, 15 * SECOND) <= room
    assert last_ms <= (count / room / 0.75 + 4) * SECOND  # the last messages have no others beside them
    assert world.usage.messages <= 10 * last_ms / SECOND


def test_small_messages_of_reminders_for_one_subscriber_share_its_room_too(make_platform):
    world = make_platform(lanes=1)
    world.subscribe("a")
    world.receivers.rule = lambda *_: Answer(200, SECOND)
    item = {"due_at": world.in_(MINUTE), "type": "t", "data": {}, "subscriber": "a"}
    for batch in range(20):
        reminders = [item | {"id": f"{batch}-{number}"} for number in range(8)]
        world.api("POST", "/v1/reminders/batch", {"reminders": reminders}).ok()
    world.advance(2 * MINUTE)
    assert (len(world.receivers.posts), peak_in_flight(world.receivers.posts, 15 * SECOND)) == (160, 64)
    assert not any(item["pk"]["S"].startswith("backlog#") for item in world.items())


def test_a_slot_takes_only_the_room_that_its_worker_can_use(make_platform):
    world, last_ms = burst(make_platform, 1000, names(10))  # so each of ten messages has ten for each
    assert (world.usage.messages, last_ms < 2 * SECOND) == (0, True)


def test_writes_of_a_slot_that_boto3_repeats_take_and_free_its_room_once(make_world):
    def twice(name, apply, request):
        if name == "update_item" and request["Key"]["sk"]["S"] == "slots":
            apply()
        return apply()

    world = make_world(lanes=1)
    world.subscribe("a")
    store_reminders(world, [world.time] * 200, ["a"])
    with world.watching(twice):
        world.drain()
    (slots,) = [item for item in world.items() if item["sk"]["S"] == "slots"]
    assert (world.posts(), slots["widths"]) == ({"a": 200}, {"N": "0"})


def test_a_dead_workers_slot_is_free_when_its_lease_ends(make_world):
    world = make_world(lanes=1)
    world.subscribe("a")
    store_reminders(world, [world.time] * 150, ["a"])
    with world.before_effect(1, world.die, is_claim):
        world.step()
    world.advance(MINUTE)
    assert world.posts() == {}
    world.advance(2 * MINUTE)
    assert world.posts() == {"a": 150}


def throttle():
    raise dynamo.error("ProvisionedThroughputExceededException")


def test_a_throttled_claim_strands_neither_those_already_claimed_nor_the_rest(world):
    world.cron = False
    world.subscribe("a")
    store_reminders(world, [world.time] * 30, ["a"])
    with world.before_effect(21, throttle, is_claim):
        world.step()
    assert world.posts() == {"a": 20}
    world.advance(30 * SECOND)
    assert world.posts() == {"a": 30}


def test_commits_that_stay_throttled_fail_no_worker_and_send_nothing_twice(world):
    world.subscribe("a")
    store_reminders(world, [world.time] * 30, ["a"])
    with world.watching(lambda name, apply, request: throttle() if is_commit(name, request) else apply()):
        world.step()
    assert world.invocations[0][1] < 60 * SECOND
    world.advance(5 * MINUTE)
    assert (world.posts(), world.next_wake_at()) == ({"a": 30}, None)


def test_a_throttled_scan_enqueues_what_it_had_taken(world):
    world.subscribe("a")
    world.copies = 0
    store_reminders(world, [world.time] * 40, ["a"])
    world.sleep(2 * MINUTE)
    with world.before_effect(2, throttle, lambda name, _: name == "update_item"):
        rescued = world.tick()["rescued"]
    world.drain()
    assert 0 < world.posts()["a"] == rescued < 40
