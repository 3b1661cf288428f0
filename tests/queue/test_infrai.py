"""The Infrai adapter over HTTP, and the stand-in's own rules."""

import json
import secrets
from random import Random

import pytest

from hookledger.adapters.aws import Keyring
from hookledger.adapters.infrai import InfraiError, InfraiQueue
from hookledger.adapters.infrai_setup import Made, Setup
from hookledger.local.infrai import Dialect
from hookledger.local.server import HttpResponse, serving
from hookledger.local.stack import LocalSecrets
from hookledger.model.errors import PublishError
from hookledger.model.message import Message, unpack
from hookledger.model.times import DAY, MINUTE, SECOND
from tests.kit.infrai import infrai_bench

HINT = Message("run", ("run_1",))


@pytest.fixture
def bench():
    with infrai_bench() as bench:
        bench.api.call("POST", "/queue/create", {"name": "dead"}, idempotency_key="1")
        bench.api.call(
            "POST",
            "/queue/create",
            {"name": "q", "dead_letter_queue": "dead", "max_retries": 1},
            idempotency_key="2",
        )
        bench.requests.clear()
        bench.secrets = LocalSecrets(bench.clock)
        bench.secrets.rings["infrai"] = Keyring("key")
        bench.queue = InfraiQueue(bench.http, "q", bench.secrets, bench.clock, Random(0))
        bench.courier = bench.stand_in.courier
        yield bench


def test_a_publish_has_the_documented_body_and_a_new_key_each_time(bench):
    bench.queue.publish(HINT, 604_800)
    bench.queue.publish(HINT, 604_800)
    first, second = bench.bodies()
    request = bench.requests[0]
    assert (request.method, request.path, request.headers["authorization"]) == (
        "POST",
        "/v1/queue/publish",
        "Bearer key",
    )
    assert set(first) == {"queue", "payload", "delay_seconds", "idempotency_key"}
    assert (first["queue"], first["delay_seconds"]) == ("q", 604_800)
    assert unpack(first["payload"], bench.secrets.keys("message")) == HINT
    assert first["idempotency_key"] != second["idempotency_key"]


def call_that_is_retried(bench):
    """As set-up makes them. The queue itself tries once."""
    bench.api.call("POST", "/queue/publish", {"queue": "q", "payload": {}}, idempotency_key="k")


def test_429_and_503_are_retried_with_the_same_bytes_after_retry_after(bench):
    bench.stand_in.refusals += [(429, "2"), (503, "1")]
    began = bench.clock.now()
    call_that_is_retried(bench)
    assert (len(bench.requests), len({request.body for request in bench.requests})) == (3, 1)
    assert (bench.clock.now() - began, bench.courier.published) == (3 * SECOND, 1)


def test_a_lost_answer_is_retried_and_queues_one_message(bench):
    bench.lose_answers = 1
    call_that_is_retried(bench)
    assert (len(bench.requests), bench.courier.published) == (2, 1)


@pytest.mark.parametrize(("refusals", "tries"), [([(503, "")] * 9, 3), ([(429, "60")], 1)])
def test_retries_are_bounded_by_count_and_by_time(bench, refusals, tries):
    bench.stand_in.refusals += refusals
    with pytest.raises(InfraiError):
        call_that_is_retried(bench)
    assert len(bench.requests) == tries


@pytest.mark.parametrize("status", [400, 401, 402, 403, 404, 409, 500])
def test_any_other_refusal_is_not_retried_and_carries_infrais_own_error(bench, status):
    bench.stand_in.refusals.append((status, ""))
    with pytest.raises(InfraiError, match=rf"answered {status}: .*as arranged.*request req_") as raised:
        call_that_is_retried(bench)
    assert (len(bench.requests), raised.value.body["message"]) == (1, "as arranged")


@pytest.mark.parametrize("answer", [b'{"ok": false, "error": {"code": "X"}}', b"<html>", b"[]"])
def test_a_200_that_is_not_an_ok_envelope_is_an_error(bench, answer):
    with serving(lambda _: HttpResponse(200, answer)) as url, pytest.raises(InfraiError):
        bench.api.call("GET", url)


def test_without_a_key_nothing_is_sent(bench):
    bench.secrets.rings["infrai"] = Keyring()
    with pytest.raises(PublishError, match="Infrai key is not set"):
        bench.queue.publish(HINT, 0)
    assert bench.requests == []


def test_the_stand_in_keeps_the_limits_and_remembers_keys_for_a_day(bench):
    def publish(**fields):
        body = {"queue": "q", "payload": {}, **fields}
        return bench.http.post("/queue/publish", json=body, headers={"authorization": "Bearer key"})

    refused = [
        {"delay_seconds": 604_801},
        {"payload": {"x": "x" * 256_000}},
        {"payload": "text"},
        {"priority": 1},
    ]
    assert [publish(**fields).status_code for fields in refused] == [400] * 4
    assert publish(idempotency_key="k").json()["data"] == publish(idempotency_key="k").json()["data"]
    assert publish(idempotency_key="k", delay_seconds=1).json()["error"]["code"] == "IDEMPOTENCY_CONFLICT"
    bench.clock.sleep(DAY)
    assert (publish(idempotency_key="k", delay_seconds=1).status_code, bench.courier.published) == (200, 2)


def test_the_stand_in_delays_retries_and_dead_letters_and_never_makes_up_a_cron_call(bench):
    calls = []

    def passing(span_ms):
        bench.clock.sleep(span_ms)
        for call in bench.courier.due():
            call(bench.http)
        return [calls.pop(0) for _ in list(calls)]

    with serving(lambda request: calls.append(json.loads(request.body)) or HttpResponse(500)) as url:
        bench.api.call("POST", "/queue/push_subscribe/q", {"queue": "q", "url": url}, idempotency_key="3")
        bench.api.call("POST", "/queue/publish", {"queue": "q", "payload": {"n": 1}, "delay_seconds": 5})
        assert [passing(4 * SECOND), passing(SECOND), passing(SECOND), passing(SECOND)] == [
            [],
            [{"n": 1}],
            [{"n": 1}],
            [],
        ]
        assert bench.courier.queues["dead"].held == [{"n": 1}]

        job = bench.api.call(
            "POST",
            "/cron/create",
            {"cron_expr": "* * * * *", "task": url, "payload": {"t": 1}},
            idempotency_key="4",
        )
        bench.api.call("POST", f"/cron/pause/{job['job_id']}")
        assert passing(MINUTE) + passing(MINUTE) == []
        bench.api.call("POST", f"/cron/resume/{job['job_id']}")
        assert passing(0) + passing(MINUTE) == [{"t": 1}]


@pytest.mark.parametrize("schemas", ["page", "none"])
def test_each_creating_call_has_a_fresh_key_and_each_post_has_a_body(schemas):
    with infrai_bench(Dialect(cron_spelling=2, schemas=schemas)) as bench:
        setup = Setup(
            bench.api, "q", "http://127.0.0.1:1", "token", Made(), lambda _: None, secrets.token_hex
        )
        for step in (setup.connect, setup.disconnect, setup.connect):
            list(step())
        setup.cron("pause")
    posts = [request for request in bench.requests if request.method == "POST"]
    keys = [post.headers.get("idempotency-key") for post in posts[:-1]]
    assert (all(keys), len(set(keys)), posts[-1].body) == (True, len(keys), b"{}")
    assert [one.path for one in bench.requests if "content-type" in one.headers and not one.body] == []
    assert bench.stand_in.courier.queues["q"].urls == [setup.push_url]


def test_a_subscription_whose_answer_is_lost_is_made_once(bench):
    bench.lose_answers = 1
    body = {"queue": "q", "url": "http://127.0.0.1:1"}
    bench.api.call("POST", "/queue/push_subscribe/q", body, idempotency_key="k")
    assert (len(bench.requests), bench.courier.queues["q"].urls) == (2, [body["url"]])


def test_the_stand_in_demands_a_key_to_create_anything(bench):
    calls = {
        "/queue/create": {"name": "other"},
        "/queue/push_subscribe/q": {"queue": "q", "url": "http://127.0.0.1:1"},
        "/cron/create": {"cron_expr": "* * * * *", "task": "http://127.0.0.1:1"},
    }
    for path, body in calls.items():
        with pytest.raises(InfraiError, match=r"400.*IDEMPOTENCY_KEY_REQUIRED"):
            bench.api.call("POST", path, body)


@pytest.mark.parametrize("status", [401, 403])
def test_a_refused_key_is_fetched_again(bench, status):
    class Cached:
        stored = cached = "key"

        def keys(self, name, *, fresh=False):
            self.cached = self.stored if fresh else self.cached
            return [self.cached]

    keys = Cached()
    queue = InfraiQueue(bench.http, "q", keys, bench.clock, Random(0))
    queue.publish(HINT, 0)
    keys.stored, bench.stand_in.keys = "new", {"new"}
    bench.stand_in.refusals.append((status, ""))
    with pytest.raises(InfraiError, match=f"answered {status}"):
        queue.publish(HINT, 0)
    queue.publish(HINT, 0)
    assert bench.courier.published == 2
