"""A pass: every attempt that one invocation makes, and the record of each."""

import itertools
from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from hookledger.engine.health import Health
from hookledger.engine.invocation import Invocation
from hookledger.engine.journal import Journal
from hookledger.engine.lineup import Lineup, Waiting
from hookledger.engine.mailing import Mailing, Recipient
from hookledger.engine.triage import reopen, skip, triage
from hookledger.ledger.table import LedgerUnavailable
from hookledger.model.delivery import Record
from hookledger.model.outcome import Reply, Request, verdict
from hookledger.model.ports import Sender, Session
from hookledger.model.retry import next_attempt_at
from hookledger.model.signing import signed_headers
from hookledger.model.subscriber import Subscriber
from hookledger.model.times import SECOND

# The lane is handed on this long after the last attempt started, or once only one in twenty is left.
STRAGGLE_MS = SECOND
STRAGGLER_SHARE = 20
_COUNTED = {"accepted": "Accepted", "retry": "Retried", "failed": "Failed", "unknown": "Unknown"}


class _Attempt(Struct, frozen=True):
    recipient: Recipient
    subscriber: Subscriber
    host: str
    at: int
    number: int
    intent: int


class Pass:
    """The sender runs the requests on its own thread. This one decides, and writes to the ledger."""

    def __init__(
        self, call: Invocation, mailings: Sequence[Mailing], hand_on: Callable[[], None] | None
    ) -> None:
        self._call = call
        self._recipients = [recipient for mailing in mailings for recipient in mailing.recipients]
        self._hand_on = hand_on
        self._journal = Journal(call)
        self._health = Health(call)
        self._jitter = call.random.random()  # one for the pass, so that its retries share a message
        self._waiting = Lineup(call)
        self._flying: dict[int, _Attempt] = {}
        self._not_taken: list[Recipient] = []  # their connections were stale, so they line up again
        self._tickets = itertools.count()
        self._started = 0
        self._started_at = call.now()

    def run(self, sender: Sender) -> None:
        """Returns when every outcome is in the ledger (R3)."""
        if self._call.now() >= self._call.deadline:
            # The records may be a successor's. To reopen one would leave it pending in a finished item.
            raise LedgerUnavailable("reading the records took the whole invocation")
        for recipient in self._recipients:
            reopen(self._call, self._journal, recipient)
        self._journal.flush()
        self._read([r for r in self._recipients if r.delivery.state == "pending"])
        if self._waiting:
            with sender.session() as session:
                session.expect(self._waiting.urls())
                try:
                    self._send(session)
                except Exception:
                    self._salvage(session)
                    raise
            self._call.counts["Stalled"] += not self._started
        self._journal.flush()
        self._release_lane()
        self._health.store()

    def _send(self, session: Session) -> None:
        while self._waiting or self._flying:
            self._start(session)
            stale = self._waiting.take_stale()
            if self._flying:
                count = 0 if stale else min(self._journal.room, len(self._flying))
                self._receive(session.collect(count, self._journal.wait_ms))
            self._journal.flush_if_due()
            not_taken, self._not_taken = self._not_taken, []
            self._read(stale + not_taken)
            few_left = len(self._flying) * STRAGGLER_SHARE <= self._started
            if not self._waiting and (few_left or self._call.now() - self._started_at >= STRAGGLE_MS):
                self._release_lane()

    def _salvage(self, session: Session) -> None:
        """The invocation will fail, but each acceptance that it still records is one duplicate fewer."""
        self._receive(session.collect(len(self._flying), self._call.settings.attempt_timeout_ms))
        self._journal.flush()

    def _receive(self, replies: Sequence[Reply]) -> None:
        for reply in replies:
            self._record(reply)

    def _read(self, pending: Sequence[Recipient]) -> None:
        """Lines up those who are still to be sent to. A pause leaves all pending, with no attempt used."""
        due = triage(self._call, self._journal, pending) if pending else []
        if due and self._call.is_paused():
            self._waiting.clear()
        else:
            self._waiting.add(due)

    def _release_lane(self) -> None:
        hand_on, self._hand_on = self._hand_on, None
        if hand_on:
            self._journal.flush()  # handing on can wait on the queue, and outcomes must not wait with it
            hand_on()

    def _start(self, session: Session) -> None:
        """Starts what the caps allow."""
        requests = list[Request]()
        for waiting in self._waiting.take_ready():
            mailing = waiting.recipient.mailing
            if mailing.terms.guarantee == "at_most_once" and not mailing.shadow:
                # Writing the intent takes time, and a death must leave few of them open. So nothing
                # waits behind it, and outcomes are recorded before the next.
                session.start(requests)
                session.start(self._attempt_once(waiting))
                requests = []
                self._receive(session.collect(0, 0))
                self._journal.flush_if_due()
            else:
                requests += self._attempt(waiting)
        session.start(requests)
        if not self._call.has_time(self._call.settings.attempt_timeout_ms):
            self._waiting.clear()  # they stay pending, with no attempt used, for the next invocation

    def _attempt_once(self, waiting: Waiting) -> list[Request]:
        recipient, subscriber, host = waiting.recipient, waiting.subscriber, waiting.host
        delivery, call = recipient.delivery, self._call
        intent = Record(
            recipient.id, "intent", call.now(), delivery.epoch, delivery.attempts + 1, delivery.intents + 1
        )
        if not self._journal.state_intent(recipient, intent):
            return []  # still pending here, so the chunk comes round again and reads what happened
        if not call.has_time(call.settings.attempt_timeout_ms) or self._expired(recipient):
            self._journal.add(recipient, replace(intent, kind="withdrawn", attempt=0))
            return []
        return [self._launch(_Attempt(recipient, subscriber, host, intent.at, intent.attempt, intent.intent))]

    def _attempt(self, waiting: Waiting) -> list[Request]:
        recipient, subscriber, host = waiting.recipient, waiting.subscriber, waiting.host
        if self._expired(recipient):
            return []  # due at once, and so marked as expired by the next pass
        now = self._call.now()
        return [self._launch(_Attempt(recipient, subscriber, host, now, recipient.delivery.attempts + 1, 0))]

    def _expired(self, recipient: Recipient) -> bool:
        return self._call.now() >= recipient.delivery.expires_at(recipient.mailing.terms)

    def _launch(self, attempt: _Attempt) -> Request:
        mailing, subscriber, now = attempt.recipient.mailing, attempt.subscriber, self._call.now()
        ticket = next(self._tickets)
        self._flying[ticket] = attempt
        self._waiting.started(attempt.host)
        self._started += 1
        self._started_at = now
        if mailing.shadow:
            return Request(ticket, subscriber.url, {}, None)
        webhook_id = mailing.origin.webhook_id(subscriber.id)
        signed = signed_headers(subscriber.signing_secrets(now), webhook_id, now, mailing.body)
        at_most_once = mailing.terms.guarantee == "at_most_once"
        return Request(ticket, subscriber.url, subscriber.headers | signed, mailing.body, at_most_once)

    def _record(self, reply: Reply) -> None:
        call, attempt = self._call, self._flying.pop(reply.ticket)
        recipient, delivery = attempt.recipient, attempt.recipient.delivery
        self._waiting.ended(attempt.host)
        if reply.stale_connection:
            self._not_taken.append(recipient)
            return
        if recipient.mailing.shadow:
            error = reply.failure and f"{reply.failure}: {reply.error}"
            skip(call, self._journal, recipient, "shadow", attempt.at, error)
            return
        kind, retry_at = verdict(reply, recipient.mailing.terms.guarantee), None
        if kind == "retry":
            schedule, failures = call.settings.retry_schedule_ms, delivery.failures + 1
            retry_at = next_attempt_at(schedule, failures, call.now(), self._jitter, reply.retry_after)
            kind = "failed" if retry_at is None else kind
        record = Record(
            recipient.id,
            kind,
            attempt.at,
            delivery.epoch,
            attempt.number,
            attempt.intent,
            reason=reply.reason,
            status=reply.status,
            duration_ms=reply.duration_ms,
            error=reply.error,
            excerpt=reply.excerpt,
            next_attempt_at=retry_at,
        )
        self._journal.add(recipient, record)
        call.counts["Attempts"] += 1
        call.counts[_COUNTED[kind]] += 1
        self._health.note(attempt.subscriber, reply)
