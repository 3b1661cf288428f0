"""A subscriber's `destination`, as a request gives it."""

from typing import Annotated, Literal

import msgspec
from pydantic import Field

from hookledger.handlers.api.requests import Body
from hookledger.model.destination import Destination


class SqsBody(Body):
    type: Literal["sqs"]
    queue_arn: str
    role_arn: str


class EventBridgeBody(Body):
    type: Literal["eventbridge"]
    bus_arn: str
    role_arn: str


class PollBody(Body):
    type: Literal["poll"]


DestinationBody = Annotated[SqsBody | EventBridgeBody | PollBody, Field(discriminator="type")]


def stored(body: DestinationBody) -> Destination:
    destination: Destination = msgspec.convert(body.model_dump(), Destination)
    return destination
