"""Carries out a subscriber's redrive: sweeps its log, and instructs each chunk and reminder found there."""

from msgspec.structs import replace

from hookledger.engine.context import Context
from hookledger.engine.instructions import BUSY_MS, place
from hookledger.engine.leases import Step
from hookledger.model.delivery import MailingRef
from hookledger.model.policy import DeliveryPolicy
from hookledger.model.subscriber_redrive import SubscriberRedrive, SubscriberRedriveItem, SweepProgress
from hookledger.model.times import MINUTE

PAGE_ENTRIES = 100
# How far back the second sweep starts. A record bears the time at which its attempt began, and is written
# within one lease of that.
RECENT_MS = 10 * MINUTE


def sweep(ctx: Context, item: SubscriberRedriveItem) -> Step[SweepProgress]:
    """One page of the log."""
    redrive, progress, deliveries = item.doc, item.progress, ctx.ledger.deliveries
    asked_at = redrive.instruction.at
    start = max(redrive.since, asked_at - RECENT_MS) if progress.is_second_sweep else redrive.since
    cursor = progress.cursor or deliveries.log_cursor_before(start)
    page = deliveries.log(redrive.subscriber_uid, cursor, PAGE_ENTRIES, newest_first=False)

    entries = [entry for entry in page.entries if entry.record.at <= asked_at]
    for entry in entries:
        if entry.record.kind in redrive.instruction.states:
            is_done = ctx.has_time() and _instruct(ctx, redrive, entry.mailing)
            if not is_done:
                return Step(replace(progress, cursor=cursor), due_at=ctx.now() + BUSY_MS)
        cursor = max(cursor, deliveries.log_cursor_before(entry.record.at))

    if page.next_cursor and len(entries) == len(page.entries):
        return Step(replace(progress, cursor=page.next_cursor), due_at=ctx.now())
    if not progress.is_second_sweep:
        return Step(SweepProgress(is_second_sweep=True), due_at=asked_at + ctx.settings.lease_ms)
    return Step(progress, due_at=None)


def _instruct(ctx: Context, redrive: SubscriberRedrive, mailing: MailingRef) -> bool:
    """False if it must be tried again later. What cannot be redriven counts as done."""
    ledger, now = ctx.ledger, ctx.now()

    def is_out_of_reach(policy: DeliveryPolicy) -> bool:
        return policy.due_at < redrive.since or policy.is_closed(now)

    if mailing.reminder is not None:
        reminder = ledger.reminders.get(mailing.reminder)
        if reminder is None or reminder.doc.mailing != mailing:
            return True
        if reminder.doc.cancelled or is_out_of_reach(reminder.doc.policy):
            return True
        return place(ctx, ledger.reminders, reminder, redrive.instruction, due_at=now)

    assert mailing.run is not None
    run, chunk = ledger.runs.get(mailing.run), ledger.chunks.get(mailing.id)
    if run is None or chunk is None or not chunk.doc.belongs_to(run.doc):
        return True
    if run.doc.cancelled or run.doc.shadow or is_out_of_reach(run.doc.policy):
        return True
    return place(ctx, ledger.chunks, chunk, redrive.instruction, due_at=now)
