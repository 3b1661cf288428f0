"""The feed function. Lambda gives it the table's stream in batches, and gives one again if it fails."""

from collections.abc import Mapping

from hookledger.engine.export import export, write_probe
from hookledger.engine.statistics.noting import note
from hookledger.handlers.http import LambdaEvent
from hookledger.handlers.services import LambdaContext, Services, log
from hookledger.model.feed import PROBE, TIMEOUT_MS, Bucket, ExportError


def handle(
    services: Services, bucket: Bucket | None, event: LambdaEvent, context: LambdaContext
) -> Mapping[str, int | str]:
    if event == PROBE:
        return _probe(bucket)
    with services.invocation(context, "feed", TIMEOUT_MS, records=len(event["Records"])) as ctx:
        news = ctx.ledger.stream.news(event["Records"])
        if news.unreadable:
            log.error("stream records passed over", extra={"items": news.unreadable[:100]})
            ctx.counts["LedgerErrors"] += len(news.unreadable)  # which raises an alarm
        note(ctx, news)
        if bucket:
            export(ctx, bucket, news.attempts)
    return dict(+ctx.counts)


def _probe(bucket: Bucket | None) -> dict[str, str]:
    """A failure is an answer, as an error would raise an alarm."""
    if bucket is None:
        return {"refusal": "the function has no bucket"}
    try:
        write_probe(bucket)
    except ExportError as error:
        return {"refusal": str(error)}
    return {"refusal": ""}
