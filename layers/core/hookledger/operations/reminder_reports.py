"""Reading reminders."""

from msgspec.structs import asdict, replace

from hookledger import views
from hookledger.engine.context import Context
from hookledger.model import identity
from hookledger.model.delivery import UNTRIED, Delivery
from hookledger.model.errors import NotFound
from hookledger.model.reminder import Reminder, ReminderItem, ReminderSummary
from hookledger.model.states import STATES, State
from hookledger.model.tenant import TenantRef, id_of
from hookledger.model.times import to_datetime
from hookledger.operations.history import as_of_now, history, moment

LIST_PAGES = 4


def unless_purged(ctx: Context, item: ReminderItem | None) -> ReminderItem | None:
    return item if item and not item.doc.policy.is_purged(ctx.now()) else None


def get(ctx: Context, reminder_id: str) -> ReminderItem:
    item = unless_purged(ctx, ctx.ledger.reminders.get(reminder_id))
    if item is None:
        raise NotFound("id", "no reminder has this id, or its retention has ended")
    return item


def current_delivery(ctx: Context, item: ReminderItem) -> Delivery:
    """From the records, and so never behind, as the item's own summary can be."""
    reminder = item.doc
    stored = ctx.ledger.deliveries.get(reminder, reminder.subscriber) if item.started else UNTRIED
    delivery = as_of_now(
        ctx, stored, subscriber=reminder.subscriber, work=item, instructions=item.instructions
    )
    if reminder.cancelled and delivery.state == "pending":
        return replace(delivery, state="skipped", reason="cancelled", next_attempt_at=None, rescheduling=None)
    return delivery


def current_view(ctx: Context, item: ReminderItem) -> views.Reminder:
    return view(item.doc, ReminderSummary.of(current_delivery(ctx, item)))


def detail(ctx: Context, reminder_id: str) -> views.ReminderDetail:
    item = get(ctx, reminder_id)
    delivery = current_delivery(ctx, item)
    is_kept_from_caller = ctx.tenant is not None and item.doc.cancelled and not item.started
    body = b"" if is_kept_from_caller else item.body
    return views.ReminderDetail(
        **asdict(view(item.doc, ReminderSummary.of(delivery))),
        data=identity.data_of(body) if body else None,
        body=body.decode(),
        data_body=bytes(identity.data_of(body)).decode() if body else "",
        history=history(delivery),
    )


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
        early_enough = [item for item in items if due_before is None or item.doc.policy.due_at < due_before]
        if items and not early_enough:
            cursor = None
        # The index lags, so the filters are applied again to the items themselves.
        found += [
            view(item.doc, item.progress)
            for item in early_enough
            if unless_purged(ctx, item)
            and state in (None, item.progress.state)
            and subscriber in (None, item.doc.subscriber)
            and tenant in (None, item.doc.tenant)
            and (current is None or item.doc.is_for(current))
        ]
    return views.Page(found, cursor)


def view(reminder: Reminder, summary: ReminderSummary) -> views.Reminder:
    policy = reminder.policy
    next_attempt_at = summary.next_attempt_at or policy.due_at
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
        webhook_id=reminder.mailing.webhook_id(reminder.subscriber),
        due_at=to_datetime(policy.due_at),
        timezone=reminder.timezone,
        expires_at=moment(policy.expires_at),
        closes_at=to_datetime(policy.closes_at),
        created_at=to_datetime(reminder.created_at),
    )
