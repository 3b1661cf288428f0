"""The send loop: start whom the dispatcher allows, collect the replies, and record each one.

The sender runs the requests on a thread of its own. This thread decides, and writes to the ledger.
"""

import itertools
from collections.abc import Callable, Sequence

from hookledger.engine.context import Context
from hookledger.engine.dispatcher import Candidate, Dispatcher
from hookledger.engine.health import Health
from hookledger.engine.mailing import AnyMailing, Recipient
from hookledger.engine.recorder import Recorder
from hookledger.engine.triage import apply_instructions
from hookledger.ledger.table import LedgerUnavailable
from hookledger.model.attempt import Attempt, Reply, Request, record_of
from hookledger.model.ports import Sender, Session
from hookledger.model.retry import RetryPolicy
from hookledger.model.signing import signed_headers
from hookledger.model.times import SECOND

# Attempts are stragglers this long after the last one started, or once only one in twenty is in flight.
STRAGGLE_MS = SECOND
STRAGGLER_SHARE = 20


def send_all(
    ctx: Context, sender: Sender, mailings: Sequence[AnyMailing], *, when_nearly_done: Callable[[], None]
) -> None:
    """Makes every attempt that is due, and returns when every outcome is in the ledger (R3).

    It calls `when_nearly_done` once, when all attempts have started and only stragglers are in flight.
    """
    if ctx.now() >= ctx.deadline:
        # Another worker may have finished the item since. A delivery reopened now would stay pending.
        raise LedgerUnavailable("reading the records took the whole invocation")
    recorder, health = Recorder(ctx), Health(ctx)
    dispatcher = Dispatcher(ctx, recorder)
    # One jitter for all, so that the retries of one chunk share a message.
    retries = RetryPolicy(ctx.settings.retry_schedule_ms, jitter=ctx.random.random())

    recipients = [recipient for mailing in mailings for recipient in mailing.recipients]
    for recipient in recipients:
        apply_instructions(ctx, recorder, recipient)
    recorder.flush()
    dispatcher.line_up([one for one in recipients if one.delivery.state == "pending"])

    if not dispatcher.has_waiting:
        recorder.flush()
        when_nearly_done()
        return
    with sender.session() as session:
        session.expect(dispatcher.waiting_urls())
        loop = SendLoop(
            ctx, session, dispatcher=dispatcher, recorder=recorder, health=health, retries=retries
        )
        try:
            loop.run_until_stragglers()
            recorder.flush()  # the caller may wait for the queue, and outcomes must not wait with it
            when_nearly_done()
            loop.run_to_end()
        except Exception:
            loop.salvage()
            raise
    if loop.started == 0:
        ctx.counts["Stalled"] += 1
    recorder.flush()
    health.store()


class SendLoop:
    def __init__(
        self,
        ctx: Context,
        session: Session,
        *,
        dispatcher: Dispatcher,
        recorder: Recorder,
        health: Health,
        retries: RetryPolicy,
    ) -> None:
        self._ctx = ctx
        self._session = session
        self._dispatcher = dispatcher
        self._recorder = recorder
        self._health = health
        self._retries = retries
        self._tickets = itertools.count()
        self._in_flight: dict[int, tuple[Candidate, Attempt]] = {}  # by ticket
        self._to_line_up_again: list[Recipient] = []
        self._last_started_at = ctx.now()
        self.started = 0

    def run_until_stragglers(self) -> None:
        while self._dispatcher.has_waiting or not self._only_stragglers_in_flight():
            self._turn()

    def run_to_end(self) -> None:
        while self._dispatcher.has_waiting or self._in_flight:
            self._turn()

    def salvage(self) -> None:
        """The invocation is failing, but each acceptance that it still records saves a duplicate."""
        self._collect(len(self._in_flight), self._ctx.settings.attempt_timeout_ms)
        self._recorder.flush()

    def _only_stragglers_in_flight(self) -> bool:
        few_left = len(self._in_flight) * STRAGGLER_SHARE <= self.started
        return few_left or self._ctx.now() - self._last_started_at >= STRAGGLE_MS

    def _turn(self) -> None:
        self._start_ready()
        to_reread = self._dispatcher.take_for_reread()
        if self._in_flight:
            # Waits for enough replies to fill a batch of records, unless there is something else to do.
            wanted = 0 if to_reread else min(self._recorder.room_in_batch, len(self._in_flight))
            self._collect(wanted, self._recorder.flush_due_in_ms)
        self._recorder.flush_if_due()
        again, self._to_line_up_again = self._to_line_up_again, []
        self._dispatcher.line_up(to_reread + again)

    def _start_ready(self) -> None:
        requests: list[Request] = []
        for candidate in self._dispatcher.take_ready():
            attempt = _next_attempt(candidate.recipient, self._ctx.now())
            if attempt.mode == "at_most_once":
                self._session.start(requests)  # so that they do not wait for the intent to be written
                requests = []
                self._start_after_intent(candidate, attempt)
            elif self._dispatcher.may_still_start(candidate):
                requests.append(self._begin(candidate, attempt))
        self._session.start(requests)

    def _start_after_intent(self, candidate: Candidate, attempt: Attempt) -> None:
        # If another worker wrote the intent first, the delivery stays pending here, so the item is claimed
        # again and that worker's outcome is read.
        if self._recorder.write_intent(candidate.recipient, attempt.intent_record()):
            if self._dispatcher.may_still_start(candidate):
                self._session.start([self._begin(candidate, attempt)])
            else:
                self._recorder.add(candidate.recipient, attempt.withdrawal())
        # A crash turns every open intent into `unknown`, so outcomes are recorded before the next intent.
        self._collect(0, 0)
        self._recorder.flush_if_due()

    def _begin(self, candidate: Candidate, attempt: Attempt) -> Request:
        ticket, now = next(self._tickets), self._ctx.now()
        self._in_flight[ticket] = candidate, attempt
        self._dispatcher.started(candidate)
        self._last_started_at = now
        self.started += 1
        return _request(ticket, candidate, attempt, now)

    def _collect(self, count: int, timeout_ms: int) -> None:
        for reply in self._session.collect(count, timeout_ms):
            self._record(reply)

    def _record(self, reply: Reply) -> None:
        candidate, attempt = self._in_flight.pop(reply.ticket)
        self._dispatcher.ended(candidate)
        if reply.stale_connection:
            self._to_line_up_again.append(candidate.recipient)
            return
        self._recorder.add(candidate.recipient, record_of(attempt, reply, self._retries, self._ctx.now()))
        if attempt.mode != "shadow":
            self._ctx.counts["Attempts"] += 1
            self._health.observe(candidate.subscriber, reply)


def _next_attempt(recipient: Recipient, now: int) -> Attempt:
    delivery, mailing = recipient.delivery, recipient.mailing
    mode = "shadow" if mailing.shadow else mailing.policy.guarantee
    return Attempt(
        subscriber=recipient.id,
        at=now,
        number=delivery.attempts + 1,
        round=delivery.round,
        earlier_failures=delivery.failures,
        mode=mode,
        intent=delivery.intents + 1 if mode == "at_most_once" else 0,
    )


def _request(ticket: int, candidate: Candidate, attempt: Attempt, now: int) -> Request:
    mailing, subscriber = candidate.recipient.mailing, candidate.subscriber
    if attempt.mode == "shadow":
        return Request(ticket, subscriber.url, headers={}, body=None)
    webhook_id = mailing.ref.webhook_id(subscriber.id)
    headers = subscriber.headers | signed_headers(
        subscriber.signing_secrets(now), webhook_id, now, mailing.body
    )
    return Request(ticket, subscriber.url, headers, mailing.body, at_most_once=attempt.mode == "at_most_once")
