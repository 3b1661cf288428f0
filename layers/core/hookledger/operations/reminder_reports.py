"""Reading reminders, series and their occurrences."""

import itertools
from collections.abc import Mapping

from msgspec.structs import asdict, replace

from hookledger import views
from hookledger.engine import series
from hookledger.engine.context import Context
from hookledger.ledger.reminders import cursor_naming_only
from hookledger.model import identity
from hookledger.model.delivery import UNTRIED, Delivery, MailingRef
from hookledger.model.errors import NotFound, Unavailable
from hookledger.model.reminder import ReminderItem, ReminderSummary
from hookledger.model.series import EntryItem, Position, Series, SeriesItem, is_series, listed_at, purge_at
from hookledger.model.states import STATES, State
from hookledger.model.subscriber import Subscriber
from hookledger.model.tenant import TenantRef
from hookledger.model.waiting import wait_in_backlog
from hookledger.operations.history import as_of_now, history
from hookledger.operations.reminder_views import shown_number, view

LIST_PAGES = 4
SERIES_SEARCHED = 20  # of those that have had one id, for an occurrence's number


def unless_purged(ctx: Context, item: EntryItem | None) -> EntryItem | None:
    return None if item is None or _is_purged(ctx, item) else item


def _is_purged(ctx: Context, item: EntryItem) -> bool:
    at = purge_at(item.doc, item.progress)
    return at is not None and at <= ctx.now()


def _is_shown(ctx: Context, item: EntryItem) -> bool:
    """P10: a tenant's key sees a reminder once it is due, and a series once it has had an occurrence."""
    if _is_purged(ctx, item):
        return False
    if ctx.tenant is None:
        return True
    if is_series(item):
        return _latest(ctx, item) is not None
    is_called_off_unsent = item.doc.cancelled and not item.started and not item.doc.is_occurrence
    return item.doc.policy.due_at <= ctx.now() and not is_called_off_unsent


def get(ctx: Context, reminder_id: str) -> EntryItem:
    item: EntryItem | None = ctx.ledger.reminders.get(reminder_id)
    if item is None or not _is_shown(ctx, item):
        raise NotFound("id", "no reminder has this id, or its retention has ended")
    return item


def get_occurrence(ctx: Context, reminder_id: str, number: int) -> ReminderItem:
    """If the id has had several series, it is of the latest that came to this number."""
    store = ctx.ledger.reminders
    current: EntryItem | None = unless_purged(ctx, store.get(reminder_id))
    if current:
        own = [current.doc.uid] if isinstance(current.doc, Series) else []
        since = identity.series_uid(current.doc.tenant_since if ctx.tenant else 0, "")
        earlier = store.series_uids(reminder_id, since)
        for uid in itertools.islice(itertools.chain(own, earlier), SERIES_SEARCHED):
            mailing = MailingRef(identity.occurrence_delivery_id(uid, number), reminder=reminder_id)
            if item := _occurrence(ctx, mailing):
                return item
    get(ctx, reminder_id)
    raise NotFound("number", "the series has not come to this occurrence, or its retention has ended")


def _occurrence(ctx: Context, mailing: MailingRef) -> ReminderItem | None:
    item = ctx.ledger.reminders.get(mailing.reminder_work_id)
    return ctx.ledger.reminders.with_their_series([item])[0] if item and not _is_purged(ctx, item) else None


def _latest(ctx: Context, item: SeriesItem) -> ReminderItem | None:
    issued = item.progress.issued
    return _occurrence(ctx, item.doc.occurrence_mailing(issued)) if issued else None


def _speaking_for(ctx: Context, item: EntryItem) -> ReminderItem | None:
    """Whose delivery gives the item its state. A series that has issued all has that of its last."""
    if is_series(item):
        return _latest(ctx, item) if item.progress.state == "accepted" else None
    return item


def current_delivery(ctx: Context, item: ReminderItem) -> Delivery:
    """From the records, and so never behind, as the item's own summary can be."""
    reminder = item.doc
    stored = ctx.ledger.deliveries.get(reminder, reminder.subscriber) if item.started else UNTRIED
    delivery = as_of_now(
        ctx, stored, subscriber=reminder.subscriber, work=item, instructions=item.instructions
    )
    if delivery.state == "pending" and (reminder.cancelled or not item.schedule):
        reason = "cancelled" if reminder.cancelled else item.progress.reason
        if reason:  # it was ended without a worker, and so has no record of that
            return replace(delivery, state="skipped", reason=reason, next_attempt_at=None, rescheduling=None)
    return delivery


def current_view(ctx: Context, item: EntryItem) -> views.Reminder:
    return _read(ctx, item)[0]


def _read(ctx: Context, item: EntryItem) -> tuple[views.Reminder, list[views.Happening]]:
    source = _speaking_for(ctx, item)
    delivery = current_delivery(ctx, source) if source else UNTRIED
    summary = ReminderSummary.of(delivery) if source else None
    is_pending = (summary or item.progress).state == "pending"
    subscribers = ctx.ledger.subscribers.get_many([item.doc.subscriber] if is_pending else [])
    return _view(ctx, item, summary, subscribers), history(delivery)


def _view(
    ctx: Context, item: EntryItem, summary: ReminderSummary | None, subscribers: Mapping[str, Subscriber]
) -> views.Reminder:
    """Nothing will be sent to a subscriber that was deleted, whether or not a worker has found that yet."""
    doc, progress = item.doc, item.progress
    if not doc.is_for(subscribers.get(doc.subscriber)):
        if summary and summary.state == "pending" and not item.leased(ctx.now()):
            summary = ReminderSummary("skipped", "deleted", summary.attempts)
        if isinstance(progress, Position):
            progress = progress.stopped("deleted", closes_at=0)
    elif summary and summary.in_backlogs:
        wait = wait_in_backlog(subscribers[doc.subscriber], summary.next_attempt_at, ctx.now())
        summary = replace(summary, waiting_for=wait.reason, next_attempt_at=wait.next_attempt_at)
    if ctx.tenant and is_series(item) and (latest := _latest(ctx, item)):
        doc = replace(doc, type=latest.doc.type)
    return view(ctx, doc, progress, summary)


def detail(ctx: Context, item: EntryItem) -> views.ReminderDetail:
    """A series has the body of its next occurrence, or else of its last. A tenant's key gets the last."""
    shown, happenings = _read(ctx, item)
    source = _latest(ctx, item) if ctx.tenant and is_series(item) else item
    body = source.body if source else b""
    if source and ctx.tenant and source.doc.cancelled and not source.started:
        body = b""  # it was called off before it was sent
    elif body and source and is_series(source):
        body = series.body_of(source, shown_number(source.progress), listed_at(source.doc, source.progress))
    return views.ReminderDetail(
        **asdict(shown),
        data=identity.data_of(body) if body else None,
        body=body.decode(),
        data_body=bytes(identity.data_of(body)).decode() if body else "",
        history=happenings,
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
        if not _is_purged(ctx, item) and item.doc.tenant == current.tenant:
            shown, happenings = _read(ctx, item)
            found.append(views.Occurrence(**asdict(shown), history=happenings))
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
    store = ctx.ledger.reminders
    current = ctx.ledger.subscribers.get(subscriber) if subscriber else None
    if subscriber and tenant is None:
        latest = current or next(iter(ctx.ledger.formers.with_id(subscriber, limit=1)), None)
        tenant = latest.tenant if latest else None
    if current and current.tenant != tenant:
        current = None  # the list is of the subscribers that had this id under that tenant
    found: list[views.Reminder] = []
    last_found: EntryItem | None = None
    cursor: str | None = after
    for pages in itertools.count(1):
        assert cursor is not None
        items, cursor = store.soonest(
            [state] if state else STATES, subscriber, cursor, limit - len(found), tenant, due_before
        )
        # The index lags, so the filters are applied again to the items themselves.
        wanted = [
            item
            for item in items
            if (due_before is None or listed_at(item.doc, item.progress) < due_before)
            and not (item.doc.is_occurrence and item.progress.state == "accepted")
            and subscriber in (None, item.doc.subscriber)
            and tenant in (None, item.doc.tenant)
            and (current is None or item.doc.is_for(current))
            and _is_shown(ctx, item)
        ]
        for item, one in zip(wanted, _listed_views(ctx, store.with_their_series(wanted)), strict=True):
            if state in (None, one.state):
                found.append(one)
                last_found = item
        # P10: not even a cursor may name a reminder that is not due.
        given = cursor and (cursor_naming_only(cursor, last_found) if ctx.tenant else cursor)
        if given is None or len(found) == limit or (pages >= LIST_PAGES and given > after):
            break
        if pages >= LIST_PAGES and not ctx.has_time():
            raise Unavailable("ledger", "was too slow to read these reminders")
    return views.Page(found, given)


def _listed_views(ctx: Context, items: list[EntryItem]) -> list[views.Reminder]:
    sources = [_speaking_for(ctx, item) for item in items]
    pending = (source or item for item, source in zip(items, sources, strict=True))
    subscribers = ctx.ledger.subscribers.get_many(
        one.doc.subscriber for one in pending if one.progress.state == "pending"
    )
    found = []
    for item, source in zip(items, sources, strict=True):
        summary = source.progress if source else None
        if (
            source
            and summary
            and source.doc.is_occurrence
            and source.doc.cancelled
            and summary.state == "pending"
        ):
            summary = ReminderSummary("skipped", "cancelled", summary.attempts)
        found.append(_view(ctx, item, summary, subscribers))
    return found
