"""The API's contract, and that bad input is named and stores nothing."""

import json

import pytest

from hookledger.handlers.api.app import ROUTES
from hookledger.model import limits
from hookledger.model.times import DAY
from tests.kit import dynamo
from tests.kit.processes import ROOT
from tests.kit.world import event, names

SUBSCRIBER = {"url": "https://h.test/a", "topics": ["shipments"]}
REMINDER = {"due_at": "2031-01-01T00:00:00Z", "type": "t", "data": {}, "url": "https://h.test/a"}
SECRET = "whsec_" + "A" * 32


def test_a_secret_is_shown_at_creation_and_header_values_never(world):
    made = world.api("PUT", "/v1/subscribers/a", SUBSCRIBER | {"headers": {"Authorization": "Basic x"}})
    assert (made.status, made.json["secret"][:6]) == (201, "whsec_")
    again = world.api("PUT", "/v1/subscribers/a", {"secret": SECRET})
    assert again.status == 200
    for seen in [again.json, world.api("GET", "/v1/subscribers/a").ok(), *world.listed("/v1/subscribers")]:
        assert seen == {name: value for name, value in made.json.items() if name != "secret"}
        assert seen["headers"] == {"Authorization": "********"}
    assert world.api("GET", "/v1/subscribers/a/secret").ok()["secret"] == made.json["secret"]


def test_omitted_fields_keep_their_values_and_null_clears(world):
    world.subscribe("a", keys=["k"], event_types=["t"], status="disabled", headers={"X-A": "1"})
    kept = world.api("PUT", "/v1/subscribers/a", {"url": "https://h0.test/new"}).ok()
    assert [kept[name] for name in ("keys", "event_types", "status")] == [["k"], ["t"], "disabled"]
    cleared = world.api("PUT", "/v1/subscribers/a", {"keys": None, "headers": None}).ok()
    assert [cleared[name] for name in ("keys", "event_types", "headers")] == [None, ["t"], {}]


def test_a_batch_gives_a_result_for_each_and_stores_the_good_ones(world):
    world.subscribe("old")
    items = [
        {"id": "new", **SUBSCRIBER},
        {"id": "old"},
        {"id": "bad", "url": "ftp://x"},
        {"id": "new"},
        7,
        {"id": "bare"},
    ]
    results = world.api("POST", "/v1/subscribers/batch", {"subscribers": items}).ok()["items"]
    assert [(r["id"], r["status"], r["error"] and r["error"]["errors"][0]["field"]) for r in results] == [
        ("new", 201, None),
        ("old", 200, None),
        ("bad", 422, "url"),
        ("new", 409, "id"),
        (None, 422, "item"),
        ("bare", 422, "url"),
    ]
    assert [bool(result["secret"]) for result in results[:2]] == [True, False]
    assert [one["id"] for one in world.listed("/v1/subscribers")] == ["new", "old"]


@pytest.mark.parametrize(
    "name", ["007", "a b", "user@example.com", "50%", "%41", "é日本", "<b>&?#", "batch", "x" * 128]
)
def test_an_id_is_any_printable_text(world, name):
    path = "/v1/subscribers/" + "".join(f"%{byte:02X}" for byte in name.encode())
    assert world.api("PUT", path, SUBSCRIBER).ok()["id"] == name
    run = world.send()
    world.drain()
    assert world.deliveries(run, subscriber=name)[name]["state"] == "accepted"
    assert world.api("DELETE", path).status == 200
    assert world.api("GET", path).status == 404


@pytest.mark.parametrize("limit", [1, 7, 30, 500])
def test_every_list_pages_to_its_end_without_gaps_or_repeats(make_world, limit):
    world = make_world(chunk_size=2)
    world.subscribe(*names(30))
    for failing in names(30)[::9]:
        world.receivers.script(failing, 410)
    runs = []
    for version in range(5):
        runs.insert(0, world.send(version=version, key=f"SHP-{version % 2}"))
        world.drain()

    def listed(path, field, **query):
        return [item[field] for item in world.listed(path, limit=limit, **query)]

    assert listed("/v1/subscribers", "id") == names(30)
    assert listed("/v1/runs", "id") == listed("/v1/runs", "id", topic="shipments", state="finished") == runs
    assert listed("/v1/runs", "id", key="SHP-1") == runs[1::2]
    assert (
        listed("/v1/runs", "id", key="SHP-1", topic="other")
        == listed("/v1/runs", "id", state="running")
        == []
    )
    assert listed(f"/v1/runs/{runs[-1]}/deliveries", "subscriber") == names(30)
    assert listed(f"/v1/runs/{runs[-1]}/deliveries", "subscriber", state="failed") == names(30)[::9]
    assert listed(f"/v1/runs/{runs[-1]}/deliveries", "subscriber", chunk=3) == names(8)[6:]
    assert listed("/v1/subscribers/s00001/attempts", "run") == runs


def test_a_cursor_works_only_unchanged_on_its_own_list(world):
    world.subscribe("a", "b")
    cursor = world.api("GET", "/v1/subscribers", limit=1).ok()["next_cursor"]
    for path, forged in [("/v1/subscribers", c) for c in ("x", "Yg." + cursor[3:], cursor[:-1], "é.é")] + [
        ("/v1/runs", cursor)
    ]:
        response = world.api("GET", path, cursor=forged)
        assert (response.status, response.json["errors"][0]["field"]) == (422, "cursor")


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


def put_subscriber(**fields):
    return "PUT", "/v1/subscribers/a", SUBSCRIBER | fields


def put_reminder(**fields):
    return "PUT", "/v1/reminders/r", REMINDER | fields


def post_event(**fields):
    return "POST", "/v1/events", event(**fields)


BAD = [
    (("POST", "/v1/events", b"{"), 400, "body", "truncated"),
    (("POST", "/v1/events", b'{"data": NaN}'), 400, "body", "malformed"),
    (("POST", "/v1/events", b'{"key": "\xff"}'), 400, "body", "UTF-8"),
    (("POST", "/v1/events", b'{"key": "\\ud800"}'), 400, "body", ""),
    (("POST", "/v1/events", b"[" * 1_000_000), 400, "body", "nested"),
    (("POST", "/v1/events", b"[]"), 422, "body", "object"),
    (("POST", "/v1/events", b""), 422, "topic", "required"),
    (post_event(verison=2), 422, "verison", "not a known field"),
    (post_event(version="7"), 422, "version", "integer"),
    (post_event(version=True), 422, "version", "integer"),
    (post_event(version=1.5), 422, "version", "integer"),
    (post_event(version=-1), 422, "version", "0"),
    (post_event(version=2**53), 422, "version", "9007199254740991"),
    (post_event(key=""), 422, "key", "at least 1"),
    (post_event(key="é" * 65), 422, "key", "128 bytes"),
    (post_event(key="a\x1fb"), 422, "key", "control"),
    (post_event(topic=" shipments"), 422, "topic", "space"),
    (post_event(data="x" * limits.DATA_BYTES), 413, "data", "256 KiB"),
    (post_event(data=nested(65)), 422, "data", "64 deep"),
    (post_event(shadow="yes"), 422, "shadow", "boolean"),
    (post_event(guarantee="exactly_once"), 422, "guarantee", "at_most_once"),
    (post_event(cohort={}), 422, "cohort", "either"),
    (post_event(cohort={"percent": 0}), 422, "cohort.percent", "1"),
    (post_event(deliver_at="2031-01-02T00:00Z", expires_at="2031-01-01T00:00Z"), 422, "expires_at", "after"),
    (("PUT", "/v1/subscribers/a", {"topics": []}), 422, "url", "required"),
    (("PUT", "/v1/subscribers/" + "x" * 129, SUBSCRIBER), 422, "id", "128"),
    (("PUT", "/v1/subscribers/a%2Fb", SUBSCRIBER), 422, "id", "slash"),
    (("PUT", "/v1/subscribers/%FF", SUBSCRIBER), 422, "id", "UTF-8"),
    (put_subscriber(url="http://h.test/"), 422, "url", "https"),
    (put_subscriber(url="h.test"), 422, "url", "https://"),
    (put_subscriber(url="https://"), 422, "url", "valid"),
    (put_subscriber(url="https://me:pw@h.test/"), 422, "url", "password"),
    (put_subscriber(url="https://h.test/a\r\nX: y"), 422, "url", "control"),
    (put_subscriber(url="https://0x7f.1/"), 422, "url", "public"),
    (put_subscriber(url="https://[::ffff:127.0.0.1]/"), 422, "url", "public"),
    (put_subscriber(url="https://h.test/" + "x" * 2048), 422, "url", "2048"),
    (put_subscriber(topics="shipments"), 422, "topics", "array"),
    (put_subscriber(topics=names(41)), 422, "topics", "40"),
    (put_subscriber(topics=names(2), keys=names(501)), 422, "keys", "1000"),
    (put_subscriber(keys=[]), 422, "keys", "ambiguous"),
    (put_subscriber(secret="hunter2"), 422, "secret", "whsec_"),
    (put_subscriber(secret="whsec_c2hvcnQ="), 422, "secret", "24 to 64"),
    (put_subscriber(headers={"Webhook-Id": "x"}), 422, "headers", "reserved"),
    (put_subscriber(headers={"Host": "x"}), 422, "headers", "reserved"),
    (put_subscriber(headers={"X A": "x"}), 422, "headers", "name"),
    (put_subscriber(headers={"X-A": "x\r\nY: z"}), 422, "headers", "printable"),
    (put_subscriber(headers={"X-A": "x\n"}), 422, "headers", "printable"),
    (put_subscriber(headers={"X-A": "é"}), 422, "headers", "ASCII"),
    (put_subscriber(headers={"X-A": "1", "x-a": "2"}), 422, "headers", "case"),
    (put_subscriber(headers={"X-A": "********"}), 422, "headers", "mask"),
    (put_subscriber(headers={f"X-{n}": "x" * 3000 for n in range(3)}), 422, "headers", "8192"),
    (("POST", "/v1/subscribers/batch", {"subscribers": [{}] * 501}), 422, "subscribers", "500"),
    (put_reminder(subscriber="a"), 422, "subscriber", "either"),
    (put_reminder(url=None, subscriber="nobody"), 422, "subscriber", "no subscriber"),
    (put_reminder(due_at="2031-01-01T00:00:00"), 422, "due_at", "timezone"),
    (put_reminder(due_at="01/02/2031"), 422, "due_at", "RFC 3339"),
    (put_reminder(due_at="2031-02-30T00:00:00Z"), 422, "due_at", "real time"),
    (put_reminder(due_at="9999-12-31T23:59:59-23:00"), 422, "due_at", "100 years"),
    (put_reminder(due_at=1900000000), 422, "due_at", "string"),
    (put_reminder(due_at="2030-03-17T16:46:00Z"), 422, "due_at", "allow_past"),
    (put_reminder(due_at="2031-03-30T02:30", timezone="Europe/Berlin"), 422, "due_at", "does not exist"),
    (put_reminder(due_at="2031-10-26T02:30", timezone="Europe/Berlin"), 422, "due_at", "twice"),
    (put_reminder(timezone="../../etc/passwd"), 422, "timezone", "IANA"),
    (put_reminder(timezone="__init__/x"), 422, "timezone", "IANA"),
    (
        post_event(cohort={"subscribers": [f"{n}".rjust(128, '"') for n in range(999)]}),
        422,
        "cohort.subscribers",
        "bytes",
    ),
    *(
        (put_reminder(due_at="2031-07-21T09:00", timezone=zone), 422, "timezone", "abbreviation")
        for zone in ["EST", "MST", "HST", "CET", "EET", "WET", "MET", "CST", "BST", "CEST", "est", "EST5EDT"]
    ),
    (put_reminder(timezone="Factory"), 422, "timezone", "IANA"),
    (put_reminder(timezone="Europe"), 422, "timezone", "IANA"),
    (put_reminder(expires_at="2031-01-01T00:00:00Z"), 422, "expires_at", "after"),
    (("POST", "/v1/runs/nope/redrive", {}), 404, "id", "no run"),
    (("POST", "/v1/runs/nope/redrive", {"states": ["accepted"]}), 422, "states.0", "failed"),
    (("POST", "/v1/pause", {"for": 5}), 422, "for", "not a known field"),
    (("GET", "/v1/nothing", None), 404, "path", "no such route"),
    (("DELETE", "/v1/runs", None), 405, "method", "GET"),
]


@pytest.mark.parametrize(("request_", "status", "field", "cause"), BAD, ids=[f"{b[2]} {b[3]}" for b in BAD])
def test_bad_input_names_the_field_and_the_cause_and_stores_nothing(world, request_, status, field, cause):
    response = world.api(*request_)
    assert (response.status, response.json["status"]) == (status, status)
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json["errors"][0]["field"] == field
    assert cause in response.json["errors"][0]["cause"]
    assert (world.items(), world.published) == ([], [])


@pytest.mark.parametrize(
    "query", [{"limit": 0}, {"limit": 501}, {"limit": "x"}, {"state": "lost"}, {"stat": "x"}]
)
def test_a_bad_query_is_named(world, query):
    response = world.api("GET", "/v1/runs", **query)
    assert (response.status, response.json["errors"][0]["field"]) == (422, *query)


def test_input_at_the_limits_is_delivered(world):
    world.subscribe("x" * 128, topics=names(40), event_types=[f"{n:0128d}" for n in range(100)])
    data = "x" * (limits.DATA_BYTES - 2)
    for version, payload in [(0, nested(64)), (limits.MAX_VERSION, data)]:
        world.send(topic="s00039", key="é" * 64, version=version, type="0" * 128, data=payload)
    world.drain()
    assert [post.body["data"] for post in world.receivers.posts] == [nested(64), data]


def test_a_body_saved_with_a_byte_order_mark_is_read_as_without(world):
    assert (
        world.api("POST", "/v1/events", b"\xef\xbb\xbf" + json.dumps(event()).encode() + b"\r\n").status
        == 202
    )
    assert world.api("POST", "/v1/events", event()).status == 200


def test_a_ledger_that_does_not_answer_is_a_503_to_retry(world):
    def down(name, apply, request):
        raise dynamo.error("InternalServerError")

    with world.watching(down):
        response = world.api("POST", "/v1/events", event())
    assert (response.status, response.headers["retry-after"]) == (503, "1")


def test_the_openapi_document_needs_no_key_and_has_every_route(world):
    document = world.api("GET", "/openapi.json", bearer="").ok()
    described = {
        operation["operationId"] for path in document["paths"].values() for operation in path.values()
    }
    assert described == {route.function.__name__ for route in ROUTES}


def test_every_item_bears_the_format_and_only_subscribers_and_system_state_last_for_ever(world):
    world.subscribe("a")
    world.send()
    world.remind("r", DAY)
    world.tick()
    world.settle()
    assert {item["fmt"]["N"] for item in world.items()} == {"1"}
    lasting = {item["pk"]["S"].partition("#")[0] for item in world.items() if "purge_s" not in item}
    assert lasting == {"subscriber", "topic", "system"}


def test_a_batch_that_needs_more_time_than_a_request_has_makes_progress_and_leaves_no_orphans(world):
    world.subscribe(*names(6), keys=names(1000))
    world.ledger_ms = 150
    batch = {"subscribers": [{"id": name, "topics": ["other"]} for name in names(6)]}
    rounds = [
        [
            result["status"] for result in world.api("POST", "/v1/subscribers/batch", batch).ok()["items"]
        ].count(429)
        for _ in range(3)
    ]
    assert rounds == [4, 2, 0]
    assert sum(item["pk"]["S"].startswith("topic#") for item in world.items()) == 6000


def test_a_page_stays_under_what_lambda_can_answer(world):
    world.subscribe(*names(250), topics=[], event_types=[f"{n}".rjust(128, '"') for n in range(100)])
    first = world.api("GET", "/v1/subscribers", limit=500)
    assert len(json.dumps(first.text)) < 6_000_000
    assert [one["id"] for one in world.listed("/v1/subscribers", limit=500)] == names(250)


def test_the_committed_openapi_file_is_current(world):
    committed = json.loads((ROOT / "docs/openapi.json").read_text())
    assert committed == world.api("GET", "/openapi.json").ok(), "run `make openapi`"


def test_the_console_is_served_without_a_key_under_a_strict_policy_and_nothing_else_is(world):
    page = world.api("GET", "/console/", bearer="")
    assert (page.status, "unsafe" in page.headers["content-security-policy"]) == (200, False)
    assert world.api("GET", "/console", bearer="").headers["location"] == "/console/"
    paths = ["../console.py", "%2e%2e/console.py", "vendor/README.md", "/etc/passwd"]
    assert {world.api("GET", f"/console/{path}", bearer="").status for path in paths} == {404}
    assert world.requests == []
