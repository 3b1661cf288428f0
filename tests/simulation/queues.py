"""Infrai and SQS under the production adapters, with their faults, and switches between them."""

import json
from dataclasses import replace

import httpx
from botocore.exceptions import ReadTimeoutError

from hookledger.adapters.infrai import InfraiQueue
from hookledger.adapters.sqs import LONGEST_DELAY_SECONDS, SqsQueue
from hookledger.engine.scheduling.queues import Queues
from hookledger.handlers import tick
from hookledger.local.courier import Queue
from hookledger.local.infrai import InfraiStandIn
from hookledger.local.server import HttpRequest
from hookledger.local.sqs import sqs_event
from hookledger.model.errors import PublishError
from hookledger.model.times import MINUTE, SECOND
from tests.kit import dynamo
from tests.kit.world import Context

# The most that each fault is given, as a chance for each message.
QUEUE_FAULTS = {
    "lost message": 1.0,
    "repeated message": 0.5,
    "early message": 0.3,
    "late message": 0.3,
    "infrai refusal": 0.9,
    "infrai silence": 0.1,  # for up to ten minutes it accepts messages, and neither pushes nor ticks
    "sqs refusal": 0.5,
    "sqs loses a message": 0.2,
    "queue switch": 0.15,
    "lambda refusal": 0.7,
    "lost invocation": 0.7,
}


class UnreliableQueues:
    def __init__(self, world):
        self.world, self.random = world, world.random
        self._stand_in = InfraiStandIn(world, world.secrets.keys("infrai")[0], MINUTE)
        self._stand_in.courier.queues["q"] = Queue(None, 0)
        self._stand_in.courier.enqueue = self._push_later
        transport = httpx.MockTransport(self._to_infrai)
        http = httpx.Client(base_url="http://127.0.0.1/v1", transport=transport, trust_env=False)
        self._infrai = InfraiQueue(http, "q", world.secrets, world, world.services.random)
        self._silent_until = 0
        self._disconnections = 0  # each deletes the messages that Infrai holds
        self._deploy(uses_infrai=self.random.random() < 0.6)

    def _deploy(self, *, uses_infrai):
        """Invocations that have begun keep what they had."""
        self.uses_infrai = uses_infrai
        infrai = self._infrai if uses_infrai else None
        queues = Queues(sqs=SqsQueue(self, "q", self.world), infrai=infrai, worker=self)
        self.world.services = replace(self.world.services, queues=queues)
        self.world.observed.faults[f"Queue={'infrai' if uses_infrai else 'sqs'}"] += 1

    @property
    def is_infrai_calling(self):
        return self.uses_infrai and not self._is_silent()

    def _is_silent(self):
        return self.world.time < self._silent_until and "infrai silence" in self.world.chances

    def _copies(self, delay_ms):
        """The delay of each copy of a message. The deployment may change while they are on their way."""
        world, delays = self.world, []
        if world.strikes("queue switch"):
            self._disconnections += self.uses_infrai and self.random.random() < 0.5
            self._deploy(uses_infrai=not self.uses_infrai)
        for _ in range(1 + world.strikes("repeated message")):
            early = self.random.randint(0, min(delay_ms, 5 * SECOND)) if world.strikes("early message") else 0
            late = self.random.randint(0, 5 * MINUTE) if world.strikes("late message") else 0
            delays.append(delay_ms - early + late)
        return delays

    def _to_infrai(self, request):
        world = self.world

        def call():
            if world.strikes("infrai refusal"):
                self._stand_in.refusals.append(self.random.choice([(402, ""), (429, "1"), (503, "")]))
            return self._stand_in(
                HttpRequest("POST", request.url.path, "", dict(request.headers), request.content)
            )

        answer = world.effect("publish", call)
        assert answer.status in (200, 402, 429, 503), answer.body
        if world.running and world.strikes("lost response"):
            raise httpx.ReadTimeout("lost")
        return httpx.Response(answer.status, headers=answer.headers, content=answer.body)

    def _push_later(self, queue, payload, delay_ms):
        world, body, disconnections = self.world, json.dumps(payload).encode(), self._disconnections
        if world.strikes("infrai silence"):
            self._silent_until = world.time + self.random.randint(SECOND, 10 * MINUTE)

        def push():
            if not world.frozen and not self._is_silent() and disconnections == self._disconnections:
                with world.invocation(MINUTE):
                    assert world.post_to_tick("/push", body).status == 200

        for one in [] if world.strikes("lost message") else self._copies(delay_ms):
            world.spawn(push, one)

    def invoke(self, message):
        """As the API's invoker. Lambda can repeat an event, hold it back or drop it, as a queue can."""
        world = self.world

        def start():
            if not world.frozen:
                world.invoke(message)

        def call():
            if world.strikes("lambda refusal"):
                raise PublishError("Lambda refused")
            for one in [] if world.strikes("lost invocation") else self._copies(0):
                world.spawn(start, one)

        world.effect("invoke", call)
        if world.running and world.strikes("lost response"):
            raise PublishError("Lambda did not answer")

    def send_message(self, *, QueueUrl, MessageBody, DelaySeconds):
        """As boto3's client."""
        world = self.world
        assert 0 <= DelaySeconds <= LONGEST_DELAY_SECONDS
        world.observed.faults["a long delay in SQS"] += DelaySeconds == LONGEST_DELAY_SECONDS

        def receive():
            if not world.frozen:
                with world.invocation(MINUTE):
                    try:
                        tick.handle(world.services, world, sqs_event([MessageBody]), Context())
                    except PublishError:  # the function fails, and SQS gives it the message again
                        world.spawn(receive, MINUTE)

        def call():
            if world.strikes("sqs refusal"):
                raise dynamo.error("RequestThrottled")
            for one in [] if world.strikes("sqs loses a message") else self._copies(DelaySeconds * SECOND):
                world.spawn(receive, one)

        world.effect("publish", call)
        if world.running and world.strikes("lost response"):
            raise ReadTimeoutError(endpoint_url="sqs")
