"""Carries out a subscriber's redrive, a page of its outstanding deliveries at a time."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from hookledger.engine.context import Context
from hookledger.engine.redrives import forecast
from hookledger.engine.redrives.outstanding import Source, backfill, sources
from hookledger.engine.scheduling.instructions import place_on_all
from hookledger.engine.scheduling.leases import Step
from hookledger.ledger.deliveries import Member
from hookledger.ledger.work import ItemContent
from hookledger.model.delivery import Delivery, MailingRef
from hookledger.model.subscriber import Subscriber
from hookledger.model.subscriber_redrive import SubscriberRedrive, SubscriberRedriveItem, SweepProgress
from hookledger.model.times import MINUTE, SECOND
from hookledger.model.waiting import wait_in_backlog

PAGE_MARKERS = 100
# No page is begun while this many are yet to be tried, so a slow receiver is caught up at its own pace.
MOST_UNTRIED = 300


def store(ctx: Context, doc: SubscriberRedrive) -> SubscriberRedriveItem:
    """The caller enqueues it."""
    instruction = doc.instruction
    content = ItemContent(doc, SweepProgress(), purge_at=instruction.at + ctx.settings.retention_ms)
    return ctx.ledger.subscriber_redrives.create_or_get(instruction.id, content, ctx.schedule(instruction.at))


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

    progress = _count_tried(ctx, redrive, item.progress, subscriber)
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
    return Step(progress, due_at=None)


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
    chunks = ledger.chunks.of_mailings(progress.selected)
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


def _count_tried(
    ctx: Context, redrive: SubscriberRedrive, progress: SweepProgress, subscriber: Subscriber
) -> SweepProgress:
    """A commit takes the instruction off its item, so the delivery is then tried or in a backlog."""
    deliveries, waiting = ctx.ledger.deliveries, list[MailingRef]()
    to_count = [one for one in progress.instructed if one not in progress.to_skip]
    to_skip = tuple(one for one in progress.to_skip if one not in progress.instructed)
    accepted = deliveries.surely_accepted(redrive.subscriber, to_count)
    tried = [Delivery("accepted")] * len(accepted)
    others = [one for one in to_count if one not in accepted]
    found = sources(ctx, others)
    is_paced = subscriber.rate_limit or subscriber.held_until(ctx.now())
    is_moving = not is_paced and ctx.now() < progress.moved_at + ctx.settings.lease_ms
    for mailing in others:
        source = found.get(mailing)
        if source is None:
            tried.append(Delivery("skipped"))
        elif not ctx.has_time() or any(one.id == redrive.instruction.id for one in source.item.instructions):
            waiting.append(mailing)
        else:
            delivery = deliveries.get(source.item.doc, redrive.subscriber)
            delivery = delivery.unless_backlog_is_sending(ctx.now(), ctx.settings.lease_ms)
            if delivery.waits_in_backlog and delivery.awaits_operators_attempt and is_moving:
                waiting.append(mailing)
            elif delivery.waits_in_backlog:
                wait = wait_in_backlog(subscriber, delivery.next_attempt_at, ctx.now())
                tried.append(replace(delivery, reason=wait.reason or delivery.reason))
            else:
                tried.append(delivery)
    return _counting(replace(progress, instructed=tuple(waiting), to_skip=to_skip), tried)
