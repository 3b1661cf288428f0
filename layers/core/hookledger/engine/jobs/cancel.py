"""The job that cancels runs. Until it has come to one, any worker that is about to send it cancels it.

It goes through the lists twice. They lack a run for a moment when it is new or its state changes, and that
run may then wait for a retry that comes after the job.
"""

from collections.abc import Sequence

from hookledger.engine.context import Context
from hookledger.engine.jobs.matching import name_of, page_of_runs, runs_named
from hookledger.engine.runs.cancelling import cancel_for_job
from hookledger.model.delivery import MailingRef
from hookledger.model.job import Job, JobProgress, Page
from hookledger.model.run import ChunkItem, RunItem
from hookledger.model.times import SECOND

INDEXED_WITHIN_MS = 15 * SECOND  # from the end of the first pass to the start of the second
_AGAIN = "\n"  # in a position of the second pass, between the time at which that starts and the cursor


def select(ctx: Context, job: Job, position: str, limit: int) -> Page:
    starts_at, is_second, cursor = position.rpartition(_AGAIN)
    if is_second and ctx.now() < int(starts_at):
        return Page(position)
    runs, following = page_of_runs(ctx, job, cursor, limit)
    live = [one for one in runs if not one.doc.cancelled]
    chunks = ctx.ledger.chunks.of_each(live)
    pending = [name_of(one) for one in live if _has_pending(one, chunks[one.doc.id])]
    if is_second:
        return Page(following and starts_at + _AGAIN + following, pending)
    if following is None and ctx.caller is None:  # a count makes one pass
        following = f"{ctx.now() + INDEXED_WITHIN_MS}{_AGAIN}"
    cancelled_ahead = [name_of(one) for one in runs if one.doc.cancelled_by == job.id]
    return Page(following, cancelled_ahead + pending)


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
