"""Making, moving, cancelling and reading reminders."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import asdict, replace

from hookledger import views
from hookledger.engine.invocation import Invocation
from hookledger.engine.orders import has_room
from hookledger.engine.waking import announce
from hookledger.ledger.work import Content
from hookledger.model import identity
from hookledger.model.delivery import STATES, Order, Record, Terms
from hookledger.model.errors import Busy, Conflict, Invalid, NotFound, PreconditionFailed, Refusal
from hookledger.model.reminder import Reminder, ReminderItem, Standing
from hookledger.model.subscriber import Subscriber
from hookledger.model.times import HOUR, rfc3339, to_datetime
from hookledger.operations import subscribers
from hookledger.operations.history import as_of_now, history, moment
from hookledger.operations.races import busy, tries
from hookledger.views import Guarantee, State

PAST_MS = HOUR
LIST_PAGES = 4
_CANCELLED = Standing("skipped", "cancelled")


class Draft(Struct, frozen=True):
    id: str
    due_at: int
    type: str
    data: bytes
    subscriber: str
    url: str | None = None  # if set, the subscriber stands for this URL and is made on first use
    timezone: str | None = None
    expires_at: int | None = None
    guarantee: Guarantee = "at_least_once"
    allow_past: bool = False
    keep_cancelled: bool = False

    def content(self) -> str:
        options = (self.due_at, self.subscriber, self.expires_at, self.guarantee)
        return identity.digest(self.type, identity.data_digest(self.data), *options)


class _Basis(NamedTuple):
    """What is wanted, and what the ledger held when that was decided."""

    draft: Draft
    stored: ReminderItem | None
    subscriber: Subscriber | None


class Saved(Struct, frozen=True):
    reminder: views.Reminder
    created: bool
    changed: bool
    written: ReminderItem | None = None


def save(call: Invocation, drafts: Sequence[Draft], *, dry_run: bool = False) -> list[Saved | Refusal]:
    """The ids must differ. Reminders of one batch that are due in the same second share a message."""
    existing = {item.doc.id: item for item in call.ledger.reminders.get_many([draft.id for draft in drafts])}
    known = call.ledger.subscribers.get_many(draft.subscriber for draft in drafts)
    results: list[Saved | Refusal] = []
    for draft in drafts:
        try:
            if results and not call.has_time():
                raise busy("id")
            results.append(_put(call, draft, existing.get(draft.id), known, dry_run))
        except Refusal as refusal:
            results.append(refusal)
    announce(call, [result.written for result in results if isinstance(result, Saved)])
    return results


def _put(
    call: Invocation, draft: Draft, stored: ReminderItem | None, known: dict[str, Subscriber], dry_run: bool
) -> Saved:
    """`known` is shared by a batch, and gains the subscribers that are made for URLs."""

    def read(attempt: int) -> _Basis:
        if attempt == 0:
            return _Basis(draft, stored, known.get(draft.subscriber))
        # The subscriber is read again too, and second: the reminder that won may be for its successor.
        return _Basis(
            draft, call.ledger.reminders.get(draft.id), call.ledger.subscribers.get(draft.subscriber)
        )

    return _save(call, read, known, dry_run=dry_run)


def _save(
    call: Invocation, read: Callable[[int], _Basis], known: dict[str, Subscriber], *, dry_run: bool = False
) -> Saved:
    """Each try decides from what it has just read, and its write fails if the reminder has changed since."""
    store, too_late = call.ledger.reminders, False
    for attempt in tries(call, "id"):
        draft, stored, subscriber = read(attempt)
        if draft.url and subscriber and subscriber.url != draft.url:  # the first release allowed that edit
            raise Conflict(
                "url", f"its subscriber {subscriber.id} was given another URL; give it this one again"
            )
        old, content = _live(call, stored), draft.content()
        if old and old.doc.content == content and not _revives(call, old, draft, subscriber):
            unchanged = view(old.doc, _standing(call, old)[0])
            return Saved(
                replace(unchanged, too_late=too_late or unchanged.too_late),
                created=False,
                changed=False,
            )
        if draft.expires_at is not None and draft.expires_at <= draft.due_at:
            raise Invalid("expires_at", "must be after due_at")
        is_new_time = old is None or old.doc.terms.due_at != draft.due_at
        if is_new_time and draft.due_at < call.now() - PAST_MS and not draft.allow_past:
            raise Invalid("due_at", "is over an hour in the past; set allow_past to send it now")
        # R8: sticky across tries, as a write that seemed to fail may have replaced a started delivery.
        too_late = too_late or bool(old and old.started)
        subscriber = known[draft.subscriber] = _addressee(call, draft, subscriber, dry_run)
        new = _new(call, draft, content, subscriber, too_late)
        if dry_run:
            return Saved(view(new.doc, new.progress), created=old is None, changed=True)
        schedule = call.schedule(max(draft.due_at, call.now()))  # a time in the past is not our lateness
        if stored:
            written = store.replace_if_unchanged(stored, new, schedule)
        else:
            written = store.create_if_absent(draft.id, new, schedule)
        if written:
            break
    assert written is not None
    return Saved(view(written.doc, written.progress), created=old is None, changed=True, written=written)


def _revives(call: Invocation, old: ReminderItem, draft: Draft, subscriber: Subscriber | None) -> bool:
    """The same content is a new delivery only if the old one was called off before it could arrive."""
    remade = subscriber.incarnation != old.doc.incarnation if subscriber else draft.url is not None
    if draft.keep_cancelled if old.doc.cancelled else not remade:
        return False
    if old.doc.terms.guarantee == "at_most_once" and old.started and old.leased(call.now()):
        raise Busy("id", "an attempt may be in flight, and must end before the reminder can be revived")
    return _standing(call, old)[0].state not in ("accepted", "unknown")


def _addressee(call: Invocation, draft: Draft, subscriber: Subscriber | None, dry_run: bool) -> Subscriber:
    """Makes the subscriber that a URL stands for, if there is none."""
    if subscriber:
        return subscriber
    if draft.url is None:
        raise Invalid("subscriber", "no subscriber has this id")
    wanted = subscribers.Draft(draft.subscriber, draft.url, topics=(), create_only=True)
    (saved,) = subscribers.save(call, [wanted], dry_run=dry_run)
    if isinstance(saved, PreconditionFailed):  # another request has just made it, and may have changed it
        made = call.ledger.subscribers.get(draft.subscriber)
        if made is None:
            raise busy("url")
        return made
    if isinstance(saved, Refusal):
        raise saved
    return saved.subscriber


def _new(
    call: Invocation, draft: Draft, content: str, subscriber: Subscriber, too_late: bool
) -> Content[Reminder, Standing]:
    closes_at = max(draft.due_at, call.now()) + call.settings.retention_ms
    reminder = Reminder(
        id=draft.id,
        delivery_id=call.token(),
        subscriber=subscriber.id,
        incarnation=subscriber.incarnation,
        type=draft.type,
        content=content,
        created_at=call.now(),
        terms=Terms(draft.guarantee, draft.due_at, closes_at, draft.expires_at),
        timezone=draft.timezone,
        too_late=too_late,
    )
    body = identity.webhook_body(draft.type, draft.due_at, draft.data, reminder=draft.id)
    return Content(reminder, Standing(), reminder.terms.purge_at, body)


def move(call: Invocation, reminder_id: str, due_at: int, timezone: str | None, *, allow_past: bool) -> Saved:
    """A PUT of the same content at another time. An expiry keeps its distance from the due time."""

    def read(attempt: int) -> _Basis:
        item = _get(call, reminder_id)
        old, terms = item.doc, item.doc.terms
        subscriber = call.ledger.subscribers.get(old.subscriber)
        if subscriber is None or subscriber.incarnation != old.incarnation:
            raise Conflict("id", "the reminder's subscriber was deleted; PUT the reminder to choose another")
        draft = Draft(
            id=old.id,
            due_at=due_at,
            type=old.type,
            data=bytes(identity.data_of(item.body)),
            subscriber=old.subscriber,
            timezone=timezone,
            expires_at=terms.expires_at and terms.expires_at - terms.due_at + due_at,
            guarantee=terms.guarantee,
            allow_past=allow_past,
        )
        return _Basis(draft, item, subscriber)

    saved = _save(call, read, known={})
    announce(call, [saved.written])
    return saved


def cancel(call: Invocation, reminder_id: str) -> views.Reminder:
    """R7: the reminder stays as a tombstone, so that a stale message finds it cancelled."""
    store, too_late = call.ledger.reminders, False
    for _ in tries(call, "id"):
        old = _get(call, reminder_id)
        too_late = too_late or old.started > 0
        doc = replace(old.doc, cancelled=True, too_late=too_late)
        if old.doc.cancelled:
            written: ReminderItem | None = old
        elif old.started:
            # An attempt may be in flight, so a worker settles it, from the records.
            written = store.order_if_unchanged(
                old, doc, Order(call.token(), call.now()), call.schedule(call.now())
            )
            announce(call, [written])
        else:
            written = store.replace_if_unchanged(old, Content(doc, _CANCELLED, doc.terms.purge_at), None)
        if written:
            break
    assert written is not None
    return replace(view(written.doc, _standing(call, written)[0]), too_late=too_late or written.doc.too_late)


def redrive(call: Invocation, reminder_id: str, states: tuple[State, ...]) -> views.Reminder:
    order = Order(call.token(), call.now(), states)
    for _ in tries(call, "id"):
        item = _get(call, reminder_id)
        # No PUT revives a delivery that may have arrived, so this is the one way on for it.
        if item.doc.cancelled and not ("unknown" in states and _standing(call, item)[0].state == "unknown"):
            raise Conflict(
                "id", "the reminder was cancelled; PUT it again or, if it is unknown, redrive that"
            )
        if call.now() >= (closes_at := item.doc.terms.closes_at):
            raise Conflict("id", f"the reminder closed at {rfc3339(closes_at)}, at the end of its retention")
        if not item.started or not states:
            break
        subscriber = call.ledger.subscribers.get(item.doc.subscriber)
        is_selected = _standing(call, item)[0].state in states
        if is_selected and subscriber and subscriber.incarnation == item.doc.incarnation:
            subscribers.refuse_redrive_if_disabled([subscriber], "id")
        if not has_room(item, order):
            raise busy("id")
        if ordered := call.ledger.reminders.order_if_unchanged(
            item, replace(item.doc, cancelled=False), order, call.schedule(call.now())
        ):
            announce(call, [item := ordered])
            break
    return view(item.doc, _standing(call, item)[0])


def detail(call: Invocation, reminder_id: str) -> views.ReminderDetail:
    item = _get(call, reminder_id)
    standing, records = _standing(call, item)
    return views.ReminderDetail(
        **asdict(view(item.doc, standing)),
        data=identity.data_of(item.body),
        body=item.body.decode(),
        history=history(records),
    )


def page(
    call: Invocation,
    state: State | None,
    subscriber: str | None,
    due_before: int | None,
    after: str,
    limit: int,
) -> views.Page[views.Reminder]:
    """Soonest first, each as of its last commit."""
    found: list[views.Reminder] = []
    cursor: str | None = after
    for _ in range(LIST_PAGES):
        if cursor is None or len(found) == limit:
            break
        items, cursor = call.ledger.reminders.soonest(
            [state] if state else STATES, subscriber, cursor, limit - len(found)
        )
        wanted = [item for item in items if due_before is None or item.doc.terms.due_at < due_before]
        if items and not wanted:
            cursor = None
        found += [
            view(item.doc, item.progress)
            for item in wanted
            if _live(call, item)
            and state in (None, item.progress.state)
            and subscriber in (None, item.doc.subscriber)
        ]
    return views.Page(found, cursor)


def _live(call: Invocation, item: ReminderItem | None) -> ReminderItem | None:
    return item if item and call.now() < item.doc.terms.purge_at else None


def _get(call: Invocation, reminder_id: str) -> ReminderItem:
    item = _live(call, call.ledger.reminders.get(reminder_id))
    if item is None:
        raise NotFound("id", "no reminder has this id, or its retention has ended")
    return item


def _standing(call: Invocation, item: ReminderItem) -> tuple[Standing, list[Record]]:
    reminder = item.doc
    records = call.ledger.records.of(reminder.delivery_id, reminder.subscriber) if item.started else []
    delivery, shown = as_of_now(call, item, item.orders, reminder.subscriber, records)
    if reminder.cancelled and delivery.state == "pending":
        return replace(_CANCELLED, attempts=delivery.attempts), shown
    return Standing.of(delivery), shown


def view(reminder: Reminder, standing: Standing) -> views.Reminder:
    terms = reminder.terms
    return views.Reminder(
        id=reminder.id,
        subscriber=reminder.subscriber,
        type=reminder.type,
        state=standing.state,
        reason=standing.reason,
        attempts=standing.attempts,
        next_attempt_at=moment(standing.next_attempt_at or terms.due_at)
        if standing.state == "pending"
        else None,
        too_late=reminder.too_late,
        cancelled=reminder.cancelled,
        guarantee=terms.guarantee,
        webhook_id=reminder.origin.webhook_id(reminder.subscriber),
        due_at=to_datetime(terms.due_at),
        timezone=reminder.timezone,
        expires_at=moment(terms.expires_at),
        closes_at=to_datetime(terms.closes_at),
        created_at=to_datetime(reminder.created_at),
    )
