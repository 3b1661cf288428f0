"""The job that cancels runs. Until it has come to one, any worker that is about to send it cancels it."""

from collections.abc import Sequence

from hookledger.engine.context import Context
from hookledger.engine.jobs.matching import name_of, page_of_runs, runs_named
from hookledger.engine.runs.cancelling import cancel_for_job
from hookledger.model.delivery import MailingRef
from hookledger.model.job import Job, JobProgress, Page
from hookledger.model.run import ChunkItem, RunItem


def select(ctx: Context, job: Job, position: str, limit: int) -> Page:
    runs, cursor = page_of_runs(ctx, job, position, limit)
    live = [one for one in runs if not one.doc.cancelled]
    chunks = ctx.ledger.chunks.of_each(live)
    pending = [one for one in live if _has_pending(one, chunks[one.doc.id])]
    cancelled_ahead = (one for one in runs if one.doc.cancelled_by == job.id)
    return Page(cursor, list(map(name_of, [*cancelled_ahead, *pending])))


def _has_pending(run: RunItem, chunks: Sequence[ChunkItem]) -> bool:
    """An instruction, such as a redrive, may be about to make some."""
    if not run.progress.complete or run.instructions:
        return True
    return any(one.instructions or one.progress.count("pending") for one in chunks)


def carry_out(
    ctx: Context, job: Job, selected: Sequence[MailingRef]
) -> tuple[list[MailingRef], list[MailingRef]]:
    left = list(map(name_of, cancel_for_job(ctx, job.id, runs_named(ctx, selected))))
    return left, [one for one in selected if one not in left]


def count_done(ctx: Context, job: Job, progress: JobProgress) -> JobProgress:
    """It waits for no worker, as it goes on in a pause."""
    return progress.done_but_for([])
