"""The export function, which writes the attempts in the table's stream to a bucket."""

from collections.abc import Mapping

from hookledger.engine.export import export, write_probe
from hookledger.handlers.http import LambdaEvent
from hookledger.handlers.services import LambdaContext, Services
from hookledger.handlers.stream import reading
from hookledger.model.feed import PROBE, Bucket, ExportError


def handle(
    services: Services, bucket: Bucket, event: LambdaEvent, context: LambdaContext
) -> Mapping[str, int | str]:
    if event == PROBE:
        return _probe(bucket)
    with reading(services, "export", event, context) as (ctx, news):
        export(ctx, bucket, news.attempts)
    return dict(+ctx.counts)


def _probe(bucket: Bucket) -> dict[str, str]:
    """A failure is an answer, as an error would raise an alarm."""
    try:
        write_probe(bucket)
    except ExportError as error:
        return {"refusal": str(error)}
    return {"refusal": ""}
