"""Making, moving and cancelling reminders."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from hookledger import views
from hookledger.engine import series
from hookledger.engine.cancelling import cancel_reminder
from hookledger.engine.context import Context
from hookledger.engine.enqueuing import enqueue
from hookledger.ledger.work import ItemContent
from hookledger.model import identity
from hookledger.model.errors import Busy, Conflict, Invalid, PreconditionFailed, Refusal
from hookledger.model.policy import DeliveryPolicy
from hookledger.model.reminder import Reminder, ReminderItem, ReminderSummary, Replaced
from hookledger.model.subscriber import Subscriber
from hookledger.model.tenant import id_of
from hookledger.model.timetable import Repeat
from hookledger.operations import subscribers
from hookledger.operations.races import busy, tries
from hookledger.operations.reminder_drafts import ReminderDraft, check_times, position_for
from hookledger.operations.reminder_reports import current_delivery, current_view, get, unless_purged, view
from hookledger.operations.subscriber_drafts import SubscriberDraft


class _Snapshot(NamedTuple):
    """What is wanted, and what the ledger held when that was decided."""

    draft: ReminderDraft
    stored: ReminderItem | None
    subscriber: Subscriber | None


class SavedReminder(Struct, frozen=True):
    reminder: views.Reminder
    created: bool
    changed: bool
    written: ReminderItem | None = None


def save(
    ctx: Context, drafts: Sequence[ReminderDraft], *, dry_run: bool = False
) -> list[SavedReminder | Refusal]:
    """The ids must differ. Reminders of one batch that are due in the same second share a message."""
    existing = {item.doc.id: item for item in ctx.ledger.reminders.get_many([draft.id for draft in drafts])}
    known = ctx.ledger.subscribers.get_many(draft.subscriber for draft in drafts)
    results: list[SavedReminder | Refusal] = []
    for draft in drafts:
        try:
            if results and not ctx.has_time():
                raise busy("id")
            results.append(_put(ctx, draft, existing.get(draft.id), known, dry_run))
        except Refusal as refusal:
            results.append(refusal)
    enqueue(ctx, [result.written for result in results if isinstance(result, SavedReminder)])
    return results


def _put(
    ctx: Context,
    draft: ReminderDraft,
    stored: ReminderItem | None,
    known: dict[str, Subscriber],
    dry_run: bool,
) -> SavedReminder:
    """`known` is shared by a batch, and gains the subscribers that are made for URLs."""

    def read(try_number: int) -> _Snapshot:
        if try_number == 0:
            return _Snapshot(draft, stored, known.get(draft.subscriber))
        # The subscriber is read after the reminder. The write that beat ours may name a new subscriber with
        # the same id, and we must not bind the reminder to the deleted one.
        return _Snapshot(
            draft, ctx.ledger.reminders.get(draft.id), ctx.ledger.subscribers.get(draft.subscriber)
        )

    return _save(ctx, read, known, dry_run=dry_run)


def _save(
    ctx: Context, read: Callable[[int], _Snapshot], known: dict[str, Subscriber], *, dry_run: bool = False
) -> SavedReminder:
    """Each try decides from what it has just read, and its write fails if the reminder has changed since."""
    store, too_late = ctx.ledger.reminders, False
    for try_number in tries(ctx, "id"):
        draft, stored, subscriber = read(try_number)
        if draft.url and subscriber and subscriber.url != draft.url:  # the first release allowed that edit
            raise Conflict(
                "url", f"its subscriber {subscriber.id} was given another URL; give it this one again"
            )
        old, content_hash = unless_purged(ctx, stored), draft.content_hash()
        _check_tenant(draft, subscriber, old)
        if old and _changes_nothing(ctx, old, draft, content_hash, subscriber):
            unchanged = current_view(ctx, old)
            return SavedReminder(
                replace(unchanged, too_late=too_late or unchanged.too_late),
                created=False,
                changed=False,
            )
        check_times(ctx, draft, old)
        subscriber = known[draft.subscriber] = _addressee(ctx, draft, subscriber, dry_run)
        tenant_since = stored.doc.tenant_since if stored else 0
        if stored and stored.doc.tenant != subscriber.tenant:
            tenant_since = ctx.now()
        elif draft.repeat and subscriber.tenant and not tenant_since:
            tenant_since = ctx.now()  # another tenant's occurrences can outlive the series that had the id
        if old and old.doc.tenant not in (None, subscriber.tenant):
            old = None  # P10: it was another tenant's, and was cancelled. Nothing of it carries over.
        # R8: once true it stays true, as a write that seemed to fail may have replaced a started delivery.
        too_late = too_late or bool(old and series.is_too_late(ctx, old))
        new = _new(ctx, draft, content_hash, subscriber, old=old, too_late=too_late)
        new = replace(new, doc=replace(new.doc, tenant_since=tenant_since))
        if dry_run:
            return SavedReminder(view(ctx, new.doc, new.progress), created=old is None, changed=True)
        due_at = new.progress.position.next_at if new.progress.position else draft.due_at
        # A time in the past is not our lateness.
        schedule = None if due_at is None else ctx.schedule(max(due_at, ctx.now()))
        if stored:
            written = store.replace_if_unchanged(stored, new, schedule)
        else:
            written = store.create_if_absent(draft.id, new, schedule)
        if written:
            break
    assert written is not None
    saved = view(ctx, written.doc, written.progress) if written.schedule else current_view(ctx, written)
    return SavedReminder(saved, created=old is None, changed=True, written=written)


def _check_tenant(draft: ReminderDraft, subscriber: Subscriber | None, old: ReminderItem | None) -> None:
    if subscriber is None and draft.url is None:
        return  # it is a repeat, or is refused for that
    tenant = id_of(subscriber.tenant) if subscriber else draft.tenant
    if draft.tenant not in (None, tenant):
        raise Conflict("tenant", "is not the subscriber's")
    # P10: reminders' ids are shared, and one tenant's reminder must not be lost to another's by a clash.
    if old and old.doc.tenant and old.doc.tenant.id != tenant and not old.doc.cancelled:
        raise Conflict(
            "id", f"belongs to a reminder of the tenant {old.doc.tenant.id}; cancel it, or use another id"
        )


def _changes_nothing(
    ctx: Context, old: ReminderItem, draft: ReminderDraft, content_hash: str, subscriber: Subscriber | None
) -> bool:
    if content_hash == old.doc.content_hash:
        return not _revives(ctx, old, draft, subscriber)
    # A repeated import restores its content only if nothing was sent or cancelled in the meantime.
    replaced = old.doc.replaced
    if draft.is_import and replaced and replaced.includes(content_hash):
        return old.doc.cancelled or old.started or replaced.any_started
    return False


def _revives(ctx: Context, old: ReminderItem, draft: ReminderDraft, subscriber: Subscriber | None) -> bool:
    """The same content is a new delivery only if the old one was called off before it could arrive."""
    if old.doc.cancelled:
        asks_to_revive = not draft.is_import
    elif subscriber:
        asks_to_revive = not old.doc.is_for(subscriber)  # its subscriber was deleted and made again
    else:
        asks_to_revive = draft.url is not None  # its subscriber was deleted, and this PUT makes it again
    if not asks_to_revive:
        return False
    if old.doc.repeat:
        return old.progress.state != "accepted"  # which has no occurrence left
    if old.doc.policy.guarantee == "at_most_once" and old.started and old.leased(ctx.now()):
        raise Busy("id", "an attempt may be in flight, and must end before the reminder can be revived")
    return current_delivery(ctx, old).state not in ("accepted", "unknown")


def _addressee(
    ctx: Context, draft: ReminderDraft, subscriber: Subscriber | None, dry_run: bool
) -> Subscriber:
    """Makes the subscriber that a URL stands for, if there is none."""
    if subscriber:
        return subscriber
    if draft.url is None:
        raise Invalid("subscriber", "no subscriber has this id")
    wanted = SubscriberDraft(draft.subscriber, draft.url, topics=(), tenant=draft.tenant, create_only=True)
    (saved,) = subscribers.save(ctx, [wanted], dry_run=dry_run)
    if isinstance(saved, PreconditionFailed):  # another request has just made it, and may have changed it
        made = ctx.ledger.subscribers.get(draft.subscriber)
        if made is None:
            raise busy("url")
        return made
    if isinstance(saved, Refusal):
        raise saved
    return saved.subscriber


def _new(
    ctx: Context,
    draft: ReminderDraft,
    content_hash: str,
    subscriber: Subscriber,
    *,
    old: ReminderItem | None,
    too_late: bool,
) -> ItemContent[Reminder, ReminderSummary]:
    replaced = None
    if old and not draft.is_import:
        # Each write to a series clears `started`, so its position tells whether anything was sent.
        started = old.started or bool(old.progress.position and old.progress.position.issued)
        replaced = (old.doc.replaced or Replaced()).adding(old.doc.content_hash, started=started)
    closes_at = max(draft.due_at, ctx.now()) + ctx.settings.retention_ms
    reminder = Reminder(
        id=draft.id,
        delivery_id=ctx.token(),
        subscriber=subscriber.id,
        subscriber_uid=subscriber.uid,
        type=draft.type,
        content_hash=content_hash,
        created_at=ctx.now(),
        policy=DeliveryPolicy(
            guarantee=draft.guarantee, due_at=draft.due_at, closes_at=closes_at, expires_at=draft.expires_at
        ),
        timezone=draft.timezone,
        too_late=too_late,
        replaced=replaced,
        tenant=subscriber.tenant,
    )
    body = identity.webhook_body(draft.type, draft.due_at, draft.data, reminder=draft.id)
    if draft.repeat is None:
        return ItemContent(reminder, ReminderSummary(), reminder.policy.purge_at, body)
    is_edit = bool(old and draft.keeps_start_of(old) and old.doc.is_for(subscriber) and not old.doc.cancelled)
    uid = old.doc.series_uid if old and is_edit else identity.series_uid(ctx.now(), reminder.delivery_id)
    position = position_for(ctx, draft, old, is_edit=is_edit)
    doc = replace(reminder, repeat=draft.repeat, series_uid=uid)
    return ItemContent(doc, ReminderSummary.at(position), reminder.policy.purge_at, body)


def move(
    ctx: Context, reminder_id: str, due_at: int, timezone: str | None, *, allow_past: bool
) -> SavedReminder:
    """A PUT of the same content at another time. An expiry keeps its distance, and the zone stays."""

    def read(try_number: int) -> _Snapshot:
        item = get(ctx, reminder_id)
        old, policy = item.doc, item.doc.policy
        refuse_if_erased(old)
        subscriber = ctx.ledger.subscribers.get(old.subscriber)
        if subscriber is None or not old.is_for(subscriber):
            raise Conflict("id", "the reminder's subscriber was deleted; PUT the reminder to choose another")
        draft = ReminderDraft(
            id=old.id,
            due_at=due_at,
            type=old.type,
            data=bytes(identity.data_of(item.body)),
            subscriber=old.subscriber,
            timezone=timezone or old.timezone,
            expires_at=policy.moved_to(due_at, closes_at=policy.closes_at).expires_at,
            guarantee=policy.guarantee,
            allow_past=allow_past,
            repeat=old.repeat if due_at == policy.due_at else _rest_of_the_rule(item),
        )
        return _Snapshot(draft, item, subscriber)

    saved = _save(ctx, read, known={})
    enqueue(ctx, [saved.written])
    return saved


def _rest_of_the_rule(item: ReminderItem) -> Repeat | None:
    """A move adds no occurrence to a series that has some of its `count` left."""
    repeat, position = item.doc.repeat, item.progress.position
    if repeat and repeat.count and position and position.issued < repeat.count:
        return replace(repeat, count=repeat.count - position.issued)
    return repeat


def refuse_if_erased(reminder: Reminder) -> None:
    if reminder.erasure:
        raise Conflict("id", "the reminder was erased; PUT it again, with its data")


def cancel(ctx: Context, reminder_id: str) -> views.Reminder:
    too_late = False
    for _ in tries(ctx, "id"):
        old = get(ctx, reminder_id)
        too_late = too_late or series.is_too_late(ctx, old)
        if old.doc.cancelled:
            written: ReminderItem | None = old
        else:
            written = cancel_reminder(ctx, old, replace(old.doc, cancelled=True, too_late=too_late))
            enqueue(ctx, [written])
        if written:
            break
    assert written is not None
    return replace(current_view(ctx, written), too_late=too_late or written.doc.too_late)
