"""Before anything is sent: who is owed an attempt now, and who never will be."""

from collections.abc import Sequence

from hookledger.engine import supersede
from hookledger.engine.invocation import JUST_READ_MS, Invocation
from hookledger.engine.journal import Journal
from hookledger.engine.mailing import Recipient
from hookledger.model.delivery import Record, before_redrive, interruption, reopening
from hookledger.model.reminder import ReminderItem
from hookledger.model.subscriber import Subscriber
from hookledger.model.times import SECOND

# Comparing with newer versions can take many reads, and no caller was told when it takes effect.
COMPARE_EVERY_MS = 5 * SECOND
_NOT_REDRIVEN = {
    "disabled": "not redriven, as the subscriber was disabled; enable it, and redrive again",
    "unsubscribed": "not redriven, as the subscriber no longer followed it",
}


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
    # What a caller can change is read last, so that it is as fresh as can be when sending starts.
    superseded = _superseded(call, pending)
    subscribers = call.ledger.subscribers.get_many(r.id for r in pending if r.due_at <= now)
    withheld = dict.fromkeys(superseded, "superseded") | dict.fromkeys(_cancelled(call, pending), "cancelled")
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
        elif subscriber and (undone := _undone_redrive(recipient, subscriber, reason, now)):
            journal.add(recipient, undone)
        else:
            skip(call, journal, recipient, reason, now)
    return due


def _superseded(call: Invocation, pending: Sequence[Recipient]) -> list[Recipient]:
    run, now = pending[0].mailing.run, call.now()
    compared = [r for r in pending if now - r.compared_at >= COMPARE_EVERY_MS]
    if run is None or not compared:
        return []
    found = supersede.superseded(call, run, {r.id: r.incarnation for r in compared})
    for recipient in compared:
        recipient.compared_at = now
    return [r for r in compared if r.id in found]


def _cancelled(call: Invocation, pending: Sequence[Recipient]) -> Sequence[Recipient]:
    """The recipients are those of one chunk, or each has a reminder of its own. A replaced one counts too."""
    if run := pending[0].mailing.run:
        current = call.ledger.runs.get(run.id)
        return pending if current is None or current.doc.cancelled else []
    reminders = _as_they_stand(call, [r.mailing.reminder for r in pending if r.mailing.reminder])
    wanted = {item.doc.origin for item in reminders if not item.doc.cancelled}
    return [r for r in pending if r.mailing.origin not in wanted]


def _as_they_stand(call: Invocation, claimed: Sequence[ReminderItem]) -> Sequence[ReminderItem]:
    claimed_at = min(item.lease.until for item in claimed if item.lease) - call.settings.lease_ms
    if call.now() - claimed_at < JUST_READ_MS:
        return claimed
    return call.ledger.reminders.get_many([item.doc.id for item in claimed])


def _undone_redrive(recipient: Recipient, subscriber: Subscriber, reason: str, now: int) -> Record | None:
    """In place of a skip that would hide something, the record that puts a redriven delivery back.

    A disabled subscriber's failure stays for the next redrive to find. What may have arrived stays unknown.
    """
    before = before_redrive(recipient.records) if reason in _NOT_REDRIVEN else None
    if before is None:
        return None
    if before.state == "unknown" or (before.state == "failed" and subscriber.disabled_reason):
        error = _NOT_REDRIVEN["disabled" if subscriber.disabled_reason else reason]
        return Record(
            recipient.id, before.state, now, recipient.delivery.epoch, reason=before.reason, error=error
        )
    return None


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
