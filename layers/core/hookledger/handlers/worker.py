"""The worker function. It has no URL: only the tick function may invoke it, with one message."""

import msgspec

from hookledger.adapters.sender import HttpSender
from hookledger.engine.worker import work
from hookledger.handlers.http import LambdaEvent
from hookledger.handlers.services import LambdaContext, Services
from hookledger.model.message import FORMAT, Message
from hookledger.model.ports import Sender


def http_sender(services: Services) -> HttpSender:
    return HttpSender(services.guard, services.settings.attempt_timeout_ms)


def handle(services: Services, sender: Sender, event: LambdaEvent, context: LambdaContext) -> dict[str, int]:
    message = msgspec.convert(event, Message)
    if message.format > FORMAT:
        raise ValueError(f"the message has format {message.format}; this release reads up to {FORMAT}")
    budget_ms = services.settings.worker_timeout_ms
    with services.invocation(context, message.kind, budget_ms, ids=message.ids) as ctx:
        work(ctx, sender, message)
    return dict(+ctx.counts)
