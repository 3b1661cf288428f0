"""P10: who gets an event or a reminder, once there are tenants."""

import pytest

from hookledger.model.times import DAY, MINUTE, SECOND
from tests.kit.calls import ACCEPTED, put, refusal
from tests.kit.tenants import follow, tenant
from tests.kit.world import event, names, once_each


@pytest.mark.parametrize("later", [False, True], ids=["planned by the API", "planned by a worker"])
@pytest.mark.parametrize(
    ("fields", "reached"),
    [
        ({"tenant": "acme"}, ["a"]),
        ({"tenant": "bolt"}, ["b"]),
        ({}, ["own"]),
        ({"tenant": None, "broadcast": False}, ["own"]),
        ({"broadcast": True}, ["a", "b", "own"]),
    ],
)
@pytest.mark.parametrize("way", ["topic", "keys", "types", "many keys", "many types", "follow"])
def test_an_event_reaches_its_own_tenant_alone_however_it_is_followed(world, way, fields, reached, later):
    ways = {
        "topic": {},
        "keys": {"keys": ["SHP-1"]},
        "types": {"event_types": ["shipment.*"]},
        "many keys": {"keys": ["SHP-1", *names(60)]},
        "many types": {"topics": ["shipments", *names(39)], "event_types": ["shipment.updated", *names(99)]},
        "follow": {"topics": []},
    }
    for name in ("a", "b", "own"):
        put(world, ways[way], name).ok()
        if way == "follow":
            follow(world, name, "SHP-1")
    run = world.send(deliver_at=world.in_(MINUTE) if later else None, **fields)
    other_type = world.send(version=2, type="other", **fields)
    world.advance(2 * MINUTE)
    assert world.outcomes(run) == dict.fromkeys(reached, ACCEPTED)
    assert list(world.deliveries(other_type)) == ([] if "types" in way else reached)
    assert set(world.posts()) == set(reached)


def test_two_tenants_use_the_same_key_and_version_without_meeting(world):
    world.receivers.script("a", 500, 200)
    runs = [world.send(tenant=name, data=name) for name in ("acme", "bolt", None)]
    world.drain()
    world.send(tenant="bolt", version=2, supersede=True)
    world.settle()
    assert [(world.run(run)["tenant"], world.outcomes(run)) for run in runs] == [
        ("acme", {"a": ACCEPTED}),
        ("bolt", {"b": ACCEPTED}),
        (None, {"own": ACCEPTED}),
    ]
    assert {post.body["data"] for post in world.receivers.to("a")} == {"acme"}
    assert world.api("POST", "/v1/events", event(tenant="acme", data="acme")).status == 200
    assert world.api("POST", "/v1/events", event(tenant="acme", data="bolt")).status == 409


def test_a_repeat_cannot_turn_an_event_into_a_broadcast(world):
    world.send()
    assert refusal(world.api("POST", "/v1/events", event(broadcast=True))) == (409, "version")


def test_a_batch_judges_each_events_tenant(world):
    events = [
        event(tenant="acme"),
        event(tenant="nobody"),
        event(tenant="bolt", broadcast=True),
        event(tenant="bolt"),
    ]
    results = world.api("POST", "/v1/events/batch", {"events": events}).ok()["items"]
    world.drain()
    assert [(one["status"], one["error"] and one["error"]["errors"][0]["field"]) for one in results] == [
        (202, None),
        (422, "tenant"),
        (422, "broadcast"),
        (202, None),
    ]
    assert world.posts() == once_each("ab")


def test_a_wide_run_of_a_tenant_and_a_wide_broadcast_are_in_each_subscribers_attempts(world):
    crowd = names(15)
    world.subscribe(*crowd, tenant="acme")
    runs = [world.send(tenant="acme")]
    world.advance(SECOND)
    runs.append(world.send(broadcast=True))
    world.drain()
    assert world.posts() == dict.fromkeys([*crowd, "a"], 2) | once_each(["b", "own"])
    assert [one["run"] for one in world.listed("/v1/subscribers/a/attempts")] == runs[::-1]
    assert [one["run"] for one in world.listed("/v1/subscribers/b/attempts")] == runs[1:]
    assert not any(item["sk"]["S"].endswith("accepted") for item in world.items())  # all are packed


def test_one_url_has_a_subscriber_and_a_secret_for_each_tenant(world):
    reminders = [
        world.remind(f"r-{name}", 0, subscriber=None, url="https://h.test/shared", tenant=name)
        for name in ("acme", "bolt", None)
    ]
    paths = [f"/v1/subscribers/{one['subscriber']}" for one in reminders]
    assert [one["tenant"] for one in reminders] == ["acme", "bolt", None]
    assert [world.api("GET", path).ok()["tenant"] for path in paths] == ["acme", "bolt", None]
    assert len({world.api("GET", f"{path}/secret").ok()["secret"] for path in paths}) == 3
    world.api("POST", f"{paths[0]}/disable").ok()
    world.drain()
    assert [post.body["reminder"] for post in world.receivers.posts] == ["r-bolt", "r-None"]


def test_a_reminder_is_its_subscribers_tenants_and_is_not_lost_to_anothers_by_a_clash_of_ids(world):
    def remind(**fields):
        return world.api(
            "PUT", "/v1/reminders/r", {"due_at": world.in_(DAY), "type": "t", "data": 1, **fields}
        )

    assert refusal(remind(subscriber="a", tenant="bolt")) == (409, "tenant")
    assert refusal(remind(subscriber="own", tenant="bolt")) == (409, "tenant")
    assert refusal(remind(url="https://h.test/x", tenant="nobody")) == (422, "tenant")
    assert remind(subscriber="own").ok()["tenant"] is None
    assert remind(subscriber="a").ok()["tenant"] == "acme"
    for other in ({"subscriber": "b"}, {"subscriber": "own"}, {"url": "https://h.test/x"}):
        assert refusal(remind(**other)) == (409, "id")
    assert world.api("POST", "/v1/reminders/r/move", {"due_at": world.in_(2 * DAY)}).ok()["tenant"] == "acme"
    world.api("DELETE", "/v1/reminders/r").ok()
    assert remind(subscriber="b").ok()["tenant"] == "bolt"
    assert world.listed("/v1/reminders", tenant="acme") == []


def test_a_subscribers_tenant_is_fixed(world):
    assert refusal(put(world, {"tenant": "bolt"})) == (409, "tenant")
    assert refusal(put(world, {"tenant": None})) == (409, "tenant")
    assert refusal(put(world, {"tenant": "acme"}, "own")) == (409, "tenant")
    assert refusal(put(world, {"url": "https://h.test/", "topics": [], "tenant": "x"}, "new")) == (
        422,
        "tenant",
    )
    assert put(world, {"tenant": "acme", "rate_limit": 5}).status == 200
    assert put(world, {"rate_limit": 6}).ok()["tenant"] == "acme"


def test_a_retry_does_not_go_to_another_tenants_subscriber_that_has_taken_the_id(world):
    world.receivers.script("a", 500, 200)
    run = world.send(tenant="acme")
    world.drain()
    world.api("DELETE", "/v1/subscribers/a").ok()
    world.subscribe("a", tenant="bolt")
    world.settle()
    assert (world.outcomes(run), world.posts()) == ({"a": ("skipped", "deleted")}, {"a": 1})


def test_notices_name_one_tenant_each_and_reach_no_tenant(make_world):
    world = make_world(retry_schedule=[])
    for name in ("acme", "bolt"):
        tenant(world, name)
        world.subscribe(f"{name}-1", f"{name}-2", tenant=name, topics=["shipments", "hookledger"])
    world.subscribe("own")
    world.subscribe("ops", topics=["hookledger"])
    for name in ("acme-1", "acme-2", "bolt-1", "own"):
        world.receivers.script(name, 400)
    world.receivers.script("bolt-2", 410)
    world.send(broadcast=True)
    world.settle()
    notices = [post for post in world.receivers.posts if post.body["topic"] == "hookledger"]
    assert {post.subscriber for post in notices} == {"ops"}
    assert {
        (one.body["type"], one.body["data"]["tenant"], *one.body["data"]["subscribers"]) for one in notices
    } == {
        ("deliveries.failed", "acme", "acme-1", "acme-2"),
        ("deliveries.failed", "bolt", "bolt-1"),
        ("deliveries.failed", "bolt", "bolt-2"),
        ("deliveries.failed", None, "own"),
        ("subscriber.disabled", "bolt", "bolt-2"),
    }
