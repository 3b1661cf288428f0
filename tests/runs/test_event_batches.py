from collections import Counter

import pytest

from hookledger.model.times import HOUR, MINUTE, SECOND
from tests.kit import dynamo
from tests.kit.calls import refusal
from tests.kit.receivers import Answer
from tests.kit.world import event, is_claim, is_send, names


def batch(world, events, **options):
    return world.api("POST", "/v1/events/batch", {"events": events, **options})


def statuses(response):
    return [result["status"] for result in response.ok()["items"]]


def numbered(count):
    return [event(key=f"K{number}") for number in range(count)]


def arrived(world):
    return Counter((post.subscriber, post.body["key"]) for post in world.receivers.posts)


MIXED = [
    (event(key="new"), 202),
    (event(key="old"), 200),
    (event(key="old", data={"other": 1}), 409),
    (event(key="new"), 200),
    (event(key="new", data={"other": 1}), 409),
    (event(key="new", shadow=True), 202),
    (event(key="bad", version="7"), 422),
    (event(topic="hookledger"), 422),
    (event(key="big", data="x" * 300_000), 413),
    ("no object", 422),
    (event(key="later", deliver_at="2090-01-01T00:00:00Z"), 202),
    (event(topic="unfollowed"), 202),
]


@pytest.mark.parametrize("dry_run", [False, True])
def test_each_event_is_judged_as_if_it_came_alone(world, dry_run):
    world.subscribe("a")
    old = world.send(key="old")
    world.drain()
    before = world.items()
    results = batch(world, [one for one, _ in MIXED], dry_run=dry_run).ok()["items"]
    world.advance(HOUR)

    assert [result["status"] for result in results] == [status for _, status in MIXED]
    assert [result["changed"] for result in results] == [status == 202 for _, status in MIXED]
    assert [result["error"] is None for result in results] == [status < 300 for _, status in MIXED]
    assert (results[1]["id"], results[2]["id"], results[3]["id"]) == (old, old, results[0]["id"])
    if dry_run:
        assert world.items() == before
    else:
        assert arrived(world) == {("a", "old"): 1, ("a", "new"): 1}
        assert world.run(results[10]["id"])["state"] == "scheduled"


def test_data_is_sent_byte_for_byte(world):
    world.subscribe("a")
    text = (
        b'{"events": [{"topic": "shipments", "key": "k", "version": 1, "type": "t", "data": {"n":  1.50}}]}'
    )
    world.api("POST", "/v1/events/batch", text).ok()
    world.drain()
    assert world.receivers.posts[0].raw.endswith(b'"data":{"n":  1.50}}')


@pytest.mark.parametrize(("audience", "sizes"), [(1, [100] * 5), (10, [50] * 10)])
def test_a_message_names_up_to_100_small_runs_and_500_recipients(world, audience, sizes):
    world.subscribe(*names(audience))
    world.ledger_ms = 5  # so that the events are not all due in one second
    assert statuses(batch(world, numbered(500))) == [202] * 500
    assert [len(message.ids) for message in world.lambdas.invoked] == sizes
    world.ledger_ms = 0
    world.drain()
    assert list(arrived(world).values()) == [1] * 500 * audience


def test_an_event_is_a_repeat_of_one_far_earlier_in_its_batch(world):
    for dry_run in (True, False):
        assert statuses(batch(world, numbered(150) * 2, dry_run=dry_run)) == [202] * 150 + [200] * 150


def test_an_empty_batch_does_nothing_and_one_too_long_is_refused(world):
    assert statuses(batch(world, [])) == []
    assert refusal(batch(world, numbered(501))) == (422, "events")
    assert world.items() == []


def test_events_that_there_was_no_time_for_are_429_and_can_be_sent_again(world):
    world.subscribe("a")
    world.ledger_ms = 100
    first = statuses(batch(world, numbered(300)))
    stored = first.count(202)
    assert 0 < stored < 300
    assert first == [202] * stored + [429] * (300 - stored)
    world.ledger_ms = 0
    world.drain()
    assert len(arrived(world)) == stored
    assert statuses(batch(world, numbered(300))) == [200] * stored + [202] * (300 - stored)
    world.advance(HOUR)
    assert list(arrived(world).values()) == [1] * 300


def test_what_was_stored_before_a_ledger_error_goes_without_a_tick(world):
    def refuse():
        raise dynamo.error("InternalServerError")

    world.subscribe("a")
    with world.before_effect(4, refuse, lambda name, _: name == "put_item"):
        assert batch(world, numbered(10)).status == 503
    world.drain()
    assert len(arrived(world)) == 3


def test_lost_events_are_rescued_together(world):
    world.subscribe("a")
    world.copies = 0
    batch(world, numbered(100)).ok()
    world.advance(3 * MINUTE)
    assert list(arrived(world).values()) == [1] * 100
    assert len(world.invocations) <= 8


def test_a_subscriber_with_no_free_slot_waits_and_holds_up_no_other(make_world):
    world = make_world(lanes=1)
    world.subscribe("busy", topics=["alone", "shipments"])
    batch(world, [event(topic="alone", key=f"A{number}") for number in range(64)]).ok()
    with world.before_effect(1, world.die, is_claim):  # with all of the subscriber's room
        world.step()
    world.subscribe("other")
    batch(world, numbered(20)).ok()
    world.advance(MINUTE // 2)
    assert world.posts() == {"other": 20}
    world.advance(5 * MINUTE)
    assert world.posts() == {"other": 20, "busy": 84}


def test_a_slow_table_slows_a_batch_in_proportion_and_leaves_few_unused_payloads(world):
    world.subscribe("a")
    world.ledger_ms = 100
    stored = statuses(batch(world, numbered(100))).count(202)
    payloads = sum(item["pk"]["S"].startswith("body#") for item in world.items())
    assert 30 <= stored <= payloads < stored + 25


def test_on_a_slow_table_a_worker_claims_only_what_it_has_time_to_send(world):
    world.subscribe("a")
    batch(world, numbered(100)).ok()
    world.ledger_ms = 200
    world.drain()
    assert list(arrived(world).values()) == [1] * 100
    assert max(elapsed_ms for _, elapsed_ms in world.invocations) < MINUTE


def test_a_subscribers_slot_is_free_while_its_worker_still_waits_for_another(make_world):
    world = make_world(lanes=1)
    world.subscribe("quick")
    world.subscribe("slow", topics=["slow"])
    world.receivers.script("slow", Answer(takes_ms=14 * SECOND))
    batch(world, [*numbered(19), event(topic="slow")]).ok()
    batch(world, [event(key=f"later {number}") for number in range(19)]).ok()

    began = world.time

    def is_slows_record(name, request):
        return (
            name == "update_item" and ":new_acceptance" in str(request) and world.time >= began + 14 * SECOND
        )

    with world.before_effect(1, world.step, is_slows_record) as stepped:
        world.step()
    assert (stepped, world.posts()) == ([True], {"quick": 38, "slow": 1})


def is_slot_release(name, request):
    return name == "update_item" and ":freed" in request["ExpressionAttributeValues"]


@pytest.mark.parametrize("guarantee", ["at_least_once", "at_most_once"])
def test_a_slot_is_held_until_its_subscribers_replies_are_in(world, guarantee):
    world.subscribe("a")
    world.receivers.script("a", Answer(takes_ms=10 * SECOND))
    began = world.now()
    batch(world, [one | {"guarantee": guarantee} for one in numbered(40)]).ok()
    with world.before_effect(1, world.now, is_slot_release) as released_at:
        world.step()
    assert released_at[0] >= began + 10 * SECOND


def test_a_slot_that_cannot_be_released_stops_nothing(world):
    def refuse():
        raise dynamo.error("InternalServerError")

    world.subscribe("quick")
    world.subscribe("slow", topics=["slow"])
    world.receivers.script("slow", Answer(takes_ms=3 * SECOND))
    batch(world, [*numbered(10), *(one | {"topic": "slow"} for one in numbered(90))]).ok()
    with world.before_effect(1, refuse, is_slot_release) as refused:
        world.step()
    world.advance(10 * SECOND)  # in which the slow one's backlog sends the rest
    assert (len(refused), world.posts(), world.next_wake_at()) == (1, {"quick": 10, "slow": 90}, None)


def test_events_that_wait_in_line_are_superseded_meanwhile(world):
    world.subscribe("a")
    world.receivers.script(
        "a", *[Answer(takes_ms=10 * SECOND)] * 63, *[200] * 36, Answer(takes_ms=10 * SECOND), 200
    )
    batch(world, numbered(100)).ok()

    def deliver_newer_versions():
        batch(world, [one | {"version": 2, "supersede": True} for one in numbered(100)[64:]]).ok()
        world.step()

    with world.before_effect(64, deliver_newer_versions, is_send):
        world.step()
    assert Counter(post.body["version"] for post in world.receivers.posts) == {1: 64, 2: 36}
