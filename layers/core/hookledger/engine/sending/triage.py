"""Decides whether a recipient should be sent to at all. `dispatcher.py` decides when."""

from collections.abc import Callable, Collection, Container, Mapping, Sequence
from typing import NamedTuple

from hookledger.engine.context import JUST_READ_MS, Context
from hookledger.engine.sending import supersede
from hookledger.engine.sending.mailing import AnyMailing, ChunkMailing, Recipient, ReminderMailing, by_mailing
from hookledger.engine.sending.recorder import Recorder
from hookledger.model.delivery import Record
from hookledger.model.instructions import Redrive, reopening
from hookledger.model.reminder import ReminderItem
from hookledger.model.run import RunItem
from hookledger.model.subscriber import Subscriber
from hookledger.model.times import SECOND

# Comparing with newer versions can take many reads, and the API does not promise how soon it takes effect.
COMPARE_EVERY_MS = 5 * SECOND
MOST_COMPARED_AGAIN = 5  # runs at a time
_WHY_NOT_REDRIVEN = {
    "disabled": "not redriven, as the subscriber was disabled; enable it, and redrive again",
    "unsubscribed": "not redriven, as the subscriber no longer followed it",
}


def apply_instructions(ctx: Context, recorder: Recorder, recipient: Recipient) -> None:
    """Makes due what a redrive or a wider cohort selects, and closes the intent of a worker that died."""
    mailing, delivery = recipient.mailing, recipient.delivery
    if delivery.open_intent:
        recorder.add(recipient, delivery.interruption())
    redrives = [one.within(mailing.policy) for one in mailing.item.instructions if isinstance(one, Redrive)]
    for record in reopening(recipient.id, delivery, redrives):
        recorder.add(recipient, record)
    if delivery.reason == "cohort" and mailing.is_in_cohort(recipient.id):
        recorder.add(recipient, Record(recipient.id, "reopened", ctx.now(), round=delivery.round + 1))


class Verdict(NamedTuple):
    recipient: Recipient
    subscriber: Subscriber | None
    skip_reason: str | None  # None if it is to get an attempt


def triage(
    ctx: Context, recorder: Recorder, pending: Sequence[Recipient]
) -> list[tuple[Recipient, Subscriber]]:
    """Gives those who are due an attempt, and records a skip for each who is not to get one."""
    now = ctx.now()  # taken before the reads, so that a redrive made after this instant finds these skips
    due, to_attempt = {one for one in pending if one.due_at <= now}, []
    for recipient, subscriber, reason in judge(ctx, pending, now, due=due, find_cancelled=_cancelled):
        if reason:
            recorder.add(recipient, _skip_record(recipient, subscriber, reason, now))
        else:
            assert subscriber is not None
            to_attempt.append((recipient, subscriber))
    return to_attempt


def judge(
    ctx: Context,
    pending: Sequence[Recipient],
    now: int,
    *,
    due: Container[Recipient],
    find_cancelled: Callable[[Context, Collection[AnyMailing]], set[AnyMailing]],
) -> list[Verdict]:
    """One that is not due has a verdict only if it is cancelled or superseded."""
    groups = by_mailing(pending)
    # What a caller can change is read last, so that it is as fresh as can be when sending starts.
    superseded = {one for mailing, group in groups.items() for one in _superseded(ctx, mailing, group)}
    subscribers = ctx.ledger.subscribers.to_send_to(one.id for one in pending if one in due)
    unsubscribed = _unsubscribed(ctx, [one for one in pending if one in due], subscribers)
    cancelled = find_cancelled(ctx, groups)

    verdicts = []
    for recipient in pending:
        subscriber = subscribers.get(recipient.id)
        reason: str | None
        if recipient.mailing in cancelled:
            reason = "cancelled"
        elif recipient in superseded:
            reason = "superseded"
        elif recipient not in due:
            continue
        else:
            reason = _skip_reason(recipient, subscriber, now, is_unsubscribed=recipient in unsubscribed)
        verdicts.append(Verdict(recipient, subscriber, reason))
    return verdicts


def _unsubscribed(
    ctx: Context, due: Sequence[Recipient], subscribers: Mapping[str, Subscriber]
) -> set[Recipient]:
    pairs = {
        one: (subscribers[one.id], one.mailing.subject)
        for one in due
        if one.mailing.subject and one.id in subscribers
    }
    found = ctx.ledger.audiences.not_following(list(pairs.values()))
    return {one for one in pairs if (one.id, one.mailing.subject) in found} if found else set()


def _skip_reason(
    recipient: Recipient, subscriber: Subscriber | None, now: int, *, is_unsubscribed: bool
) -> str | None:
    if subscriber is None or subscriber.uid != recipient.uid:
        return "deleted"
    if not recipient.mailing.is_in_cohort(recipient.id):
        return "cohort"
    if is_unsubscribed:
        return "unsubscribed"
    if now >= recipient.expires_at:
        return "expired"
    return "disabled" if subscriber.disabled_reason else None


def _skip_record(recipient: Recipient, subscriber: Subscriber | None, reason: str, now: int) -> Record:
    """A skip must not hide what a redriven delivery was, so in two cases the delivery goes back to that.

    If it may have arrived, it stays `unknown`. If it failed and the subscriber is disabled, it stays
    `failed`, where the next redrive finds it.
    """
    delivery = recipient.delivery
    before_redrive = delivery.before_redrive() if reason in ("disabled", "unsubscribed") else None
    if subscriber and before_redrive:
        is_disabled = subscriber.disabled_reason is not None
        if before_redrive.state == "unknown" or (before_redrive.state == "failed" and is_disabled):
            error = _WHY_NOT_REDRIVEN["disabled" if is_disabled else reason]
            return Record(
                recipient.id,
                before_redrive.state,
                now,
                delivery.round,
                reason=before_redrive.reason,
                error=error,
            )
    return Record(recipient.id, "skipped", now, delivery.round, reason=reason)


def too_many_to_compare(recipients: Sequence[Recipient], now: int) -> set[Recipient]:
    """Of those that are read again, the ones to leave until the replies so far are recorded."""
    stale = by_mailing([one for one in recipients if one.compared_at and _is_due_for_comparing(one, now)])
    return {one for group in list(stale.values())[MOST_COMPARED_AGAIN:] for one in group}


def _is_due_for_comparing(recipient: Recipient, now: int) -> bool:
    return now - recipient.compared_at >= COMPARE_EVERY_MS


def _superseded(ctx: Context, mailing: AnyMailing, recipients: Sequence[Recipient]) -> list[Recipient]:
    now = ctx.now()
    to_compare = [one for one in recipients if _is_due_for_comparing(one, now)]
    if not isinstance(mailing, ChunkMailing) or not to_compare:
        return []
    found = supersede.superseded(ctx, mailing.run, {one.id: one.uid for one in to_compare})
    for recipient in to_compare:
        recipient.compared_at = now
    return [one for one in to_compare if one.id in found]


def _cancelled(ctx: Context, mailings: Collection[AnyMailing]) -> set[AnyMailing]:
    """Those whose body was erased, whose run was cancelled, or whose reminder was cancelled or replaced."""
    cancelled = {mailing for mailing in mailings if not mailing.body}
    if chunks := [mailing for mailing in mailings if isinstance(mailing, ChunkMailing)]:
        live = {run.doc.id for run in _current_runs(ctx, chunks) if not run.doc.cancelled}
        cancelled.update(mailing for mailing in chunks if mailing.run.id not in live)
        cancelled.update(erased_copies(ctx, chunks))
    if reminders := [mailing for mailing in mailings if isinstance(mailing, ReminderMailing)]:
        current = _current_reminders(ctx, [mailing.item for mailing in reminders])
        still_wanted = {item.doc.mailing for item in current if not item.doc.cancelled}
        cancelled.update(mailing for mailing in reminders if mailing.ref not in still_wanted)
    return cancelled


def _current_runs(ctx: Context, chunks: Sequence[ChunkMailing]) -> Sequence[RunItem]:
    if ctx.now() - min(chunk.run_read_at for chunk in chunks) < JUST_READ_MS:
        return [chunk.run_item for chunk in chunks]
    return ctx.ledger.runs.get_many([chunk.run.id for chunk in chunks])


def erased_copies(ctx: Context, chunks: Sequence[ChunkMailing]) -> list[ChunkMailing]:
    """P11: erasing a body cancels its own run but not the copies, so a copy's body is read again."""
    copies = [one for one in chunks if one.run.copy_of and ctx.now() - one.run_read_at >= JUST_READ_MS]
    bodies = ctx.ledger.payloads.of([one.run for one in copies]) if copies else {}
    return [one for one in copies if one.run.uid not in bodies]


def _current_reminders(ctx: Context, claimed: Sequence[ReminderItem]) -> Sequence[ReminderItem]:
    claimed_at = min(item.lease.until for item in claimed if item.lease) - ctx.settings.lease_ms
    if ctx.now() - claimed_at < JUST_READ_MS:
        return claimed
    return ctx.ledger.reminders.of_mailings(item.doc.mailing for item in claimed)
