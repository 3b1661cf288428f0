"""A replay sends one subscriber a copy of each event that it follows now, and has not had."""

import pytest

from hookledger.model import limits
from hookledger.model.times import DAY, HOUR, MINUTE, SECOND
from tests.jobs.calls import ask, carried_out, job, keys_sent
from tests.kit.receivers import HANGS, Answer
from tests.kit.tenants import erase, follow, in_table, key, tenant
from tests.kit.world import event, names


def history(world, count, **fields):
    for number in range(count):
        world.send(key=f"K{number}", data=number, **fields)
        world.sleep(1)
    world.advance(MINUTE)


def test_a_new_subscriber_gets_the_same_bodies_from_before_it_existed_and_only_once(world):
    world.subscribe("old")
    history(world, 3)
    world.subscribe("new")
    assert carried_out(world, "replay", subscriber="new") == 3
    old, new = world.receivers.to("old"), world.receivers.to("new")
    assert [one.raw for one in new] == [one.raw for one in old]
    assert carried_out(world, "replay", subscriber="new") == 0
    assert carried_out(world, "replay", subscriber="old") == 0
    for _ in range(2):
        assert carried_out(world, "replay", subscriber="new", include_accepted=True) == 3
    assert len({one.webhook_id for one in world.receivers.to("new")}) == 9
    assert world.posts() == {"old": 3, "new": 9}


def test_it_takes_what_the_subscriber_follows_now(world):
    for name, fields in {
        "typed": {},
        "other type": {"type": "other.type"},
        "other topic": {"topic": "prices"},
        "followed": {"topic": "orders"},
        "not followed": {"topic": "orders"},
    }.items():
        world.send(key=name, **fields)
    world.advance(MINUTE)
    world.subscribe("a", event_types=["shipment.*"])
    follow(world, "a", "followed", topic="orders")
    assert carried_out(world, "replay", subscriber="a") == 2
    assert sorted(keys_sent(world, "a")) == ["followed", "typed"]


def test_it_never_takes_what_was_not_meant_to_be_sent(world):
    world.subscribe("old")
    tenant(world, "bolt")
    world.send(key="not due", deliver_at=world.in_(DAY))
    world.send(key="expired", expires_at=world.in_(10 * SECOND))
    world.send(key="shadow", shadow=True)
    world.send(key="cohort", cohort={"subscribers": ["old"]})
    world.send(key="another tenant's", tenant="bolt")
    world.send(key="newest")
    world.send(key="newest", version=2, supersede=True)
    cancelled, erased = world.send(key="cancelled"), world.send(key="erased")
    world.advance(MINUTE)
    world.api("POST", f"/v1/runs/{erased}/deliveries/old/resend").ok()
    world.api("POST", "/v1/subscribers/old/test").ok()
    world.api("POST", f"/v1/runs/{cancelled}/cancel").ok()
    erase(world, f"/v1/runs/{erased}/body")
    world.subscribe("a", topics=["shipments", "test"])
    assert carried_out(world, "replay", subscriber="a", include_accepted=True) == 1
    assert [(one.body["key"], one.body["version"]) for one in world.receivers.to("a")] == [("newest", 2)]


@pytest.mark.parametrize("others", [0, 12], ids=["small", "wide"])
def test_of_its_own_deliveries_it_takes_only_those_that_are_over_and_did_not_arrive(make_world, others):
    world = make_world(retry_schedule=[3600], chunk_size=5)
    world.subscribe("a", *names(others))

    def send(name, answer, **fields):
        world.receivers.script("a", answer)
        run = world.send(key=name, **fields)
        world.advance(MINUTE)
        return run

    send("failed", 500)
    world.advance(2 * HOUR)
    send("accepted", 200)
    send("unknown", HANGS, guarantee="at_most_once")
    world.api("POST", f"/v1/runs/{send('given up', 500)}/deliveries/a/skip").ok()
    send("pending", 500)
    assert ask(world, "replay", subscriber="a", dry_run=True).ok()["count"] == 1
    assert ask(world, "replay", subscriber="a", dry_run=True, include_accepted=True).ok()["count"] == 2


def test_a_copy_that_is_pending_is_not_made_again_and_one_that_failed_is(make_world):
    world = make_world(retry_schedule=[3600])
    history(world, 1)
    world.subscribe("a")
    world.receivers.script("a", 500)
    assert [carried_out(world, "replay", subscriber="a") for _ in range(2)] == [1, 0]
    world.advance(2 * HOUR)
    assert carried_out(world, "replay", subscriber="a") == 1


@pytest.mark.parametrize("others", [0, 20])
@pytest.mark.parametrize("scope", [{}, {"subscriber": "a"}])
@pytest.mark.parametrize("failed_copies", [0, 2])
def test_a_redrive_does_not_send_what_a_replay_has_delivered_since(make_world, others, scope, failed_copies):
    world = make_world(retry_schedule=[])
    for name in ["a", *names(others)]:
        world.subscribe(name)
    world.receivers.script("a", *[500] * (1 + failed_copies), 200)
    run = world.send(key="K")
    for _ in range(1 + failed_copies):
        world.advance(MINUTE)
        assert carried_out(world, "replay", subscriber="a") == 1
    sent = len(keys_sent(world, "a"))

    assert ask(world, "redrive", dry_run=True, **scope).ok()["count"] == 0
    assert carried_out(world, "redrive", **scope) == 0
    world.api("POST", "/v1/subscribers/a/redrive", {}).ok()
    world.advance(MINUTE)

    assert len(keys_sent(world, "a")) == sent == 2 + failed_copies
    delivery = world.api("GET", f"/v1/runs/{run}/deliveries/a").ok()
    assert (delivery["state"], delivery["reason"]) == ("skipped", "superseded")
    assert world.api("GET", "/v1/subscribers/a/deliveries").ok()["items"] == []


@pytest.mark.parametrize(("copy", "is_sent"), [("waits", False), ("failed", True), ("is cancelled", True)])
def test_a_redriven_delivery_gives_way_only_to_a_copy_that_may_still_arrive(make_world, copy, is_sent):
    world = make_world(retry_schedule=[3600])
    world.subscribe("a")
    world.receivers.script("a", 500)
    run = world.send(key="K")
    world.advance(2 * HOUR)
    assert carried_out(world, "replay", subscriber="a") == 1
    if copy == "failed":
        world.advance(2 * HOUR)
    if copy == "is cancelled":
        (made,) = (one for one in world.api("GET", "/v1/runs").ok()["items"] if one["copy_of"])
        world.api("POST", f"/v1/runs/{made['id']}/cancel").ok()

    assert world.api("POST", f"/v1/runs/{run}/redrive", {}).ok()["count"] == is_sent
    world.advance(MINUTE)

    assert world.api("GET", f"/v1/runs/{run}/deliveries/a").ok()["attempts"] == 2 + is_sent


@pytest.mark.parametrize("end", ["expires", "is erased"])
def test_a_version_stays_superseded_when_the_newer_one_ends(make_world, end):
    world = make_world(retry_schedule=[3600])
    world.subscribe("a")
    world.receivers.script("a", 500, 200)
    history(world, 1)
    newer = world.send(key="K0", version=2, supersede=True, expires_at=world.in_(5 * MINUTE))
    world.advance(10 * MINUTE if end == "expires" else MINUTE)
    if end == "is erased":
        erase(world, f"/v1/runs/{newer}/body")
    assert carried_out(world, "replay", subscriber="a") == 0


@pytest.mark.parametrize(
    "change", ["superseded", "cancelled", "cancelled by a job", "unsubscribed", "given up"]
)
def test_a_copy_that_waits_for_a_retry_is_called_off_for_good(make_world, change):
    world = make_world(retry_schedule=[3600])
    world.subscribe("old")
    world.receivers.script("old", 500)
    world.receivers.script("a", 500, 200)
    run = world.send()
    world.advance(MINUTE)
    until = world.in_(0)
    world.subscribe("a")
    carried_out(world, "replay", subscriber="a")
    (copy,) = (one["id"] for one in world.listed("/v1/runs") if one["copy_of"])
    {
        "superseded": lambda: world.send(version=2, supersede=True),
        "cancelled": lambda: world.api("POST", f"/v1/runs/{run}/cancel").ok(),
        "cancelled by a job": lambda: ask(world, "cancel", until=until).ok(),
        "unsubscribed": lambda: world.subscribe("a", topics=["other"]),
        "given up": lambda: world.api("POST", f"/v1/runs/{copy}/deliveries/a/skip").ok(),
    }[change]()
    world.advance(2 * HOUR)
    assert carried_out(world, "replay", subscriber="a") == 0
    assert [one.body["version"] for one in world.receivers.to("a")].count(1) == 1


def test_a_replay_sends_nothing_that_a_job_is_about_to_cancel(make_world):
    world = make_world(retry_schedule=[3600])
    world.subscribe("old")
    world.receivers.script("old", 500)
    history(world, 1)
    world.subscribe("a")
    ask(world, "cancel").ok()
    ask(world, "replay", subscriber="a").ok()
    world.advance(2 * MINUTE)
    assert keys_sent(world, "a") == []


def test_it_takes_the_broadcasts_that_a_tenants_subscriber_follows_by_key(world):
    tenant(world, "acme")
    world.subscribe("a", tenant="acme")
    history(world, 2, topic="prices", broadcast=True)
    follow(world, "a", "K1", topic="prices")
    assert (carried_out(world, "replay", subscriber="a"), keys_sent(world, "a")) == (1, ["K1"])


def test_two_at_once_send_each_event_once(world):
    history(world, 5)
    world.subscribe("a")
    started = [ask(world, "replay", subscriber="a").ok()["id"] for _ in range(2)]
    world.advance(MINUTE)
    assert (sum(job(world, one)["count"] for one in started), world.posts()) == (5, {"a": 5})


def test_it_keeps_to_a_rate_limit_holds_up_new_events_briefly_and_can_be_cancelled(make_platform):
    world = make_platform()
    world.api("POST", "/v1/events/batch", {"events": [event(key=f"K{n}") for n in range(200)]}).ok()
    world.advance(MINUTE)
    world.subscribe("a", rate_limit=1)
    started = ask(world, "replay", subscriber="a").ok()
    world.advance(30 * SECOND)
    world.send(key="new")
    world.advance(25 * SECOND)
    assert ("a", "new") in world.receivers.accepted_at
    assert 40 <= job(world, started["id"])["done"] <= 55
    world.api("POST", f"/v1/jobs/{started['id']}/cancel").ok()
    world.advance(10 * MINUTE)
    assert job(world, started["id"])["count"] == world.posts()["a"] - 1 <= 75


def test_it_waits_while_the_subscriber_is_disabled_and_ends_if_it_is_deleted(world):
    history(world, 2)
    world.subscribe("a", "b")
    started = {one: ask(world, "replay", subscriber=one).ok()["id"] for one in "ab"}
    world.api("POST", "/v1/subscribers/a/disable").ok()
    world.api("DELETE", "/v1/subscribers/b").ok()
    world.subscribe("b")
    world.advance(10 * MINUTE)
    assert [job(world, one)["state"] for one in started.values()] == ["running", "finished"]
    world.api("POST", "/v1/subscribers/a/enable").ok()
    world.advance(5 * MINUTE)
    assert world.posts() == {"a": 2}


def test_erasing_the_original_erases_the_replies_to_its_copies(world):
    run = world.send(data="<data>")
    world.subscribe("a")
    world.receivers.script("a", Answer(200, excerpt="<reply>"))
    carried_out(world, "replay", subscriber="a")
    assert in_table(world, ["<data>", "<reply>"]) == {"<data>", "<reply>"}
    erase(world, f"/v1/runs/{run}/body")
    assert in_table(world, ["<data>", "<reply>"]) == set()


def test_a_tenants_key_replays_only_what_it_can_already_read(world):
    tenant(world, "bolt")
    world.subscribe("bolts", tenant="bolt")
    tenant(world, "acme")
    world.send(key="broadcast before it had a subscriber", broadcast=True)
    world.send(key="own, to nobody", tenant="acme")
    world.advance(MINUTE)
    world.subscribe("first", tenant="acme")
    world.send(key="broadcast", broadcast=True)
    world.send(key="kept from it", broadcast=True, cohort={"subscribers": ["bolts", "second"]})
    world.send(key="bolt's", tenant="bolt")
    world.send(key="the operator's")
    world.advance(MINUTE)
    world.subscribe("second", tenant="acme")
    bearer = key(world, tenant="acme")
    runs = world.listed("/v1/runs")
    readable = {
        one["key"] for one in runs if world.api("GET", f"/v1/runs/{one['id']}", bearer=bearer).status == 200
    }

    assert carried_out(world, "replay", subscriber="second", bearer=bearer) == 2
    assert set(keys_sent(world, "second")) == readable == {"own, to nobody", "broadcast"}
    assert carried_out(world, "replay", subscriber="second") == 2


def test_a_tenants_replays_are_limited_and_the_operators_are_not(world, monkeypatch):
    monkeypatch.setattr(limits, "TENANTS_REPLAY", 2)
    tenant(world, "acme")
    history(world, 3, tenant="acme")
    world.subscribe("a", tenant="acme")
    bearer = key(world, tenant="acme")
    refused = ask(world, "replay", subscriber="a", bearer=bearer)
    assert (refused.status, "over 2 events" in refused.text) == (422, True)
    statuses = [ask(world, "replay", subscriber="a", bearer=bearer, key="K0").status for _ in range(6)]
    assert statuses == [202] * limits.REPLAYS_AN_HOUR + [429]
    assert ask(world, "replay", subscriber="a").status == 202
