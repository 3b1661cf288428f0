"""The job that redrives the deliveries of many runs. It instructs each chunk that has any to attempt."""

import functools
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from hookledger.engine.context import Context
from hookledger.engine.jobs.matching import page_of_runs
from hookledger.engine.redrives import forecast
from hookledger.engine.scheduling.instructions import place, place_on_all
from hookledger.model.delivery import MailingRef
from hookledger.model.instructions import Redrive
from hookledger.model.job import Job, JobProgress, Page
from hookledger.model.run import ChunkItem, RunItem

CHUNKS_READ = 100  # of one run, for one page
RECIPIENTS_FOR_AN_ITEM = 20  # so that a page of 100 reads the records of four full chunks


def select(ctx: Context, job: Job, position: str, limit: int) -> Page:
    """A position can lie within a run, and then begins with the number of a chunk."""
    first_chunk, _, from_run = position.partition(" ")
    runs, cursor = page_of_runs(ctx, job, from_run, limit)
    runs = [one for one in runs if not (one.doc.cancelled or one.doc.shadow or one.doc.is_test)]
    place_of, members = ctx.ledger.run_lists.position_of, _members(ctx, job)
    starts = {one.doc.id: int(first_chunk) for one in runs if place_of(one.doc) == from_run}
    chunks = ctx.ledger.chunks.of_each(runs, starts, CHUNKS_READ)

    likely: list[tuple[RunItem, ChunkItem]] = []
    recipients, next_position = 0, cursor and f"0 {cursor}"
    for run, chunk in [(one, of_it) for one in runs for of_it in chunks[one.doc.id]]:
        if _may_have_any(job.instruction, chunk) and (
            not _is_shared(job, run) or any(map(chunk.doc.covers, members()))
        ):
            likely.append((run, chunk))
            recipients += chunk.doc.size
        number = chunk.doc.number + 1
        if recipients >= limit * RECIPIENTS_FOR_AN_ITEM or number - starts.get(run.doc.id, 0) == CHUNKS_READ:
            next_position = f"{number} {place_of(run.doc)}"
            break

    stored = ctx.ledger.each(lambda one: ctx.ledger.deliveries.of_chunk(one[1].doc), likely)
    found = [
        recipient
        for (run, chunk), of_chunk in zip(likely, stored, strict=True)
        for recipient in forecast.of_chunk(run, chunk, of_chunk)
        if not _is_shared(job, run) or members().get(recipient.id) == recipient.uid
    ]
    sizes: dict[MailingRef, int] = {}
    for recipient in forecast.attempted(ctx, job.instruction, found):
        sizes[recipient.mailing.ref] = sizes.get(recipient.mailing.ref, 0) + 1
    return Page(next_position, list(sizes), sizes={one.id: size for one, size in sizes.items() if size > 1})


def _members(ctx: Context, job: Job) -> Callable[[], Mapping[str, str]]:
    """The uids of the tenant's subscribers, which are read only for a broadcast."""
    tenant = job.runs.tenant if job.runs else None
    return functools.cache(lambda: ctx.ledger.subscribers.members(tenant) if tenant else {})


def _is_shared(job: Job, run: RunItem) -> bool:
    """P10: a job for one tenant takes only that tenant's part of a broadcast."""
    return run.doc.broadcast and job.runs is not None and job.runs.tenant is not None


def _may_have_any(redrive: Redrive, chunk: ChunkItem) -> bool:
    """The counts of a chunk that has work to do, or has given some to a backlog, may be out of date."""
    is_in_doubt = chunk.lease is not None or bool(chunk.instructions or chunk.progress.in_backlogs)
    return not chunk.dormant and (is_in_doubt or bool(chunk.progress.where(redrive.takes)))


def carry_out(
    ctx: Context, job: Job, selected: Sequence[MailingRef]
) -> tuple[list[MailingRef], list[MailingRef]]:
    ledger, members, now = ctx.ledger, _members(ctx, job), ctx.now()
    found = ledger.runs.with_their_runs(ledger.chunks.of_mailings(selected))
    whole = [chunk for chunk, run in found if not _is_shared(job, run)]
    left = place_on_all(ctx, ledger.chunks, whole, job.instruction, now)
    for chunk in (chunk for chunk, run in found if _is_shared(job, run)):
        own = frozenset(
            one for one, uid in ledger.deliveries.uids(chunk.doc).items() if members().get(one) == uid
        )
        if not (
            ctx.has_time()
            and place(ctx, ledger.chunks, chunk, replace(job.instruction, subscribers=own), now)
        ):
            left.append(chunk)
    busy = [one.doc.mailing for one in left]
    return busy, [one for one in selected if one not in busy]


def count_done(ctx: Context, job: Job, progress: JobProgress) -> JobProgress:
    """A commit takes the instruction off its chunk, whose deliveries are then tried or in backlogs."""
    chunks = ctx.ledger.chunks.of_mailings(progress.instructed)
    return progress.done_but_for(
        [chunk.doc.mailing for chunk in chunks if any(one.id == job.id for one in chunk.instructions)]
    )
