"""What a job's request may ask for, who sees the job, and a death at any point."""

import contextlib
import itertools
from collections import Counter

import pytest

from hookledger.engine.jobs import sweep
from hookledger.model.times import HOUR, MINUTE, SECOND
from tests.guarantees.test_crash_sweep import Death
from tests.jobs.calls import ask, job
from tests.kit.tenants import key, tenant
from tests.kit.world import Killed, event

LATER = "2099-01-01T00:00:00Z"


@pytest.mark.parametrize(
    ("action", "fields", "status", "field"),
    [
        ("cancel", {"since": None}, 422, "since"),
        ("cancel", {"since": LATER}, 422, "since"),
        ("cancel", {"since": "2030-01-02T00:00:00Z", "until": "2030-01-01T00:00:00Z"}, 422, "until"),
        ("cancel", {"since": "2030-01-01T00:00:00Z", "until": "2030-01-01T00:00:00Z"}, 422, "until"),
        *(("cancel", {name: ""}, 422, name) for name in ("topic", "type", "key", "tenant")),
        ("cancel", {"tenant": "nobody"}, 422, "tenant"),
        ("cancel", {"subscriber": "a"}, 422, "subscriber"),
        ("cancel", {"states": ["failed"]}, 422, "states"),
        ("redrive", {"states": []}, 422, "states"),
        ("redrive", {"include_accepted": True}, 422, "include_accepted"),
        ("redrive", {"subscriber": "a", "tenant": "acme"}, 422, "tenant"),
        ("replay", {}, 422, "subscriber"),
        ("replay", {"subscriber": "nobody"}, 404, "subscriber"),
        ("replay", {"subscriber": "off"}, 409, "subscriber"),
        ("undo", {}, 422, "action"),
    ],
    ids=str,
)
def test_a_wrong_request_is_refused_with_its_field(world, action, fields, status, field):
    tenant(world, "acme")
    world.subscribe("a")
    world.subscribe("off", status="disabled")
    refused = ask(world, action, **fields)
    assert (refused.status, refused.json["errors"][0]["field"]) == (status, field)
    assert world.listed("/v1/jobs") == []


def test_a_count_that_takes_too_long_is_refused_for_a_dry_run_and_made_as_it_goes_for_a_job(
    world, monkeypatch
):
    monkeypatch.setattr(sweep, "PAGE_ITEMS", 1)
    monkeypatch.setattr(sweep, "PAGE_ITEMS_TO_COUNT", 1)
    events = [event(key=f"K{number}", deliver_at=world.in_(HOUR)) for number in range(9)]
    world.api("POST", "/v1/events/batch", {"events": events}).ok()
    world.ledger_ms = 300
    refused, started = ask(world, "cancel", dry_run=True), ask(world, "cancel").ok()
    assert (refused.status, "too many runs to count" in refused.text) == (422, True)
    assert (started["count"], started["count_is_exact"]) == (0, False)
    world.ledger_ms = 0
    world.advance(MINUTE)
    assert job(world, started["id"]) == started | {
        "state": "finished",
        "count": 9,
        "count_is_exact": True,
        "done": 9,
    }


def test_what_a_job_holds_does_not_grow_with_its_size(make_platform, monkeypatch):
    monkeypatch.setattr(sweep, "MOST_IN_HAND", 10)

    def most_in_hand(count):
        world, sizes = make_platform(), []
        world.api("POST", "/v1/events/batch", {"events": [event(key=f"K{n}") for n in range(count)]}).ok()
        world.advance(SECOND)
        world.subscribe("a")
        started = ask(world, "replay", subscriber="a").ok()["id"]
        while job(world, started)["state"] == "running":
            world.advance(200)
            sizes.append(world.ledger.jobs.get(started).progress.in_hand)
        return max(sizes)

    assert most_in_hand(200) == most_in_hand(20) == 10


def test_a_repeat_with_the_same_key_is_the_same_job(world):
    headers = {"idempotency-key": "one"}
    first = ask(world, "cancel", type="bad", headers=headers)
    world.advance(SECOND)
    again = ask(world, "cancel", type="bad", headers=headers)
    assert (first.status, again.status, again.json["id"]) == (202, 200, first.json["id"])
    assert ask(world, "cancel", type="other", headers=headers).status == 409
    tenant(world, "acme")
    for action, first, other in [
        ("cancel", {"tenant": "acme"}, {}),
        ("redrive", {}, {"reasons": ["timeout"]}),
    ]:
        answers = [ask(world, action, headers={"idempotency-key": "two"}, **one) for one in (first, other)]
        assert [one.status for one in answers] == [202, 409]


def test_a_tenants_key_has_only_its_own_jobs_and_cancels_no_events(world):
    for name in ("acme", "bolt"):
        tenant(world, name)
        world.subscribe(f"{name}-1", tenant=name)
    acme, bolt = key(world, tenant="acme"), key(world, tenant="bolt")
    own = ask(world, "redrive", bearer=acme).ok()["id"]
    others = [ask(world, "redrive", bearer=bolt).ok()["id"], ask(world, "cancel", tenant="acme").ok()["id"]]
    assert [one["id"] for one in world.listed("/v1/jobs", bearer=acme)] == [own]
    assert len(world.listed("/v1/jobs", limit=1)) == 3
    for other in others:
        assert world.api("GET", f"/v1/jobs/{other}", bearer=acme).status == 404
        assert world.api("POST", f"/v1/jobs/{other}/cancel", bearer=acme).status == 404
    assert ask(world, "cancel", bearer=acme).status == 403
    assert ask(world, "redrive", tenant="bolt", bearer=acme).status == 404
    assert ask(world, "replay", subscriber="bolt-1", bearer=acme).status == 404


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("action", ["cancel", "redrive", "replay"])
def test_a_death_at_any_effect_leaves_nothing_undone_and_nothing_done_twice(
    make_world, monkeypatch, action, when
):
    monkeypatch.setattr(sweep, "PAGE_ITEMS", 2)
    for number in itertools.count(1):
        world = make_world(retry_schedule=[7200] if action == "cancel" else [])
        world.subscribe("a")
        world.receivers.script("a", 500)
        runs = [world.send(key=f"K{n}") for n in range(3)]
        world.advance(MINUTE)
        world.subscribe("new")
        fields = {"headers": {"idempotency-key": "one"}} | (
            {"subscriber": "new"} if action == "replay" else {}
        )
        death, started = Death(world, number, when), None
        with world.watching(death):
            while started is None:
                with contextlib.suppress(Killed):
                    started = ask(world, action, **fields).ok()
            world.advance(10 * MINUTE)

        (ended,) = world.listed("/v1/jobs")
        assert (ended["state"], ended["count"], ended["done"]) == ("finished", 3, 3), number
        assert world.ledger.system.switch().cancelling == {}
        histories = [world.api("GET", f"/v1/runs/{one}/deliveries/a").ok()["history"] for one in runs]
        kinds = Counter(entry["kind"] for history in histories for entry in history)
        assert (kinds["reopened"], kinds["skipped"]) == (3 * (action == "redrive"), 3 * (action == "cancel"))
        assert len({one.webhook_id for one in world.receivers.to("new")}) == 3 * (action == "replay")
        if death.effects < number:
            break
    assert number > 20
