"""The feed function, which notes for statistics what the table's stream tells of."""

from collections.abc import Mapping

from hookledger.engine.statistics.noting import note
from hookledger.handlers.http import LambdaEvent
from hookledger.handlers.services import LambdaContext, Services
from hookledger.handlers.stream import reading


def handle(services: Services, event: LambdaEvent, context: LambdaContext) -> Mapping[str, int]:
    with reading(services, "feed", event, context) as (ctx, news):
        note(ctx, news)
    return dict(+ctx.counts)
