"""Before anything is sent: who is owed an attempt now, and who never will be."""

from collections.abc import Sequence

from hookledger.engine import supersede
from hookledger.engine.invocation import JUST_READ_MS, Invocation
from hookledger.engine.journal import Journal
from hookledger.engine.mailing import Recipient
from hookledger.model.delivery import Record, before_redrive, interruption, reopening
from hookledger.model.reminder import ReminderItem
from hookledger.model.subscriber import Subscriber

NOT_REDRIVEN = "not redriven, as the subscriber was disabled; enable it, and redrive again"


def reopen(call: Invocation, journal: Journal, recipient: Recipient) -> None:
    """Applies redrives and a wider cohort, and closes the intent of a worker that died."""
    mailing, delivery = recipient.mailing, recipient.delivery
    if delivery.unresolved:
        journal.add(recipient, interruption(delivery.unresolved, delivery.epoch))
        call.counts["Unknown"] += 1
    for record in reopening(recipient.id, delivery, mailing.orders):
        journal.add(recipient, record)
    if delivery.reason == "cohort" and mailing.admits(recipient.id):
        journal.add(recipient, Record(recipient.id, "reopened", call.now(), delivery.epoch + 1))


def triage(
    call: Invocation, journal: Journal, pending: Sequence[Recipient]
) -> list[tuple[Recipient, Subscriber]]:
    """Records a skip for each who is not to be sent to, and gives those who are due."""
    now = call.now()  # before the reads: a redrive asked for after this instant must find these skips
    subscribers = call.ledger.subscribers.get_many(r.id for r in pending if r.due_at <= now)
    withheld = _withheld(call, pending)
    due = []
    for recipient in pending:
        reason = withheld.get(recipient)
        if reason is None and recipient.due_at > now:
            continue
        subscriber = subscribers.get(recipient.id)
        reason = reason or _skip_reason(recipient, subscriber, now)
        if reason is None:
            assert subscriber is not None
            due.append((recipient, subscriber))
        elif reason == "disabled" and (undone := _undone_redrive(recipient, now)):
            journal.add(recipient, undone)
        else:
            skip(call, journal, recipient, reason, now)
    return due


def _withheld(call: Invocation, pending: Sequence[Recipient]) -> dict[Recipient, str]:
    """Whose delivery has been called off since it was claimed, and why.

    The recipients are those of one chunk, or each has a reminder of its own.
    """
    run = pending[0].mailing.run
    if run is None:
        reminders = _as_they_stand(call, [r.mailing.reminder for r in pending if r.mailing.reminder])
        wanted = {item.doc.origin for item in reminders if not item.doc.cancelled}
        return {r: "cancelled" for r in pending if r.mailing.origin not in wanted}
    superseded = supersede.superseded(call, run, {r.id: r.incarnation for r in pending})
    current = call.ledger.runs.get(run.id)  # last, so that it is as fresh as can be when sending starts
    if current is None or current.doc.cancelled:
        return dict.fromkeys(pending, "cancelled")
    return {r: "superseded" for r in pending if r.id in superseded}


def _as_they_stand(call: Invocation, claimed: Sequence[ReminderItem]) -> Sequence[ReminderItem]:
    claimed_at = min(item.lease.until for item in claimed if item.lease) - call.settings.lease_ms
    if call.now() - claimed_at < JUST_READ_MS:
        return claimed
    return call.ledger.reminders.get_many([item.doc.id for item in claimed])


def _undone_redrive(recipient: Recipient, now: int) -> Record | None:
    """A redrive that cannot be sent puts the delivery back, so that the next redrive still finds it."""
    before = before_redrive(recipient.records)
    if before is None or before.state not in ("failed", "unknown"):
        return None
    epoch = recipient.delivery.epoch
    return Record(recipient.id, before.state, now, epoch, reason=before.reason, error=NOT_REDRIVEN)


def _skip_reason(recipient: Recipient, subscriber: Subscriber | None, now: int) -> str | None:
    if subscriber is None or subscriber.incarnation != recipient.incarnation:
        return "deleted"
    if not recipient.mailing.admits(recipient.id):
        return "cohort"
    if not recipient.mailing.is_followed_by(subscriber):
        return "unsubscribed"
    if now >= recipient.delivery.expires_at(recipient.mailing.terms):
        return "expired"
    return "disabled" if subscriber.disabled_reason else None


def skip(
    call: Invocation, journal: Journal, recipient: Recipient, reason: str, at: int, error: str | None = None
) -> None:
    record = Record(recipient.id, "skipped", at, recipient.delivery.epoch, reason=reason, error=error)
    journal.add(recipient, record)
    call.counts["Skipped"] += 1
