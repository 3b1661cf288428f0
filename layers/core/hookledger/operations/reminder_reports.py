"""Reading reminders."""

import itertools

from msgspec.structs import asdict, replace

from hookledger import views
from hookledger.engine import series
from hookledger.engine.context import Context
from hookledger.model import identity
from hookledger.model.delivery import UNTRIED, Delivery
from hookledger.model.errors import NotFound
from hookledger.model.reminder import Position, Reminder, ReminderItem, ReminderSummary, listed_at, purge_at
from hookledger.model.states import STATES, State
from hookledger.model.tenant import TenantRef, id_of
from hookledger.model.times import to_datetime
from hookledger.model.timetable import Repeat
from hookledger.operations.history import as_of_now, history, moment

LIST_PAGES = 4
UPCOMING = 5


def unless_purged(ctx: Context, item: ReminderItem | None) -> ReminderItem | None:
    at = item and purge_at(item.doc, item.progress)
    return None if at and at <= ctx.now() else item


def get(ctx: Context, reminder_id: str) -> ReminderItem:
    item = unless_purged(ctx, ctx.ledger.reminders.get(reminder_id))
    if item is None:
        raise NotFound("id", "no reminder has this id, or its retention has ended")
    return item


def get_occurrence(ctx: Context, reminder_id: str, number: int) -> ReminderItem:
    item = _occurrence(ctx, get(ctx, reminder_id), number)
    if item is None:
        raise NotFound("number", "the series has not come to this occurrence, or its retention has ended")
    return item


def _occurrence(ctx: Context, series: ReminderItem, number: int) -> ReminderItem | None:
    store = ctx.ledger.reminders
    item = series.doc.repeat and store.get(series.doc.occurrence_mailing(number).reminder_work_id)
    return unless_purged(ctx, store.with_their_series([item])[0]) if item else None


def _last_occurrence(ctx: Context, item: ReminderItem) -> ReminderItem | None:
    """A series that has issued all its occurrences has the state of the last."""
    position = item.progress.position
    return _occurrence(ctx, item, position.issued) if position and item.progress.state == "accepted" else None


def current_delivery(ctx: Context, item: ReminderItem) -> Delivery:
    """From the records, and so never behind, as the item's own summary can be."""
    reminder = item.doc
    if reminder.repeat:
        last = _last_occurrence(ctx, item)
        return current_delivery(ctx, last) if last else Delivery(item.progress.state, item.progress.reason)
    stored = ctx.ledger.deliveries.get(reminder, reminder.subscriber) if item.started else UNTRIED
    delivery = as_of_now(
        ctx, stored, subscriber=reminder.subscriber, work=item, instructions=item.instructions
    )
    if reminder.cancelled and delivery.state == "pending":
        return replace(delivery, state="skipped", reason="cancelled", next_attempt_at=None, rescheduling=None)
    return delivery


def current_view(ctx: Context, item: ReminderItem) -> views.Reminder:
    return _view_with(ctx, item, current_delivery(ctx, item))


def _view_with(ctx: Context, item: ReminderItem, delivery: Delivery) -> views.Reminder:
    return view(ctx, item.doc, replace(ReminderSummary.of(delivery), position=item.progress.position))


def detail(ctx: Context, item: ReminderItem) -> views.ReminderDetail:
    """A series has the body of its next occurrence, or else of its last."""
    delivery = current_delivery(ctx, item)
    is_kept_from_caller = ctx.tenant is not None and item.doc.cancelled and not item.started
    body = b"" if is_kept_from_caller else item.body
    if body and item.progress.position:
        body = series.body_of(item, _shown_number(item.progress.position), listed_at(item.doc, item.progress))
    return views.ReminderDetail(
        **asdict(_view_with(ctx, item, delivery)),
        data=identity.data_of(body) if body else None,
        body=body.decode(),
        data_body=bytes(identity.data_of(body)).decode() if body else "",
        history=history(delivery),
    )


def occurrences(
    ctx: Context, reminder_id: str, after: str, limit: int, *, newest_first: bool
) -> views.Page[views.Occurrence]:
    """With those of earlier series that had the id, unless they were another tenant's."""
    current, store = get(ctx, reminder_id).doc, ctx.ledger.reminders
    # P10: not even an empty page may tell of those that the id had under another tenant.
    since = identity.series_uid(current.tenant_since, "")
    if after and after < since:  # the id has passed to this tenant since the page before
        return views.Page([], None)
    between = (since, after) if newest_first else (after or since, "")
    items = store.occurrences(reminder_id, *between, limit + 1, newest_first=newest_first)
    found = []
    for place, item in enumerate(store.with_their_series(items[:limit]), 1):
        if unless_purged(ctx, item) and item.doc.tenant == current.tenant:
            delivery = current_delivery(ctx, item)
            found.append(
                views.Occurrence(**asdict(_view_with(ctx, item, delivery)), history=history(delivery))
            )
        if place < len(items) and (place == limit or not ctx.has_time()):
            return views.Page(found, item.doc.delivery_id)
    return views.Page(found, None)


def page(
    ctx: Context,
    after: str,
    limit: int,
    tenant: TenantRef | None,
    *,
    state: State | None,
    subscriber: str | None,
    due_before: int | None,
) -> views.Page[views.Reminder]:
    """Soonest first, each as of its last commit."""
    current = ctx.ledger.subscribers.get(subscriber) if subscriber else None
    if subscriber and tenant is None:
        latest = current or next(iter(ctx.ledger.formers.with_id(subscriber, limit=1)), None)
        tenant = latest.tenant if latest else None
    if current and current.tenant != tenant:
        current = None  # the list is of the subscribers that had this id under that tenant
    found: list[views.Reminder] = []
    cursor: str | None = after
    for _ in range(LIST_PAGES):
        if cursor is None or len(found) == limit:
            break
        items, cursor = ctx.ledger.reminders.soonest(
            [state] if state else STATES, subscriber, cursor, limit - len(found), tenant
        )
        early_enough = [
            item for item in items if due_before is None or listed_at(item.doc, item.progress) < due_before
        ]
        if items and not early_enough:
            cursor = None
        # The index lags, so the filters are applied again to the items themselves.
        listed = [
            _listed_view(ctx, item)
            for item in ctx.ledger.reminders.with_their_series(early_enough)
            if unless_purged(ctx, item)
            and not (item.doc.is_occurrence and item.progress.state == "accepted")
            and subscriber in (None, item.doc.subscriber)
            and tenant in (None, item.doc.tenant)
            and (current is None or item.doc.is_for(current))
        ]
        found += [one for one in listed if state in (None, one.state)]
    return views.Page(found, cursor)


def _listed_view(ctx: Context, item: ReminderItem) -> views.Reminder:
    source = _last_occurrence(ctx, item) or item
    summary = source.progress
    if source.doc.is_occurrence and source.doc.cancelled and summary.state == "pending":
        summary = ReminderSummary("skipped", "cancelled", summary.attempts)
    return view(ctx, item.doc, replace(summary, position=item.progress.position))


def _shown_number(position: Position) -> int:
    return position.issued + 1 if position.next_at or not position.issued else position.issued


def view(ctx: Context, reminder: Reminder, summary: ReminderSummary) -> views.Reminder:
    policy, position = reminder.policy, summary.position
    next_attempt_at = summary.next_attempt_at or listed_at(reminder, summary)
    mailing, closes_at, upcoming = reminder.mailing, policy.closes_at, []
    if position:
        mailing, closes_at = reminder.occurrence_mailing(_shown_number(position)), position.closes_at
        if position.next_at:
            closes_at = max(closes_at, position.next_at + ctx.settings.retention_ms)
            later = reminder.timetable.times(position.next_at + 1, position.issued + 1)
            upcoming = [position.next_at, *itertools.islice(later, UPCOMING - 1)]
    return views.Reminder(
        id=reminder.id,
        tenant=id_of(reminder.tenant),
        subscriber=reminder.subscriber,
        type=reminder.type,
        state=summary.state,
        reason=summary.reason,
        attempts=summary.attempts,
        next_attempt_at=to_datetime(next_attempt_at) if summary.state == "pending" else None,
        waiting_for=summary.waiting_for,
        too_late=reminder.too_late,
        cancelled=reminder.cancelled,
        erasure=reminder.erasure,
        guarantee=policy.guarantee,
        webhook_id=mailing.webhook_id(reminder.subscriber),
        due_at=to_datetime(policy.due_at),
        timezone=reminder.timezone,
        expires_at=moment(policy.expires_at),
        closes_at=to_datetime(closes_at),
        created_at=to_datetime(reminder.created_at),
        repeat=_repeat_view(reminder.repeat) if reminder.repeat else None,
        upcoming=[to_datetime(at) for at in upcoming],
        issued=position.issued if position else None,
        occurrence=reminder.mailing.occurrence,
    )


def _repeat_view(repeat: Repeat) -> views.Repeat:
    every = repeat.every if repeat.unit else None
    return views.Repeat(every, repeat.unit, repeat.cron, repeat.count, moment(repeat.until))
