"""A run as an operator finds and reads it: while it is sending, once it is cancelled, and from a log line."""

import logging

import pytest

from hookledger.model.times import HOUR, MINUTE
from hookledger.operations import run_counts
from tests.kit.calls import backlog, refusal
from tests.kit.world import event, is_commit, names


def test_the_counts_are_current_before_the_worker_commits(world):
    world.subscribe(*names(30))
    world.receivers.script("s00000", 410)
    run = world.send()
    world.step()  # the planner

    def read():
        (chunk,) = world.listed(f"/v1/runs/{run}/chunks")
        (listed,) = world.listed("/v1/runs", topic="shipments")
        return world.run(run), listed, chunk

    with world.before_effect(1, read, is_commit) as seen:
        world.step()
    assert [(one["counts"]["accepted"], one["counts"]["failed"]) for one in seen[0]] == [(29, 1)] * 3
    assert (seen[0][0]["state"], seen[0][0]["counts_behind"]) == ("running", False)


def test_counts_that_are_too_dear_to_bring_up_to_date_say_so(world, monkeypatch):
    monkeypatch.setattr(run_counts, "MOST_RECOUNTED", 0)
    world.subscribe("a", "b")
    run = world.send()
    with world.before_effect(1, lambda: world.run(run), is_commit) as seen:
        world.drain()
    assert (seen[0]["counts_behind"], world.run(run)["counts_behind"]) == (True, False)


def test_a_run_that_is_cancelled_in_a_pause_has_nothing_pending(world):
    world.subscribe("a", "b")
    world.receivers.script("a", 500)
    run = world.send()
    world.drain()
    world.api("POST", "/v1/pause").ok()
    answer = world.api("POST", f"/v1/runs/{run}/cancel").ok()
    assert answer["reasons"] == [{"state": "skipped", "reason": "cancelled", "count": 1}]
    assert (answer["counts"]["pending"], list(world.deliveries(run, reason="cancelled"))) == (0, ["a"])
    assert (backlog(world), world.listed("/v1/subscribers/a/deliveries")) == ({}, [])


@pytest.mark.parametrize("dry_run", [True, False])
def test_a_batch_says_which_events_have_a_cancelled_run(world, dry_run):
    world.api("POST", f"/v1/runs/{world.send()}/cancel").ok()
    world.send(version=2)
    batch = {"events": [event(version=version) for version in (1, 2, 3)], "dry_run": dry_run}
    results = world.api("POST", "/v1/events/batch", batch).ok()["items"]
    assert [(one["status"], one["cancelled"]) for one in results] == [(200, True), (200, False), (202, False)]
    assert ["cancelled" in (one["warning"] or "") for one in results] == [True, False, False]


def test_a_delivery_names_its_subscribers_tenant_and_url_and_promises_no_idle_attempt(world):
    world.api("PUT", "/v1/tenants/acme", {"topics": ["shipments"]}).ok()
    world.subscribe("a", tenant="acme", host="acme.test")
    world.receivers.script("a", 500)
    run = world.send(tenant="acme")
    world.drain()

    def shown():
        found = [world.deliveries(run)["a"], world.api("GET", f"/v1/runs/{run}/deliveries/a").ok()]
        (one,) = {(d["tenant"], d["url"], d["subscriber_status"], bool(d["next_attempt_at"])) for d in found}
        return one

    assert shown() == ("acme", "https://acme.test/a", "active", True)
    world.api("POST", "/v1/subscribers/a/disable").ok()
    assert shown() == ("acme", "https://acme.test/a", "disabled", False)
    world.api("DELETE", "/v1/subscribers/a")
    world.subscribe("a")
    assert shown() == (None, None, None, False)


def test_runs_are_found_by_subscriber_and_a_tenants_with_its_broadcasts(world):
    for tenant in ("acme", "other"):
        world.api("PUT", f"/v1/tenants/{tenant}", {"topics": ["shipments", "news"]}).ok()
    world.subscribe("a", tenant="acme")
    world.subscribe("a-news", tenant="acme", topics=["news"], keys=["own news"])
    world.subscribe("o", tenant="other", topics=["news"])
    world.subscribe("plain")
    for key, fields in {
        "own": {"tenant": "acme"},
        "broadcast": {"broadcast": True},
        "nobody's": {},
        "other's": {"tenant": "other", "topic": "news"},
        "passed by": {"broadcast": True, "topic": "news"},
        "own news": {"tenant": "acme", "topic": "news"},
    }.items():
        world.send(key=key, **fields)
        world.advance(MINUTE)

    def keys(**query):
        return [run["key"] for run in world.listed("/v1/runs", limit=1, **query)]

    assert keys(tenant="acme") == ["own news", "own"]
    assert keys(tenant="acme", broadcasts=True) == ["own news", "broadcast", "own"]
    assert keys(tenant="acme", broadcasts=True, topic="shipments", state="finished") == ["broadcast", "own"]
    assert keys(tenant="acme", broadcasts=True, key="broadcast") == ["broadcast"]
    assert keys(tenant="acme", broadcasts=True, state="running") == []
    assert keys(subscriber="a") == keys(subscriber="a", tenant="acme") == ["broadcast", "own"]
    assert keys(subscriber="plain") == ["nobody's", "broadcast"]
    assert keys(subscriber="unheard-of") == keys(subscriber="o", tenant="acme") == []
    world.api("DELETE", "/v1/subscribers/a")
    assert keys(subscriber="a") == ["broadcast", "own"]

    key = world.api("POST", "/v1/keys", {"name": "k", "role": "read", "tenant": "acme"}).ok()["key"]
    for field, value in (("subscriber", "o"), ("broadcasts", True)):
        assert refusal(world.api("GET", "/v1/runs", bearer=key, **{field: value})) == (403, field)


def test_every_id_that_a_worker_logs_can_be_read(world, caplog):
    caplog.set_level(logging.INFO, "hookledger")
    world.subscribe("a", *names(11))
    world.receivers.script("s00000", 410)  # for a notice
    run = world.send()
    world.remind("once", MINUTE)
    world.remind("hourly", MINUTE, repeat={"every": 1, "unit": "hour", "count": 2})
    world.api("POST", "/v1/subscribers/a/redrive").ok()
    world.advance(2 * HOUR)
    world.api("DELETE", "/v1/subscribers/s00001", erase=True).ok()
    world.advance(HOUR)

    routes = {"run": "runs", "chunk": "runs", "reminder": "reminders", "redrive": "redrives"}
    routes |= {"erasure": "erasures"}
    logged = {(line.msg, one) for line in caplog.records for one in getattr(line, "ids", ())}
    assert {kind for kind, _ in logged} == set(routes)
    for kind, one in logged:
        assert world.api("GET", f"/v1/{routes[kind]}/{one}").ok()["id"] == (run if kind == "chunk" else one)
    occurrences = [one for line in caplog.records for one in getattr(line, "occurrences", ())]
    assert occurrences == [{"reminder": "hourly", "occurrence": number} for number in (1, 2)]
    (chunk,) = (one for kind, one in logged if kind == "chunk")
    assert len(world.deliveries(chunk)) == 12
    assert world.api("POST", f"/v1/runs/{chunk}/cancel").ok()["cancelled"]
    assert world.api("GET", f"/v1/runs/{chunk[:-1]}7").status == 404
