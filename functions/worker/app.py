from hookledger.handlers import environment, worker
from hookledger.handlers.http import LambdaEvent
from hookledger.handlers.services import LambdaContext


def handler(event: LambdaEvent, context: LambdaContext) -> dict[str, int]:
    services = environment.services()
    return worker.handle(services, worker.http_sender(services), event, context)
