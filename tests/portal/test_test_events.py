"""A test event is one attempt at one subscriber, which is not owed it afterwards."""

import pytest
from standardwebhooks import Webhook

from hookledger.model.times import HOUR, MINUTE, SECOND, to_datetime
from tests.kit.calls import ACCEPTED, backlog, put, put_type, refusal, send_test, subscriber
from tests.kit.receivers import HANGS, REFUSED, Answer
from tests.kit.tenants import key, tenant


def health(world):
    return world.api("GET", "/v1/subscribers/a").ok()["health"]


def test_the_example_goes_signed_and_marked_to_that_subscriber_whatever_it_follows(world):
    secret = world.subscribe("a", event_types=["other"])["a"]
    world.subscribe("b", topics=["shipments", "test"])
    world.api("PUT", "/v1/event-types/order.paid", b'{"description": "", "example": {"total":  9.90}}').ok()
    answer = send_test(world, type="order.paid")
    world.drain()
    run, (post,) = answer.json, world.receivers.posts
    assert (answer.status, run["test"], run["addressee"], run["copy_of"]) == (202, True, "a", None)
    assert (post.subscriber, post.webhook_id) == ("a", run["webhook_id"])
    assert (post.body["type"], post.body["topic"], post.body["test"]) == ("order.paid", "test", True)
    assert post.raw.endswith(b'"data":{"total":  9.90}}')
    at = to_datetime(int(post.headers["webhook-timestamp"]) * SECOND)
    assert post.headers["webhook-signature"] == Webhook(secret).sign(post.webhook_id, at, post.raw.decode())
    assert world.outcomes(run["id"]) == {"a": ACCEPTED}


def test_it_needs_no_type_and_each_has_a_key_of_its_own(world):
    world.subscribe("a")
    send_test(world).ok()
    world.api("POST", "/v1/subscribers/a/test").ok()
    world.send()
    world.drain()
    first, second, event = (post.body for post in world.receivers.posts)
    assert (first["type"], first["key"] != second["key"], "test" in event) == ("webhook.test", True, False)


@pytest.mark.parametrize(
    "answer", [Answer(500), Answer(429), Answer(503, retry_after="5"), REFUSED, HANGS], ids=str
)
def test_a_failure_is_not_retried_owed_or_reported(world, answer):
    world.subscribe("a")
    world.subscribe("ops", topics=["hookledger"], host="ops.test")
    world.receivers.script("a", answer, 200)
    run = send_test(world).ok()["id"]
    world.settle()
    assert world.api("POST", "/v1/subscribers/a/redrive", {"dry_run": True}).ok()["count"] == 0
    delivery = world.deliveries(run)["a"]
    assert (delivery["state"], delivery["attempts"]) == ("failed", 1)
    assert (backlog(world), world.listed("/v1/subscribers/a/deliveries")) == ({}, [])
    assert world.receivers.to("ops") == []


def test_a_429_from_a_receiver_that_accepts_other_deliveries_is_not_retried_either(world):
    world.subscribe("a")
    world.receivers.script("a", 200, 429, 200)
    world.send()
    world.drain()
    run = send_test(world).ok()["id"]
    world.settle()
    assert (world.outcomes(run), world.posts()) == ({"a": ("failed", "http_429")}, {"a": 2})


def test_it_passes_an_outage_and_its_success_catches_the_subscriber_up(world):
    world.subscribe("a")
    world.receivers.script("a", 503)
    for version in range(30):
        world.send(version=version)
        world.advance(3 * SECOND)
    waiting = world.send(version=30)
    world.drain()
    assert (health(world), world.deliveries(waiting)["a"]["waiting_for"]) == ("held", "outage")
    failed = send_test(world).ok()["id"]
    world.drain()
    assert (world.outcomes(failed), health(world)) == ({"a": ("failed", "http_503")}, "held")
    world.receivers.script("a", 200)
    passed = send_test(world).ok()["id"]
    world.drain()
    assert (world.outcomes(passed), health(world)) == ({"a": ACCEPTED}, "ok")
    world.advance(MINUTE)
    assert (world.outcomes(waiting), backlog(world)) == ({"a": ACCEPTED}, {})


def test_it_waits_for_a_retry_after(world):
    world.subscribe("a")
    world.receivers.script("a", Answer(429, retry_after="600"), 200)
    world.send()
    world.drain()
    run = send_test(world).ok()["id"]
    world.advance(9 * MINUTE)
    assert (world.deliveries(run)["a"]["waiting_for"], world.posts()) == ("retry_after", {"a": 1})
    assert backlog(world) == {"pending": 1}
    world.advance(5 * MINUTE)
    assert world.outcomes(run) == {"a": ACCEPTED}


def test_it_keeps_to_the_rate_limit(world):
    world.subscribe("a", rate_limit=0.1)
    for _ in range(4):
        send_test(world).ok()
    world.advance(5 * MINUTE)
    times = [post.at for post in world.receivers.posts]
    assert (len(times), times[-1] - times[0] >= 20 * SECOND) == (4, True)


def test_it_waits_while_sending_is_paused(world):
    world.subscribe("a")
    world.api("POST", "/v1/pause").ok()
    run = send_test(world).ok()["id"]
    world.advance(HOUR)
    assert world.posts() == {}
    world.api("POST", "/v1/resume").ok()
    world.advance(HOUR)
    assert world.outcomes(run) == {"a": ACCEPTED}


def test_it_counts_for_health(world):
    world.subscribe("a")
    world.receivers.script("a", 500, 200, 410)
    seen = []
    for _ in range(3):
        send_test(world).ok()
        world.advance(MINUTE)
        seen.append(health(world))
    assert (seen, subscriber(world, "a")) == (["failing", "ok", "failing"], ("disabled", "gone"))


def test_a_repeat_with_its_key_sends_nothing_even_once_the_subscriber_is_disabled(world):
    world.subscribe("a", "b")
    put_type(world, "t").ok()
    first = send_test(world, key="k").ok()
    others = [send_test(world, key="l"), send_test(world, "b", key="k"), send_test(world, key="k", type="t")]
    world.drain()
    put(world, {"status": "disabled"}).ok()
    repeat = send_test(world, key="k")
    assert (repeat.status, repeat.json["webhook_id"]) == (200, first["webhook_id"])
    world.settle()
    assert ([one.status for one in others], world.posts()) == ([202] * 3, {"a": 3, "b": 1})


def test_a_repeat_is_known_even_once_its_type_has_left_the_catalogue(world):
    world.subscribe("a")
    put_type(world, "t").ok()
    first = send_test(world, key="k", type="t").ok()
    world.api("DELETE", "/v1/event-types/t").ok()
    assert send_test(world, key="k", type="t").ok()["id"] == first["id"]
    assert refusal(send_test(world, key="l", type="t")) == (422, "type")


def test_a_new_subscriber_with_the_id_gets_neither_the_old_ones_test_nor_its_key(world):
    world.subscribe("a")
    old = send_test(world, key="k").ok()["id"]
    world.api("DELETE", "/v1/subscribers/a").ok()
    world.subscribe("a")
    new = send_test(world, key="k").ok()["id"]
    world.drain()
    assert [world.outcomes(run)["a"] for run in (old, new)] == [("skipped", "deleted"), ACCEPTED]


def test_what_cannot_be_sent_is_refused_and_stores_no_run(world):
    world.subscribe("a")
    world.subscribe("off", status="disabled")
    assert refusal(send_test(world, "nobody")) == (404, "id")
    assert refusal(send_test(world, "off")) == (409, "id")
    assert refusal(send_test(world, type="unlisted")) == (422, "type")
    assert {refusal(send_test(world, key=one)) for one in ("", "k" * 256)} == {(422, "Idempotency-Key")}
    assert world.listed("/v1/runs") == []


def test_it_belongs_to_the_subscribers_tenant(world):
    for name in ("acme", "bolt"):
        tenant(world, name)
    world.subscribe("a", tenant="acme")
    run = send_test(world).ok()
    own, other = (key(world, tenant=name) for name in ("acme", "bolt"))
    assert run["tenant"] == "acme"
    assert [world.api("GET", f"/v1/runs/{run['id']}", bearer=one).status for one in (own, other)] == [
        200,
        404,
    ]
    assert refusal(send_test(world, bearer=other)) == (404, "id")
