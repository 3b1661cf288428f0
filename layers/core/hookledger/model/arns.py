"""The ARNs of a queue, a bus and a role. Hosts and policies are made from them, so they are strict."""

import re
from typing import Literal, NamedTuple

Kind = Literal["queue", "bus", "role"]

DOMAINS = {"aws": "amazonaws.com", "aws-us-gov": "amazonaws.com", "aws-cn": "amazonaws.com.cn"}
EXAMPLES: dict[Kind, str] = {
    "queue": "arn:aws:sqs:eu-west-1:123456789012:orders",
    "bus": "arn:aws:events:eu-west-1:123456789012:event-bus/orders",
    "role": "arn:aws:iam::123456789012:role/webhooks",
}
# A looser region could name a host that is not AWS's own, as sqs.s3-eu-west-1.amazonaws.com is a bucket.
_REGIONS = {"aws": "(?!cn)[a-z]{2}", "aws-us-gov": "us-gov", "aws-cn": "cn"}
_COMPASS = "-(central|(north|south)(east|west)?|east|west)-[1-9][0-9]?"
_FORMS: dict[Kind, tuple[str, str]] = {
    "queue": ("sqs", r"[\w-]{1,80}|[\w-]{1,75}\.fifo"),
    "bus": ("events", r"event-bus/[\w.-]{1,256}"),
    "role": ("iam", r"role/([\w+=,.@/-]{1,510}/)?[\w+=,.@-]{1,64}"),
}


class Arn(NamedTuple):
    partition: str
    service: str
    region: str
    account: str
    resource: str

    @classmethod
    def of(cls, text: str) -> "Arn":
        """Of text that has been checked."""
        return cls(*text.split(":", 5)[1:])


def is_arn(kind: Kind, text: str) -> bool:
    if not text.startswith("arn:") or text.count(":") != 5:
        return False
    arn, (service, resource) = Arn.of(text), _FORMS[kind]
    return bool(
        arn.partition in DOMAINS
        and arn.service == service
        and re.fullmatch("" if kind == "role" else _REGIONS[arn.partition] + _COMPASS, arn.region)
        and re.fullmatch("[0-9]{12}", arn.account)
        and re.fullmatch(resource, arn.resource, re.ASCII)
    )
