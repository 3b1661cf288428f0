"""The audit log."""

import pytest

from hookledger.local.lambdas import Killed
from hookledger.model.times import DAY
from tests.kit.calls import NEW, put
from tests.kit.tenants import key, tenant
from tests.kit.world import names


def entries(world, **query):
    return [(one["action"], one["target"], one["outcome"]) for one in world.listed("/v1/audit", **query)]


def test_an_entry_says_when_who_from_where_and_what_and_holds_no_value(world):
    tenant(world, "acme", name="VALUE")
    made = world.api("POST", "/v1/keys", {"name": "VALUE", "role": "operate", "tenant": "acme"}).ok()
    body = {"url": "https://h.test/VALUE", "headers": {"x": "VALUE"}}
    subscriber = world.api("POST", "/v1/subscribers", body, bearer=made["key"]).ok()
    world.sleep(5000)
    world.api("GET", f"/v1/subscribers/{subscriber['id']}/secret", bearer=made["key"]).ok()
    log = world.listed("/v1/audit")
    assert log[0] == {
        "at": world.in_(0),
        "key": made["id"],
        "key_name": "VALUE",  # read from the key, and not stored in the entry
        "tenant": "acme",
        "address": "127.0.0.1",
        "action": "get_secret",
        "target": subscriber["id"],
        "outcome": "done",
    }
    assert [(one["action"], one["target"], one["key"]) for one in log[1:]] == [
        ("create_subscriber", subscriber["id"], made["id"]),
        ("create_key", made["id"], "stack"),
        ("put_tenant", "acme", "stack"),
    ]
    stored = repr([item for item in world.items() if item["pk"]["S"].startswith("audit#")])
    assert "VALUE" not in stored
    assert subscriber["secret"] not in stored


@pytest.mark.parametrize("limit", [1, 2, 3, 100])
def test_a_batch_has_an_entry_for_each_subscriber_that_it_changed(world, limit):
    world.subscribe(*names(3))
    world.api("POST", "/v1/pause").ok()
    items = [{"id": "s00000"}, {"id": "s00001", "rate_limit": 1}, {"id": "bad"}, {"id": "new", **NEW}, 7]
    world.api("POST", "/v1/subscribers/batch", {"subscribers": items}).ok()
    assert [(action, target) for action, target, _ in entries(world, limit=limit)] == [
        *(("put_subscribers", one) for one in ("s00001", "new")),
        ("pause", None),
        *(("put_subscribers", one) for one in names(3)),
    ]


def test_what_changes_nothing_has_no_entry(world):
    world.subscribe("a")
    reader = key(world, "read")
    before = entries(world)
    world.subscribe("a")
    world.api("POST", "/v1/subscribers/batch", {"subscribers": [{"id": "b", **NEW}], "dry_run": True}).ok()
    world.api("POST", "/v1/subscribers/a/redrive", {"dry_run": True}).ok()
    refused = [
        put(world, {}, "nobody"),
        world.api("GET", "/v1/subscribers/x/secret"),
        put(world, {}, bearer=reader),
    ]
    assert [one.status for one in refused] == [422, 404, 403]
    assert entries(world) == before


def test_no_death_leaves_a_change_unrecorded(make_world):
    outcomes = set()
    for point in range(1, 25):
        world = make_world()
        try:
            with world.before_effect(point, world.die):
                put(world, NEW).ok()
        except Killed:
            pass
        outcomes.add((len(world.listed("/v1/subscribers")), *(outcome for *_, outcome in entries(world))))
    assert outcomes == {(0,), (0, "unknown"), (1, "unknown"), (1, "done")}


def test_an_entry_is_kept_for_the_retention(make_world):
    world = make_world(audit_retention_days=30)
    world.subscribe("a")
    (stored,) = [item for item in world.items() if item["pk"]["S"].startswith("audit#")]
    assert int(stored["purge_s"]["N"]) * 1000 == world.now() + 30 * DAY
    world.sleep(30 * DAY - 1)
    assert len(entries(world)) == 1
    world.sleep(1)
    assert entries(world) == []
