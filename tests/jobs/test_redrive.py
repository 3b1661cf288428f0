"""A job that redrives takes the failed deliveries of the matching runs."""

import pytest

from hookledger.engine.jobs import redrive, sweep
from hookledger.model.times import MINUTE
from tests.jobs.calls import ask, carried_out, job
from tests.kit.calls import ACCEPTED
from tests.kit.tenants import key, tenant
from tests.kit.world import names


@pytest.fixture
def world(make_world):
    return make_world(retry_schedule=[], chunk_size=3)


def failing(world, *ids, status=500):
    for one in ids:
        world.receivers.script(one, status)


def mend(world, *ids):
    world.advance(MINUTE)
    for one in ids:
        world.receivers.script(one, 200)
    world.receivers.posts.clear()


@pytest.mark.parametrize("is_tight", [False, True], ids=["one page", "pages within a run"])
def test_it_sends_each_failed_delivery_of_small_and_wide_runs_once(world, monkeypatch, is_tight):
    if is_tight:
        monkeypatch.setattr(redrive, "CHUNKS_READ", 2)
        monkeypatch.setattr(redrive, "RECIPIENTS_FOR_AN_ITEM", 1)
        monkeypatch.setattr(sweep, "MOST_IN_HAND", 2)
    ids = names(14)
    broken = [*ids[:4], ids[13], "a"]
    world.subscribe(*ids, topics=["wide"])
    world.subscribe("a")
    failing(world, *broken)
    runs = [world.send(topic=topic, version=n) for n in (1, 2) for topic in ("wide", "shipments")]
    other = world.send(key="other", type="other.type")
    mend(world, *broken)

    assert carried_out(world, "redrive", type="shipment.updated") == 12
    assert world.posts() == dict.fromkeys(broken, 2)
    assert {one for run in runs for one in world.outcomes(run).values()} == {ACCEPTED}
    assert world.outcomes(other) == {"a": ("failed", "http_500")}


def test_it_takes_states_and_reasons_and_counts_only_what_would_be_attempted(world):
    world.subscribe("a", "b", "off")
    failing(world, "a", "off")
    failing(world, "b", status=404)
    world.send()
    mend(world, "a", "b")
    world.api("POST", "/v1/subscribers/off/disable").ok()
    world.send(version=2)
    world.advance(MINUTE)
    assert ask(world, "redrive", dry_run=True).ok()["count"] == 2
    assert carried_out(world, "redrive", reasons=["http_404"]) == 1
    world.api("POST", "/v1/subscribers/off/enable").ok()
    assert carried_out(world, "redrive", states=["skipped"]) == 1


def test_with_a_subscriber_it_takes_only_that_ones_and_no_reminder(world):
    world.subscribe("a", "b")
    failing(world, "a", "b")
    world.send(key="wanted")
    world.send(key="other")
    world.remind("r", 0)
    mend(world, "a", "b")
    assert carried_out(world, "redrive", subscriber="a", key="wanted") == 1
    assert carried_out(world, "redrive", subscriber="a") == 1
    assert (world.posts(), world.reminder("r")["state"]) == ({"a": 2}, "failed")


@pytest.mark.parametrize("by_its_key", [False, True])
def test_for_a_tenant_it_takes_its_runs_and_its_part_of_a_broadcast(world, by_its_key):
    for name in ("acme", "bolt"):
        tenant(world, name)
        world.subscribe(f"1-{name}", f"2-{name}", tenant=name)
        failing(world, f"1-{name}", f"2-{name}")
        world.send(tenant=name)
    world.send(broadcast=True)
    mend(world, "1-acme", "2-acme")
    whose = {"bearer": key(world, tenant="acme")} if by_its_key else {"tenant": "acme"}
    assert carried_out(world, "redrive", **whose) == 4
    assert world.posts() == {"1-acme": 2, "2-acme": 2}


def test_it_waits_in_a_pause(world):
    world.subscribe("a")
    failing(world, "a")
    world.send()
    mend(world, "a")
    world.api("POST", "/v1/pause").ok()
    started = ask(world, "redrive").ok()
    world.advance(10 * MINUTE)
    assert (job(world, started["id"])["state"], world.posts()) == ("running", {})
    world.api("POST", "/v1/resume").ok()
    world.advance(MINUTE)
    assert (job(world, started["id"])["state"], world.posts()) == ("finished", {"a": 1})


def test_a_subscribers_redrive_is_a_job_that_can_be_cancelled(world):
    world.subscribe("a")
    failing(world, "a")
    world.send()
    mend(world, "a")
    first = world.api("POST", "/v1/subscribers/a/redrive").ok()["id"]
    world.api("POST", f"/v1/jobs/{first}/cancel").ok()
    world.advance(MINUTE)
    assert world.posts() == {}
    second = world.api("POST", "/v1/subscribers/a/redrive").ok()["id"]
    world.advance(MINUTE)
    listed = [(one["id"], one["state"], one["subscriber"], one["done"]) for one in world.listed("/v1/jobs")]
    assert listed == [(second, "finished", "a", 1), (first, "cancelled", "a", 0)]


def test_it_takes_a_failure_that_a_dead_owner_recorded_and_did_not_count(world):
    world.subscribe("a", rate_limit=5)
    world.receivers.script("a", 500, 200)
    run = world.send()

    def is_recount(name, request):
        return name == "update_item" and ":started" in request["ExpressionAttributeValues"]

    with world.before_effect(1, world.die, is_recount) as died:
        world.drain()
    world.sleep(1)
    assert (len(died), ask(world, "redrive").ok()["count"]) == (1, 1)
    world.settle()
    assert world.outcomes(run) == {"a": ACCEPTED}
