"""Saving a queue or a bus: its ARNs, the external id, and the check of its role."""

import json
from dataclasses import replace

import pytest

from hookledger.adapters.customer_accounts import endpoints_in
from hookledger.local.emulated_accounts import ACCOUNT, OWN_QUEUE, emulated_at
from hookledger.model import limits
from hookledger.model.times import HOUR, SECOND
from tests.aws.conftest import A_BUS, NO_SUCH_BUS, as_if_on_aws, aws_error, fault, sts_error
from tests.kit.customer_account import without_external_id
from tests.kit.tenants import erase, key, tenant
from tests.releases.opening import Capture

QUEUE, ROLE = "arn:aws:sqs:us-east-1:123456789012:q", "arn:aws:iam::123456789012:role/r"


def put(world, **fields):
    destination = {"type": "sqs", "queue_arn": QUEUE, "role_arn": ROLE} | fields
    if "bus_arn" in fields:
        destination = {"type": "eventbridge", "role_arn": ROLE} | fields
    return world.api("PUT", "/v1/subscribers/a", {"destination": destination, "topics": ["t"]})


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("queue_arn", "https://sqs.us-east-1.amazonaws.com/123456789012/q"),
        ("queue_arn", QUEUE.replace("us-east-1", "hooks.test/")),
        ("queue_arn", QUEUE.replace("us-east-1", "s3-us-east-1")),
        ("queue_arn", QUEUE.replace("us-east-1", "cn-north-1")),
        ("queue_arn", QUEUE.replace("us-east-1", "")),
        ("queue_arn", QUEUE.replace("123456789012", "\u0661" * 12)),
        ("queue_arn", QUEUE.replace("123456789012", "210987654321")),
        ("queue_arn", QUEUE.replace(":aws:", ":other:")),
        *(("queue_arn", QUEUE + end) for end in ("*", "/../x", "\nx", ":x", "é", "q" * 80)),
        ("queue_arn", ROLE),
        ("bus_arn", QUEUE),
        ("bus_arn", "arn:aws:events:us-east-1:123456789012:rule/x"),
        ("bus_arn", "arn:aws:events:us-east-1:123456789012:event-bus/${aws:userid}"),
        ("role_arn", ROLE.replace("role/", "user/")),
        ("role_arn", ROLE.replace(":aws:", ":aws-cn:")),
        ("role_arn", ""),
    ],
)
def test_an_arn_that_is_not_exactly_one_is_refused_before_any_call(world, wire, field, value):
    assert fault(put(world, **{field: value}))[0] == f"destination.{field}"
    assert wire.calls == []


def test_an_arn_is_taken_as_it_is_pasted(acme):
    arn = acme.queue()
    saved = acme.save(f"\ufeff {arn}\r\n", f" {acme.role_arn}\t").ok()
    assert (saved["url"], saved["destination"]) == (arn, acme.destination(arn))


@pytest.mark.parametrize(
    ("environment", "sqs", "events"),
    [
        ({"HOOKLEDGER_AWS_ENDPOINT": ""}, None, None),
        ({"AWS_ENDPOINT_URL": "all", "AWS_ENDPOINT_URL_EVENTBRIDGE": "bus"}, "all/", "bus/"),
        ({"AWS_ENDPOINT_URL_SQS": "sqs", "HOOKLEDGER_AWS_ENDPOINT": "ours"}, "ours/", "ours/"),
        ({"AWS_ENDPOINT_URL": "all", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "true"}, None, None),
    ],
)
def test_the_host_is_the_regions_unless_the_environment_names_another(environment, sqs, events):
    accounts = replace(emulated_at("unused", None), endpoints=endpoints_in(environment))
    assert accounts.url_of("sqs", "eu-west-1") == (sqs or "https://sqs.eu-west-1.amazonaws.com/")
    assert accounts.url_of("events", "eu-west-1") == (events or "https://events.eu-west-1.amazonaws.com/")


def test_each_tenant_has_an_external_id_of_its_own_for_as_long_as_it_lasts(world, make_world):
    first = tenant(world, "acme")["external_id"]
    bearer = key(world, "read", tenant="acme")
    assert tenant(world, "acme", name="renamed")["external_id"] == first
    assert world.api("GET", "/v1/whoami", bearer=bearer).ok()["tenant"]["external_id"] == first
    given = world.api("GET", "/v1/trust-policy", bearer=bearer).ok()
    assert given == world.api("GET", "/v1/trust-policy", tenant="acme").ok()
    assert given["external_id"] == first
    assert world.api("PUT", "/v1/tenants/acme", {"external_id": "mine"}).status == 422
    assert fault(put(world, external_id="mine"))[0] == "destination.external_id"
    assert world.api("GET", "/v1/trust-policy", tenant="nobody").status == 404

    operators = world.api("GET", "/v1/status").ok()["external_id"]
    assert world.api("GET", "/v1/trust-policy").ok()["external_id"] == operators
    erase(world, "/v1/tenants/acme")
    elsewhere = make_world(seed=1)
    elsewhere.services.roles.principal_arn = "arn:aws:iam::123456789012:role/another-stacks"
    others = [
        tenant(world, "acme"),
        tenant(world, "bolt"),
        tenant(elsewhere, "acme"),
        elsewhere.api("GET", "/v1/status").ok(),
    ]
    assert len({first, operators, *(one["external_id"] for one in others)}) == 6


def test_a_role_is_asked_for_with_the_right_external_id_with_none_and_with_a_wrong_one(acme, wire):
    acme.save(acme.queue()).ok()
    right, none, wrong = (one.get("ExternalId") for one in wire.assumed() if one["RoleArn"] == acme.role_arn)
    assert (right, none) == (acme.external_id, None)
    assert wrong not in (right, None)


@pytest.mark.parametrize("condition", [None, "?*"], ids=["no external id", "any external id"])
def test_a_role_that_works_without_its_external_id_is_refused(acme, condition):
    trust = without_external_id(acme.trust)
    if condition:
        trust["Statement"][0]["Condition"] = {"StringLike": {"sts:ExternalId": condition}}
    field, cause = fault(acme.save(acme.queue(), acme.role(trust)))
    assert (field, "without your external id" in cause) == ("destination.role_arn", True)
    assert acme.world.listed("/v1/subscribers") == []


def test_a_tenant_cannot_reach_another_tenants_queue(acme, customer):
    bolt, queue = customer("bolt"), acme.queue()
    acme.save(queue).ok()
    acme.sent()  # so that the process holds a session of the role
    with_acmes_role = fault(bolt.save(queue, acme.role_arn))
    assert with_acmes_role == fault(bolt.save(queue, acme.role_arn + "-absent"))
    assert "could not be assumed" in with_acmes_role[1]
    assert fault(bolt.save(queue))[0] == "destination.queue_arn"
    operators = {"tenant": "bolt", "destination": acme.destination(queue)}
    assert fault(acme.world.api("PUT", "/v1/subscribers/b", operators)) == with_acmes_role


def test_only_the_operator_may_use_the_stacks_account_and_nobody_its_queue(customer):
    inside = customer("acme", ACCOUNT)
    assert "your own AWS account" in fault(inside.save(inside.queue()))[1]
    operator = customer(None, ACCOUNT)
    assert "the stack's own queue" in fault(operator.save(OWN_QUEUE))[1]
    operator.save(operator.queue()).ok()


@pytest.mark.parametrize(
    ("answer", "status", "field", "said"),
    [
        (NO_SUCH_BUS, 422, "bus_arn", "does not exist"),
        (aws_error(400, "AccessDeniedException"), 422, "role_arn", "events:DescribeEventBus"),
        (aws_error(400, "ThrottlingException"), 429, "role_arn", "send this again"),
        (aws_error(500, "InternalException"), 503, "role_arn", "try again later"),
    ],
)
def test_a_bus_is_refused_unless_its_role_sees_it(acme, wire, answer, status, field, said):
    bus = acme.bus()
    as_if_on_aws(acme.world, wire)
    wire.answers["DescribeEventBus"] = [answer, A_BUS]
    found = fault(acme.save(bus), status)
    assert (found[0], said in found[1]) == (f"destination.{field}", True)
    acme.save(bus).ok()


def test_only_a_change_of_the_destination_is_checked(acme, wire):
    queue = acme.queue()
    path = f"/v1/subscribers/{acme.save(queue).ok()['id']}"
    wire.calls.clear()
    acme.world.api("PUT", path, {"destination": acme.destination(queue), "ordered": True}).ok()
    assert wire.calls == []
    assert (
        acme.world.api("PUT", path, {"destination": acme.destination(queue, acme.role_arn + "2")}).status
        == 422
    )


def batch_of(acme, count, **more):
    queue = acme.queue()
    items = [
        {"id": f"s{n}", "tenant": "acme", "destination": acme.destination(f"{queue}{n}")}
        for n in range(count)
    ]
    return {"subscribers": items, **more}


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_batch_of_500_checks_each_role_once(acme, wire, dry_run):
    batch = batch_of(acme, 500, dry_run=dry_run)
    batch["subscribers"][7]["destination"]["role_arn"] += "-absent"
    results = acme.world.api("POST", "/v1/subscribers/batch", batch).ok()["items"]
    assert [one["status"] for one in results] == [201] * 7 + [422] + [201] * 492
    assert len(wire.calls) == 3 + 1


def test_what_a_batch_has_no_time_to_check_is_to_be_sent_again(acme, wire):
    batch = batch_of(acme, 2)
    batch["subscribers"].append({"id": "plain", "url": "https://h.test/", "topics": ["t"]})
    with acme.world.before_effect(1, lambda: acme.world.sleep(13 * SECOND)):
        results = acme.world.api("POST", "/v1/subscribers/batch", batch).ok()["items"]
    assert ([one["status"] for one in results], wire.calls) == ([429, 429, 201], [])


@pytest.mark.parametrize("call", [0, 1, 2])
@pytest.mark.parametrize(
    ("answer", "status"), [(sts_error(400, "Throttling"), 429), (sts_error(500, "InternalFailure"), 503)]
)
def test_a_fault_of_sts_is_never_taken_for_its_verdict(acme, wire, call, answer, status):
    wire.answers["AssumeRole"] = [wire.passed_on] * call + [answer]
    assert fault(acme.save(acme.queue()), status)[0] == "destination.role_arn"


def test_a_tenants_keys_have_only_so_many_checks_in_an_hour(acme, wire, monkeypatch):
    monkeypatch.setattr(limits, "ROLE_CHECKS_AN_HOUR", 2)
    queue = acme.queue()
    assert [acme.save(queue, acme.role_arn + "-absent").status for _ in range(3)] == [422, 422, 429]
    assert len(wire.calls) == 2
    acme.world.advance(HOUR)
    acme.save(queue).ok()


@pytest.mark.parametrize(
    "headers", [dict.fromkeys("abcde", "1"), {"x": ""}, {"x!": "1"}, {"aws.x": "1"}, {"a..b": "1"}], ids=str
)
def test_headers_that_a_queue_would_refuse_are_refused_at_once(acme, headers):
    assert fault(acme.save(acme.queue(), headers=headers))[0] == "headers"
    acme.save(acme.bus(), headers=headers).ok()


def test_when_it_is_turned_off_only_the_operator_is_told_what_to_set(acme):
    world, queue = acme.world, acme.queue()
    path = f"/v1/subscribers/{acme.save(queue).ok()['id']}"
    world.services = replace(world.services, roles=None)
    assert "AwsDestinations=true" in fault(put(world))[1]
    assert "AwsDestinations=true" in fault(world.api("GET", "/v1/trust-policy"), 409)[1]
    told = [fault(acme.save(queue)), fault(world.api("GET", "/v1/trust-policy", bearer=acme.key), 409)]
    assert not any(word in json.dumps(told) for word in ("AwsDestinations", "hookledger", "deploy"))
    world.api("PUT", path, {"description": "can still be changed"}).ok()


def test_tenants_that_an_earlier_release_stored_have_external_ids_that_last(make_world):
    first, again = (Capture("format_2/tenants").open(make_world).listed("/v1/tenants") for _ in range(2))
    assert len({one["external_id"] for one in first} - {None}) == len(first) > 1
    assert again == first


def test_a_tenants_read_key_is_shown_an_arn_whole(acme):
    arn = acme.bus("A1b2C3d4E5f6G7h8")
    acme.save(arn).ok()
    (shown,) = acme.world.listed("/v1/subscribers", bearer=key(acme.world, "read", tenant="acme"))
    assert shown["url"] == arn
