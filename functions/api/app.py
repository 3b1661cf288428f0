import hookledger.handlers.starting  # noqa: F401
from hookledger.handlers import environment
from hookledger.handlers.api import app
from hookledger.handlers.http import HttpAnswer, LambdaEvent
from hookledger.handlers.services import LambdaContext


def handler(event: LambdaEvent, context: LambdaContext) -> HttpAnswer:
    return app.handle(environment.services(), event, context)
