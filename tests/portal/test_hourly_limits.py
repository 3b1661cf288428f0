"""A tenant's keys may ask for only so many test events and resends in an hour of the clock."""

import functools

import pytest

from hookledger.model import limits
from hookledger.model.times import HOUR, SECOND
from tests.kit.calls import put, refusal, resend, send_test
from tests.kit.tenants import key, tenant


@pytest.fixture
def world(world):
    """Each tenant has a key, and one subscriber with the tenant's id, which has accepted a broadcast."""
    world.keys = {}
    for name in ("acme", "bolt"):
        tenant(world, name)
        world.subscribe(name, tenant=name)
        world.keys[name] = key(world, tenant=name)
    world.broadcast = world.send(broadcast=True)
    world.drain()
    return world


@pytest.fixture
def two_an_hour(monkeypatch):
    monkeypatch.setattr(limits, "TESTS_AN_HOUR", 2)
    monkeypatch.setattr(limits, "RESENDS_AN_HOUR", 2)


def ask(world, kind, name, **options):
    options = {"bearer": world.keys[name]} | options
    if kind == "test":
        return send_test(world, name, **options)
    return resend(world, world.broadcast, name, **options)


@pytest.mark.parametrize(("kind", "most"), [("test", 60), ("resend", 300)])
def test_the_limit_ends_just_when_its_retry_after_says(world, kind, most):
    assert {ask(world, kind, "acme").status for _ in range(most)} == {202}
    refused = ask(world, kind, "acme")
    assert (refusal(refused), str(most) in refused.json["detail"]) == ((429, "tenant"), True)
    world.sleep((int(refused.headers["retry-after"]) - 1) * SECOND)
    assert ask(world, kind, "acme").headers["retry-after"] == "1"
    world.sleep(SECOND)
    assert (ask(world, kind, "acme").status, world.now() % HOUR < SECOND) == (202, True)


@pytest.mark.parametrize(("kind", "other"), [("test", "resend"), ("resend", "test")])
def test_a_tenants_keys_share_it_with_nobody_else(world, two_an_hour, kind, other):
    operator = key(world)
    link = world.api("POST", "/v1/tenants/acme/portal-link").ok()["url"].partition("#key=")[2]
    bearers = [operator] * 3 + [world.keys["acme"], link, link, key(world, tenant="acme"), operator]
    assert [ask(world, kind, "acme", bearer=one).status for one in bearers] == [202] * 5 + [429, 429, 202]
    assert [ask(world, kind, "bolt").status, ask(world, other, "acme").status] == [202, 202]
    world.drain()
    assert world.posts() == {"acme": 8, "bolt": 2}


@pytest.mark.parametrize("kind", ["test", "resend"])
def test_repeats_and_refusals_use_none_of_it(world, two_an_hour, kind):
    assert [ask(world, kind, "acme", key="k").status for _ in range(3)] == [202, 200, 200]
    assert ask(world, kind, "bolt", bearer=world.keys["acme"]).status == 404
    assert ask(world, kind, "acme", key="").status == 422
    put(world, {"status": "disabled"}, "acme").ok()
    assert ask(world, kind, "acme").status == 409
    put(world, {"status": "active"}, "acme").ok()
    assert [ask(world, kind, "acme", key=one).status for one in "lmk"] == [202, 429, 200]


def test_redriving_a_failed_test_event_counts_as_another(world, two_an_hour):
    world.receivers.script("acme", 500)
    run = ask(world, "test", "acme").ok()["id"]
    redrive = functools.partial(world.api, "POST", f"/v1/runs/{run}/redrive", bearer=world.keys["acme"])
    statuses = []
    for body in ({"dry_run": True}, {}, {}):
        world.drain()
        statuses.append(redrive(body).status)
    world.drain()
    assert (statuses, world.deliveries(run)["acme"]["attempts"]) == ([200, 200, 429], 2)
