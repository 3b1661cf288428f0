import functools

import hookledger.handlers.starting  # noqa: F401
from hookledger.handlers import environment, worker
from hookledger.handlers.http import LambdaEvent
from hookledger.handlers.services import LambdaContext

_sender = functools.cache(lambda: worker.http_sender(environment.services()))


def handler(event: LambdaEvent, context: LambdaContext) -> dict[str, int]:
    return worker.handle(environment.services(), _sender(), event, context)
