"""The worker that issues an occurrence also sends it: what that costs, and what a crash leaves."""

import pytest

from hookledger.model.times import HOUR, MINUTE, SECOND
from tests.kit import dynamo
from tests.kit.receivers import Answer
from tests.kit.tenants import erase, in_table, tenant
from tests.kit.world import is_send, names
from tests.reminders.series import HOURLY, is_issue, numbers, outcomes, put_series
from tests.shapes.reminders import for_each_occurrence


@pytest.mark.parametrize(("is_small", "write_units"), [(True, 16), (False, 21)])
def test_an_occurrence_takes_one_message_and_few_units(is_small, write_units):
    assert for_each_occurrence(is_small=is_small) == (write_units, 7, 1)


def test_a_repeated_message_sends_nothing_while_the_first_worker_holds_the_occurrence(world):
    world.copies = 2
    put_series(world, 0, HOURLY).ok()
    with world.before_effect(1, world.step, is_issue) as stepped:
        world.step()
    world.advance(10 * MINUTE)
    assert (stepped, numbers(world)) == ([True], [1])


def test_a_scan_does_not_take_an_occurrence_from_the_worker_that_issued_it(make_world):
    world = make_world(grace_seconds=1)
    world.subscribe("a")
    put_series(world, 0, HOURLY).ok()

    def scan():
        world.sleep(5 * SECOND)
        world.tick()
        world.drain()

    with world.before_effect(1, scan, is_send):
        world.step()
    world.advance(10 * MINUTE)
    assert numbers(world) == [1]


def test_an_occurrence_whose_worker_died_is_sent_and_listed_by_the_next(world):
    world.receivers.answer = lambda *_: Answer(500)
    put_series(world, 0, HOURLY).ok()
    with world.before_effect(1, world.die, is_send):
        world.step()
    assert outcomes(world) == [(1, "pending", None)]
    world.advance(3 * MINUTE)
    assert [one["occurrence"] for one in world.listed("/v1/reminders", state="pending")] == [1, None]


@pytest.mark.parametrize("query", [{}, {"subscriber": "acme"}, {"tenant": "acme"}], ids=str)
def test_an_occurrence_whose_worker_died_is_listed_during_a_pause(world, query):
    def listed():
        return [one["occurrence"] for one in world.listed("/v1/reminders", state="pending", **query)]

    tenant(world, "acme")
    world.subscribe("acme", tenant="acme")
    put_series(world, 0, HOURLY, subscriber="acme").ok()
    with world.before_effect(1, world.die, is_send):
        world.step()
    world.api("POST", "/v1/pause").ok()
    world.advance(3 * MINUTE)
    assert (listed(), numbers(world)) == ([1, None], [])
    world.api("POST", "/v1/resume").ok()
    world.advance(3 * MINUTE)
    assert (listed(), numbers(world)) == ([None], [1])


def test_a_scan_does_not_list_an_occurrence_that_was_accepted_since_it_was_read(world):
    def is_filing(name, request):
        return name == "update_item" and ":new_listing_pk" in request["ExpressionAttributeValues"]

    def send():
        world.sleep(10 * MINUTE)
        world.tick()
        world.drain()

    put_series(world, 0, HOURLY).ok()
    with world.before_effect(1, world.die, is_send):
        world.step()
    world.sleep(2 * MINUTE)
    with world.before_effect(1, send, is_filing) as sent:
        world.tick()
    pending, _ = world.ledger.reminders.soonest(["pending"], None, "", 10, None)
    assert (len(sent), numbers(world), [one.ref.id for one in pending]) == (1, [1], ["r"])


def test_a_long_pause_does_not_keep_reading_an_occurrence_that_it_holds(world):
    world.receivers.answer = lambda *_: Answer(500)
    put_series(world, 0, HOURLY).ok()
    world.step()
    world.api("POST", "/v1/pause").ok()
    world.advance(20 * MINUTE)
    world.requests.clear()
    world.tick()
    assert "batch_get_item" not in [name for name, _ in world.requests]


@pytest.mark.parametrize("path", ["tenants/acme", "subscribers/acme", "reminders/r"])
def test_an_erasure_finds_an_occurrence_whose_worker_died_before_it_was_listed(world, path):
    tenant(world, "acme")
    world.subscribe("acme", tenant="acme")
    put_series(world, 0, HOURLY, subscriber="acme", data="<data>").ok()
    with world.before_effect(1, world.die, is_send):
        world.step()
    world.api("POST", "/v1/pause").ok()
    erase(world, f"/v1/{path}", **({} if path.startswith("tenants") else {"erase": "true"}))
    assert in_table(world, ["<data>"]) == set()
    world.api("POST", "/v1/resume").ok()
    world.advance(2 * HOUR)
    assert numbers(world) == []


@pytest.mark.parametrize("code", ["TransactionConflict", "ThrottlingError"])
def test_a_cancelled_transaction_does_not_leave_the_series_to_the_scanner(world, code):
    def cancelled():
        raise dynamo.error("TransactionCanceledException", CancellationReasons=[{"Code": code}])

    world.cron = False
    put_series(world, 0, HOURLY).ok()
    with world.before_effect(1, cancelled, is_issue):
        world.advance(30 * SECOND)
    assert numbers(world) == [1]


def test_a_throttled_step_strands_neither_the_series_before_it_nor_the_rest(world):
    def throttle():
        raise dynamo.error("ProvisionedThroughputExceededException")

    world.cron = False
    item = {"due_at": world.in_(0), "type": "t", "data": {}, "subscriber": "a", "repeat": HOURLY}
    world.api("POST", "/v1/reminders/batch", {"reminders": [item | {"id": one} for one in names(30)]}).ok()
    with world.before_effect(21, throttle, is_issue):
        world.step()
    assert world.posts() == {"a": 20}
    world.advance(30 * SECOND)
    assert world.posts() == {"a": 30}


@pytest.mark.parametrize(
    ("before", "after"), [(None, HOURLY), (HOURLY, None)], ids=["to series", "to single"]
)
def test_a_change_of_kind_before_any_effect_sends_the_new_one_once_and_at_once(make_world, before, after):
    for number in range(1, 100):
        world = make_world()
        world.cron = False
        world.subscribe("a")
        put_series(world, 0, before, data="old").ok()
        with world.before_effect(number, lambda w=world: put_series(w, 0, after, data="new").ok()) as changed:
            world.drain()
        if not changed:
            break
        world.advance(10 * SECOND)
        assert [post.body["data"] for post in world.receivers.posts].count("new") == 1
    assert number > 5
