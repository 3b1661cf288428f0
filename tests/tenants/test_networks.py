"""A tenant's subscribers never reach the operator's allowed networks."""

from dataclasses import replace

import msgspec
import pytest

from hookledger.adapters.sender import HttpSender
from hookledger.model.attempt import Request
from tests.kit.calls import put, refusal
from tests.kit.sending import OWN, url
from tests.kit.sockets import OK, listening
from tests.kit.tenants import key, tenant


@pytest.fixture
def world(make_world):
    world = make_world(allowed_networks=["127.0.0.0/8"])
    tenant(world, "acme")
    world.subscribe("a", tenant="acme")
    return world


@pytest.mark.parametrize("address", ["https://127.0.0.1/in", "http://h.test/in"])
def test_such_a_url_is_refused_whoever_gives_it(world, address):
    bearer, new = key(world, tenant="acme"), {"url": address, "topics": []}
    reminder = {"due_at": world.in_(0), "type": "t", "data": 1, "url": address, "tenant": "acme"}
    answers = [
        put(world, new),
        put(world, new | {"tenant": "acme"}, "new"),
        put(world, new, bearer=bearer),
        world.api("POST", "/v1/subscribers", new, bearer=bearer),
        world.api("PUT", "/v1/reminders/r", reminder),
    ]
    assert {refusal(one) for one in answers} == {(422, "url")}
    assert not any("ALLOWED_NETWORKS" in one.text for one in answers)
    assert put(world, new, "own").status == 201


@pytest.mark.parametrize("trusts_tenants", [False, True], ids=["deployed", "local stack"])
def test_a_name_that_resolves_there_is_not_connected_to(world, trusts_tenants):
    """The worker uses the real sender. One URL is both a tenant's and the operator's own."""
    guard = msgspec.structs.replace(OWN, trusts_tenants=True)
    world.services = replace(world.services, guard=guard)  # so that the API takes the URL
    guard = msgspec.structs.replace(OWN, trusts_tenants=trusts_tenants)
    world.receivers = HttpSender(guard, 10_000, lambda _: ["127.0.0.1"])
    with listening(OK) as listener:
        put(world, {"url": url(listener)}).ok()
        put(world, {"url": url(listener), "topics": ["shipments"]}, "own").ok()
        run = world.send(broadcast=True)
        world.drain()
    refused = ("accepted", None) if trusts_tenants else ("failed", "forbidden_address")
    assert world.outcomes(run) == {"a": refused, "own": ("accepted", None)}


def test_a_shadow_run_says_so_too():
    with HttpSender(OWN, 10_000, lambda _: ["127.0.0.1"]).session() as session:
        session.start([Request(0, "https://hooks.test/", {}, None, is_for_tenant=True)])
        (reply,) = session.collect(1, 60_000)
    assert (reply.failure, reply.error) == (
        "forbidden_address",
        "must be a public address, reached with https",
    )
