"""Making, changing and reading subscribers."""

from collections.abc import Callable, Collection, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from hookledger import views
from hookledger.adapters import urls
from hookledger.engine.invocation import Invocation
from hookledger.engine.waking import announce
from hookledger.ledger.subscribers import Change
from hookledger.ledger.work import Content
from hookledger.model import limits
from hookledger.model.delivery import Order
from hookledger.model.errors import Conflict, Invalid, NotFound, PreconditionFailed, Refusal
from hookledger.model.identity import URL_SUBSCRIBER_ID, url_subscriber_id
from hookledger.model.redrive import Redrive, Sweep
from hookledger.model.signing import new_secret
from hookledger.model.subscriber import PreviousSecret, Subscriber
from hookledger.model.times import SECOND, to_datetime
from hookledger.operations.history import described, moment
from hookledger.operations.races import TRIES, back_off, busy, tries
from hookledger.views import State

PART_WRITES = 1000


class Draft(Struct, frozen=True):
    """None keeps what an existing subscriber has."""

    id: str
    url: str | None = None
    topics: tuple[str, ...] | None = None
    keys: tuple[str, ...] | None = None
    event_types: tuple[str, ...] | None = None
    headers: dict[str, str] | None = None
    active: bool | None = None
    secret: str | None = None  # used only at creation
    create_only: bool = False


class Saved(Struct, frozen=True):
    subscriber: Subscriber
    created: bool
    changed: bool


def save(call: Invocation, drafts: Sequence[Draft], *, dry_run: bool = False) -> list[Saved | Refusal]:
    """The ids must differ. Each subscriber is stored whole or not at all, whatever becomes of the others."""
    store = call.ledger.subscribers
    results: dict[str, Saved | Refusal] = {}
    for attempt in range(TRIES):
        left = [draft for draft in drafts if draft.id not in results]
        if not left or (attempt and not call.has_time()):
            break
        if attempt:
            back_off(call, attempt)
        existing = store.get_many(draft.id for draft in left)
        changes = []
        for draft in left:
            old = existing.get(draft.id)
            try:
                new = _merged(call, old, draft)
            except Refusal as refusal:
                results[draft.id] = refusal
                continue
            if new == old or dry_run:
                results[draft.id] = Saved(new, created=old is None, changed=new != old)
            else:
                changes.append(Change(old, new))
        for position, part in enumerate(_parts(changes)):
            if position and not call.has_time():
                break
            for change, applied in zip(part, store.apply_if_unchanged(part), strict=True):
                if applied and change.new:
                    results[change.new.id] = Saved(change.new, created=change.old is None, changed=True)
    return [results.get(draft.id) or busy("id") for draft in drafts]


def _parts(changes: Sequence[Change]) -> Iterator[list[Change]]:
    """Each small enough to finish in a second or two, however many topics and keys its subscribers follow."""
    part: list[Change] = []
    writes = 0
    for change in changes:
        part.append(change)
        writes += sum(len(one.topics) * max(1, len(one.keys)) for one in (change.old, change.new) if one)
        if writes >= PART_WRITES:
            yield part
            part, writes = [], 0
    if part:
        yield part


def _merged(call: Invocation, old: Subscriber | None, draft: Draft) -> Subscriber:
    if old and draft.create_only:
        raise PreconditionFailed("id", "a subscriber has this id already")
    if draft.url is not None and (old is None or draft.url != old.url):
        _check_new_url(old, draft, draft.url)
    if old is None:
        if draft.url is None or draft.topics is None:
            raise Invalid("url" if draft.url is None else "topics", "is required for a new subscriber")
        old = Subscriber(
            draft.id, call.token(), draft.url, draft.secret or new_secret(call.random), call.now()
        )
    new = replace(
        old,
        url=draft.url or old.url,
        topics=old.topics if draft.topics is None else draft.topics,
        keys=old.keys if draft.keys is None else draft.keys,
        event_types=old.event_types if draft.event_types is None else draft.event_types,
        headers=old.headers if draft.headers is None else draft.headers,
        failing_since=old.failing_since if draft.url in (None, old.url) else None,
    )
    if len(new.topics) * len(new.keys) > limits.FOLLOWS:
        raise Invalid("keys", f"topics times keys must be at most {limits.FOLLOWS}")
    return new if draft.active is None else _with_status(new, active=draft.active)


def _check_new_url(old: Subscriber | None, draft: Draft, url: str) -> None:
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


def _with_status(subscriber: Subscriber, *, active: bool) -> Subscriber:
    if active == (subscriber.disabled_reason is None):
        return subscriber
    if active:
        return replace(subscriber, disabled_reason=None, failing_since=None)
    return replace(subscriber, disabled_reason="operator")


def get(call: Invocation, subscriber_id: str) -> Subscriber:
    subscriber = call.ledger.subscribers.get(subscriber_id)
    if subscriber is None:
        raise NotFound("id", "no subscriber has this id")
    return subscriber


def delete(call: Invocation, subscriber_id: str) -> Subscriber:
    for _ in tries(call, "id"):
        old = get(call, subscriber_id)
        if all(call.ledger.subscribers.apply_if_unchanged([Change(old, None)])):
            break
    return old


def _amend(call: Invocation, subscriber_id: str, change: Callable[[Subscriber], Subscriber]) -> Subscriber:
    for _ in tries(call, "id"):
        old = get(call, subscriber_id)
        new = change(old)
        if new == old or call.ledger.subscribers.amend_if_unchanged(new):
            break
    return new


def set_status(call: Invocation, subscriber_id: str, *, active: bool) -> Subscriber:
    return _amend(call, subscriber_id, lambda old: _with_status(old, active=active))


def rotate_secret(
    call: Invocation, subscriber_id: str, overlap_seconds: int, secret: str | None
) -> Subscriber:
    secret = secret or new_secret(call.random)

    def rotated(old: Subscriber) -> Subscriber:
        if overlap_seconds == 0:
            return replace(old, secret=secret, previous_secrets=())
        if old.secret == secret:
            return old  # a repeat
        previous = [one for one in old.overlapping_secrets(call.now()) if one.secret != secret]
        if len(previous) >= limits.PREVIOUS_SECRETS:
            # To drop the oldest could drop the only one that the receiver has.
            raise Conflict(
                "overlap_seconds",
                f"{len(previous)} previous secrets still sign, which is the limit; wait for one's overlap"
                " to end, or give 0 to end them all",
            )
        outgoing = PreviousSecret(old.secret, call.now() + overlap_seconds * SECOND)
        return replace(old, secret=secret, previous_secrets=(outgoing, *previous))

    return _amend(call, subscriber_id, rotated)


def attempts(
    call: Invocation, subscriber_id: str, since: int, after: str, limit: int
) -> views.Page[views.Attempt]:
    """Newest first."""
    subscriber = get(call, subscriber_id)
    log, cursor = call.ledger.records.log(subscriber.incarnation, after, limit, newest_first=True)
    runs = {item.doc.id: item.doc for item in call.ledger.runs.get_many([o.run for o, _ in log if o.run])}
    items = [
        views.Attempt(
            **described(record),
            run=origin.run,
            key=run.key if (run := runs.get(origin.run or "")) else None,
            version=run.version if run else None,
            reminder=origin.reminder,
            webhook_id=origin.webhook_id(subscriber.id),
        )
        for origin, record in log
        if record.attempt and record.at >= since
    ]
    return views.Page(items, None if log and log[-1][1].at < since else cursor)


def redrive(call: Invocation, subscriber_id: str, since: int, states: tuple[State, ...]) -> views.Redrive:
    subscriber = get(call, subscriber_id)
    refuse_redrive_if_disabled([subscriber], "id")
    order = Order(call.token(), call.now(), states, frozenset([subscriber.id]))
    if states:
        doc = Redrive(subscriber.id, subscriber.incarnation, since, order)
        content = Content(doc, Sweep(), order.at + call.settings.retention_ms)
        announce(call, [call.ledger.redrives.create_if_absent(order.id, content, call.schedule(order.at))])
    return views.Redrive(order.id, subscriber.id, to_datetime(since), list(states))


def refuse_redrive_if_disabled(reached: Collection[Subscriber], field: str) -> None:
    """A redrive that also reaches an enabled subscriber goes ahead, and leaves the others as they are."""
    if reached and all(subscriber.disabled_reason for subscriber in reached):
        who = "the subscriber is" if len(reached) == 1 else "each of these is"
        raise Conflict(field, f"{who} disabled, so nothing would be sent; enable it first")


def view(subscriber: Subscriber) -> views.Subscriber:
    return views.Subscriber(
        id=subscriber.id,
        url=subscriber.url,
        topics=list(subscriber.topics),
        keys=list(subscriber.keys) or None,
        event_types=list(subscriber.event_types) or None,
        headers=dict.fromkeys(subscriber.headers, views.MASK),
        status="disabled" if subscriber.disabled_reason else "active",
        disabled_reason=subscriber.disabled_reason,
        failing_since=moment(subscriber.failing_since),
        created_at=to_datetime(subscriber.created_at),
    )


def secret_view(call: Invocation, subscriber: Subscriber) -> views.Secret:
    ends = [previous.until for previous in subscriber.overlapping_secrets(call.now())]
    return views.Secret(subscriber.secret, moment(max(ends, default=None)))
