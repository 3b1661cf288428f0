from collections.abc import Mapping

import hookledger.handlers.starting  # noqa: F401
from hookledger.handlers import environment, feed
from hookledger.handlers.http import LambdaEvent
from hookledger.handlers.services import LambdaContext


def handler(event: LambdaEvent, context: LambdaContext) -> Mapping[str, int]:
    return feed.handle(environment.services(), event, context)
