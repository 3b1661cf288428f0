"""P10: a tenant's key sees its own deliveries of a broadcast, and the body."""

import pytest

from hookledger.model.times import MINUTE
from tests.kit.calls import refusal
from tests.kit.tenants import key, tenant
from tests.kit.world import is_commit, names


@pytest.fixture(params=[2, 500], ids=["many chunks", "one chunk"])
def world(make_world, request):
    """The tenants' subscribers take turns in order of id. Each tenant's first one fails once."""
    world = make_world(retry_schedule=[], chunk_size=request.param)
    for start, name in enumerate(["acme", "bolt", "cole"]):
        tenant(world, name)
        world.subscribe(*names(12)[start::3], tenant=name)
        world.receivers.script(names(3)[start], 500, 200)
    world.bearer = key(world, tenant="acme")
    return world


OWN = names(12)[::3]


def get(world, path, **query):
    return world.api("GET", f"/v1/runs/{path}", bearer=world.bearer, **query)


def test_the_counts_and_deliveries_are_its_own(world):
    run = world.send(broadcast=True, data="news")
    world.drain()
    shown = get(world, run).ok()
    assert (shown["state"], shown["counts"]["total"], shown["counts"]["failed"]) == ("finished", 4, 1)
    assert shown["reasons"] == [{"state": "failed", "reason": "http_500", "count": 1}]
    assert list(world.deliveries(run, bearer=world.bearer, limit=1)) == OWN
    assert list(world.deliveries(run, bearer=world.bearer, state="failed")) == OWN[:1]
    assert get(world, f"{run}/deliveries/{OWN[0]}").ok()["history"][0]["status"] == 500
    assert "news" in get(world, f"{run}/body").ok()["body"]
    assert get(world, f"{run}/deliveries/s00001").text == get(world, f"{run}/deliveries/nobody").text
    assert get(world, f"{run}/deliveries", subscriber="s00001").ok()["items"] == []
    assert refusal(get(world, f"{run}/deliveries", chunk=0)) == (403, "chunk")


def test_another_tenants_retry_does_not_keep_it_running(make_world):
    world = make_world()
    for name in ("acme", "bolt"):
        tenant(world, name)
        world.subscribe(name, tenant=name)
    world.receivers.script("bolt", 500)
    run, world.bearer = world.send(broadcast=True), key(world, tenant="acme")
    world.drain()
    assert (world.run(run)["state"], get(world, run).ok()["state"]) == ("running", "finished")


@pytest.mark.parametrize("named", [None, names(3)])
def test_its_redrive_takes_only_its_own(world, named):
    run = world.send(broadcast=True)
    world.drain()
    answer = world.api("POST", f"/v1/runs/{run}/redrive", {"subscribers": named}, bearer=world.bearer).ok()
    world.advance(MINUTE)
    assert (answer["count"], answer["counts"]["total"]) == (1, 4)
    assert list(world.deliveries(run, state="failed")) == ["s00001", "s00002"]


def test_a_delivery_to_another_tenants_earlier_subscriber_with_the_id_is_not_its_own(world):
    run = world.send(broadcast=True)
    world.drain()
    world.api("DELETE", "/v1/subscribers/s00001").ok()
    world.subscribe("s00001", tenant="acme")
    assert list(world.deliveries(run, bearer=world.bearer)) == OWN
    assert get(world, f"{run}/deliveries/s00001").status == 404
    redrive = {"subscribers": ["s00001"]}
    assert world.api("POST", f"/v1/runs/{run}/redrive", redrive, bearer=world.bearer).ok()["count"] == 0


@pytest.mark.parametrize("kept_by", ["topic", "cohort", "shadow", "time", "cancel", "no broadcast"])
def test_one_that_was_kept_from_it_does_not_exist(world, kept_by):
    world.subscribe("other", tenant="bolt", topics=["other"])
    fields = {
        "topic": {"topic": "other"},
        "cohort": {"cohort": {"subscribers": ["s00001"]}},
        "shadow": {"shadow": True},
        "time": {"deliver_at": world.in_(60 * MINUTE)},
        "no broadcast": {"broadcast": False},
    }
    run = world.send(**{"broadcast": True} | fields.get(kept_by, {}))
    if kept_by == "cancel":
        world.api("POST", f"/v1/runs/{run}/cancel").ok()
    world.advance(MINUTE)
    for part in ("", "/body", "/deliveries", f"/deliveries/{OWN[0]}"):
        assert get(world, run + part).text == get(world, f"run_{'0' * 24}_1{part}").text


def test_its_repeated_redrives_take_no_room_from_others(world):
    run = world.send(broadcast=True)
    world.drain()
    body = {"states": ["failed", "pending"]}
    counts = [
        world.api("POST", f"/v1/runs/{run}/redrive", body, bearer=world.bearer).ok()["count"]
        for _ in range(5)
    ]
    item = world.ledger.runs.get(run)
    waiting = [one for work in (item, *world.ledger.chunks.of(item)) for one in work.instructions]
    assert (counts, [one.subscribers for one in waiting]) == ([1, 0, 0, 0, 0], [{"s00000"}])


def test_a_redrive_during_each_pass_does_not_keep_the_operators_counts_out_of_date(make_world):
    world = make_world()
    tenant(world, "acme")
    world.subscribe("a", tenant="acme")
    world.subscribe("own")
    world.receivers.script("a", 500)
    bearer, run = key(world, tenant="acme"), world.send(broadcast=True)

    def redrive():
        return world.api("POST", f"/v1/runs/{run}/redrive", {"states": ["pending"]}, bearer=bearer).ok()[
            "count"
        ]

    with world.before_effect(1, redrive, is_commit) as counted:
        world.step()
    assert (counted, world.tally(run)) == ([1], ("running", {"accepted": 1, "pending": 1}))


def test_it_can_redrive_again_what_has_failed_again(world):
    world.receivers.script("s00000", 500, 500, 200)
    run = world.send(broadcast=True)
    for _ in range(2):
        world.drain()
        assert world.api("POST", f"/v1/runs/{run}/redrive", bearer=world.bearer).ok()["count"] == 1
    world.drain()
    assert get(world, run).ok()["counts"]["accepted"] == 4
