"""Subscribers are listed by status, health and topic, without reading the others."""

import itertools
from random import Random

import pytest

from hookledger.ledger import origin
from hookledger.model.times import MINUTE
from tests.kit import dynamo
from tests.kit.calls import put
from tests.kit.receivers import Answer
from tests.kit.tenants import tenant
from tests.kit.world import names
from tests.shapes.subscribers import crowded, list_costs


@pytest.fixture
def world(world):
    world.subscribe("ok", "failing", "held", "was-held", "gone", "off")
    world.subscribe("by-key", topics=["shipments", "orders"], keys=["other"])
    world.subscribe("orders", topics=["orders"])
    world.receivers.script("failing", 500)
    world.receivers.script("held", Answer(429, retry_after="3600"))
    world.receivers.script("was-held", Answer(429, retry_after="1"))
    world.receivers.script("gone", 410)
    world.api("POST", "/v1/subscribers/off/disable").ok()
    world.send()
    world.advance(MINUTE)
    return world


def listed(world, **query):
    return [one["id"] for one in world.listed("/v1/subscribers", **query)]


@pytest.mark.parametrize("limit", [1, 100])
@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"status": "disabled"}, "gone off"),
        ({"status": "active"}, "by-key failing held ok orders was-held"),
        ({"health": "held"}, "held"),
        ({"health": "failing"}, "failing gone was-held"),
        ({"health": "ok"}, "by-key off ok orders"),
        ({"health": "ok", "status": "active"}, "by-key ok orders"),
        ({"topic": "orders"}, "by-key orders"),
        ({"topic": "shipments", "health": "ok", "status": "active"}, "by-key ok"),
        ({"topic": "shipments", "status": "disabled"}, "gone off"),
        ({"topic": "orders", "health": "failing"}, ""),
    ],
    ids=str,
)
def test_each_filter_gives_those_that_match_in_order_of_id(world, query, expected, limit):
    assert listed(world, limit=limit, **query) == expected.split()


def test_the_lists_follow_changes(world):
    put(world, {"keys": None, "topics": ["orders"]}, "by-key").ok()
    put(world, {"keys": ["k"], "topics": ["shipments"]}, "orders").ok()
    world.api("DELETE", "/v1/subscribers/failing").ok()
    world.api("POST", "/v1/subscribers/gone/enable").ok()
    assert listed(world, topic="orders") == ["by-key"]
    assert listed(world, topic="shipments") == ["gone", "held", "off", "ok", "orders", "was-held"]
    assert (listed(world, status="disabled"), listed(world, health="failing")) == (["off"], ["was-held"])


@pytest.mark.parametrize(
    "query", [{"status": "disabled"}, {"health": "failing"}, {"health": "held"}, {"topic": "orders"}], ids=str
)
def test_a_filter_costs_the_same_however_many_do_not_match(world, query):
    def cost():
        world.requests.clear()
        listed(world, **query)
        batches = [request for operation, request in world.requests if operation == "batch_get_item"]
        return len(world.requests), sum(len(one["RequestItems"][world.table]["Keys"]) for one in batches)

    before = cost()
    world.subscribe(*names(300))
    assert cost() == before


@pytest.mark.parametrize("is_upgraded", [False, True])
def test_every_mix_of_filters_gives_what_the_whole_list_shows(make_world, is_upgraded):
    world, random = make_world(), Random(0)
    if is_upgraded:
        tick = {"pk": {"S": origin.TICKS}, "sk": {"S": "backstop"}, "seen_at": {"N": "1"}, "fmt": {"N": "2"}}
        dynamo.send("put_item", {"TableName": world.table, "Item": tick})
    for name in ("acme", "bolt"):
        tenant(world, name)
    for name in names(60):
        topics = ["shipments", *random.sample(["orders", "ok"], random.randrange(3))]
        keys, owner = random.choice([None, ["SHP-1"]]), random.choice([None, "acme", "bolt"])
        world.subscribe(name, topics=topics, keys=keys, tenant=owner)
        holds = [Answer(429, retry_after="3600"), Answer(429, retry_after="1")]
        world.receivers.script(name, random.choice([200, 200, 410, 500, *holds]))
    world.send(broadcast=True)
    world.advance(MINUTE)
    for name in random.sample(names(60), 20):
        world.api("POST", f"/v1/subscribers/{name}/disable").ok()
    everyone = world.listed("/v1/subscribers")
    for owner, topic, status, health in itertools.product(
        [None, "acme"], [None, "ok"], [None, "active", "disabled"], [None, "ok", "failing", "held"]
    ):
        fields = {
            name: one for name, one in {"tenant": owner, "status": status, "health": health}.items() if one
        }
        expected = [
            one["id"] for one in everyone if fields.items() <= one.items() and topic in (None, *one["topics"])
        ]
        query = fields | ({"topic": topic} if topic else {})
        assert [listed(world, limit=limit, **query) for limit in (2, 12)] == [expected] * 2, query


def test_every_list_of_subscribers_and_keys_costs_the_same_among_more(make_platform):
    """`make shapes` does this with ten times as many."""
    costs = []
    for count in (240, 960):
        crowded(world := make_platform(), count)
        costs.append(list_costs(world))
    assert {query for query, units in costs[1].items() if units > 1.2 * costs[0][query]} == set()
