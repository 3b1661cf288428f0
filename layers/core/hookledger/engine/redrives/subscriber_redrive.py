"""Carries out a subscriber's redrive, whether an operator asked for it or the subscriber has recovered."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from hookledger.engine.context import Context
from hookledger.engine.redrives import forecast
from hookledger.engine.redrives.outstanding import Source, backfill, sources
from hookledger.engine.scheduling.instructions import place, place_on_all
from hookledger.engine.scheduling.leases import Step
from hookledger.ledger.deliveries import Member
from hookledger.ledger.work import ItemContent
from hookledger.model.delivery import Delivery, MailingRef
from hookledger.model.instructions import Cause, Redrive
from hookledger.model.subscriber import Subscriber
from hookledger.model.subscriber_redrive import SubscriberRedrive, SubscriberRedriveItem, SweepProgress
from hookledger.model.times import MINUTE, SECOND

PAGE_MARKERS = 100
# No page is begun while this many are yet to be tried, so a slow receiver is caught up at its own pace.
MOST_UNTRIED = 300
MOST_SHARED_CHUNKS = 50
TOGETHER_AFTER_MS = 10 * SECOND  # by when the worker has closed a chunk's worth of breakers


def store(ctx: Context, doc: SubscriberRedrive) -> SubscriberRedriveItem:
    """The caller enqueues it."""
    instruction = doc.instruction
    content = ItemContent(doc, SweepProgress(), purge_at=instruction.at + ctx.settings.retention_ms)
    return ctx.ledger.subscriber_redrives.create_or_get(instruction.id, content, ctx.schedule(instruction.at))


def store_catch_up(ctx: Context, subscriber: Subscriber, cause: Cause) -> SubscriberRedriveItem | None:
    """None if nothing is outstanding, so that a host's thousands of subscribers do not each get one."""
    if subscriber.backfill_cursor is None and not ctx.ledger.deliveries.markers(subscriber.uid, "", limit=1):
        return None
    instruction = Redrive(ctx.token(), ctx.now(), ("pending",), frozenset([subscriber.id]), cause)
    return store(ctx, SubscriberRedrive(subscriber.id, subscriber.uid, 0, instruction, subscriber.tenant))


def catch_up_together(ctx: Context, subscribers: Sequence[Subscriber]) -> set[str]:
    """For a host that recovers: one instruction for each chunk, and no work item for each subscriber.

    Gives the ids of those that this catches up. Any with a backlog of its own still needs its own catch-up.
    """
    waiting: dict[MailingRef, set[str]] = defaultdict(set)
    covered = set()
    for subscriber in subscribers:
        if subscriber.backfill_cursor is None and ctx.can_spare_time():
            markers = ctx.ledger.deliveries.markers(subscriber.uid, "", PAGE_MARKERS)
            mailings = {marker.mailing for marker in markers if marker.state == "pending"}
            fits = len(markers) < PAGE_MARKERS and len(mailings | set(waiting)) <= MOST_SHARED_CHUNKS
            if fits and all(mailing.run for mailing in mailings):
                covered.add(subscriber.id)
                for mailing in mailings:
                    waiting[mailing].add(subscriber.id)
    for chunk in ctx.ledger.chunks.get_many(sorted(mailing.id for mailing in waiting)):
        named = waiting[chunk.doc.mailing]
        instruction = Redrive(ctx.token(), ctx.now(), ("pending",), frozenset(named), "recovery")
        if not place(ctx, ctx.ledger.chunks, chunk, instruction, due_at=ctx.now() + TOGETHER_AFTER_MS):
            covered -= named
    return covered


def sweep(ctx: Context, item: SubscriberRedriveItem) -> Step[SweepProgress] | None:
    """Counts what has been tried, then selects and instructs another page. None if the lease was lost."""
    redrive = item.doc
    subscriber = ctx.ledger.subscribers.get(redrive.subscriber)
    if subscriber is None or subscriber.uid != redrive.subscriber_uid:
        ended = replace(item.progress, position=None, selected=(), instructed=(), to_skip=())
        return Step(
            _counting(ended, [Delivery("skipped", "deleted")] * item.progress.to_attempt), due_at=None
        )
    if not backfill(ctx, subscriber):
        return Step(item.progress, due_at=ctx.now())

    progress = _count_tried(ctx, redrive, item.progress)
    is_catch_up = redrive.instruction.cause != "operator"
    if is_catch_up and _is_overtaken(redrive.instruction, subscriber):
        progress = replace(progress, position=None)
    if is_catch_up and progress.position is not None and (subscriber.retry_after_at or 0) > ctx.now():
        return Step(progress, due_at=subscriber.retry_after_at)  # what it woke now would only wait again
    if progress.position is not None and _uncounted(progress) < MOST_UNTRIED:
        progress = _select_page(ctx, redrive, progress)
        # Once instructed, a delivery may be accepted and so not be found again. It must still be counted.
        if progress.selected and not ctx.ledger.subscriber_redrives.save_progress_if_leased(item, progress):
            return None
    progress = _instruct(ctx, redrive, progress)

    now = ctx.now()
    if progress != item.progress:
        progress = replace(progress, moved_at=now)
    if progress.position is not None and _uncounted(progress) < MOST_UNTRIED and progress != item.progress:
        return Step(progress, due_at=now)
    if progress.position is not None or _uncounted(progress):
        return Step(progress, due_at=now + min(max(now - progress.moved_at, SECOND), MINUTE))
    if is_catch_up and not progress.is_second_sweep:
        # A worker that read the hold just before it ended can record a wait after the sweep has passed.
        again = replace(progress, position="", is_second_sweep=True)
        return Step(again, due_at=max(now, redrive.instruction.at + ctx.settings.lease_ms))
    return Step(progress, due_at=None)


def _is_overtaken(catch_up: Redrive, subscriber: Subscriber) -> bool:
    """If the subscriber is down again, its next recovery starts another catch-up. Or it already has."""
    if subscriber.disabled_reason:
        return True  # enabling it starts another
    if subscriber.breaker and catch_up.cause != "new_rate_limit":
        return True
    return catch_up.cause == "recovery" and (subscriber.catch_up_at or 0) > catch_up.at


def _uncounted(progress: SweepProgress) -> int:
    return len(progress.selected) + len(progress.instructed)


def _counting(progress: SweepProgress, tried: Sequence[Delivery]) -> SweepProgress:
    states, reasons = [one.state for one in tried], dict(progress.reasons)
    for one in tried:
        if reason := one.waiting_for or one.reason:
            reasons[one.state] = dict(Counter(reasons.get(one.state)) + Counter([reason]))
    return replace(progress, counts=dict(Counter(progress.counts) + Counter(states)), reasons=reasons)


def _select_page(ctx: Context, redrive: SubscriberRedrive, progress: SweepProgress) -> SweepProgress:
    deliveries, instruction, position = ctx.ledger.deliveries, redrive.instruction, progress.position
    markers = deliveries.markers(
        redrive.subscriber_uid, position or "", PAGE_MARKERS, since=redrive.since, until=redrive.until
    )
    # An operator's redrive does not trust a marker's state, which a crash can leave out of date.
    likely = {one.mailing for one in markers if instruction.cause == "operator" or one.state == "pending"}
    found, selected = sources(ctx, [one.mailing for one in markers if one.mailing in likely]), []
    to_skip = list(progress.to_skip)
    for number, marker in enumerate(markers):
        if number > 0 and not ctx.has_time(ctx.settings.reserve_ms):
            break
        source = found.get(marker.mailing)
        if source and source.can_be_redriven(ctx.now()):
            delivery = deliveries.get(source.item.doc, redrive.subscriber)
            if instruction.within(source.policy).selects(redrive.subscriber, delivery):
                selected.append(marker.mailing)
                if _would_be_skipped(ctx, redrive, source, delivery):
                    to_skip.append(marker.mailing)
        position = marker.position
    else:
        if len(markers) < PAGE_MARKERS:
            position = None
    return replace(
        progress, position=position, selected=(*progress.selected, *selected), to_skip=tuple(to_skip)
    )


def _would_be_skipped(ctx: Context, redrive: SubscriberRedrive, source: Source, delivery: Delivery) -> bool:
    if redrive.instruction.cause != "operator":
        return False  # nobody reads a catch-up's count, so it saves the reads
    recipient = forecast.of_source(source, Member(redrive.subscriber, redrive.subscriber_uid, delivery))
    return not forecast.attempted(ctx, redrive.instruction, [recipient])


def _instruct(ctx: Context, redrive: SubscriberRedrive, progress: SweepProgress) -> SweepProgress:
    ledger, now = ctx.ledger, ctx.now()
    chunks = ledger.chunks.get_many([one.id for one in progress.selected if one.run])
    reminders = ledger.reminders.of_mailings(progress.selected)
    busy = {item.doc.mailing for item in place_on_all(ctx, ledger.chunks, chunks, redrive.instruction, now)}
    busy |= {
        item.doc.mailing for item in place_on_all(ctx, ledger.reminders, reminders, redrive.instruction, now)
    }
    return replace(
        progress,
        selected=tuple(one for one in progress.selected if one in busy),
        instructed=(*progress.instructed, *(one for one in progress.selected if one not in busy)),
    )


def _count_tried(ctx: Context, redrive: SubscriberRedrive, progress: SweepProgress) -> SweepProgress:
    """A commit takes the instruction off its item, so the delivery has then been tried or must wait."""
    deliveries, waiting = ctx.ledger.deliveries, list[MailingRef]()
    to_count = [one for one in progress.instructed if one not in progress.to_skip]
    to_skip = tuple(one for one in progress.to_skip if one not in progress.instructed)
    accepted = deliveries.surely_accepted(redrive.subscriber, to_count)
    tried = [Delivery("accepted")] * len(accepted)
    others = [one for one in to_count if one not in accepted]
    found = sources(ctx, others)
    for mailing in others:
        source = found.get(mailing)
        if source is None:
            tried.append(Delivery("skipped"))
        elif not ctx.has_time() or any(one.id == redrive.instruction.id for one in source.item.instructions):
            waiting.append(mailing)
        else:
            tried.append(deliveries.get(source.item.doc, redrive.subscriber))
    return _counting(replace(progress, instructed=tuple(waiting), to_skip=to_skip), tried)
