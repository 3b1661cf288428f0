"""Attempts to a queue or a bus, through the whole engine."""

import json
import logging
import subprocess
import sys
import threading
from dataclasses import replace

import pytest
from botocore.exceptions import ClientError

from hookledger.adapters import aws_sessions
from hookledger.local.server import HttpResponse
from hookledger.model import limits
from hookledger.model.signing import is_signed
from hookledger.model.times import DAY, HOUR, MINUTE, SECOND
from tests.aws.conftest import A_BUS, NO_SUCH_BUS, as_if_on_aws, aws_error, connect, sts_error
from tests.kit.customer_account import webhook_in
from tests.kit.deployed import client
from tests.kit.sockets import free_port
from tests.kit.tenants import in_table

SEND = {"queue": "SendMessage", "fifo": "SendMessage", "bus": "PutEvents"}
each_kind = pytest.mark.parametrize("kind", ["queue", "bus"])


def failed_entry(code):
    return HttpResponse.json(
        200, {"FailedEntryCount": 1, "Entries": [{"ErrorCode": code, "ErrorMessage": "x"}]}
    )


def subscribed(acme, kind, **fields):
    arn = acme.target(kind)
    return arn, acme.save(arn, **fields).ok()


def outcome(acme, run):
    one = acme.delivery(run)
    return one["state"], one["reason"]


@each_kind
def test_a_webhook_arrives_signed_with_the_subscribers_headers(acme, kind):
    legacy = {"header": "X-Old", "scheme": "hex", "secret": "old-secret"}
    own = {"X-A": "1", "x.b": "2", "x_c": "3"}
    arn, saved = subscribed(acme, kind, headers=own, legacy_signature=legacy, body="data")
    run = acme.sent(data={"error": {"ErrorCode": "Throttling"}})
    (received,) = acme.received(arn)
    headers, body = webhook_in(received)
    assert is_signed([saved["secret"]], headers, body.encode(), acme.world.time)
    assert json.loads(body) == {"error": {"ErrorCode": "Throttling"}}
    assert (own.items() <= headers.items(), "X-Old" in headers) == (True, True)
    assert (acme.delivery(run)["state"], acme.delivery(run)["webhook_id"]) == (
        "accepted",
        headers["webhook-id"],
    )
    assert kind == "queue" or (received["source"], received["detail-type"]) == (
        "webhooks",
        "shipment.updated",
    )


@each_kind
def test_a_test_event_a_reminder_and_a_shadow_run(acme, kind, wire):
    arn, saved = subscribed(acme, kind)
    assert outcome(acme, acme.sent(shadow=True)) == ("skipped", "shadow")
    assert wire.made(SEND[kind]) == []
    acme.world.api("POST", f"/v1/subscribers/{saved['id']}/test", {}, bearer=acme.key).ok()
    acme.world.remind("r", DAY, subscriber=saved["id"])
    acme.world.advance(DAY)
    test, reminder = map(webhook_in, acme.received(arn))
    assert (test[0]["webhook-test"], json.loads(reminder[1])["reminder"]) == ("true", "r")


@each_kind
def test_a_session_is_shared_and_kept_until_shortly_before_it_ends(acme, kind, wire):
    arn = acme.target(kind)
    for _ in range(5):
        acme.save(arn).ok()
    wire.calls.clear()
    acme.sent(version=1)
    acme.world.advance(50 * MINUTE)
    acme.sent(version=2)
    assert (len(wire.assumed()), len(acme.received(arn))) == (1, 10)
    assert len(wire.made("DescribeEventBus")) == (2 if kind == "bus" else 0)
    acme.world.advance(6 * MINUTE)
    acme.sent(version=3)
    assert len(wire.assumed()) == 2


def test_no_more_sessions_are_kept_than_the_bound(acme, wire, monkeypatch):
    monkeypatch.setattr(aws_sessions, "MOST_KEPT", 2)
    for name in "abc":
        acme.save(acme.queue(name)).ok()
    acme.sent(version=1)
    wire.calls.clear()
    acme.sent(version=2)
    assert (len(wire.assumed()) > 0, len(wire.made("SendMessage"))) == (True, 3)


def test_one_tenants_session_never_serves_another_even_for_the_same_role_and_queue(acme, customer):
    bolt, queue = customer("bolt"), acme.queue()
    acme.role(acme.trust | {"Statement": acme.trust["Statement"] + bolt.trust["Statement"]})
    acme.save(queue).ok()
    bolt.save(queue, acme.role_arn).ok()
    acme.role(acme.trust)
    assert outcome(acme, acme.sent()) == ("accepted", None)
    assert outcome(bolt, bolt.sent()) == ("pending", "aws_role")
    assert len(acme.received(queue)) == 1


def test_a_session_can_send_to_its_queue_and_do_nothing_else(acme, wire, aws_url):
    arn, _ = subscribed(acme, "queue")
    own, other = acme.url_of(arn), acme.url_of(acme.queue("other"))
    wire.answers["AssumeRole"] = [wire.noting_the_session]
    acme.sent()
    sqs = client(aws_url, "sqs", *wire.sessions)
    sqs.send_message(QueueUrl=own, MessageBody="x")
    with pytest.raises(ClientError, match="AccessDenied"):
        sqs.send_message(QueueUrl=other, MessageBody="x")
    with pytest.raises(ClientError, match="AccessDenied"):
        sqs.receive_message(QueueUrl=own)


@each_kind
def test_a_role_that_may_not_send_is_retried_and_can_be_redriven_once_mended(acme, kind):
    arn, saved = subscribed(acme, kind)
    acme.role(acme.trust, actions=["s3:ListBucket"])
    run = acme.sent()
    acme.world.advance(HOUR)
    one = acme.delivery(run)
    assert (one["state"], one["reason"], one["attempts"]) == ("failed", "http_403", 3)
    assert f":{SEND[kind]} on that ARN" in one["error"]
    acme.role(acme.trust)
    acme.world.api("POST", f"/v1/subscribers/{saved['id']}/redrive", bearer=acme.key).ok()
    acme.world.advance(HOUR)
    assert (outcome(acme, run), len(acme.received(arn))) == (("accepted", None), 1)


@each_kind
def test_a_deleted_queue_or_bus_is_a_404_that_disables_nobody(acme, kind, wire):
    arn, saved = subscribed(acme, kind)
    if kind == "queue":
        acme.aws("sqs").delete_queue(QueueUrl=acme.url_of(arn))
    else:
        wire.answers["DescribeEventBus"] = [NO_SUCH_BUS]
    run = acme.sent()
    assert (outcome(acme, run), "does not exist" in acme.delivery(run)["error"]) == (
        ("pending", "http_404"),
        True,
    )
    assert acme.world.api("GET", f"/v1/subscribers/{saved['id']}").ok()["status"] == "active"
    acme.queue()
    acme.world.advance(MINUTE)
    assert (outcome(acme, run), len(acme.received(arn))) == (("accepted", None), 1)


@pytest.mark.parametrize("guarantee", ["at_least_once", "at_most_once"])
@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (aws_error(400, "AccessDeniedException"), "http_403"),
        (aws_error(400, "ThrottlingException"), "http_429"),
        (aws_error(500, "InternalException"), "http_500"),
        (None, "broken_reply"),
    ],
)
def test_nothing_is_put_on_a_bus_that_has_not_been_seen(acme, wire, guarantee, answer, reason):
    arn, _ = subscribed(acme, "bus")
    as_if_on_aws(acme.world, wire)
    wire.answers["DescribeEventBus"] = [answer or wire.taken_in_silence] * 2
    run = acme.sent(guarantee=guarantee)
    assert (outcome(acme, run), wire.made("PutEvents")) == (("pending", reason), [])
    wire.answers["DescribeEventBus"] = [A_BUS]
    acme.world.advance(MINUTE)
    assert (outcome(acme, run), len(acme.received(arn))) == (("accepted", None), 1)


@pytest.mark.parametrize(
    ("operation", "answer", "reason", "at_most_once"),
    [
        ("SendMessage", aws_error(400, "RequestThrottled"), "http_429", "pending"),
        ("SendMessage", aws_error(400, "KmsThrottled"), "http_429", "pending"),
        ("SendMessage", aws_error(400, "KmsAccessDenied"), "http_403", "failed"),
        ("SendMessage", aws_error(400, "InvalidParameterValue"), "http_400", "failed"),
        ("SendMessage", HttpResponse(410), "http_400", "failed"),
        ("SendMessage", HttpResponse(503, b"<html>"), "http_503", "unknown"),
        ("SendMessage", HttpResponse(200, b"{}"), "broken_reply", "unknown"),
        ("PutEvents", failed_entry("ThrottlingException"), "http_429", "pending"),
        ("PutEvents", failed_entry("InternalFailure"), "http_500", "unknown"),
        ("PutEvents", failed_entry("NotAuthorizedForSourceException"), "http_403", "failed"),
        ("PutEvents", failed_entry("MalformedDetail"), "http_400", "failed"),
        ("AssumeRole", sts_error(400, "Throttling"), "http_429", "pending"),
        ("AssumeRole", sts_error(403, "AccessDenied"), "aws_role", "pending"),
        ("AssumeRole", sts_error(500, "InternalFailure"), "aws_role", "pending"),
    ],
)
def test_what_each_answer_of_aws_means(acme, wire, operation, answer, reason, at_most_once):
    subscribed(acme, "bus" if operation == "PutEvents" else "queue")
    wire.calls.clear()
    wire.answers[operation] = [answer]
    run = acme.sent(guarantee="at_most_once")
    assert (outcome(acme, run), len(wire.made(operation))) == ((at_most_once, reason), 1)
    assert acme.delivery(run)["error"]


@each_kind
@pytest.mark.parametrize(
    ("guarantee", "state", "copies"), [("at_most_once", "unknown", 1), ("at_least_once", "accepted", 2)]
)
def test_a_lost_answer_brings_a_second_send_only_if_that_is_allowed(
    acme, wire, kind, guarantee, state, copies
):
    arn, _ = subscribed(acme, kind)
    wire.answers[SEND[kind]] = [wire.taken_in_silence]
    run = acme.sent(guarantee=guarantee)
    acme.world.advance(HOUR)
    assert (acme.delivery(run)["state"], len(acme.received(arn))) == (state, copies)


@pytest.mark.parametrize(
    ("service", "expected"), [("sts", ("pending", "aws_role")), ("sqs", ("pending", "connect"))]
)
def test_what_could_not_connect_was_not_sent(acme, service, expected):
    subscribed(acme, "queue")
    acme.world.services.roles.endpoints[service] = f"http://127.0.0.1:{free_port()}"
    assert outcome(acme, acme.sent(guarantee="at_most_once")) == expected


@pytest.mark.parametrize(
    ("operation", "expected"),
    [("AssumeRole", ("pending", "aws_role")), ("SendMessage", ("unknown", "timeout"))],
)
def test_an_aws_that_hangs_costs_one_attempt_timeout(acme, wire, operation, expected):
    subscribed(acme, "queue")
    if operation == "SendMessage":
        acme.sent(key="for a session")
    acme.world.receivers = replace(acme.world.receivers, timeout_ms=300)
    over = threading.Event()
    wire.answers[operation] = [lambda _: over.wait(60) and HttpResponse(500)]
    run = acme.sent(guarantee="at_most_once")
    over.set()
    assert outcome(acme, run) == expected


def test_a_session_that_aws_no_longer_accepts_is_dropped(acme, wire):
    subscribed(acme, "queue")
    wire.calls.clear()
    wire.answers["SendMessage"] = [aws_error(400, "ExpiredTokenException")]
    run = acme.sent()
    acme.world.advance(MINUTE)
    assert (outcome(acme, run), len(wire.assumed())) == (("accepted", None), 2)


def test_a_worker_that_has_it_turned_off_keeps_the_delivery(acme):
    subscribed(acme, "queue")
    acme.world.receivers = replace(acme.world.receivers, accounts=None)
    assert outcome(acme, acme.sent()) == ("pending", "aws_role")


def test_an_ordered_subscribers_versions_wait_for_one_that_failed_and_share_a_group(acme, wire):
    arn, _ = subscribed(acme, "fifo", ordered=True, body="data")
    wire.answers["SendMessage"] = [HttpResponse(500)]
    for key, version in [("a b é", 1), ("a b é", 2), ("other", 1), ("a b é", 3)]:
        acme.sent(key=key, version=version, data=[key, version])
        acme.world.advance(SECOND)
    acme.world.advance(HOUR)
    groups = {}
    for one in acme.received(arn):
        groups.setdefault(one["Attributes"]["MessageGroupId"], []).append(json.loads(one["Body"]))
    assert sorted(groups.values()) == [[["a b é", 1], ["a b é", 2], ["a b é", 3]], [["other", 1]]]


def test_a_fifo_queue_drops_a_repeat_but_not_a_redrive_or_a_resend(acme, wire):
    arn, saved = subscribed(acme, "fifo")
    wire.answers["SendMessage"] = [wire.taken_in_silence]
    acme.sent(version=1)
    assert (len(wire.made("SendMessage")), len(acme.received(arn))) == (2, 1)

    wire.answers["SendMessage"] = [wire.taken_in_silence]
    run = acme.sent(version=2, guarantee="at_most_once")
    acme.world.api("POST", f"/v1/runs/{run}/redrive", {"states": ["unknown"]}).ok()
    acme.world.advance(MINUTE)
    acme.world.api("POST", f"/v1/runs/{run}/deliveries/{saved['id']}/resend", {}).ok()
    acme.world.drain()
    assert len(acme.received(arn)) == 3


@each_kind
def test_the_largest_body_fits(acme, wire, kind):
    subscribed(acme, kind, headers=dict.fromkeys("ab", '"' * 4000))
    run = acme.sent(data='"' * (limits.DATA_BYTES // 2 - 1))
    assert outcome(acme, run) == ("accepted", None)
    call = json.loads(wire.made(SEND[kind])[0].body)
    assert (
        len((call["MessageBody"] if kind == "queue" else call["Entries"][0]["Detail"]).encode()) < 1_000_000
    )


@each_kind
def test_no_session_is_stored_logged_or_shown_though_aws_quotes_it(acme, wire, kind, caplog, capsys):
    caplog.set_level(logging.DEBUG, "hookledger")

    def quoting(request):
        return aws_error(403, "InvalidSignatureException", f"The canonical string was {request.headers}")

    wire.answers = {
        "AssumeRole": [wire.noting_the_session] * 100,
        SEND[kind]: [quoting, wire.taken_in_silence, wire.taken_in_silence],
    }
    _, saved = subscribed(acme, kind)
    connect(acme.world, wire.url)
    run = acme.sent()
    acme.world.advance(HOUR)
    secrets = [value for one in wire.sessions for value in one.values()]
    attempts = acme.world.listed(f"/v1/subscribers/{saved['id']}/attempts")
    assert (len(attempts), outcome(acme, run), len(secrets) >= 9) == (3, ("accepted", None), True)
    said = [
        attempts,
        acme.world.listed("/v1/audit"),
        [vars(one) for one in caplog.records],
        capsys.readouterr(),
    ]
    assert ([one for one in secrets if one in repr(said)], in_table(acme.world, secrets)) == ([], set())


def test_the_functions_load_none_of_this_as_they_start():
    code = (
        "import sys, hookledger.handlers.environment, hookledger.handlers.worker, hookledger.handlers.api.app"
    )
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{code}; print(*sys.modules)"], text=True
    ).split()
    assert {name.rpartition(".")[2] for name in loaded if "adapters.aws_" in name} == {
        "aws_calls",
        "aws_http",
    }


def test_a_role_that_stays_shut_is_an_outage_and_is_not_asked_for_with_each_event(acme, customer, wire):
    arn, saved = subscribed(acme, "queue")
    acme.role(customer("bolt").trust)
    for version in range(60):
        if version == 40:
            wire.calls.clear()
        acme.sent(version=version)
        acme.world.advance(SECOND)
    assert acme.world.api("GET", f"/v1/subscribers/{saved['id']}").ok()["held_for"] == "outage"
    assert len(wire.assumed()) < 10
    acme.role(acme.trust)
    acme.world.advance(HOUR)
    assert len(acme.received(arn)) == 60
