"""One subscriber's deliveries: its attempts, what it is still owed, and redriving that."""

from msgspec.structs import asdict

from hookledger import views
from hookledger.engine import subscriber_redrive
from hookledger.engine.context import Context
from hookledger.engine.enqueuing import enqueue
from hookledger.engine.outstanding import Source, backfill, sources
from hookledger.model.delivery import Delivery, MailingRef
from hookledger.model.errors import Busy, Invalid, NotFound, Unavailable
from hookledger.model.instructions import Redrive
from hookledger.model.states import STATES, State
from hookledger.model.subscriber import Subscriber
from hookledger.model.subscriber_redrive import SubscriberRedriveItem
from hookledger.model.times import to_datetime
from hookledger.operations.history import as_of_now, delivery_view, entry_fields, moment
from hookledger.operations.subscribers import get, refuse_redrive_if_disabled

MARKERS_READ = 1000  # at once, when few of them may be wanted


def attempts(
    ctx: Context, subscriber_id: str, after: str, limit: int, *, since: int
) -> views.Page[views.Attempt]:
    """Newest first."""
    subscriber = get(ctx, subscriber_id)
    log = ctx.ledger.deliveries.log(subscriber.uid, after, limit, newest_first=True)
    run_ids = [entry.mailing.run for entry in log.entries if entry.mailing.run]
    runs = {item.doc.id: item.doc for item in ctx.ledger.runs.get_many(run_ids)}
    recent = [entry for entry in log.entries if entry.record.at >= since]
    items = []
    for entry in (entry for entry in recent if entry.record.attempt):
        run = runs.get(entry.mailing.run or "")
        items.append(
            views.Attempt(
                **entry_fields(entry.record),
                run=entry.mailing.run,
                key=run.key if run else None,
                version=run.version if run else None,
                reminder=entry.mailing.reminder,
                webhook_id=entry.mailing.webhook_id(subscriber.id),
            )
        )
    has_passed_since = len(recent) < len(log.entries)
    return views.Page(items, None if has_passed_since else log.next_cursor)


def outstanding(
    ctx: Context, subscriber_id: str, after: str, limit: int, *, state: State | None
) -> views.Page[views.OutstandingDelivery]:
    """The latest due time first."""
    subscriber, found = _with_markers(ctx, subscriber_id), []
    asked = MARKERS_READ if state else limit
    markers = ctx.ledger.deliveries.markers(subscriber.uid, after, asked, newest_first=True)
    wanted = [marker for marker in markers if state in (None, marker.state)][:limit]
    for mailing, source in sources(ctx, [marker.mailing for marker in wanted]).items():
        delivery = _as_it_stands(ctx, subscriber, mailing, source)
        if delivery.state != "accepted" and state in (None, delivery.state):
            found.append(_outstanding_view(subscriber, mailing, source, delivery))
    if len(wanted) == limit:
        return views.Page(found, wanted[-1].position)
    return views.Page(found, markers[-1].position if len(markers) == asked else None)


def _with_markers(ctx: Context, subscriber_id: str) -> Subscriber:
    subscriber = get(ctx, subscriber_id)
    if not backfill(ctx, subscriber):
        raise Busy("id", "the subscriber's log from before the upgrade is still being read; send this again")
    return subscriber


def _as_it_stands(ctx: Context, subscriber: Subscriber, mailing: MailingRef, source: Source) -> Delivery:
    instructions = (*source.item.instructions, *(source.run.instructions if source.run else ()))
    stored = ctx.ledger.deliveries.get(mailing, subscriber.id)
    return as_of_now(ctx, stored, subscriber=subscriber.id, work=source.item, instructions=instructions)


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
    )


def redrive(
    ctx: Context, subscriber_id: str, since: int | None, states: tuple[State, ...], *, dry_run: bool
) -> views.Redrive:
    subscriber = _with_markers(ctx, subscriber_id) if dry_run else get(ctx, subscriber_id)
    refuse_redrive_if_disabled([subscriber], "id")
    instruction = Redrive(ctx.token(), ctx.now(), states, frozenset([subscriber.id]))
    if dry_run:
        counts = _selectable(ctx, subscriber, instruction, since or 0)
        return views.Redrive(
            None, subscriber.id, moment(since), list(states), "dry_run", counts.total, counts
        )
    item = subscriber_redrive.store(ctx, subscriber, instruction, since or 0)
    assert item is not None  # its id is new
    enqueue(ctx, [item])
    return _redrive_view(item)


def _selectable(ctx: Context, subscriber: Subscriber, instruction: Redrive, since: int) -> views.Counts:
    """From the markers, so that a large backlog is counted without reading each delivery."""
    deliveries, counts, after = ctx.ledger.deliveries, dict.fromkeys(STATES, 0), ""
    while markers := deliveries.markers(subscriber.uid, after, MARKERS_READ, since=since):
        wanted = {marker.mailing: marker.state for marker in markers if marker.state in instruction.states}
        for mailing, source in sources(ctx, wanted).items():
            if not ctx.has_time() and not after:
                raise Unavailable("ledger", "was too slow to count the deliveries")
            if not ctx.has_time():
                raise Invalid("since", "takes in too many deliveries to count; give a later time")
            is_selected = source.can_be_redriven(ctx.now())
            if is_selected and subscriber.rate_limit and wanted[mailing] == "pending":
                # A marker does not say that the delivery is only waiting for the rate limit.
                is_selected = instruction.selects(subscriber.id, deliveries.get(mailing, subscriber.id))
            counts[wanted[mailing]] += is_selected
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
