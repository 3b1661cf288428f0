"""The filters of the lists of runs and of the audit log."""

import pytest

from hookledger.model.times import HOUR, MINUTE
from hookledger.operations import audit, run_reports
from tests.kit.tenants import key, tenant


@pytest.mark.parametrize("limit", [1, 3, 25])
@pytest.mark.parametrize("is_tenants", [False, True])
def test_runs_are_found_by_time_type_and_failure(make_world, monkeypatch, limit, is_tenants):
    monkeypatch.setattr(run_reports, "SIFTED_PAGES", 3)
    world = make_world(retry_schedule=[])
    tenant(world, "acme")
    world.subscribe("a", tenant="acme")
    times, caller = [], {"bearer": key(world, "read", tenant="acme")} if is_tenants else {}
    for number in range(20):
        times.append(world.in_(0))
        world.receivers.script("a", 500 if number % 3 == 0 else 200)
        world.send(tenant="acme", version=number, type="even" if number % 2 == 0 else "odd")
        world.advance(MINUTE)

    def versions(**query):
        return [one["version"] for one in world.listed("/v1/runs", limit=limit, **caller, **query)][::-1]

    assert versions(since=times[5], until=times[8]) == [5, 6, 7]
    assert versions(type="odd") == list(range(1, 20, 2))
    assert versions(has_failures="true") == list(range(0, 20, 3))
    assert versions(has_failures="false", type="even", until=times[9], topic="shipments") == [2, 4, 8]
    assert versions(type="other") == []


@pytest.mark.parametrize("limit", [1, 100])
@pytest.mark.parametrize("most_sifted", [2, 5000])
def test_the_audit_log_is_searched_and_names_a_key_that_was_revoked(world, monkeypatch, limit, most_sifted):
    monkeypatch.setattr(audit, "MOST_SIFTED", most_sifted)
    made = world.api("POST", "/v1/keys", {"name": "deploys", "role": "operate"}).ok()
    world.subscribe("a", "b", "c")
    world.sleep(HOUR)
    since = world.in_(0)
    for name in "abc":
        world.api("GET", f"/v1/subscribers/{name}/secret", bearer=made["key"]).ok()
    world.sleep(HOUR)
    until = world.in_(0)
    world.api("DELETE", f"/v1/keys/{made['id']}").ok()

    def found(**query):
        listed = world.listed("/v1/audit", limit=limit, **query)
        return [(one["key_name"], one["action"], one["target"]) for one in listed]

    secrets = [("deploys", "get_secret", name) for name in "cba"]
    assert found(key=made["id"]) == found(action="get_secret") == found(since=since, until=until) == secrets
    assert found(target="b") == [secrets[1], ("stack", "put_subscribers", "b")]
    assert found(target=made["id"], key="stack", until=until) == [("stack", "create_key", made["id"])]
    assert found(since=until) == [("stack", "revoke_key", made["id"])]


@pytest.mark.parametrize(
    ("path", "query", "field"),
    [
        *((path, {"since": ""}, "since") for path in ("runs", "audit")),
        *(
            (path, {"since": "2030-01-02T00:00Z", "until": "2030-01-01T00:00Z"}, "until")
            for path in ("runs", "audit")
        ),
        *(("runs", {name: ""}, name) for name in ("type", "has_failures")),
        *(("audit", {name: ""}, name) for name in ("key", "action", "target")),
    ],
)
def test_an_empty_or_backwards_filter_is_refused(world, path, query, field):
    answer = world.api("GET", f"/v1/{path}", **query)
    assert (answer.status, answer.json["errors"][0]["field"]) == (422, field)
