from collections.abc import Mapping

import hookledger.handlers.starting  # noqa: F401
from hookledger.handlers import environment, export
from hookledger.handlers.http import LambdaEvent
from hookledger.handlers.services import LambdaContext


def handler(event: LambdaEvent, context: LambdaContext) -> Mapping[str, int | str]:
    return export.handle(environment.services(), environment.bucket(), event, context)
