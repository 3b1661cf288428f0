"""A series' step: it issues the occurrence that is due, and moves on to the next time.

R14: both are one transaction, which fails if a caller has changed the series since it was claimed.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from hookledger.engine.context import Context
from hookledger.engine.scheduling.enqueuing import enqueue
from hookledger.engine.scheduling.leases import Step, commit, release
from hookledger.ledger.table import LedgerBusy
from hookledger.model import identity, limits
from hookledger.model.reminder import Reminder
from hookledger.model.series import EntryItem, Position, Series, SeriesItem, is_series
from hookledger.model.times import SECOND
from hookledger.model.work import WorkHeader

CATCH_UP_MS = SECOND  # between two occurrences that are overdue
# Those that have expired are only recorded, so they need no pace, and must not hold up those that have not.
EXPIRED_IN_A_STEP = 50
STEP_BYTES = 2_000_000  # of bodies, which is half of what a transaction takes
LOOKED_BACK_AT = 2 * EXPIRED_IN_A_STEP


def advance(ctx: Context, claimed: Sequence[SeriesItem]) -> None:
    """The occurrences are enqueued last, so a receiver that answers one with a PUT finds the series idle."""
    store = ctx.ledger.reminders
    subscribers = ctx.ledger.subscribers.to_send_to(one.doc.subscriber for one in claimed)
    written: list[WorkHeader | None] = []
    for item in claimed:
        if not item.doc.is_for(subscribers.get(item.doc.subscriber)):
            step = Step(stopped(ctx, item.progress, "deleted"), due_at=None)
        elif written and not ctx.has_time():
            step = Step(item.progress, due_at=ctx.now())
        else:
            try:
                written += _issue(ctx, item) or [release(ctx, store, item, item.progress)]
                continue
            except LedgerBusy:
                ctx.counts["Throttled"] += 1
                step = Step(item.progress, due_at=ctx.now() + ctx.random.randint(SECOND, 20 * SECOND))
        written.append(commit(ctx, store, item, step))
    enqueue(ctx, written)


def _issue(ctx: Context, series: SeriesItem) -> list[EntryItem] | None:
    """Gives what it stored. None if the series has changed."""
    doc, position, now = series.doc, position_of(ctx, series), ctx.now()
    position = _settled(ctx, doc, position)
    occurrences: list[tuple[Reminder, bytes]] = []
    most, pause_ms = min(EXPIRED_IN_A_STEP, STEP_BYTES // len(series.body)), 0
    while position.next_at and position.next_at <= now and len(occurrences) < most and not pause_ms:
        number, due_at = position.issued + 1, position.next_at
        occurrence = doc.occurrence(number, due_at, now=now, closes_at=now + ctx.settings.retention_ms)
        occurrences.append((occurrence, body_of(series, number, due_at)))
        position = position.after(occurrence.policy, doc.timetable)
        if occurrence.policy.expires_at is None or occurrence.policy.expires_at > now:
            pause_ms = CATCH_UP_MS
    schedule = ctx.schedule(max(position.next_at, now + pause_ms)) if position.next_at else None
    return ctx.ledger.reminders.issue_if_current(series, position, schedule, occurrences, ctx.schedule(now))


def body_of(series: SeriesItem, number: int, due_at: int) -> bytes:
    data = bytes(identity.data_of(series.body))
    return identity.webhook_body(series.doc.type, due_at, data, reminder=series.doc.id, occurrence=number)


def position_of(ctx: Context, series: SeriesItem) -> Position:
    """With every stored occurrence counted. A restored table, or format 2, can have some ahead of it."""
    position = series.progress
    for ahead in ctx.ledger.reminders.occurrences_of(series.doc, position.issued, EXPIRED_IN_A_STEP):
        position = position.after(ahead.doc.policy, series.doc.timetable)
    return position


def stopped(ctx: Context, position: Position, reason: str) -> Position:
    return position.stopped(reason, closes_at=ctx.now() + ctx.settings.retention_ms)


def is_too_late(ctx: Context, item: EntryItem) -> bool:
    """R8: whether a change that succeeds against this reading may come after something of it has arrived.

    Of a series, only the occurrences that are unfinished count, or else the last.
    """
    if not is_series(item):
        return item.started
    if item.progress.state == "accepted":
        return True
    if item.doc.cancelled:
        return False
    position = _settled(ctx, item.doc, position_of(ctx, item))
    return position.settled < position.issued or _may_be_redriven(ctx, item.doc, position)


def _settled(ctx: Context, series: Series, position: Position) -> Position:
    """With `settled` moved on past the occurrences that have finished."""
    if position.settled >= position.issued:
        return position
    store = ctx.ledger.reminders
    # A read is billed for the bodies too, and one that is being retried can be the oldest for days.
    later = store.occurrences_of(series, position.settled, 1)
    if later and later[0].schedule is None and position.settled + 1 < position.issued:
        later = store.occurrences_of(series, position.settled, LOOKED_BACK_AT)
    for one in later:
        number = one.doc.mailing.occurrence or 0
        if one.schedule:
            return replace(position, settled=number - 1)
        if one.progress.state != "accepted":
            position = replace(position, redrivable=(min((number, *position.redrivable)), number))
        position = replace(position, settled=number)
    return position if len(later) == LOOKED_BACK_AT else replace(position, settled=position.issued)


def _may_be_redriven(ctx: Context, series: Series, position: Position) -> bool:
    """Whether a finished occurrence is under way again. If there are too many to look at, one may be."""
    if not position.redrivable:
        return False
    first, last = position.redrivable
    after = max(first - 1, series.stands_above[series.uid])
    most = min(last - after, limits.REDRIVEN_OCCURRENCES)
    kept = ctx.ledger.reminders.occurrences_of(series, after, most) if most > 0 else []
    is_cut_short = len(kept) == limits.REDRIVEN_OCCURRENCES and (kept[-1].doc.mailing.occurrence or 0) < last
    return is_cut_short or any(one.schedule for one in kept)
