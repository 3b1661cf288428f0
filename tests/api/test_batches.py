"""Each item of a batch has its own result."""

from tests.kit.calls import SUBSCRIBER, memberships_in
from tests.kit.world import names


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
        for _ in range(3)
    ]
    assert rounds == [4, 2, 0]
    assert len(memberships_in(world, "topic#")) == 6000
