"""Giving up on one delivery, so that what waits behind it can go."""

from msgspec.structs import replace

from hookledger import views
from hookledger.engine.context import Context
from hookledger.engine.scheduling.enqueuing import enqueue
from hookledger.model.errors import Conflict
from hookledger.model.instructions import Recheck
from hookledger.model.run import ChunkItem, RunItem, SmallRunItem
from hookledger.operations import broadcasts, run_reports, runs
from hookledger.operations.races import tries
from hookledger.operations.run_reports import Placed


def skip(ctx: Context, run_id: str, subscriber_id: str) -> views.DeliveryDetail:
    for _ in tries(ctx, "id"):
        run, found = _find(ctx, run_id, subscriber_id)
        detail = run_reports.detail_of(ctx, run, found)
        assert found is not None
        if (detail.state, detail.reason) == ("skipped", "cancelled"):
            return detail
        if detail.state not in ("pending", "failed"):
            raise Conflict(
                "subscriber", f"the delivery is {detail.state}; only a pending or failed one is skipped"
            )
        # The run first, as a worker that is sending reads its chunk again only if the run says so.
        chunk = found.chunk
        if not run.doc.has_skips:
            marked = ctx.ledger.runs.amend_if_unchanged(run, replace(run.doc, has_skips=True))
            if marked is None:
                continue
            chunk = marked.chunk if isinstance(marked, SmallRunItem) else chunk
        if _give_up(ctx, chunk, subscriber_id):
            break
    return run_reports.detail_of(ctx, *_find(ctx, run_id, subscriber_id))


def _find(ctx: Context, run_id: str, subscriber_id: str) -> tuple[RunItem, Placed | None]:
    if share := broadcasts.share(ctx, run_id):
        return share.run, share.find(subscriber_id)
    run = runs.get(ctx, run_id)
    return run, run_reports.find(ctx, run, subscriber_id)


def _give_up(ctx: Context, chunk: ChunkItem, subscriber_id: str) -> bool:
    store, doc = ctx.ledger.chunks, replace(chunk.doc, given_up=chunk.doc.given_up | {subscriber_id})
    if chunk.dormant:  # its lane comes to it
        return store.amend_if_unchanged(chunk, doc) is not None
    woken = store.instruct_if_unchanged(chunk, doc, Recheck(ctx.token(), ctx.now()), ctx.schedule(ctx.now()))
    enqueue(ctx, [woken])
    return woken is not None
