"""A series' step: it issues the occurrence that is due, and moves on to the next time.

R14: the occurrence is stored before the series moves on, under an id that follows from its number. A worker
that repeats the step therefore finds it, and issues no second one.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from hookledger.engine.context import Context
from hookledger.engine.enqueuing import enqueue
from hookledger.engine.leases import Step, commit
from hookledger.ledger.table import LedgerBusy
from hookledger.ledger.work import ItemContent
from hookledger.model import identity
from hookledger.model.policy import FINDABLE_MS, DeliveryPolicy
from hookledger.model.reminder import Position, Reminder, ReminderItem, ReminderSummary
from hookledger.model.times import SECOND
from hookledger.model.work import WorkHeader

CATCH_UP_MS = SECOND  # between two occurrences that are overdue
# Those that have expired are only recorded, so they need no pace, and must not hold up those that have not.
EXPIRED_IN_A_STEP = 50
LOOKED_BACK_AT = 2 * EXPIRED_IN_A_STEP


def advance(ctx: Context, claimed: Sequence[ReminderItem]) -> None:
    """The occurrences are enqueued last, so a receiver that answers one with a PUT finds the series idle."""
    subscribers = ctx.ledger.subscribers.get_many(item.doc.subscriber for item in claimed)
    written: list[WorkHeader | None] = []
    for item in claimed:
        subscriber = subscribers.get(item.doc.subscriber)
        if subscriber is None or not item.doc.is_for(subscriber):
            step = Step(stopped(ctx, item, "deleted"), due_at=None)
        elif written and not ctx.has_time():
            step = Step(item.progress, due_at=ctx.now())
        else:
            step = _step(ctx, item, written)
        written.append(commit(ctx, ctx.ledger.reminders, item, step))
    enqueue(ctx, written)


def stopped(ctx: Context, series: ReminderItem, reason: str) -> ReminderSummary:
    """One that has issued all its occurrences stays as it is."""
    position = position_of(series)
    if position.next_at is None:
        return series.progress
    closes_at = max(position.closes_at, ctx.now() + ctx.settings.retention_ms)
    return ReminderSummary("skipped", reason, position=replace(position, next_at=None, closes_at=closes_at))


def position_of(series: ReminderItem) -> Position:
    assert series.progress.position is not None
    return series.progress.position


def is_too_late(ctx: Context, item: ReminderItem) -> bool:
    """R8: whether a change that succeeds against this reading may come after something of it has arrived.

    Of a series, only the occurrences that are unfinished count, or else the last.
    """
    if item.doc.repeat is None:
        return item.started
    if item.claims_since_commit or item.progress.state == "accepted":
        return True
    if item.doc.cancelled:
        return False
    position = position_of(item)
    if _settled(ctx, item.doc, position) < position.issued:
        return True
    # R14: a step whose commit lost to an edit has stored occurrences that the position does not count yet.
    uncounted = ctx.ledger.reminders.occurrences_of(item.doc, position.issued, EXPIRED_IN_A_STEP)
    return any(one.schedule for one in uncounted)


def _settled(ctx: Context, series: Reminder, position: Position) -> int:
    if position.settled >= position.issued:
        return position.settled
    store = ctx.ledger.reminders
    # A read is billed for the bodies too, and one that is being retried can be the oldest for days.
    later = store.occurrences_of(series, position.settled, 1)
    if later and later[0].schedule is None and position.settled + 1 < position.issued:
        later = store.occurrences_of(series, position.settled, LOOKED_BACK_AT)
    numbers = [(one.doc.mailing.occurrence or 0, one.schedule is not None) for one in later]
    if unfinished := [number for number, is_unfinished in numbers if is_unfinished]:
        return min(unfinished[0] - 1, position.issued)
    return min(numbers[-1][0], position.issued) if len(later) == LOOKED_BACK_AT else position.issued


def _step(ctx: Context, series: ReminderItem, written: list[WorkHeader | None]) -> Step[ReminderSummary]:
    position, pause_ms = position_of(series), 0
    position = replace(position, settled=_settled(ctx, series.doc, position))
    for _ in range(EXPIRED_IN_A_STEP):
        if position.next_at is None or position.next_at > ctx.now():
            break
        try:
            policy = _issue(ctx, series, position.issued + 1, position.next_at, written)
        except LedgerBusy:
            ctx.counts["Throttled"] += 1
            pause_ms = ctx.random.randint(SECOND, 20 * SECOND)
            break
        issued = position.issued + 1
        next_at = next(series.doc.timetable.times(policy.due_at + 1, issued), None)
        closes_at = max(position.closes_at, policy.closes_at)
        position = Position(issued, policy.due_at, next_at, position.settled, closes_at)
        if policy.expires_at is None or policy.expires_at > ctx.now():
            pause_ms = CATCH_UP_MS
            break
        if not ctx.has_time():
            break
    due_at = position.next_at and max(position.next_at, ctx.now() + pause_ms)
    return Step(ReminderSummary.at(position), due_at)


def _issue(
    ctx: Context, series: ReminderItem, number: int, due_at: int, written: list[WorkHeader | None]
) -> DeliveryPolicy:
    """Gives the policy of the occurrence with this number, which an earlier worker may have stored."""
    doc, mailing = series.doc, series.doc.occurrence_mailing(number)
    policy = doc.policy.moved_to(due_at, closes_at=ctx.now() + ctx.settings.retention_ms)
    occurrence = replace(
        doc,
        delivery_id=mailing.id,
        content_hash="",
        created_at=ctx.now(),
        policy=policy,
        too_late=False,
        replaced=None,
        repeat=None,
    )
    body = body_of(series, number, due_at)
    content = ItemContent(occurrence, ReminderSummary(), policy.purge_at + FINDABLE_MS, body)
    stored = ctx.ledger.reminders.create_or_get(mailing.reminder_work_id, content, ctx.schedule(ctx.now()))
    if not stored.started:
        written.append(replace(stored, body=b""))  # one invocation can issue thousands
    return stored.doc.policy


def body_of(series: ReminderItem, number: int, due_at: int) -> bytes:
    data = bytes(identity.data_of(series.body))
    return identity.webhook_body(series.doc.type, due_at, data, reminder=series.doc.id, occurrence=number)
