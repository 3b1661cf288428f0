"""How much a subscriber is owed, since when it is disabled, and what each of its attempts was."""

from collections import Counter
from datetime import datetime

import pytest

from hookledger.model.times import DAY, HOUR, MINUTE, to_datetime
from hookledger.operations import subscriber_deliveries
from tests.kit.calls import backlog, put, redrive, resend, send_test
from tests.kit.tenants import key, tenant


def disabled_at(world):
    at = world.api("GET", "/v1/subscribers/a").ok()["disabled_at"]
    return at and datetime.fromisoformat(at)


def test_the_backlog_counts_what_the_list_of_deliveries_has(make_world):
    def assert_counted(**expected):
        listed = Counter(one["state"] for one in world.listed("/v1/subscribers/a/deliveries"))
        assert backlog(world) == listed == expected

    world = make_world(retry_schedule=[600])
    world.subscribe("a")
    world.receivers.script("a", 500)
    failed = world.send()
    world.send(version=2, guarantee="at_most_once")
    world.remind("not due", DAY)
    world.advance(HOUR)
    world.remind("retrying", 0)
    world.drain()
    put(world, {"status": "disabled"}).ok()
    world.send(version=3)
    world.drain()
    assert_counted(failed=1, unknown=1, pending=1, skipped=1)
    put(world, {"status": "active"}).ok()
    world.receivers.script("a", 200)
    redrive(world, failed)
    assert_counted(unknown=1, pending=2, skipped=1)
    world.advance(HOUR)
    assert_counted(unknown=1, skipped=1)


@pytest.mark.parametrize(("owed", "is_complete"), [(3, True), (4, False)])
def test_a_backlog_says_if_it_was_too_long_to_count(world, monkeypatch, owed, is_complete):
    monkeypatch.setattr(subscriber_deliveries, "MOST_COUNTED", 3)
    world.subscribe("a", status="disabled")
    for version in range(owed):
        world.send(version=version)
    world.drain()
    found = world.api("GET", "/v1/subscribers/a/backlog").ok()
    assert (found["counts"]["total"], found["is_complete"]) == (3, is_complete)


def test_a_long_backlog_leaves_out_what_is_no_longer_owed(make_world, monkeypatch):
    def assert_counted(**expected):
        listed = Counter(one["state"] for one in world.listed("/v1/subscribers/a/deliveries"))
        assert backlog(world) == listed == expected

    monkeypatch.setattr(subscriber_deliveries, "SOURCES_READ", 2)
    monkeypatch.setattr(subscriber_deliveries, "MARKERS_READ", 2)
    world = make_world(retry_schedule=[])
    world.subscribe("a")
    world.receivers.script("a", 500)
    world.send(version=0)
    world.drain()
    put(world, {"status": "disabled"}).ok()
    runs = [world.send(version=version) for version in (1, 2)]
    world.advance(MINUTE)
    runs.append(world.send(version=3))
    world.remind("r", 0)
    world.drain()
    assert_counted(failed=1, skipped=4)
    world.api("POST", f"/v1/runs/{runs[-1]}/cancel").ok()
    world.remind("r", 200 * DAY)
    world.drain()
    assert_counted(failed=1, skipped=2)
    world.sleep(91 * DAY)
    assert_counted(failed=1)
    world.sleep(7 * DAY)
    assert_counted()


def test_disabled_at_is_the_first_disabling_and_ends_with_it(world):
    tenant(world, "acme")
    world.subscribe("a", tenant="acme")
    assert disabled_at(world) is None
    world.api("POST", "/v1/subscribers/a/disable", bearer=key(world, tenant="acme")).ok()
    first = to_datetime(world.now())
    world.sleep(HOUR)
    assert world.api("POST", "/v1/subscribers/a/disable").ok()["disabled_reason"] == "operator"
    assert disabled_at(world) == first
    world.api("POST", "/v1/subscribers/a/enable").ok()
    assert disabled_at(world) is None
    put(world, {"status": "disabled"}).ok()
    assert disabled_at(world) == to_datetime(world.now())


@pytest.mark.parametrize("status", [410, 500])
def test_disabled_at_is_set_when_hookledger_disables_it(world, status):
    world.subscribe("a")
    world.receivers.script("a", status)
    for day in range(7):
        world.send(version=day)
        world.advance(DAY)
    last = world.receivers.posts[-1].at
    assert to_datetime(last) <= disabled_at(world) <= to_datetime(last + MINUTE)


def test_an_attempt_says_its_type_and_whether_it_was_a_test_or_a_copy(world):
    world.subscribe("a")
    run = world.send()
    for step in (
        lambda: resend(world, run).ok(),
        lambda: send_test(world).ok(),
        lambda: world.remind("replaced", 0),
        lambda: world.remind("replaced", 0, type="trial.ending"),
    ):
        world.advance(MINUTE)
        step()
    world.drain()
    attempts = reversed(world.listed("/v1/subscribers/a/attempts"))
    assert [(one["type"], one["test"], one["copy_of"]) for one in attempts] == [
        ("shipment.updated", False, None),
        ("shipment.updated", False, run),
        ("webhook.test", True, None),
        (None, False, None),
        ("trial.ending", False, None),
    ]
