"""The job that redrives what one subscriber is owed. It goes through that subscriber's markers."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from hookledger.engine.context import Context
from hookledger.engine.redrives import forecast
from hookledger.engine.redrives.outstanding import Source, sources
from hookledger.engine.scheduling.instructions import place_on_all
from hookledger.ledger.deliveries import Member
from hookledger.model.delivery import Delivery, MailingRef
from hookledger.model.job import Job, JobProgress, Page
from hookledger.model.waiting import wait_in_backlog


def counting(progress: JobProgress, tried: Sequence[Delivery]) -> JobProgress:
    states, reasons = [one.state for one in tried], dict(progress.reasons)
    for one in tried:
        if reason := one.waiting_for or one.reason:
            reasons[one.state] = dict(Counter(reasons.get(one.state)) + Counter([reason]))
    return replace(progress, counts=dict(Counter(progress.counts) + Counter(states)), reasons=reasons)


def select(ctx: Context, job: Job, position: str, limit: int) -> Page:
    deliveries, instruction = ctx.ledger.deliveries, job.instruction
    markers = deliveries.markers(job.subscriber_uid, position, limit, since=job.since, until=job.until)
    # An operator's redrive does not trust a marker's state, which a crash can leave out of date.
    is_operators = instruction.cause == "operator"
    found = sources(ctx, [one.mailing for one in markers if is_operators or one.state == "pending"])
    wanted = {mailing: one for mailing, one in found.items() if _is_wanted(ctx, job, one)}

    def read(mailing: MailingRef) -> Delivery | None:
        is_first = mailing == next(iter(wanted))
        has_time = is_first or ctx.has_time(0 if ctx.caller else ctx.settings.reserve_ms)
        return deliveries.get(wanted[mailing].item.doc, job.subscriber) if has_time else None

    stored = dict(zip(wanted, ctx.ledger.each(read, list(wanted)), strict=True))
    selected, next_position = [], markers[-1].position if len(markers) == limit else None
    for before, marker in zip([None, *markers], markers, strict=False):
        if source := wanted.get(marker.mailing):
            if (delivery := stored[marker.mailing]) is None:
                next_position = before.position if before else position
                break
            if instruction.within(source.policy).selects(job.subscriber, delivery):
                selected.append(
                    forecast.of_source(source, Member(job.subscriber, job.subscriber_uid, delivery))
                )
    # Nobody reads a catch-up's count, so it saves the reads.
    attempted = set(forecast.attempted(ctx, instruction, selected) if is_operators else selected)
    to_skip = [one.mailing.ref for one in selected if one not in attempted]
    return Page(next_position, [one.mailing.ref for one in selected], to_skip)


def _is_wanted(ctx: Context, job: Job, source: Source) -> bool:
    matches = job.runs is None or (source.run is not None and job.runs.takes(source.run.doc))
    return matches and source.can_be_redriven(ctx.now())


def carry_out(
    ctx: Context, job: Job, selected: Sequence[MailingRef]
) -> tuple[list[MailingRef], list[MailingRef]]:
    ledger, now = ctx.ledger, ctx.now()
    chunks, reminders = ledger.chunks.of_mailings(selected), ledger.reminders.of_mailings(selected)
    busy = {item.doc.mailing for item in place_on_all(ctx, ledger.chunks, chunks, job.instruction, now)}
    busy |= {
        item.doc.mailing for item in place_on_all(ctx, ledger.reminders, reminders, job.instruction, now)
    }
    return [one for one in selected if one in busy], [one for one in selected if one not in busy]


def count_done(ctx: Context, job: Job, progress: JobProgress) -> JobProgress:
    """A commit takes the instruction off its item, so the delivery is then tried or in a backlog."""
    subscriber = ctx.ledger.subscribers.get(job.subscriber) if progress.instructed else None
    if subscriber is None:
        return progress
    deliveries, waiting = ctx.ledger.deliveries, list[MailingRef]()
    to_count = [one for one in progress.instructed if one not in progress.to_skip]
    to_skip = tuple(one for one in progress.to_skip if one not in progress.instructed)
    accepted = deliveries.surely_accepted(job.subscriber, to_count)
    tried = [Delivery("accepted")] * len(accepted)
    others = [one for one in to_count if one not in accepted]
    found = sources(ctx, others)
    is_paced = subscriber.is_polled or subscriber.rate_limit or subscriber.held_until(ctx.now())
    is_moving = not is_paced and ctx.now() < progress.moved_at + ctx.settings.lease_ms
    for mailing in others:
        source = found.get(mailing)
        if source is None:
            tried.append(Delivery("skipped"))
        elif not ctx.has_time() or any(one.id == job.id for one in source.item.instructions):
            waiting.append(mailing)
        else:
            delivery = deliveries.get(source.item.doc, job.subscriber)
            delivery = delivery.unless_backlog_is_sending(ctx.now(), ctx.settings.lease_ms)
            if delivery.waits_in_backlog and delivery.awaits_operators_attempt and is_moving:
                waiting.append(mailing)
            elif delivery.waits_in_backlog:
                wait = wait_in_backlog(subscriber, delivery.next_attempt_at, ctx.now())
                tried.append(replace(delivery, reason=wait.reason or delivery.reason))
            else:
                tried.append(delivery)
    return counting(replace(progress, instructed=tuple(waiting), to_skip=to_skip), tried)
