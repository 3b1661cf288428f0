"""One subscriber's deliveries: its attempts, what it is still owed, and redriving that."""

from collections.abc import Iterator, Sequence

from msgspec.structs import asdict

from hookledger import views
from hookledger.engine import subscriber_redrive
from hookledger.engine.context import Context
from hookledger.engine.enqueuing import enqueue
from hookledger.engine.outstanding import Source, backfill, sources
from hookledger.ledger.deliveries import Marker
from hookledger.model.delivery import Delivery, MailingRef
from hookledger.model.errors import Busy, Invalid, NotFound, Unavailable
from hookledger.model.instructions import Redrive
from hookledger.model.states import STATES, State
from hookledger.model.subscriber import Subscriber
from hookledger.model.subscriber_redrive import SubscriberRedriveItem
from hookledger.model.times import to_datetime
from hookledger.operations.history import as_of_now, delivery_view, entry_fields, moment
from hookledger.operations.subscribers import get, refuse_if_disabled

MARKERS_READ = 1000  # at once, when few of them may be wanted
SOURCES_READ = 100


def attempts(
    ctx: Context, subscriber_id: str, after: str, limit: int, *, since: int
) -> views.Page[views.Attempt]:
    """Newest first."""
    subscriber = get(ctx, subscriber_id)
    log = ctx.ledger.logs().newest(subscriber, after, limit, since=since, until=ctx.reserve_at)
    run_ids = [entry.mailing.run for entry in log.entries if entry.mailing.run]
    runs = {item.doc.id: item.doc for item in ctx.ledger.runs.get_many(run_ids)}
    named = [entry.mailing.reminder for entry in log.entries if entry.mailing.reminder]
    reminder_types = {item.doc.mailing: item.doc.type for item in ctx.ledger.reminders.get_many(named)}
    items = []
    for entry in (entry for entry in log.entries if entry.record.attempt):
        run = runs.get(entry.mailing.run or "")
        items.append(
            views.Attempt(
                **entry_fields(entry.record),
                run=entry.mailing.run,
                key=run.key if run else None,
                version=run.version if run else None,
                reminder=entry.mailing.reminder,
                type=run.type if run else reminder_types.get(entry.mailing),
                test=bool(run and run.is_test),
                copy_of=run.copy_of.id if run and run.copy_of else None,
                webhook_id=entry.mailing.webhook_id(subscriber.id),
            )
        )
    return views.Page(items, log.next_cursor)


def outstanding(
    ctx: Context, subscriber_id: str, after: str, limit: int, *, state: State | None
) -> views.Page[views.OutstandingDelivery]:
    """The latest due time first."""
    subscriber, found = _with_markers(ctx, subscriber_id), list[views.OutstandingDelivery]()
    asked = MARKERS_READ if state else limit
    markers = ctx.ledger.deliveries.markers(subscriber.uid, after, asked, newest_first=True)
    for marker, source in _with_sources(ctx, markers):
        if state in (None, marker.state) or not source.confirms(marker.state):
            delivery = _as_it_stands(ctx, subscriber, source)
            if _is_owed(ctx, delivery.state, source) and state in (None, delivery.state):
                found.append(_outstanding_view(subscriber, marker.mailing, source, delivery))
        if len(found) == limit or not ctx.has_time():
            return views.Page(found, marker.position)
    return views.Page(found, markers[-1].position if len(markers) == asked else None)


def backlog(ctx: Context, subscriber_id: str) -> views.Backlog:
    """Counts what `outstanding` lists, as far as one read of markers goes."""
    subscriber, counts = _with_markers(ctx, subscriber_id), dict.fromkeys(STATES, 0)
    markers = ctx.ledger.deliveries.markers(subscriber.uid, "", MARKERS_READ + 1, newest_first=True)
    is_complete = len(markers) <= MARKERS_READ
    for marker, source in _with_sources(ctx, markers[:MARKERS_READ]):
        if not ctx.has_time():
            is_complete = False
            break
        state = (
            marker.state if source.confirms(marker.state) else _as_it_stands(ctx, subscriber, source).state
        )
        counts[state] += _is_owed(ctx, state, source)
    return views.Backlog(views.Counts(total=sum(counts.values()), **counts), is_complete)


def _is_owed(ctx: Context, state: State, source: Source) -> bool:
    """A skip is for good once its run or reminder is cancelled or closed."""
    return source.can_be_redriven(ctx.now()) if state == "skipped" else state != "accepted"


def _with_sources(ctx: Context, markers: Sequence[Marker]) -> Iterator[tuple[Marker, Source]]:
    """Read a batch at a time, as the caller may want only the first few."""
    for start in range(0, len(markers), SOURCES_READ):
        batch = markers[start : start + SOURCES_READ]
        found = sources(ctx, [marker.mailing for marker in batch])
        yield from ((marker, found[marker.mailing]) for marker in batch if marker.mailing in found)


def _with_markers(ctx: Context, subscriber_id: str) -> Subscriber:
    subscriber = get(ctx, subscriber_id)
    if not backfill(ctx, subscriber):
        raise Busy("id", "the subscriber's log from before the upgrade is still being read; send this again")
    return subscriber


def _as_it_stands(ctx: Context, subscriber: Subscriber, source: Source) -> Delivery:
    stored = ctx.ledger.deliveries.get(source.item.doc, subscriber.id)
    return as_of_now(
        ctx, stored, subscriber=subscriber.id, work=source.item, instructions=source.instructions
    )


def _outstanding_view(
    subscriber: Subscriber, mailing: MailingRef, source: Source, delivery: Delivery
) -> views.OutstandingDelivery:
    run = source.run.doc if source.run else None
    return views.OutstandingDelivery(
        **asdict(delivery_view(mailing, subscriber.id, delivery)),
        type=source.type,
        due_at=to_datetime(source.policy.due_at),
        run=mailing.run,
        key=run.key if run else None,
        version=run.version if run else None,
        reminder=mailing.reminder,
        copy_of=run.copy_of.id if run and run.copy_of else None,
    )


def redrive(
    ctx: Context, subscriber_id: str, since: int | None, states: tuple[State, ...], *, dry_run: bool
) -> views.Redrive:
    subscriber = _with_markers(ctx, subscriber_id) if dry_run else get(ctx, subscriber_id)
    refuse_if_disabled([subscriber], "id")
    instruction = Redrive(ctx.token(), ctx.now(), states, frozenset([subscriber.id]))
    if dry_run:
        counts = _selectable(ctx, subscriber, instruction, since or 0)
        return views.Redrive(
            None, subscriber.id, moment(since), list(states), "dry_run", counts.total, counts
        )
    item = subscriber_redrive.store(ctx, subscriber, instruction, since or 0)
    enqueue(ctx, [item])
    return _redrive_view(item)


def _selectable(ctx: Context, subscriber: Subscriber, instruction: Redrive, since: int) -> views.Counts:
    """From the markers, so that a large backlog is counted without reading each delivery."""
    deliveries, counts, after = ctx.ledger.deliveries, dict.fromkeys(STATES, 0), ""
    while markers := deliveries.markers(subscriber.uid, after, MARKERS_READ, since=since):
        for marker, source in _with_sources(ctx, markers):
            if not ctx.has_time() and not after:
                raise Unavailable("ledger", "was too slow to count the deliveries")
            if not ctx.has_time():
                raise Invalid("since", "takes in too many deliveries to count; give a later time")
            if not source.can_be_redriven(ctx.now()):
                continue
            # A marker does not say that the delivery is only waiting for the rate limit.
            may_be_booked = subscriber.rate_limit is not None and marker.state == "pending"
            if source.confirms(marker.state) and not may_be_booked:
                counts[marker.state] += marker.state in instruction.states
            else:
                delivery = _as_it_stands(ctx, subscriber, source)
                counts[delivery.state] += instruction.selects(subscriber.id, delivery)
        after = markers[-1].position
    return views.Counts(total=sum(counts.values()), **counts)


def get_redrive(ctx: Context, redrive_id: str) -> views.Redrive:
    item = ctx.ledger.subscriber_redrives.get(redrive_id)
    if item is None:
        raise NotFound("id", "no redrive has this id, or its retention has ended")
    return _redrive_view(item)


def _redrive_view(item: SubscriberRedriveItem) -> views.Redrive:
    redrive, progress = item.doc, item.progress
    counts = {state: progress.counts.get(state, 0) for state in STATES}
    counts["pending"] += len(progress.selected) + len(progress.instructed)
    total = sum(counts.values())
    return views.Redrive(
        id=redrive.instruction.id,
        subscriber=redrive.subscriber,
        since=to_datetime(redrive.since) if redrive.since else None,
        states=list(redrive.instruction.states),
        state="running" if item.schedule else "finished",
        count=total,
        counts=views.Counts(total=total, **counts),
    )
