"""Customers' AWS accounts, on a ministack server that enforces IAM."""

import contextlib
import functools
import itertools
import json

from tests.kit.deployed import client
from tests.kit.processes import ministack

_numbers = itertools.count(111_111_111_111)


@contextlib.contextmanager
def enforcing_aws(scratch):
    """Gives the URL for `hookledger dev --aws-endpoint`."""
    with ministack(scratch, AUTH="true") as url:
        yield url


class CustomerAccount:
    """A new account, unless one is named. ministack takes twelve digits as the key of that account's root."""

    def __init__(self, endpoint, number=None):
        self.number = number or str(next(_numbers))
        keys = {"aws_access_key_id": self.number, "aws_secret_access_key": "test"}
        self.aws = functools.cache(lambda service: client(endpoint, service, keys))

    def queue(self, name="orders"):
        """Gives its ARN."""
        attributes = {"FifoQueue": "true"} if name.endswith(".fifo") else {}
        self.aws("sqs").create_queue(QueueName=name, Attributes=attributes)
        return f"arn:aws:sqs:us-east-1:{self.number}:{name}"

    def bus(self, name="orders"):
        """Gives its ARN. A rule passes its events to a queue, from which `received` takes them."""
        events = self.aws("events")
        arn = events.create_event_bus(Name=name)["EventBusArn"]
        queue_arn = self.queue(f"from-{name}")
        from_rules = {"Principal": {"Service": "events.amazonaws.com"}, "Action": "sqs:SendMessage"}
        self.aws("sqs").set_queue_attributes(
            QueueUrl=self.url_of(queue_arn),
            Attributes={"Policy": _policy(from_rules | {"Resource": queue_arn})},
        )
        events.put_rule(Name="all", EventBusName=name, EventPattern='{"source": ["webhooks"]}')
        events.put_targets(Rule="all", EventBusName=name, Targets=[{"Id": "queue", "Arn": queue_arn}])
        return arn

    def role(self, trust_policy, name="webhooks", actions=("sqs:*", "events:*")):
        """Makes it, or changes it. Gives its ARN."""
        iam, trust = self.aws("iam"), json.dumps(trust_policy)
        with contextlib.suppress(iam.exceptions.EntityAlreadyExistsException):
            iam.create_role(RoleName=name, AssumeRolePolicyDocument=trust)
        iam.update_assume_role_policy(RoleName=name, PolicyDocument=trust)
        rights = _policy({"Action": list(actions), "Resource": "*"})
        iam.put_role_policy(RoleName=name, PolicyName="send", PolicyDocument=rights)
        return f"arn:aws:iam::{self.number}:role/{name}"

    def url_of(self, arn):
        name = arn.rpartition(":")[2].replace("event-bus/", "from-")
        return self.aws("sqs").get_queue_url(QueueName=name)["QueueUrl"]

    def received(self, arn):
        """Takes all that has come: a queue's messages as boto3 gives them, or a bus's events."""
        sqs, url, found = self.aws("sqs"), self.url_of(arn), []
        everything = {"MessageAttributeNames": ["All"], "AttributeNames": ["All"], "MaxNumberOfMessages": 10}
        while batch := sqs.receive_message(QueueUrl=url, **everything).get("Messages"):
            found += batch
            handles = [{"Id": str(n), "ReceiptHandle": one["ReceiptHandle"]} for n, one in enumerate(batch)]
            sqs.delete_message_batch(QueueUrl=url, Entries=handles)
        return [json.loads(one["Body"]) for one in found] if ":events:" in arn else found


def webhook_in(received):
    """The headers and the body, as text, of a message or an event."""
    if "detail" in received:
        return received["detail"]["headers"], received["detail"]["body"]
    return {name: one["StringValue"] for name, one in received["MessageAttributes"].items()}, received["Body"]


def without_external_id(trust_policy):
    (statement,) = trust_policy["Statement"]
    return trust_policy | {"Statement": [{k: v for k, v in statement.items() if k != "Condition"}]}


def _policy(allowed):
    return json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **allowed}]})
