"""What a subscriber is still owed: each delivery once, as it stands now."""

import itertools

import pytest

from hookledger.model.times import DAY, HOUR, MINUTE, SECOND
from tests.kit import dynamo
from tests.kit.calls import put, redrive


def owed(world, **query):
    found = world.listed("/v1/subscribers/a/deliveries", **query)
    return [(one["version"] if one["run"] else one["reminder"], one["state"]) for one in found]


def test_it_has_runs_and_reminders_once_each_with_the_latest_first(make_world):
    world = make_world(retry_schedule=[5, 5, 3600])
    world.subscribe("a", "b")
    world.receivers.script("a", 500)
    failed = world.send(version=1)
    world.advance(2 * HOUR)
    world.remind("r", 0)
    world.advance(SECOND)
    world.send(version=2, guarantee="at_most_once")
    world.advance(SECOND)
    world.send(version=3, expires_at=world.in_(SECOND))
    world.advance(MINUTE)

    everything = [(3, "skipped"), (2, "unknown"), ("r", "pending"), (1, "failed")]
    assert owed(world) == owed(world, limit=1) == everything
    assert [owed(world, state=state, limit=1) for _, state in everything] == [[one] for one in everything]
    assert world.listed("/v1/subscribers/b/deliveries") == []
    (listed,) = world.listed("/v1/subscribers/a/deliveries", state="failed")
    assert listed.items() >= (world.deliveries(failed)["a"] | {"run": failed, "key": "SHP-1"}).items()


def test_a_delivery_leaves_it_when_it_is_accepted_cancelled_replaced_or_purged(make_world):
    world = make_world(retry_schedule=[3600])
    world.subscribe("a")
    world.receivers.script("a", 500)
    runs = [world.send(version=version) for version in range(3)]
    world.remind("r", 0)
    world.advance(MINUTE)
    assert len(owed(world)) == 4
    world.receivers.script("a", 200, 500)
    redrive(world, runs[0], states=["pending"])
    world.api("POST", f"/v1/runs/{runs[1]}/cancel").ok()
    world.remind("r", 200 * DAY)
    world.advance(2 * HOUR)
    assert owed(world) == [(2, "failed")]
    world.sleep(98 * DAY)
    assert owed(world) == []


def test_it_costs_the_same_however_much_was_accepted(make_world):
    world = make_world(retry_schedule=[])
    world.subscribe("a")
    world.receivers.script("a", 500, 200)

    def cost(versions):
        for version in versions:
            world.send(version=version)
        world.drain()
        world.requests.clear()
        assert owed(world) == [(0, "failed")]
        return len(world.requests)

    assert cost([0]) == cost(range(1, 120))


def test_it_agrees_with_the_run_wherever_a_worker_dies(make_world):
    for point in itertools.count(1):
        world = make_world(retry_schedule=[5])
        world.subscribe("a")
        world.receivers.script("a", 500)
        run = world.send()
        with world.before_effect(point, world.die) as died:
            world.advance(10 * MINUTE)
        assert owed(world) == [(1, "failed")], point
        world.receivers.script("a", 200)
        redrive(world, run)
        with world.before_effect(point, world.die):
            world.advance(10 * MINUTE)
        assert owed(world) == [], point
        assert world.api("POST", "/v1/subscribers/a/redrive", {"dry_run": True}).ok()["count"] == 0, point
        if not died:
            break


def test_a_delivery_is_pending_as_soon_as_it_is_redriven(make_world):
    world = make_world(retry_schedule=[])
    world.subscribe("a")
    world.receivers.script("a", 500)
    run = world.send()
    world.drain()
    redrive(world, run)
    assert (owed(world, state="pending"), owed(world, state="failed")) == ([(1, "pending")], [])


def test_a_skip_is_no_longer_owed_once_its_run_is_cancelled(world):
    world.subscribe("a", status="disabled")
    cancelled, kept = world.send(), world.send(version=2)
    world.drain()
    world.api("POST", f"/v1/runs/{cancelled}/cancel").ok()
    world.drain()
    assert [one["run"] for one in world.listed("/v1/subscribers/a/deliveries")] == [kept]
    assert world.api("GET", "/v1/subscribers/a/backlog").ok()["counts"]["total"] == 1


def as_format_2_left_it(world):
    for item in world.items():
        if item["pk"]["S"].startswith("outstanding#"):
            del item["owner_pk"], item["sort_key"]
        elif item["pk"]["S"] != "subscriber#a":
            continue
        dynamo.send("put_item", {"TableName": world.table, "Item": item | {"fmt": {"N": "2"}}})


@pytest.mark.parametrize("limit", [1, 2, 3, 100])
def test_a_list_by_state_goes_on_into_what_format_2_marked(make_world, limit):
    def fail(*versions):
        for version in versions:
            world.send(version=version, guarantee="at_most_once")
            world.advance(MINUTE)

    world = make_world()
    world.subscribe("a")
    world.receivers.script("a", 400)
    fail(1, 2)
    as_format_2_left_it(world)
    assert owed(world, state="failed", limit=limit) == [(2, "failed"), (1, "failed")]
    put(world, {"event_types": ["shipment.*"]}).ok()
    fail(3)
    world.advance(HOUR)
    fail(4, 5)
    assert owed(world, state="failed", limit=limit) == [(version, "failed") for version in (5, 4, 3, 2, 1)]
