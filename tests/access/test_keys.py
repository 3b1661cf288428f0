"""Keys: made, used, expired and revoked."""

import logging

import pytest

from hookledger.adapters.aws import Keyring
from hookledger.model import access
from hookledger.model.times import DAY, HOUR
from tests.kit.calls import refusal
from tests.kit.tenants import erase, in_table, key, tenant


def status(world, bearer):
    return world.api("GET", "/v1/subscribers", bearer=bearer).status


def test_a_key_is_shown_once_and_neither_stored_nor_logged(world, caplog):
    caplog.set_level(logging.DEBUG, "hookledger")
    made = world.api("POST", "/v1/keys", {"name": "backend", "role": "read"})
    bearer = made.json["key"]
    assert (made.status, status(world, bearer)) == (201, 200)
    assert world.listed("/v1/keys") == [{name: one for name, one in made.json.items() if name != "key"}]
    secret_parts = bearer.split("_")[2:]
    assert in_table(world, secret_parts) == set()
    logged = repr([vars(record) for record in caplog.records])
    assert made.json["id"] in logged
    assert not any(part in logged for part in secret_parts)


def test_a_revoked_key_stops_at_once(world):
    kept, revoked = key(world), world.api("POST", "/v1/keys", {"name": "old", "role": "admin"}).ok()
    assert status(world, revoked["key"]) == 200
    world.api("DELETE", f"/v1/keys/{revoked['id']}").ok()
    assert (status(world, revoked["key"]), status(world, kept)) == (401, 200)
    assert world.api("GET", "/v1/nothing", bearer=revoked["key"]).status == 401
    assert len(world.listed("/v1/keys")) == 1
    assert [(one["name"], one["revoked_at"]) for one in world.listed("/v1/keys", revoked="true")] == [
        ("old", world.in_(0))
    ]
    assert world.api("DELETE", f"/v1/keys/{revoked['id']}").status == 404


def test_a_key_expires(world):
    bearer = key(world, expires_at=world.in_(HOUR))
    world.sleep(HOUR - 1)
    assert status(world, bearer) == 200
    world.sleep(1)
    assert "expired" in world.api("GET", "/v1/runs", bearer=bearer).json["detail"]


def test_a_key_with_any_character_changed_costs_no_ledger_read(world):
    bearer = key(world)
    world.requests.clear()
    for place, letter in enumerate(bearer):
        assert status(world, bearer[:place] + ("1" if letter == "0" else "0") + bearer[place + 1 :]) == 401
    assert world.requests == []


def test_the_mac_alone_does_not_make_a_key(world):
    token = key(world).split("_")[1]
    assert status(world, access.new_key(token, world.services.random, world.secrets.keys("mac")[0])) == 401


def test_keys_outlast_a_rotation_of_the_stacks_own(world):
    bearer = key(world)
    world.secrets.rings["api"] = Keyring("another")
    assert status(world, bearer) == 200


def test_a_tenants_key_stops_as_its_erasure_begins_and_is_not_a_later_tenants(world):
    tenant(world, "acme")
    bearer = key(world, tenant="acme")
    assert [one["tenant"] for one in world.listed("/v1/keys", tenant="acme")] == ["acme"]
    world.api("DELETE", "/v1/tenants/acme").ok()
    assert status(world, bearer) == 401
    erase(world, "/v1/tenants/acme")
    tenant(world, "acme")
    assert (status(world, bearer), world.listed("/v1/keys")) == (401, [])


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"role": "admin", "tenant": "acme"}, "role"),
        ({"role": "publish", "tenant": "acme"}, "role"),
        ({"role": "root"}, "role"),
        ({"tenant": "nobody"}, "tenant"),
        ({"tenant": ""}, "tenant"),
        ({"expires_at": "2020-01-01T00:00:00Z"}, "expires_at"),
    ],
)
def test_a_key_that_makes_no_sense_is_refused(world, fields, field):
    tenant(world, "acme")
    world.sleep(DAY)
    assert refusal(world.api("POST", "/v1/keys", {"name": "n", "role": "read"} | fields)) == (422, field)


@pytest.mark.parametrize("limit", [1, 4, 100])
def test_keys_are_listed_by_their_tenant_and_whether_they_are_revoked(world, limit):
    for name in ("acme", "bolt"):
        tenant(world, name)
    made = []
    for number, owner in enumerate([None, "acme", "bolt"] * 8):
        world.sleep(1)
        made.insert(0, world.api("POST", "/v1/keys", {"name": "k", "role": "read", "tenant": owner}).ok())
        if number % 4 == 0:
            made[0] = world.api("DELETE", f"/v1/keys/{made[0]['id']}").ok()
    for query in ({}, {"tenant": "acme"}):
        for revoked in (False, True):
            found = world.listed("/v1/keys", limit=limit, revoked=str(revoked).lower(), **query)
            assert [one["id"] for one in found] == [
                one["id"]
                for one in made
                if query.items() <= one.items() and bool(one["revoked_at"]) == revoked
            ]
