"""Each item of a batch has its own result."""

import functools
from collections import Counter

import pytest

from hookledger.model.times import MINUTE
from tests.kit.calls import SUBSCRIBER, memberships_in
from tests.kit.tenants import tenant
from tests.kit.world import names
from tests.shapes.subscribers import CALL_MS, OWNERS, ConflictingPlatform, batch_times


def test_a_batch_gives_a_result_for_each_and_stores_the_good_ones(world):
    world.subscribe("old")
    items = [
        {"id": "new", **SUBSCRIBER},
        {"id": "old"},
        {"id": "bad", "url": "ftp://x"},
        {"id": "new"},
        7,
        {"id": "bare"},
    ]
    results = world.api("POST", "/v1/subscribers/batch", {"subscribers": items}).ok()["items"]
    assert [(r["id"], r["status"], r["error"] and r["error"]["errors"][0]["field"]) for r in results] == [
        ("new", 201, None),
        ("old", 200, None),
        ("bad", 422, "url"),
        ("new", 409, "id"),
        (None, 422, "item"),
        ("bare", 422, "url"),
    ]
    assert [bool(result["secret"]) for result in results[:2]] == [True, False]
    assert [one["id"] for one in world.listed("/v1/subscribers")] == ["new", "old"]


def test_a_batch_that_needs_more_time_than_a_request_has_makes_progress_and_leaves_no_orphans(world):
    world.subscribe(*names(6), keys=names(1000))
    world.ledger_ms = 150
    batch = {"subscribers": [{"id": name, "topics": ["other"]} for name in names(6)]}
    rounds = [
        [
            result["status"] for result in world.api("POST", "/v1/subscribers/batch", batch).ok()["items"]
        ].count(429)
        for _ in range(2)
    ]
    assert rounds == [3, 0]
    assert len(memberships_in(world, "topic#")) == 6000


@pytest.mark.parametrize("whose", OWNERS)
def test_a_full_batch_takes_under_a_hundred_calls_in_a_row_and_no_two_transactions_meet(make_platform, whose):
    world = make_platform(ConflictingPlatform)
    times, statuses = batch_times(world, OWNERS[whose])
    assert statuses == {201: 500, 200: 2000}
    assert (max(times.values()) < 100 * CALL_MS, world.conflicts) == (True, 0)


def test_a_tenant_that_changes_during_a_batch_holds_up_only_its_own_subscribers(world):
    for name in ("acme", "bolt"):
        tenant(world, name)
    items = [{"id": one, "url": SUBSCRIBER["url"], "tenant": one} for one in ("acme", "bolt")]
    with world.before_effect(1, lambda: tenant(world, "acme", topics=["orders"]), is_transaction):
        world.api("POST", "/v1/subscribers/batch", {"subscribers": items}).ok()
    assert [one["topics"] for one in world.listed("/v1/subscribers")] == [["orders"], ["shipments"]]
    assert (
        sum("subscriber#bolt" in str(one) for name, one in world.requests if is_transaction(name, one)) == 1
    )


def is_transaction(name, request):
    return name == "transact_write_items"


def test_batches_that_share_a_throttled_partition_are_stored_whole(make_platform):
    world, statuses = make_platform(ConflictingPlatform), []
    world.throttle()

    def send(sender):
        for batch in range(5):
            items = [{"id": f"{sender}-{batch}-{one}", **SUBSCRIBER} for one in names(500)]
            results = world.api("POST", "/v1/subscribers/batch", {"subscribers": items}).ok()["items"]
            statuses.extend(one["status"] for one in results)

    for sender in range(4):
        world.spawn(functools.partial(send, sender))
    world.advance(MINUTE)
    assert Counter(statuses) == {201: 10_000}
