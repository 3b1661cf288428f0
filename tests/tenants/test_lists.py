"""Lists by tenant, and the operator's lists once there are tenants."""

import itertools

import pytest

from hookledger.ledger import joining, run_lists
from hookledger.model.times import DAY, MINUTE, SECOND
from tests.kit import dynamo
from tests.kit.tenants import key, tenant, told
from tests.kit.world import names


def ids(world, path, **query):
    return [one["id"] for one in world.listed(path, **{name: one for name, one in query.items() if one})]


@pytest.mark.parametrize("most_keys", [joining.MOST_KEYS_READ, 30])
def test_every_mix_of_filters_lists_the_runs_that_reading_each_would_pick(world, monkeypatch, most_keys):
    monkeypatch.setattr(joining, "MOST_KEYS_READ", most_keys)
    monkeypatch.setattr(run_lists, "OWN_KEYS", most_keys // 20)
    for name in ("a", "b", "own"):
        world.api("PUT", f"/v1/subscribers/{name}", {"topics": ["shipments", "orders"]}).ok()
    world.subscribe("failing", *names(11), tenant="acme", keys=["K2"])
    world.receivers.script("failing", 500)
    tenants, topics, keys = ("acme", "bolt", None), ("shipments", "orders"), ("K1", "K2")
    runs = []
    for version, delay_ms in enumerate([0, DAY, MINUTE, 0]):
        for name, topic, one in itertools.product(tenants, topics, keys):
            world.sleep(1)
            runs.append(
                world.send(tenant=name, topic=topic, key=one, version=version, deliver_at=world.in_(delay_ms))
            )
        if version < 2:
            world.drain()

    def check():
        views = [world.run(run) for run in reversed(runs)]
        for values in itertools.product(
            tenants, (*topics, None), (*keys, None), ("running", "scheduled", "finished", None)
        ):
            wanted = dict(zip(("tenant", "topic", "key", "state"), values, strict=True))
            expected = [
                one["id"]
                for one in views
                if all(value in (None, one[name]) for name, value in wanted.items())
            ]
            assert ids(world, "/v1/runs", limit=7, **wanted) == expected, wanted

    check()
    world.queue.clear()
    world.sleep(3 * MINUTE)
    world.tick()  # a rescue files what was unlisted
    check()
    world.advance(5 * MINUTE)
    check()


@pytest.mark.parametrize("limit", [1, 3, 50])
def test_lists_by_topic_go_on_into_the_runs_that_format_2_did_not_file_so(make_world, limit):
    world = make_world()
    tick = {"pk": {"S": "system#ticks"}, "sk": {"S": "infrai"}, "seen_at": {"N": "1"}, "fmt": {"N": "2"}}
    dynamo.send("put_item", {"TableName": world.table, "Item": tick})
    tenant(world, "acme", topics=["shipments", "orders"])
    world.subscribe("a", tenant="acme", topics=["shipments", "orders"])
    runs = []
    for version in range(3):  # before the upgrade, during it, and after it
        for fields in ({"tenant": "acme"}, {"broadcast": True}, {}, {"tenant": "acme", "topic": "orders"}):
            world.sleep(1)
            runs.insert(0, world.run(world.send(key=str(fields), version=version, **fields)))
        world.advance(DAY * version)
        for item in world.items() if version == 0 else ():
            if item["pk"]["S"].startswith(("tenant-topic#", "broadcasts#")):
                dynamo.delete(world.table, item)

    def those(is_wanted, topic=None):
        return [run["id"] for run in runs if is_wanted(run) and topic in (None, run["topic"])]

    for topic in ("shipments", "orders", None):
        query = {"topic": topic, "limit": limit}
        assert ids(world, "/v1/runs", **query) == those(bool, topic)
        assert ids(world, "/v1/runs", tenant="acme", **query) == those(lambda run: run["tenant"], topic)
        assert ids(world, "/v1/runs", tenant="acme", broadcasts="true", **query) == those(
            lambda run: run["tenant"] or run["broadcast"], topic
        )


def test_subscribers_and_reminders_are_listed_by_tenant(world):
    world.subscribe("a2", tenant="acme", topics=["orders"], status="disabled")
    for number, name in enumerate(["a", "b", "own", "a2"]):
        world.remind(f"r-{name}", number * DAY, subscriber=name)
    world.drain()
    assert ids(world, "/v1/subscribers", tenant="acme", limit=1) == ["a", "a2"]
    assert ids(world, "/v1/subscribers", tenant="acme", topic="orders") == ["a2"]
    assert ids(world, "/v1/subscribers", tenant="acme", status="active") == ["a"]
    assert ids(world, "/v1/subscribers", topic="shipments") == ["a", "b", "own"]
    assert ids(world, "/v1/reminders", tenant="acme", limit=1) == ["r-a", "r-a2"]
    assert ids(world, "/v1/reminders", tenant="acme", state="pending") == ["r-a2"]
    assert ids(world, "/v1/reminders", tenant="acme", subscriber="b") == []
    assert ids(world, "/v1/reminders", subscriber="b") == ["r-b"]
    assert len(ids(world, "/v1/reminders")) == 4
    assert ids(world, "/v1/tenants", limit=1) == ["acme", "bolt"]
    for path in ("subscribers", "reminders", "runs", "keys"):
        assert ids(world, f"/v1/{path}", tenant="nobody") == []


@pytest.mark.parametrize("name", ["a", "own"])
@pytest.mark.parametrize("next_owner", ["acme", "bolt", None])
def test_a_deleted_subscribers_reminders_do_not_show_under_a_new_one_with_its_id(world, name, next_owner):
    world.remind("old", DAY, subscriber=name)
    world.api("DELETE", f"/v1/subscribers/{name}").ok()
    assert ids(world, "/v1/reminders", subscriber=name) == ["old"]
    world.subscribe(name, tenant=next_owner)
    world.remind("new", 2 * DAY, subscriber=name)
    assert ids(world, "/v1/reminders", subscriber=name) == ["new"]


def test_a_tenants_cursor_names_no_run_of_another_that_has_the_same_key(world, monkeypatch):
    monkeypatch.setattr(joining, "MOST_KEYS_READ", 1)
    monkeypatch.setattr(run_lists, "OWN_KEYS", 0)
    bearer, others = key(world, tenant="acme"), []
    for version in range(6):
        world.send(tenant="acme", key=f"K{version % 2}", version=version)
        world.sleep(1)
        others.append(world.send(tenant="bolt", key="K0", version=version))
        world.sleep(1)
    query, found = {"key": "K0", "limit": 1}, []
    for _ in range(20):
        answer = world.api("GET", "/v1/runs", bearer=bearer, **query)
        assert [run for run in others if run in told(answer)] == []
        found += [one["version"] for one in answer.ok()["items"]]
        if not (cursor := answer.json["next_cursor"]):
            break
        query["cursor"] = cursor
    assert found == [4, 2, 0]


def test_a_cursor_opens_only_for_the_kind_of_caller_that_got_it(world):
    world.subscribe("a2", tenant="acme")
    bearer = key(world, tenant="acme")
    cursor = world.api("GET", "/v1/subscribers", bearer=bearer, limit=1).ok()["next_cursor"]
    statuses = [
        world.api("GET", "/v1/subscribers", bearer=one, limit=1, cursor=cursor).status
        for one in (bearer, key(world, tenant="bolt"), key(world))
    ]
    assert statuses == [200, 422, 422]


def test_a_tenants_publish_and_lists_take_the_same_requests_however_many_tenants_there_are(world):
    """`make shapes` does this with 10,000."""
    bearer = key(world, tenant="acme")
    world.remind("r", 0)
    world.send(tenant="acme", version=0)

    def requests(version):
        world.advance(SECOND)
        world.requests.clear()
        world.send(tenant="acme", version=version)
        world.drain()
        for path in ("subscribers", "reminders", "runs", "subscribers/a/attempts"):
            query = {"state": "accepted"} if path == "reminders" else {}
            assert len(world.api("GET", f"/v1/{path}", bearer=bearer, limit=1, **query).ok()["items"]) == 1
        return [name for name, _ in world.requests]

    among_two = requests(1)
    for name in names(60):
        tenant(world, name)
        world.subscribe(name, tenant=name)
        world.send(tenant=name)
        world.remind(name, 0, subscriber=name)
    assert requests(2) == among_two
