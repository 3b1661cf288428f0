"""What the template grants for customers' queues and buses, on ministack with IAM enforced."""

import json

import httpx
import pytest
from botocore.exceptions import ClientError

from tests.kit.customer_account import CustomerAccount, webhook_in
from tests.kit.sockets import eventually
from tests.kit.template import resolved, resources


def test_without_the_parameter_no_role_may_assume_another():
    template = resolved()
    rights = [one["Policies"] for one in resources("IAM::Role", template).values()]
    assert "sts:" not in json.dumps([rights, resources("IAM::Policy", template)])
    assert "Principal" not in " ".join([*template["Resources"], *template["Outputs"]])


def test_the_api_checks_and_the_worker_sends_through_one_principal(deploy, endpoint):
    stack, account = deploy(Queue="sqs", AwsDestinations="true"), CustomerAccount(endpoint)

    def call(method, path, body=None):
        headers = {"authorization": f"Bearer {stack.secret('Api')['current']}"}
        url = f"{stack.outputs['ApiUrl']}v1/{path}"
        return httpx.request(method, url, json=body, headers=headers, trust_env=False)

    def put(name, **destination):
        return call("PUT", f"subscribers/{name}", {"destination": destination, "topics": ["t"]})

    trust = call("GET", "trust-policy").json()
    assert trust["principal_arn"] == stack.outputs["PrincipalArn"]
    role, queue, bus = account.role(trust["policy"]), account.queue(), account.bus()
    put("queue", type="sqs", queue_arn=queue, role_arn=role).raise_for_status()
    put("bus", type="eventbridge", bus_arn=bus, role_arn=role).raise_for_status()
    call("POST", "events", {"topic": "t", "key": "k", "version": 1, "type": "x", "data": 7})
    for arn in (queue, bus):
        (received,) = eventually(lambda arn=arn: account.received(arn))
        assert json.loads(webhook_in(received)[1])["data"] == 7

    inside = CustomerAccount(endpoint, "000000000000")
    own = inside.aws("sqs").get_queue_attributes(
        QueueUrl=stack.outputs["SqsUrl"], AttributeNames=["QueueArn"]
    )
    role = inside.role(trust["policy"], "names-the-principal")
    assert "own queue" in put("own", type="sqs", queue_arn=own["Attributes"]["QueueArn"], role_arn=role).text
    trust["policy"]["Statement"][0]["Principal"] = {"AWS": "arn:aws:iam::000000000000:root"}
    role = inside.role(trust["policy"], "trusts-the-account")
    assert "could not be assumed" in put("wide", type="sqs", queue_arn=inside.queue(), role_arn=role).text

    for function in ("Tick", "Feed"):
        with pytest.raises(ClientError, match="AccessDenied"):
            stack.as_role(function, "sts").assume_role(RoleArn=trust["principal_arn"], RoleSessionName="test")
    assert "new trust policy" in stack.run("check-parameters AwsDestinations=false").err
