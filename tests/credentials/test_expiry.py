"""The notice that comes before a client certificate expires. No subscriber here is sent anything."""

import itertools

import pytest

from hookledger.local.lambdas import Killed
from hookledger.model.times import DAY, HOUR, MINUTE, rfc3339
from tests.credentials.steps import AUTHORITY, lasting, put
from tests.kit.certificates import root
from tests.kit.tenants import erase, tenant
from tests.kit.world import START


def prepared(world, days=90):
    tenant(world, "acme")
    world.subscribe("ops", topics=["hookledger"], event_types=["subscriber.*"])
    tls = lasting(world, days)
    world.subscribe("a", tenant="acme", tls=tls)
    return tls


def told(world):
    """A delivery that a crash repeats has the same id."""
    return [one.body for one in {post.webhook_id: post for post in world.receivers.to("ops")}.values()]


def waiting(world):
    return [item for item in world.items() if item["sk"] == {"S": "expiry"}]


def test_it_comes_once_thirty_days_before(world):
    tls = prepared(world)
    world.advance(60 * DAY - MINUTE)
    assert told(world) == []
    world.advance(2 * MINUTE)
    (notice,) = told(world)
    assert notice["type"] == "subscriber.certificate_expiring"
    expected = {"subscriber": "a", "tenant": "acme", "reason": "tls", "expires_at": rfc3339(START + 90 * DAY)}
    assert notice["data"].items() >= expected.items()
    put(world, tls=tls | root(AUTHORITY), description="the same certificate").ok()
    world.advance(50 * DAY)
    assert (told(world), world.counts["CertificatesExpiring"], world.next_wake_at()) == ([notice], 1, None)


def test_one_with_less_time_left_is_told_of_soon_and_so_is_its_successor(world):
    prepared(world, days=5)
    world.advance(5 * MINUTE)
    put(world, tls=lasting(world, 6)).ok()
    world.advance(5 * MINUTE)
    assert len(told(world)) == 2


def test_a_renewal_moves_it(world):
    prepared(world)
    put(world, tls=lasting(world, 365)).ok()
    assert len(waiting(world)) == 1
    world.advance(400 * DAY)
    assert [one["data"]["expires_at"] for one in told(world)] == [rfc3339(START + 365 * DAY)]


ENDINGS = {
    "removed": lambda world: put(world, tls=None).ok(),
    "only an authority": lambda world: put(world, tls=root(AUTHORITY)).ok(),
    "deleted": lambda world: world.api("DELETE", "/v1/subscribers/a").ok(),
    "erased": lambda world: erase(world, "/v1/tenants/acme"),
}


@pytest.mark.parametrize("end", ENDINGS.values(), ids=ENDINGS)
def test_none_comes_for_a_certificate_that_is_gone(world, end):
    prepared(world)
    end(world)
    assert waiting(world) == []
    world.advance(100 * DAY)
    assert told(world) == []


def test_wherever_a_renewal_dies_the_notice_is_of_the_certificate_that_is_stored(make_world):
    seen = set()
    for number in itertools.count(1):
        world = make_world()
        prepared(world)
        with world.before_effect(number, world.die) as died:
            try:
                put(world, tls=lasting(world, 120)).ok()
            except Killed:
                assert died
        stored = rfc3339(world.ledger.subscribers.get("a").tls.expires_at)
        world.advance(130 * DAY)
        assert [one["data"]["expires_at"] for one in told(world)] == [stored], number
        seen.add(stored)
        if not died:
            break
    assert len(seen) == 2


def at_each_step_of_the_worker(make_world, action):
    for number in itertools.count(1):
        world = make_world()
        prepared(world)
        world.advance(60 * DAY - 1000)
        with world.before_effect(number, lambda world=world: action(world)) as happened:
            world.advance(10_000)
        world.advance(HOUR)
        yield world
        if not happened:
            assert number > 10
            return


def test_wherever_a_worker_dies_it_comes_once(make_world):
    for world in at_each_step_of_the_worker(make_world, lambda world: world.die()):
        assert len(told(world)) == 1


def test_another_change_at_any_moment_neither_loses_nor_repeats_it(make_world):
    for world in at_each_step_of_the_worker(make_world, lambda world: put(world, description="new").ok()):
        assert len(told(world)) == 1


def test_a_scan_between_the_two_writes_of_a_save_does_not_lose_it(world):
    prepared(world)
    is_transaction = lambda name, _: name == "transact_write_items"  # noqa: E731
    with world.before_effect(1, lambda: (world.tick(), world.drain()), is_transaction) as scanned:
        put(world, tls=lasting(world, 5)).ok()
    world.advance(HOUR)
    assert (len(scanned), len(told(world))) == (1, 1)
