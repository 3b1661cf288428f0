"""Making, changing and listing subscribers."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from hookledger import views
from hookledger.adapters import urls
from hookledger.engine import subscriber_redrive
from hookledger.engine.context import Context
from hookledger.engine.enqueuing import enqueue
from hookledger.ledger.subscribers import Change, Condition
from hookledger.model import limits
from hookledger.model.errors import Conflict, Invalid, NotFound, PreconditionFailed, Refusal
from hookledger.model.identity import URL_SUBSCRIBER_ID, url_subscriber_id
from hookledger.model.memberships import spans_after_change
from hookledger.model.policy import PURGE_MARGIN_MS
from hookledger.model.signing import new_secret
from hookledger.model.subscriber import Health, PreviousSecret, Subscriber
from hookledger.model.times import SECOND, to_datetime
from hookledger.operations.history import moment
from hookledger.operations.races import TRIES, back_off, busy, tries

PART_WRITES = 1000
# Where a subscriber of each health may be filed.
_CONDITIONS: dict[Health | None, set[Condition]] = {
    None: {"ok", "failing", "held", "disabled"},
    "ok": {"ok", "held", "disabled"},
    "failing": {"failing", "held", "disabled"},
    "held": {"held", "disabled"},
}


class SubscriberDraft(Struct, frozen=True):
    """What a PUT asks for. A field that is None keeps what an existing subscriber has."""

    id: str
    url: str | None = None
    topics: tuple[str, ...] | None = None
    keys: tuple[str, ...] | None = None
    event_types: tuple[str, ...] | None = None
    headers: dict[str, str] | None = None
    rate_limit: float | None = None  # 0 clears it
    active: bool | None = None
    secret: str | None = None  # used only at creation
    create_only: bool = False


class SavedSubscriber(Struct, frozen=True):
    subscriber: Subscriber
    created: bool
    changed: bool


def save(
    ctx: Context, drafts: Sequence[SubscriberDraft], *, dry_run: bool = False
) -> list[SavedSubscriber | Refusal]:
    """The ids must differ. Each subscriber is stored whole or not at all, whatever becomes of the others."""
    store = ctx.ledger.subscribers
    results: dict[str, SavedSubscriber | Refusal] = {}
    for try_number in range(TRIES):
        left = [draft for draft in drafts if draft.id not in results]
        if not left or (try_number and not ctx.has_time()):
            break
        if try_number:
            back_off(ctx, try_number)
        existing = store.get_many(draft.id for draft in left)
        changes = []
        for draft in left:
            old = existing.get(draft.id)
            try:
                new = _merged(ctx, old, draft)
            except Refusal as refusal:
                results[draft.id] = refusal
                continue
            if new == old or dry_run:
                results[draft.id] = SavedSubscriber(new, created=old is None, changed=new != old)
            else:
                changes.append(Change(old, new))
        for position, part in enumerate(_parts(changes)):
            if position and not ctx.has_time():
                break
            for change, applied in zip(part, store.apply_if_unchanged(part), strict=True):
                if applied and change.new:
                    results[change.new.id] = SavedSubscriber(
                        change.new, created=change.old is None, changed=True
                    )
                    if change.old and ctx.has_time():
                        _catch_up_if_freed(ctx, change.old, change.new)
    return [results.get(draft.id) or busy("id") for draft in drafts]


def _catch_up_if_freed(ctx: Context, old: Subscriber, new: Subscriber) -> None:
    """Wakes the deliveries that wait for something that the change has ended. Each has its own time too."""
    if new.disabled_reason:
        return
    was_in_trouble = old.failing_since is not None or old.held_until(ctx.now()) is not None
    if was_in_trouble and (new.url != old.url or old.disabled_reason):
        enqueue(
            ctx, [subscriber_redrive.store_catch_up(ctx, old, "new_url" if new.url != old.url else "enabled")]
        )
    # Enabling counts too, as the limit may have changed while the subscriber was disabled.
    if new.rate_limit_since != old.rate_limit_since and old.rate_limit_since:
        enqueue(ctx, [subscriber_redrive.store_catch_up(ctx, old, "new_rate_limit")])


def _parts(changes: Sequence[Change]) -> Iterator[list[Change]]:
    """Each small enough to finish in a second or two, however many memberships its subscribers have."""
    part: list[Change] = []
    writes = 0
    for change in changes:
        part.append(change)
        writes += sum(len(one.memberships()) for one in (change.old, change.new) if one)
        if writes >= PART_WRITES:
            yield part
            part, writes = [], 0
    if part:
        yield part


def _merged(ctx: Context, old: Subscriber | None, draft: SubscriberDraft) -> Subscriber:
    if old and draft.create_only:
        raise PreconditionFailed("id", "a subscriber has this id already")
    if draft.url is not None and (old is None or draft.url != old.url):
        _check_new_url(old, draft, draft.url)
    is_new = old is None
    if old is None:
        if draft.url is None or draft.topics is None:
            raise Invalid("url" if draft.url is None else "topics", "is required for a new subscriber")
        old = Subscriber(
            id=draft.id,
            uid=ctx.token(),
            url=draft.url,
            secret=draft.secret or new_secret(ctx.random),
            created_at=ctx.now(),
            backfill_cursor=None,
        )
    new = replace(
        old,
        url=draft.url or old.url,
        topics=old.topics if draft.topics is None else draft.topics,
        keys=old.keys if draft.keys is None else draft.keys,
        event_types=old.event_types if draft.event_types is None else draft.event_types,
        headers=old.headers if draft.headers is None else draft.headers,
        rate_limit=old.rate_limit if draft.rate_limit is None else draft.rate_limit or None,
    )
    if new.url != old.url:  # what the old URL did says nothing of the new one
        new = replace(new, failing_since=None, breaker=None, retry_after_at=None, moved_at=ctx.now())
    if new.rate_limit != old.rate_limit:
        new = _with_new_bookings(ctx, new)
    if len(new.topics) * len(new.keys) > limits.FOLLOWS:
        raise Invalid("keys", f"topics times keys must be at most {limits.FOLLOWS}")
    if not is_new and (memberships := new.memberships()) != old.memberships():
        forget_before = ctx.now() - ctx.settings.retention_ms - PURGE_MARGIN_MS
        spans = spans_after_change(old.spans(), memberships, now=ctx.now(), forget_before=forget_before)
        new = replace(new, changed_spans=spans)
    return new if draft.active is None else _with_status(ctx, new, active=draft.active)


def _check_new_url(old: Subscriber | None, draft: SubscriberDraft, url: str) -> None:
    if URL_SUBSCRIBER_ID.fullmatch(draft.id) and draft.id != url_subscriber_id(url):
        raise Conflict(
            "url",
            "an id of this form belongs to the reminders that are put with one URL, and this is another. Put"
            " them again with the new URL, which has a subscriber and a secret of its own",
        )
    if old and old.headers and draft.headers is None and not urls.same_origin(old.url, url):
        raise Invalid(
            "headers",
            "must be given with a URL on another origin, as the stored ones may hold the old one's"
            " credentials; give them again, or give {} for none",
        )


def _with_new_bookings(ctx: Context, subscriber: Subscriber, *, rests: bool = False) -> Subscriber:
    """This starts the count of requests afresh. If it `rests` first, that allows no extra burst."""
    limit, now = subscriber.rate_limit, ctx.now()
    return replace(
        subscriber,
        rate_limit_since=max(now, subscriber.rate_limit_since + 1),
        rate_limit_rests_until=now + math.ceil(SECOND / min(limit, 1)) if rests and limit else 0,
    )


def _with_status(ctx: Context, subscriber: Subscriber, *, active: bool) -> Subscriber:
    if active == (subscriber.disabled_reason is None):
        return subscriber
    if active:
        enabled = replace(subscriber, disabled_reason=None, failing_since=None, breaker=None)
        return _with_new_bookings(ctx, enabled, rests=True) if enabled.rate_limit_since else enabled
    return replace(subscriber, disabled_reason="operator")


def get(ctx: Context, subscriber_id: str) -> Subscriber:
    subscriber = ctx.ledger.subscribers.get(subscriber_id)
    if subscriber is None:
        raise NotFound("id", "no subscriber has this id")
    return subscriber


def page(
    ctx: Context,
    after: str,
    limit: int,
    *,
    status: views.SubscriberStatus | None,
    health: Health | None,
    topic: str | None,
) -> views.Page[views.Subscriber]:
    """In order of id. The filter that is likely to match the fewest chooses the index."""
    conditions = _CONDITIONS[health]
    if status:
        conditions = {one for one in conditions if (one == "disabled") == (status == "disabled")}
    is_unfiltered = status is None and health is None
    by_topic = topic is not None and "ok" in conditions
    found, cursor = ctx.ledger.subscribers.page(
        after, limit, conditions=None if is_unfiltered or by_topic else sorted(conditions), topic=topic
    )
    if topic or not is_unfiltered:
        # Those of the first release join the indexes here, so that only the first filtered list reads all.
        for part in _parts([Change(one, one) for one in found if not one.is_indexed]):
            if ctx.has_time():
                ctx.ledger.subscribers.apply_if_unchanged(part)
    shown = [view(ctx, one) for one in found if topic is None or topic in one.topics]
    return views.Page(
        [one for one in shown if status in (None, one.status) and health in (None, one.health)], cursor
    )


def delete(ctx: Context, subscriber_id: str) -> Subscriber:
    for _ in tries(ctx, "id"):
        old = get(ctx, subscriber_id)
        if all(ctx.ledger.subscribers.apply_if_unchanged([Change(old, None)])):
            break
    return old


def _amend(ctx: Context, subscriber_id: str, change: Callable[[Subscriber], Subscriber]) -> Subscriber:
    for _ in tries(ctx, "id"):
        old = get(ctx, subscriber_id)
        new = change(old)
        if new == old or ctx.ledger.subscribers.amend_if_unchanged(new):
            break
    _catch_up_if_freed(ctx, old, new)
    return new


def set_status(ctx: Context, subscriber_id: str, *, active: bool) -> Subscriber:
    return _amend(ctx, subscriber_id, lambda old: _with_status(ctx, old, active=active))


def rotate_secret(ctx: Context, subscriber_id: str, overlap_seconds: int, secret: str | None) -> Subscriber:
    secret = secret or new_secret(ctx.random)

    def rotated(old: Subscriber) -> Subscriber:
        if overlap_seconds == 0:
            return replace(old, secret=secret, previous_secrets=())
        if old.secret == secret:
            return old  # a repeat
        previous = [one for one in old.overlapping_secrets(ctx.now()) if one.secret != secret]
        if len(previous) >= limits.PREVIOUS_SECRETS:
            # To drop the oldest could drop the only one that the receiver has.
            raise Conflict(
                "overlap_seconds",
                f"{len(previous)} previous secrets still sign, which is the limit; wait for one's overlap"
                " to end, or give 0 to end them all",
            )
        outgoing = PreviousSecret(old.secret, ctx.now() + overlap_seconds * SECOND)
        return replace(old, secret=secret, previous_secrets=(outgoing, *previous))

    return _amend(ctx, subscriber_id, rotated)


def refuse_redrive_if_disabled(reached: Collection[Subscriber], field: str) -> None:
    """A redrive that also reaches an enabled subscriber goes ahead, and leaves the others as they are."""
    if reached and all(subscriber.disabled_reason for subscriber in reached):
        who = "the subscriber is" if len(reached) == 1 else "each of these is"
        raise Conflict(field, f"{who} disabled, so nothing would be sent; enable it first")


def view(ctx: Context, subscriber: Subscriber) -> views.Subscriber:
    return views.Subscriber(
        id=subscriber.id,
        url=subscriber.url,
        topics=list(subscriber.topics),
        keys=list(subscriber.keys) or None,
        event_types=list(subscriber.event_types) or None,
        headers=dict.fromkeys(subscriber.headers, views.MASK),
        rate_limit=subscriber.rate_limit,
        health=subscriber.health(ctx.now()),
        held_for=subscriber.held_for(ctx.now()),
        held_until=moment(subscriber.held_until(ctx.now())),
        status="disabled" if subscriber.disabled_reason else "active",
        disabled_reason=subscriber.disabled_reason,
        failing_since=moment(subscriber.failing_since),
        created_at=to_datetime(subscriber.created_at),
    )


def secret_view(ctx: Context, subscriber: Subscriber) -> views.Secret:
    ends = [previous.until for previous in subscriber.overlapping_secrets(ctx.now())]
    return views.Secret(subscriber.secret, moment(max(ends, default=None)))
