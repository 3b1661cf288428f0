"""Cancelling a run or a reminder, as the API and erasures both do.

Each is one write, which gives None if it lost a race. The caller enqueues what it gives.
"""

from msgspec.structs import replace

from hookledger.engine import series
from hookledger.engine.context import Context
from hookledger.ledger.work import ItemContent
from hookledger.model.instructions import Recheck
from hookledger.model.reminder import Reminder, ReminderItem, ReminderSummary
from hookledger.model.run import RunItem


def cancel_run(ctx: Context, item: RunItem) -> RunItem | None:
    """A scheduled run is planned at once, so that its counts are complete."""
    doc, recheck = replace(item.doc, cancelled=True), Recheck(ctx.token(), ctx.now())
    return ctx.ledger.runs.instruct_if_unchanged(item, doc, recheck, ctx.schedule(ctx.now()))


def cancel_reminder(ctx: Context, item: ReminderItem, cancelled: Reminder) -> ReminderItem | None:
    """R7: the reminder stays as a tombstone, so that a stale message finds it cancelled."""
    store, body = ctx.ledger.reminders, b"" if cancelled.erasure else None
    if item.doc.repeat or not item.started:
        summary = ReminderSummary("skipped", "cancelled")
        if item.doc.repeat:
            summary = series.stopped(ctx, item, "cancelled")
        tombstone = ItemContent(cancelled, summary, cancelled.policy.purge_at, body)
        return store.replace_if_unchanged(item, tombstone, schedule=None)
    if cancelled.erasure and item.schedule is None:
        return store.erase_finished_if_unchanged(item, cancelled)  # an erasure of millions wakes no worker
    # An attempt may be in flight, so a worker decides the final state from the records.
    recheck = Recheck(ctx.token(), ctx.now())
    return store.instruct_if_unchanged(item, cancelled, recheck, ctx.schedule(ctx.now()), body)
