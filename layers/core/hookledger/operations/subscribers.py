"""Making, changing and listing subscribers."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from hookledger import views
from hookledger.engine.context import Context
from hookledger.engine.redrives.catching_up import catch_up, new_catch_up
from hookledger.ledger.subscribers import Change, parts
from hookledger.model import limits
from hookledger.model.destination import Destination
from hookledger.model.errors import Conflict, NotFound, Refusal
from hookledger.model.instructions import Cause, Redrive
from hookledger.model.signing import new_secret
from hookledger.model.subscriber import Health, PreviousSecret, Subscriber
from hookledger.model.tenant import Tenant, TenantRef, id_of
from hookledger.model.times import HOUR, SECOND, to_datetime
from hookledger.operations import credentials, grants, roles
from hookledger.operations.history import moment
from hookledger.operations.races import TRIES, back_off, busy, tries
from hookledger.operations.subscriber_drafts import (
    NO_SUCH_SUBSCRIBER,
    SubscriberDraft,
    change_for,
    tenant_to_read,
    with_status,
)

REPEATS_WITHIN_MS = HOUR  # of a request that failed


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
    left, in_vain = list(drafts), 0  # on a throttled table, a large batch gains a little with each try
    while left:
        existing = store.get_many(draft.id for draft in left)
        to_read = (tenant_to_read(ctx, existing.get(draft.id), draft) for draft in left)
        named = ctx.ledger.tenants.get_many(filter(None, to_read))
        if len(left) > 1:
            roles.check_together(ctx, _new_destinations(left, existing, named))
        changes, as_they_were = [], []
        catch_up_for = cache(partial(new_catch_up, ctx))  # one for all, so that a chunk is woken once
        for draft in left:
            old = existing.get(draft.id)
            try:
                change = change_for(ctx, old, draft, named)
            except Refusal as refusal:
                results[draft.id] = refusal
                continue
            new = change.new
            if new and (new == old or dry_run):
                results[draft.id] = SavedSubscriber(new, created=old is None, changed=new != old)
                as_they_were += [] if dry_run else [new]
            elif old and new:
                changes.append(replace(change, new=_with_catch_up(ctx, old, new, catch_up_for)))
            else:
                changes.append(change)
        _catch_up_the_freed(ctx, as_they_were)
        for position, part in enumerate(parts(changes)):
            if position and not ctx.has_time():
                break
            applied = store.apply_if_unchanged(part, ctx.reserve_at)
            stored = [(one.old, one.new) for one in itertools.compress(part, applied) if one.new]
            results |= {
                new.id: SavedSubscriber(new, created=old is None, changed=True) for old, new in stored
            }
            _catch_up_the_freed(ctx, (new for old, new in stored if old and new.catch_up != old.catch_up))
        tried, left = left, [draft for draft in left if draft.id not in results]
        in_vain = in_vain + 1 if len(left) == len(tried) else 0
        if not left or in_vain == TRIES or not ctx.has_time():
            break
        back_off(ctx, in_vain)
    return [results.get(draft.id) or busy("id") for draft in drafts]


def _new_destinations(
    drafts: Sequence[SubscriberDraft], existing: Mapping[str, Subscriber], named: Mapping[str, Tenant]
) -> Iterator[tuple[TenantRef | None, Destination]]:
    for draft in drafts:
        old, tenant = existing.get(draft.id), named.get(draft.tenant or "")
        if draft.destination and draft.destination != (old and old.destination):
            yield old.tenant if old else tenant.ref if tenant else None, draft.destination


def _freed_by(old: Subscriber, new: Subscriber, now: int) -> Cause | None:
    """The change that has ended what its deliveries wait for. Each has its own time too."""
    if new.disabled_reason:
        return None
    was_waiting = old.is_polled or old.failing_since is not None or old.held_until(now) is not None
    if old.disabled_reason or (was_waiting and new.route != old.route):
        return "new_url" if new.route != old.route else "enabled"
    if old.ordered and not new.ordered:
        return "unordered"
    return "new_rate_limit" if old.rate_limit and new.rate_limit != old.rate_limit else None


def _with_catch_up(
    ctx: Context, old: Subscriber, new: Subscriber, catch_up_for: Callable[[Cause], Redrive]
) -> Subscriber:
    cause = _freed_by(old, new, ctx.now())
    return replace(new, catch_up=catch_up_for(cause)) if cause else new


def _catch_up_the_freed(ctx: Context, stored: Iterable[Subscriber]) -> None:
    """After the write, as a worker skips what it finds disabled. A repeat of the request does it again."""
    freed = defaultdict[Redrive, list[Subscriber]](list)
    for one in stored:
        if one.catch_up and not one.disabled_reason and ctx.now() - one.catch_up.at < REPEATS_WITHIN_MS:
            freed[one.catch_up].append(one)
    for instruction, subscribers in freed.items():
        if ctx.has_time():
            catch_up(ctx, subscribers, instruction)


def get(ctx: Context, subscriber_id: str) -> Subscriber:
    subscriber = ctx.ledger.subscribers.get(subscriber_id)
    if subscriber is None:
        raise NotFound("id", NO_SUCH_SUBSCRIBER)
    return subscriber


def page(
    ctx: Context,
    after: str,
    limit: int,
    tenant: TenantRef | None,
    *,
    status: views.SubscriberStatus | None,
    health: Health | None,
    topic: str | None,
) -> views.Page[views.Subscriber]:
    """In order of id."""
    found, cursor = ctx.ledger.subscribers.page(
        after, limit, tenant=tenant, topic=topic, status=status, health=health
    )
    if topic or status or health:
        # Those of the first release join the indexes here, so that only the first filtered list reads all.
        for part in parts([Change(one, one) for one in found if not one.is_indexed]):
            if ctx.has_time():
                ctx.ledger.subscribers.apply_if_unchanged(part)
    shown = [view(ctx, one) for one in found if topic in (None, *one.topics) and tenant in (None, one.tenant)]
    return views.Page(
        [one for one in shown if status in (None, one.status) and health in (None, one.health)], cursor
    )


def _amend(ctx: Context, subscriber_id: str, change: Callable[[Subscriber], Subscriber]) -> Subscriber:
    for _ in tries(ctx, "id"):
        old = get(ctx, subscriber_id)
        new = _with_catch_up(ctx, old, change(old), partial(new_catch_up, ctx))
        if ctx.tenant:
            grants.check(ctx, ctx.tenant, old, new)
        if new == old or ctx.ledger.subscribers.amend_if_unchanged(new):
            break
    if new == old or new.catch_up != old.catch_up:
        _catch_up_the_freed(ctx, [new])
    return new


def set_status(ctx: Context, subscriber_id: str, *, active: bool) -> Subscriber:
    return _amend(ctx, subscriber_id, lambda old: with_status(ctx, old, active=active))


def rotate_secret(ctx: Context, subscriber_id: str, overlap_seconds: int, secret: str | None) -> Subscriber:
    secret = secret or new_secret(ctx.random)

    def rotated(old: Subscriber) -> Subscriber:
        changed_at = old.secret_changed_at if old.secret == secret else ctx.now()
        old = replace(old, secret_changed_at=changed_at)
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


def refuse_if_disabled(reached: Collection[Subscriber], field: str) -> None:
    """A redrive that also reaches an enabled subscriber goes ahead, and leaves the others as they are."""
    if reached and all(subscriber.disabled_reason for subscriber in reached):
        who = "the subscriber is" if len(reached) == 1 else "each of these is"
        raise Conflict(field, f"{who} disabled, so nothing would be sent; enable it first")


def view(ctx: Context, subscriber: Subscriber) -> views.Subscriber:
    legacy = subscriber.legacy_signature
    return views.Subscriber(
        id=subscriber.id,
        tenant=id_of(subscriber.tenant),
        url=subscriber.url,
        topics=list(subscriber.topics),
        all_topics=subscriber.all_topics,
        keys=list(subscriber.keys) or None,
        event_types=list(subscriber.event_types) or None,
        headers=dict.fromkeys(subscriber.headers, views.MASK),
        body=subscriber.body,
        body_changed_at=moment(subscriber.body_changed_at),
        legacy_signature=views.LegacySignature(legacy.header, legacy.scheme, views.MASK) if legacy else None,
        asymmetric_signature=subscriber.asymmetric_signature,
        endpoint_id=subscriber.endpoint_id if subscriber.asymmetric_signature else None,
        destination=msgspec.convert(msgspec.to_builtins(subscriber.destination), views.Destination | None),
        oauth2=credentials.oauth2_view(subscriber.oauth2) if subscriber.oauth2 else None,
        tls=credentials.tls_view(subscriber.tls) if subscriber.tls else None,
        rate_limit=subscriber.rate_limit,
        ordered=subscriber.ordered,
        description=subscriber.description or None,
        metadata={} if ctx.tenant else subscriber.metadata,
        health=subscriber.health(ctx.now()),
        held_for=subscriber.held_for(ctx.now()),
        held_until=moment(subscriber.held_until(ctx.now())),
        status="disabled" if subscriber.disabled_reason else "active",
        disabled_reason=subscriber.disabled_reason,
        disabled_at=moment(subscriber.disabled_at),
        failing_since=moment(subscriber.failing_since),
        secret_changed_at=moment(subscriber.secret_changed_at),
        created_at=to_datetime(subscriber.created_at),
    )


def view_with_secret(ctx: Context, subscriber: Subscriber) -> views.NewSubscriber:
    return views.NewSubscriber(**asdict(view(ctx, subscriber)), secret=subscriber.secret)


def secret_view(ctx: Context, subscriber: Subscriber, *, reveals_legacy: bool) -> views.Secret:
    ends = [previous.until for previous in subscriber.overlapping_secrets(ctx.now())]
    legacy_secret = None
    if subscriber.legacy_signature:
        legacy_secret = subscriber.legacy_signature.secret if reveals_legacy else views.MASK
    return views.Secret(subscriber.secret, moment(max(ends, default=None)), legacy_secret)
