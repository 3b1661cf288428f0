"""The Feed and Export functions under their own roles, and what `doctor` says of them."""

import fnmatch
import gzip
import io
import json
import threading
from datetime import UTC, datetime

import pytest
from botocore.exceptions import ClientError

from hookledger.local.server import HttpResponse, serving
from hookledger.model.feed import PROBE, ExportError
from tests.deployment.test_roles import partition_keys
from tests.kit.account import intercepting
from tests.kit.sockets import eventually
from tests.kit.template import resolved, resources


@pytest.fixture
def stack(deploy):
    stack = deploy(Queue="sqs", ExportBucket="exports", ChunkSize="500")
    stack.aws("s3").create_bucket(Bucket="exports")
    return stack


def files(stack):
    listed = stack.aws("s3").list_objects_v2(Bucket="exports", Prefix=f"{stack.name}/")
    return [one["Key"] for one in listed.get("Contents", ())]


def refused_keys(stack, function):
    """ministack does not evaluate dynamodb:LeadingKeys, so the requests are held against it here."""
    role = resources("IAM::Role", resolved(ExportBucket="exports"))[f"{function}Role"]
    statements = role["Policies"][0]["PolicyDocument"]["Statement"]
    for name, request in stack.calls[function]:
        patterns = [
            pattern
            for one in statements
            if f"dynamodb:{name}" in one["Action"]
            for pattern in one.get("Condition", {})
            .get("ForAllValues:StringLike", {})
            .get("dynamodb:LeadingKeys", ())
        ]
        keys = (
            [request["ExpressionAttributeValues"][":pk"]["S"]] if name == "Query" else partition_keys(request)
        )
        yield from ((name, key) for key in keys if not any(fnmatch.fnmatch(key, one) for one in patterns))


def test_each_reader_does_all_its_work_under_its_own_role_and_cannot_do_the_others(stack):
    with serving(lambda _: HttpResponse(200)) as url, stack.client() as client:
        client.put_subscribers({"id": f"s{n}", "url": url, "topics": ["t"]} for n in range(12))
        client.put_reminder("r", datetime.now(UTC), "x", {}, subscriber="s0")
        client.wait(client.publish("t", "k", 1, "x", {}).id, timeout=60, interval=0.05)
        eventually(lambda: client.reminder("r").state == "accepted")
    stack.feed()
    assert files(stack) == []
    assert stack.export()["Exported"] == 13

    bodies = [stack.aws("s3").get_object(Bucket="exports", Key=key)["Body"].read() for key in files(stack)]
    assert sum(len(gzip.decompress(body).splitlines()) for body in bodies) == 13
    assert {"BatchGetItem", "Query", "SendMessage"} <= {name for name, _ in stack.calls["Feed"]}
    assert {name for name, _ in stack.calls["Export"]} == {"BatchGetItem", "Query", "PutObject"}
    assert [*refused_keys(stack, "Feed"), *refused_keys(stack, "Export")] == []

    item = {"pk": {"S": "stats#0"}, "sk": {"S": "x"}}
    for function, service, call, request in [
        ("Feed", "s3", "put_object", {"Bucket": "exports", "Key": f"{stack.name}/x"}),
        ("Export", "dynamodb", "put_item", {"TableName": stack.outputs["TableName"], "Item": item}),
        ("Export", "sqs", "send_message", {"QueueUrl": stack.outputs["SqsUrl"], "MessageBody": "x"}),
    ]:
        with pytest.raises(ClientError, match="AccessDenied"):
            getattr(stack.as_role(function, service), call)(**request)


def doctor(stack, *, asks_the_function=True, trigger=None):
    """ministack's copy of the function is empty, so the real one answers in its place."""
    own_thread = threading.current_thread()

    def watcher(operation, call):
        if threading.current_thread() is not own_thread:
            return call()
        if operation == "Invoke" and asks_the_function:
            return {"Payload": io.BytesIO(json.dumps(stack.export(PROBE)).encode())}
        answer = call()
        for one in answer["EventSourceMappings"] if operation == "ListEventSourceMappings" else ():
            one |= trigger or {}
        return answer

    with intercepting(watcher):
        return stack.run("doctor")


def test_doctor_has_the_function_write_to_the_bucket(stack):
    report = doctor(stack).ok()
    assert "The Feed function reads the table's stream" in report
    assert "The Export function reads the table's stream" in report
    assert "The Export function wrote to the export's bucket" in report
    assert files(stack) == [f"{stack.name}/doctor.txt"]
    assert "the Export function could not be asked" in doctor(stack, asks_the_function=False).ok()


def test_a_bucket_that_is_missing_is_found_before_and_after_a_deploy(deploy):
    stack = deploy(Queue="sqs", ExportBucket="missing")
    assert "there is no bucket missing" in stack.run("check-parameters").err
    assert "not its ARN or URL" in stack.run("check-parameters ExportBucket=s3://exports").err
    stack.run("check-parameters ExportBucket= AllowedNetworks=").ok()
    for asks_the_function in (True, False):
        ran = doctor(stack, asks_the_function=asks_the_function)
        assert (ran.code, "cannot write to the bucket missing" in ran.out) == (1, True), ran.out
    with serving(lambda _: HttpResponse(200)) as url, stack.client() as client:
        client.put_subscriber("a", url=url, topics=["t"])
        client.wait(client.publish("t", "k", 1, "x", {}).id, timeout=60, interval=0.05)
    with pytest.raises(ExportError, match="NoSuchBucket"):  # so that Lambda gives the batch again
        stack.export()
    stack.feed()
    with stack.client() as client:
        eventually(lambda: client.stats().total.accepted == 1)


def test_doctor_names_each_way_in_which_the_stream_is_not_read(stack):
    for trigger, finding in [
        ({"State": "Disabled"}, "'s trigger is disabled"),
        ({"LastProcessingResult": "PROBLEM: Function call failed"}, "'s last batch ended with PROBLEM"),
        ({"EventSourceArn": "an earlier stream"}, " does not read the table's stream"),
    ]:
        ran = doctor(stack, trigger=trigger)
        found = [f"The {reader} function{finding}" in ran.out for reader in ("Feed", "Export")]
        assert (ran.code, found) == (1, [True, True]), ran.out
    off = {"StreamEnabled": False}
    stack.aws("dynamodb").update_table(TableName=stack.outputs["TableName"], StreamSpecification=off)
    assert "The table has no stream" in doctor(stack).out
