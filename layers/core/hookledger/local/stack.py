"""The local stack, put together."""

import contextlib
import functools
import gc
import secrets
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from random import SystemRandom
from typing import get_args

import httpx

from hookledger.adapters import infrai
from hookledger.adapters.aws import Keyring
from hookledger.adapters.clock import SystemClock
from hookledger.adapters.infrai_setup import Made, Setup
from hookledger.adapters.sqs import SqsQueue
from hookledger.engine.scheduling.queues import Queues
from hookledger.handlers import export, feed, tick, worker
from hookledger.handlers.api import app as api
from hookledger.handlers.http import LambdaEvent
from hookledger.handlers.services import Services
from hookledger.ledger import Ledger
from hookledger.ledger.table import Table
from hookledger.local import dynamodb
from hookledger.local.direct import DirectClient
from hookledger.local.emulated_accounts import emulated_at
from hookledger.local.infrai import InfraiStandIn
from hookledger.local.lambdas import LocalContext, Workers, function_url
from hookledger.local.outside_stream import OutsideStream
from hookledger.local.server import serving
from hookledger.local.sqs import SqsStandIn
from hookledger.local.stream import Json, StreamStandIn, tapping
from hookledger.model.addresses import Guard
from hookledger.model.feed import Bucket
from hookledger.model.ports import SecretName, Sender
from hookledger.model.signing import seal
from hookledger.model.times import SECOND, Clock
from hookledger.model.watch import WATCH_SECONDS
from hookledger.settings import Settings

NAME = "hookledger"
LOOPBACK = {"HOOKLEDGER_ALLOWED_NETWORKS": "127.0.0.0/8"}
DESCRIPTORS = 10_240
FEED_WINDOW_SECONDS = 1


class LocalSecrets:
    def __init__(self, clock: Clock) -> None:
        self.rings = {name: Keyring(secrets.token_hex(24)) for name in get_args(SecretName)}
        self.rings["mac"] = Keyring("local")  # so that stored keys last as long as a ledger that is kept
        self._clock = clock

    def keys(self, name: SecretName, *, fresh: bool = False) -> Sequence[str]:
        return self.rings[name].valid(self._clock.now())


@dataclass(frozen=True)
class Options:
    port: int = 0
    api_key: str | None = None
    dynamodb_endpoint: str | None = None
    allow_public: bool = False
    export: Bucket | None = None
    aws_endpoint: str | None = None  # an emulator that has customers' queues and buses
    wrap_sender: Callable[[Sender], Sender] = lambda sender: sender  # for faults


@dataclass(frozen=True)
class Stack:
    api_url: str
    api_key: str
    tick_url: str
    tick_key: str
    infrai: InfraiStandIn
    workers: Workers


def local_services(
    settings: Settings, options: Options, keys: LocalSecrets, http: httpx.Client, sqs: SqsStandIn
) -> tuple[Services, str]:
    """Also gives the name of the table, which it makes if need be."""
    clock, random = SystemClock(), SystemRandom()
    if options.dynamodb_endpoint:
        client, table = dynamodb.local_client("dynamodb", options.dynamodb_endpoint), NAME
    else:
        client, table = DirectClient(), f"{NAME}-{secrets.token_hex(4)}"
    dynamodb.create_table(client, table)
    ledger = Ledger(Table(client, table, clock, random))
    queues = Queues(
        sqs=SqsQueue(sqs, NAME, clock),
        infrai=infrai.InfraiQueue(http, NAME, keys, clock, random) if settings.queue == "infrai" else None,
    )
    guard = Guard(settings.allowed_networks, options.allow_public, trusts_tenants=True)
    services = Services(
        settings=settings,
        ledger=ledger,
        clock=clock,
        random=random,
        queues=queues,
        secrets=keys,
        guard=guard,
        roles=emulated_at(options.aws_endpoint, clock) if options.aws_endpoint else None,
    )
    return services, table


@contextlib.contextmanager
def running(settings: Settings, options: Options) -> Iterator[Stack]:
    raise_descriptor_limit()
    gc.set_threshold(
        20_000, 20, 100
    )  # the ledger is millions of objects, and a full collection stops every worker
    clock = SystemClock()
    keys = LocalSecrets(clock)
    if options.api_key:
        keys.rings["api"] = Keyring(options.api_key)
        keys.rings["signing"] = Keyring(seal(options.api_key, "signing", ""))  # so it too outlasts a restart
    stand_in = InfraiStandIn(clock, keys.keys("infrai")[0], round(settings.tick_seconds * SECOND))

    with contextlib.ExitStack() as parts:
        http = parts.enter_context(
            infrai.operators_connection(parts.enter_context(serving(stand_in)) + "/v1")
        )
        sqs = SqsStandIn(clock)
        services, table = local_services(settings, options, keys, http, sqs)
        # It ends after the workers, so that the export has their last attempts.
        parts.enter_context(_reading_the_stream(services, table, options))
        sender = options.wrap_sender(worker.http_sender(services))
        workers = Workers(functools.partial(worker.handle, services, sender), settings.worker_timeout_seconds)
        parts.callback(workers.close)
        services.queues.worker = workers
        tick_function = functools.partial(tick.handle, services, workers)
        tick_url = parts.enter_context(serving(function_url(tick_function)))
        api_url = parts.enter_context(
            serving(function_url(functools.partial(api.handle, services)), options.port)
        )
        backstop_seconds = settings.tick_seconds
        if settings.queue == "infrai":
            caller, token = infrai.Infrai(http, lambda: keys.keys("infrai")[0], clock), keys.keys("cron")[0]
            setup = Setup(caller, NAME, tick_url, token, Made(), lambda _: None, secrets.token_hex)
            list(setup.connect())
            setup.cron("trigger")
            parts.enter_context(stand_in.courier.running())
            backstop_seconds = max(backstop_seconds, WATCH_SECONDS)
        parts.enter_context(
            sqs.running(lambda event: tick_function(event, LocalContext(60)), backstop_seconds)
        )
        yield Stack(api_url, keys.keys("api")[0], tick_url, keys.keys("tick")[0], stand_in, workers)


@contextlib.contextmanager
def _reading_the_stream(services: Services, table: str, options: Options) -> Iterator[None]:
    """As in AWS, each function keeps its own place in it."""
    functions: list[Callable[..., object]] = [functools.partial(feed.handle, services)]
    if options.export:
        functions.append(functools.partial(export.handle, services, options.export))
    streams = [StreamStandIn() for _ in functions]

    def note(old: Json | None, new: Json) -> None:
        for stream in streams:
            stream.note(old, new)

    with contextlib.ExitStack() as parts:
        if options.dynamodb_endpoint:
            for stream in streams:
                stream.fetch = OutsideStream(options.dynamodb_endpoint, table).new_records
        else:
            parts.enter_context(tapping(table, note))
        for stream, function in zip(streams, functions, strict=True):
            parts.enter_context(stream.running(functools.partial(_invoke, function), FEED_WINDOW_SECONDS))
        yield


def _invoke(function: Callable[..., object], event: LambdaEvent) -> object:
    return function(event, LocalContext(60))


def raise_descriptor_limit() -> None:
    """In Lambda each invocation has its own 1,024. Here they all share one process."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, DESCRIPTORS)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
