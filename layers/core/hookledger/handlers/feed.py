"""The feed function. Lambda gives it the table's stream in batches, and gives one again if it fails."""

from hookledger.engine.export import export
from hookledger.engine.statistics.noting import note
from hookledger.handlers.http import LambdaEvent
from hookledger.handlers.services import LambdaContext, Services
from hookledger.model.feed import TIMEOUT_MS, Bucket


def handle(
    services: Services, bucket: Bucket | None, event: LambdaEvent, context: LambdaContext
) -> dict[str, int]:
    with services.invocation(context, "feed", TIMEOUT_MS, records=len(event["Records"])) as ctx:
        news = ctx.ledger.stream.news(event["Records"])
        note(ctx, news)
        if bucket:
            export(ctx, bucket, news.attempts)
    return dict(+ctx.counts)
