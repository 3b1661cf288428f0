"""Brings a subscriber's retries forward, and wakes its backlog, when what they waited for is over."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from hookledger.engine.context import Context
from hookledger.engine.jobs import sweep
from hookledger.engine.scheduling.enqueuing import enqueue
from hookledger.engine.scheduling.instructions import place, place_on_all
from hookledger.ledger.table import LedgerBusy
from hookledger.model.delivery import MailingRef
from hookledger.model.identity import digest
from hookledger.model.instructions import Cause, Redrive
from hookledger.model.job import Job
from hookledger.model.subscriber import Subscriber
from hookledger.model.times import SECOND

TRIES = 3
MOST_CHUNKS, PAGE_MARKERS = 50, 100
TOGETHER_AFTER_MS = 10 * SECOND  # by when the worker has stored a chunk's worth of recoveries


def new_catch_up(ctx: Context, cause: Cause) -> Redrive:
    return Redrive(ctx.token(), ctx.now(), ("pending",), cause=cause)


def catch_up(ctx: Context, subscribers: Sequence[Subscriber], instruction: Redrive) -> None:
    """To repeat it with the same instruction brings nothing forward again."""
    ledger = ctx.ledger
    found = ledger.backlogs.get_many([one.uid for one in subscribers])
    left = [one for one in found if one.schedule or one.progress.not_before > ctx.now()]
    for _ in range(TRIES):
        left = place_on_all(ctx, ledger.backlogs, left, instruction, ctx.now())
    if left:
        raise LedgerBusy("a backlog could not be caught up")
    for subscriber in _wake_chunks(ctx, subscribers, instruction):
        own = replace(
            instruction, id=digest(instruction.id, subscriber.uid), subscribers=frozenset([subscriber.id])
        )
        enqueue(ctx, [sweep.store(ctx, Job.of_subscriber(subscriber, own))])


def _wake_chunks(ctx: Context, subscribers: Sequence[Subscriber], instruction: Redrive) -> list[Subscriber]:
    """For what waits outside a backlog, as the trouble was its host's: one instruction for each chunk.

    Gives the subscribers that have more of that, or reminders, and so need a job of their own.
    """
    ledger, named = ctx.ledger, defaultdict[MailingRef, set[str]](set)
    pages = ledger.each(lambda one: ledger.deliveries.markers(one.uid, "", PAGE_MARKERS), subscribers)
    unfinished = {one.id for one in subscribers if one.backfill_cursor is not None}
    full = {one.id for one, page in zip(subscribers, pages, strict=True) if len(page) == PAGE_MARKERS}
    for subscriber, page in zip(subscribers, pages, strict=True):
        pending = [marker.mailing for marker in page if marker.state == "pending"]
        for mailing in pending:
            named[mailing].add(subscriber.id)
        if subscriber.id in full and not pending:
            unfinished.add(subscriber.id)
    for reminder in ledger.reminders.as_stored(named):
        if reminder.progress.has_own_pending:
            unfinished.add(reminder.doc.subscriber)
    chunks = [one for one in ledger.chunks.of_mailings(named) if one.progress.has_own_pending]
    due_at = ctx.now() + (TOGETHER_AFTER_MS if len(subscribers) > 1 else 0)
    for number, chunk in enumerate(chunks):
        ids = frozenset(named[chunk.doc.mailing])
        narrowed = replace(instruction, subscribers=ids)
        is_placed = (
            number < MOST_CHUNKS and ctx.has_time() and place(ctx, ledger.chunks, chunk, narrowed, due_at)
        )
        unfinished |= ids & full if is_placed else ids
    return [one for one in subscribers if one.id in unfinished]
