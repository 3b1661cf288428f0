"""Subscribers are listed by status, health and topic, without reading the others."""

import pytest

from hookledger.model.times import MINUTE
from tests.kit.calls import put
from tests.kit.receivers import Answer
from tests.kit.world import names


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
