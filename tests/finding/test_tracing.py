"""A publisher's traceparent, on reading, at receivers and in the logs."""

import logging

import pytest

from hookledger.engine import logged
from hookledger.model.times import HOUR, MINUTE
from tests.kit.commands import importing
from tests.kit.receivers import Answer
from tests.kit.tenants import key, tenant
from tests.kit.world import event, names

TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736"
TRACE = f"00-{TRACE_ID}-00f067aa0ba902b7-01"
OTHER = f"00-{'1' * 32}-{'2' * 16}-00"


def publish(world, trace=TRACE, **fields):
    return world.api("POST", "/v1/events", event(**fields), headers={"traceparent": trace})


def remind(world, trace=TRACE, **fields):
    body = {"due_at": world.in_(MINUTE), "type": "t", "data": {}, "subscriber": "a", **fields}
    return world.api("PUT", "/v1/reminders/r", body, headers={"traceparent": trace})


def traces(world, name="a"):
    return [
        [value for header, value in post.headers.items() if header.lower() == "traceparent"]
        for post in world.receivers.to(name)
    ]


@pytest.fixture
def about(caplog):
    caplog.set_level(logging.INFO, "hookledger")
    return lambda kind: [line.about for line in caplog.records if line.msg == kind and hasattr(line, "about")]


@pytest.mark.parametrize("others", [0, 12])
def test_it_goes_with_every_attempt_but_never_to_a_tenant(world, others):
    tenant(world, "acme")
    world.subscribe("a", *names(others))
    world.subscribe("theirs", tenant="acme")
    world.receivers.script("a", 500, Answer(429, retry_after="600"), 200)
    run = publish(world, broadcast=True).ok()
    world.advance(HOUR)
    assert (traces(world), traces(world, "theirs")) == ([[TRACE]] * 3, [[]])
    assert run["traceparent"] == world.run(run["id"])["traceparent"] == TRACE
    assert TRACE_ID not in world.api("GET", f"/v1/runs/{run['id']}", bearer=key(world, tenant="acme")).text


def test_a_repeat_with_another_is_the_same_event_and_changes_no_reminder(world):
    world.subscribe("a")
    first, reminder = publish(world).ok(), remind(world).ok()
    again, same = publish(world, OTHER), remind(world, OTHER)
    assert (again.status, again.json["id"], again.json["traceparent"]) == (200, first["id"], TRACE)
    assert (same.status, same.json["webhook_id"], same.json["traceparent"]) == (
        200,
        reminder["webhook_id"],
        TRACE,
    )


def test_a_move_keeps_a_reminders_trace_and_new_content_brings_its_own(world):
    world.subscribe("a")
    remind(world).ok()
    assert world.api("POST", "/v1/reminders/r/move", {"due_at": world.in_(HOUR)}).ok()["traceparent"] == TRACE
    assert remind(world, OTHER, data=1).ok()["traceparent"] == OTHER
    world.advance(HOUR)
    assert traces(world) == [[OTHER]]


def test_each_occurrence_of_a_series_has_it(world):
    world.subscribe("a")
    world.receivers.script("a", 500, 200)
    remind(world, repeat={"unit": "minute", "count": 2}).ok()
    world.advance(HOUR)
    assert traces(world) == [[TRACE]] * 3
    assert [one["traceparent"] for one in world.listed("/v1/reminders/r/occurrences")] == [TRACE] * 2


def test_a_tenants_key_is_shown_it_nowhere(world):
    tenant(world, "acme")
    world.subscribe("a", tenant="acme")
    run, bearer = publish(world, tenant="acme").ok()["id"], key(world, tenant="acme")
    remind(world, repeat={"unit": "minute", "count": 2}).ok()
    world.advance(HOUR)
    for path in ("runs", f"runs/{run}", "reminders", "reminders/r", "reminders/r/occurrences"):
        assert TRACE_ID in world.api("GET", f"/v1/{path}").text
        assert TRACE_ID not in str(world.api("GET", f"/v1/{path}", bearer=bearer).ok())


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        (f" {TRACE}\t", TRACE),
        (f"cc{TRACE[2:]}-more", f"cc{TRACE[2:]}-more"),
        *(
            (one, None)
            for one in ("", "x", TRACE.upper(), f"ff{TRACE[2:]}", f"{TRACE}-more", f"{TRACE},{OTHER}")
        ),
        *((one, None) for one in (f"{TRACE}\n", f"cc{TRACE[2:]}-\r\nx: y", 7, None, {"a": 1})),
        (TRACE.replace(TRACE_ID, "0" * 32), None),
        (TRACE.replace("00f067aa0ba902b7", "0" * 16), None),
    ],
    ids=str,
)
def test_one_that_is_not_valid_is_ignored(world, given, kept):
    assert world.run(world.send(traceparent=given))["traceparent"] == kept
    assert publish(world, str(given), version=2).ok()["traceparent"] == kept


def test_an_item_of_a_batch_has_its_own_or_else_the_requests(world):
    world.subscribe("a")
    headers, reminder = (
        {"traceparent": OTHER},
        {"due_at": world.in_(0), "type": "t", "data": 1, "subscriber": "a"},
    )
    events = [event(traceparent=TRACE), event(version=2)]
    results = world.api("POST", "/v1/events/batch", {"events": events}, headers=headers).ok()["items"]
    assert [world.run(one["id"])["traceparent"] for one in results] == [TRACE, OTHER]
    reminders = [reminder | {"id": "r", "traceparent": TRACE}, reminder | {"id": "s"}]
    world.api("POST", "/v1/reminders/batch", {"reminders": reminders}).ok()
    assert [world.reminder(one)["traceparent"] for one in "rs"] == [TRACE, None]


def test_it_takes_the_place_of_a_subscribers_own_header_but_not_of_a_signature(world):
    world.subscribe("a", headers={"TraceParent": OTHER})
    world.subscribe("b", legacy_signature={"header": "Traceparent", "scheme": "sha256=hex", "secret": "s"})
    publish(world).ok()
    world.drain()
    world.send(version=2)
    world.drain()
    assert traces(world) == [[TRACE], [OTHER]]
    assert [value[:7] for (value,) in traces(world, "b")] == ["sha256="] * 2


def test_it_is_imported_and_rows_that_differ_only_in_it_are_one(world, tmp_path):
    world.subscribe("a")
    with importing(world, tmp_path) as run:
        run("runs import --topic t --type t", f"key,traceparent\nk,{TRACE}\nk,{OTHER}\n").ok()
        run(
            "reminders import", f"id,subscriber,type,due_at,traceparent\nr,a,t,2090-01-01T00:00Z,{TRACE}\n"
        ).ok()
    assert [one["traceparent"] for path in ("runs", "reminders") for one in world.listed(f"/v1/{path}")] == [
        TRACE
    ] * 2


@pytest.mark.parametrize("others", [0, 12])
def test_log_lines_name_the_run_its_tenant_and_its_trace(world, about, others):
    tenant(world, "acme")
    world.subscribe("a", *names(others), tenant="acme")
    world.receivers.script("a", 500, 200)
    run = publish(world, tenant="acme").ok()["id"]
    world.advance(HOUR)
    world.run(run)
    named = [{"run": run, "tenant": "acme", "trace_id": TRACE_ID}]
    assert about("api") == [named] * 2
    for kind in ("chunk", "backlog", *["run"] * bool(others)):
        assert named in about(kind), kind


def test_log_lines_name_a_reminder_and_a_tenants_key(world, about, caplog):
    tenant(world, "acme")
    world.subscribe("a", tenant="acme")
    world.receivers.script("a", 500, 200)
    remind(world).ok()
    world.advance(HOUR)
    for kind in ("api", "reminder", "backlog"):
        assert [{"reminder": "r", "tenant": "acme", "trace_id": TRACE_ID}] in about(kind), kind
    world.api("GET", "/v1/subscribers", bearer=key(world, tenant="acme")).ok()
    assert caplog.records[-1].tenant == "acme"


def test_a_line_names_only_so_many(world, caplog, monkeypatch):
    monkeypatch.setattr(logged, "MOST_NAMED", 2)
    caplog.set_level(logging.INFO, "hookledger")
    world.api("POST", "/v1/events/batch", {"events": [event(version=n) for n in range(3)]}).ok()
    assert (len(caplog.records[-1].about), caplog.records[-1].about_is_cut) == (2, True)
