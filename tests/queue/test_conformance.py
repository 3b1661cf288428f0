"""What the engine needs of a queue. Each case runs the adapter and the tick function, over real sockets."""

import contextlib
import functools
import json
from dataclasses import replace
from random import Random

import boto3
import pytest

from hookledger.adapters import infrai, sqs
from hookledger.engine.scheduling.queues import Queues
from hookledger.handlers import tick
from hookledger.local.courier import Queue
from hookledger.local.infrai import InfraiStandIn
from hookledger.local.lambdas import function_url
from hookledger.local.server import HttpResponse, serving
from hookledger.local.sqs import SqsStandIn, sqs_event
from hookledger.model import limits
from hookledger.model.errors import PublishError
from hookledger.model.message import Message
from hookledger.model.times import MINUTE, SECOND
from tests.kit.processes import ministack
from tests.kit.sockets import free_port
from tests.kit.world import Context

HINT = Message("chunk", ("a.0000001", "üñí\u2028"))


def sqs_client(url):
    return boto3.client("sqs", endpoint_url=url, config=sqs.CONFIG)


@contextlib.contextmanager
def through_infrai(world, url=None):
    """Gives the adapter, and a function that delivers what is due. `url` leads it to another server."""
    stand_in = InfraiStandIn(world, world.secrets.keys("infrai")[0], MINUTE)
    with (
        serving(stand_in) as own_url,
        serving(function_url(functools.partial(tick.handle, world.services, world))) as tick_url,
        infrai.connection(f"{url or own_url}/v1", 5) as http,
    ):
        stand_in.courier.queues["q"] = Queue(None, 0, [f"{tick_url}/push"])
        queue = infrai.InfraiQueue(http, "q", world.secrets, world, Random(0))
        yield queue, lambda: [call(http) for call in stand_in.courier.due()]


@contextlib.contextmanager
def through_sqs(world, url=None):
    stand_in = SqsStandIn(world)

    def server(request):
        stand_in.send_message(**json.loads(request.body))
        return HttpResponse.json(200, {})

    def deliver():
        while event := stand_in.due():
            tick.handle(services, world, event, Context())

    with serving(server) as own_url:
        queue = sqs.SqsQueue(sqs_client(url or own_url), "q", world)
        services = replace(world.services, queues=Queues(sqs=queue, infrai=None))
        yield queue, deliver


each_queue = pytest.mark.parametrize("through", [through_infrai, through_sqs])


@each_queue
@pytest.mark.parametrize("delay_seconds", [0, 1, 899, 900, 901, 3600, limits.QUEUE_DELAY_SECONDS])
def test_a_message_reaches_a_worker_whole_and_once_when_its_delay_is_over(world, through, delay_seconds):
    with through(world) as (queue, deliver):
        queue.publish(HINT, delay_seconds)
        due_at = world.time + delay_seconds * SECOND
        while world.time < due_at:
            deliver()
            assert world.invoked == []
            world.sleep(min(15 * MINUTE, due_at - world.time - 1) or 1)
        deliver()
    assert world.invoked == [HINT]


@each_queue
def test_the_same_message_twice_is_two_messages_as_a_rescue_must_not_be_swallowed(world, through):
    scan = Message("scan", ("3",), cursor={"pk": "run#1", "wake_at": 2**53 + 1})
    with through(world) as (queue, deliver):
        queue.publish(scan, 0)
        queue.publish(scan, 0)
        deliver()
    assert world.invoked == [scan, scan]


@each_queue
@pytest.mark.parametrize(
    ("message", "delay_seconds"),
    [(HINT, limits.QUEUE_DELAY_SECONDS + 1), (HINT, -1), (Message("run", ("x" * 256_000,)), 0)],
)
def test_what_is_over_the_limits_is_never_sent(world, through, message, delay_seconds):
    requests = []
    with serving(requests.append) as url, through(world, url) as (queue, _), pytest.raises(PublishError):
        queue.publish(message, delay_seconds)
    assert requests == []


@each_queue
@pytest.mark.parametrize("status", [400, 403, 429, 500, 503])
def test_a_refusal_is_a_publish_error_after_two_tries_at_most(world, through, status):
    requests = []
    refusing = serving(lambda request: requests.append(request) or HttpResponse(status, b"<html>"))
    with refusing as url, through(world, url) as (queue, _), pytest.raises(PublishError):
        queue.publish(HINT, 0)
    assert len(requests) in (1, 2)


@each_queue
def test_so_is_no_connection(world, through):
    with through(world, f"http://127.0.0.1:{free_port()}") as (queue, _), pytest.raises(PublishError):
        queue.publish(HINT, 0)


def test_another_implementation_of_sqs_takes_the_adapters_requests_and_gives_them_back(world, tmp_path):
    with ministack(tmp_path) as url:
        client = sqs_client(url)
        address = client.create_queue(QueueName="q")["QueueUrl"]
        for delay_seconds in (3600, 0):
            sqs.SqsQueue(client, address, world).publish(HINT, delay_seconds)
        bodies = [
            one["Body"]
            for one in client.receive_message(QueueUrl=address, MaxNumberOfMessages=10)["Messages"]
        ]
    tick.handle(world.services, world, sqs_event(["not ours", *bodies]), Context())
    assert world.invoked == [HINT]
