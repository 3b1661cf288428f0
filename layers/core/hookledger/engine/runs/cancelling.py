"""Cancelling a run or a reminder, as the API and erasures both do.

Each is one write, which gives None if it lost a race. The caller enqueues what it gives.
"""

from typing import Any

from msgspec.structs import replace

from hookledger.engine import series
from hookledger.engine.context import Context
from hookledger.ledger.work import ItemContent
from hookledger.model.instructions import Recheck
from hookledger.model.reminder import ReminderSummary
from hookledger.model.run import RunItem
from hookledger.model.series import EntryItem, is_series


def cancel_run(ctx: Context, item: RunItem) -> RunItem | None:
    """A scheduled run is planned at once, so that its counts are complete."""
    doc, recheck = replace(item.doc, cancelled=True), Recheck(ctx.token(), ctx.now())
    return ctx.ledger.runs.instruct_if_unchanged(item, doc, recheck, ctx.schedule(ctx.now()))


def cancel_reminder(
    ctx: Context, item: EntryItem, *, too_late: bool, erasure: str | None = None
) -> EntryItem | None:
    """R7: it stays as a tombstone, so that a stale message finds it cancelled."""
    store, body = ctx.ledger.reminders, b"" if erasure else None
    changes: dict[str, Any] = {"cancelled": True, "too_late": too_late, "erasure": erasure}
    if is_series(item):
        position = series.stopped(ctx, item.progress, "cancelled")
        return store.replace_if_unchanged(
            item, ItemContent(replace(item.doc, **changes), position, None, body), None
        )
    cancelled = replace(item.doc, **changes)
    if not item.started:
        tombstone = ItemContent(
            cancelled, ReminderSummary("skipped", "cancelled"), cancelled.policy.purge_at, body
        )
        return store.replace_if_unchanged(item, tombstone, schedule=None)
    if cancelled.erasure and item.schedule is None:
        return store.erase_finished_if_unchanged(item, cancelled)  # an erasure of millions wakes no worker
    # An attempt may be in flight, so a worker decides the final state from the records.
    recheck = Recheck(ctx.token(), ctx.now())
    return store.instruct_if_unchanged(item, cancelled, recheck, ctx.schedule(ctx.now()), body)
