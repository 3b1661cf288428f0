import hookledger.handlers.starting  # noqa: F401
from hookledger.handlers import environment, tick
from hookledger.handlers.http import HttpAnswer, LambdaEvent
from hookledger.handlers.services import LambdaContext


def handler(event: LambdaEvent, context: LambdaContext) -> HttpAnswer:
    return tick.handle(environment.services(), environment.invoker(), event, context)
