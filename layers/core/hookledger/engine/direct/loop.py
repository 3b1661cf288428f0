"""The send loop: start whom the dispatcher allows, collect the replies, and record each one.

The sender runs the requests on a thread of its own. This thread decides, and writes to the ledger.
"""

import itertools
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from hookledger.engine import notices
from hookledger.engine.context import Context
from hookledger.engine.direct.dispatcher import Candidate, Dispatcher
from hookledger.engine.direct.hosts import Hosts
from hookledger.engine.direct.permits import Permits
from hookledger.engine.sending.health import Health
from hookledger.engine.sending.mailing import AnyMailing, Recipient
from hookledger.engine.sending.recorder import Recorder
from hookledger.engine.sending.throttling import Throttling
from hookledger.engine.sending.triage import apply_instructions
from hookledger.ledger.table import LedgerUnavailable
from hookledger.model.attempt import Attempt, Reply, Request, record_of
from hookledger.model.delivery import Record
from hookledger.model.health import asks_to_stop
from hookledger.model.masking import fit_to_record
from hookledger.model.ports import Sender, Session
from hookledger.model.retry import RetryPolicy
from hookledger.model.signing import signed_headers
from hookledger.model.subscriber import Subscriber
from hookledger.views import MASK


def send_all(
    ctx: Context,
    sender: Sender,
    mailings: Sequence[AnyMailing],
    *,
    when_nearly_done: Callable[[], None],
    when_recorded: Callable[[], None],
) -> None:
    """Makes every attempt that is due, and returns when every outcome is in the ledger (R3).

    It calls `when_nearly_done` once, when all attempts have started and only stragglers are in flight.
    It calls `when_recorded` between replies, when all that have come are in the ledger.
    """
    if ctx.now() >= ctx.deadline:
        # Another worker may have finished the item since. A delivery reopened now would stay pending.
        raise LedgerUnavailable("reading the records took the whole invocation")
    # One jitter for all, so that the retries of one chunk share a message.
    retries = RetryPolicy(ctx.settings.retry_schedule_ms, jitter=ctx.random.random())
    recorder, health, hosts = Recorder(ctx), Health(ctx), Hosts(ctx, mailings)
    dispatcher = Dispatcher(ctx, recorder=recorder, hosts=hosts, permits=Permits(ctx, recorder, retries))

    _finish_for_dead_worker(ctx, recorder, health, mailings)
    recipients = [recipient for mailing in mailings for recipient in mailing.recipients]
    for recipient in recipients:
        apply_instructions(ctx, recorder, recipient)
    recorder.flush()
    dispatcher.line_up([one for one in recipients if one.delivery.state == "pending"])

    if dispatcher.has_waiting:
        with sender.session() as session:
            session.expect(dispatcher.waiting_urls())
            loop = SendLoop(
                ctx,
                session,
                dispatcher=dispatcher,
                recorder=recorder,
                health=health,
                hosts=hosts,
                retries=retries,
            )
            loop.run(when_nearly_done, when_recorded)
    else:
        recorder.flush()
        when_nearly_done()
    if dispatcher.has_stalled:
        ctx.counts["Stalled"] += 1
    recorder.flush()
    hosts.finish()
    notices.report_failed(ctx, [one for one in recorder.given_up if _is_given_up(one)])
    health.store()


def _finish_for_dead_worker(
    ctx: Context, recorder: Recorder, health: Health, mailings: Sequence[AnyMailing]
) -> None:
    """It may have recorded outcomes, and died before it did what follows from them."""
    recipients = [one for mailing in mailings if mailing.follows_a_crash for one in mailing.recipients]
    if recipients:
        recorder.mend_markers(recipients)
        notices.report_failed(ctx, [one for one in recipients if _is_given_up(one)])
        notices.wake_for_dead_worker(ctx)
        health.observe_earlier(recipients)
        health.store()


def _is_given_up(recipient: Recipient) -> bool:
    return recipient.delivery.state in ("failed", "unknown") and not recipient.delivery.open_intent


class SendLoop:
    def __init__(
        self,
        ctx: Context,
        session: Session,
        *,
        dispatcher: Dispatcher,
        recorder: Recorder,
        health: Health,
        hosts: Hosts,
        retries: RetryPolicy,
    ) -> None:
        self._ctx = ctx
        self._session = session
        self._dispatcher = dispatcher
        self._recorder = recorder
        self._health = health
        self._hosts = hosts
        self._retries = retries
        self._throttling = Throttling(ctx, health)
        self._tickets = itertools.count()
        self._in_flight: dict[int, tuple[Candidate, Attempt]] = {}  # by ticket
        self._last_429s: list[tuple[Candidate, Attempt, Reply]] = []

    def run(self, when_nearly_done: Callable[[], None], when_recorded: Callable[[], None]) -> None:
        try:
            while not self._dispatcher.is_nearly_done():
                self._turn(when_recorded)
            self._recorder.flush()  # the caller may wait for the queue, and outcomes must not wait with it
            when_nearly_done()
            while self._dispatcher.has_waiting or self._in_flight:
                self._turn(when_recorded)
        except Exception:
            # The invocation is failing, but each acceptance that it still records saves a duplicate.
            self._collect(len(self._in_flight), self._ctx.settings.attempt_timeout_ms)
            self._recorder.flush()
            raise
        self._tell_other_workers()
        self._judge_last_429s()

    def _turn(self, when_recorded: Callable[[], None]) -> None:
        self._start_ready()
        to_reread = self._dispatcher.take_for_reread()
        self._wait(is_busy=bool(to_reread))
        self._recorder.flush_if_due()
        self._tell_other_workers()
        if self._recorder.is_flushed:
            when_recorded()
        self._dispatcher.line_up(to_reread)

    def _wait(self, *, is_busy: bool) -> None:
        """For enough replies to fill a batch of records, or until something else is due."""
        timeout_ms, next_start_at = self._recorder.flush_due_in_ms, self._dispatcher.next_start_at
        if next_start_at is not None:
            timeout_ms = min(timeout_ms, max(0, next_start_at - self._ctx.now()))
        if self._in_flight:
            self._collect(
                0 if is_busy else min(self._recorder.room_in_batch, len(self._in_flight)), timeout_ms
            )
        elif next_start_at is not None and not is_busy:
            self._ctx.clock.sleep(timeout_ms)

    def _tell_other_workers(self) -> None:
        """Records go first, so that none waits behind these writes."""
        while self._health.has_holds_to_store or self._throttling.to_share:
            self._recorder.flush()
            self._throttling.share()
            self._health.store_some_holds()
            self._collect(0, 0)

    def _start_ready(self) -> None:
        requests: list[Request] = []
        for candidate in self._dispatcher.take_ready():
            mailing = candidate.recipient.mailing
            is_at_most_once = mailing.policy.guarantee == "at_most_once" and not mailing.shadow
            if is_at_most_once or self._dispatcher.needs_permit(candidate):
                self._session.start(requests)  # so that they do not wait for the write
                requests = []
                self._start_after_writing(candidate)
                # A crash turns every open intent into `unknown`, so outcomes are recorded before the next.
                self._collect(0, 0)
                self._recorder.flush_if_due()
            elif self._dispatcher.may_still_start(candidate):
                requests.append(self._begin(candidate, self._next_attempt(candidate)))
        self._session.start(requests)

    def _start_after_writing(self, candidate: Candidate) -> None:
        if not self._dispatcher.take_permit(candidate):
            return
        recipient, attempt = candidate.recipient, self._next_attempt(candidate)
        # If another worker wrote the intent first, the delivery stays pending here, so the item is claimed
        # again and that worker's outcome is read.
        if attempt.intent and not self._recorder.write_intent(recipient, attempt.intent_record()):
            return
        if self._dispatcher.may_still_start(candidate):
            self._session.start([self._begin(candidate, attempt)])
        elif attempt.intent:
            self._recorder.add(recipient, attempt.withdrawal())

    def _next_attempt(self, candidate: Candidate) -> Attempt:
        recipient, mailing = candidate.recipient, candidate.recipient.mailing
        mode = "shadow" if mailing.shadow else mailing.policy.guarantee
        return Attempt(recipient.id, self._ctx.now(), mode, before=recipient.delivery)

    def _begin(self, candidate: Candidate, attempt: Attempt) -> Request:
        ticket = next(self._tickets)
        self._in_flight[ticket] = candidate, attempt
        self._dispatcher.started(candidate)
        return _request(ticket, candidate, attempt, self._ctx.now())

    def _collect(self, count: int, timeout_ms: int) -> None:
        replies = self._session.collect(count, timeout_ms)
        # Acceptances go first, as they can excuse the 429s that came with them.
        for reply in sorted(replies, key=lambda reply: not reply.accepted):
            self._receive(reply)

    def _receive(self, reply: Reply) -> None:
        candidate, attempt = self._in_flight.pop(reply.ticket)
        if reply.stale_connection:
            self._dispatcher.ended(candidate)
            self._dispatcher.line_up_again(candidate.recipient)
            return
        if reply.excerpt:
            reply = replace(reply, excerpt=fit_to_record(reply.excerpt, candidate.subscriber, MASK))
        if attempt.mode != "shadow":
            self._hosts.observe(candidate.host, attempt, reply)
        self._dispatcher.ended(candidate)
        is_excused = reply.status == 429 and self._throttling.excuses(candidate, attempt)
        record = self._record_of(candidate, attempt, reply, is_excused=is_excused)
        if reply.status == 429 and (
            record.kind == "failed" or self._throttling.throttled_too_long_since(attempt)
        ):
            self._last_429s.append((candidate, attempt, reply))
        else:
            self._recorder.add_reply(candidate.recipient, candidate.subscriber, record)
        if attempt.mode != "shadow":
            self._ctx.counts["Attempts"] += 1
            self._health.observe(candidate.subscriber, candidate.recipient, record)
            self._throttling.observe(candidate, attempt, reply)
            if asks_to_stop(record):
                self._dispatcher.reread(candidate.subscriber, candidate.host)

    def _record_of(
        self, candidate: Candidate, attempt: Attempt, reply: Reply, *, is_excused: bool, is_last: bool = False
    ) -> Record:
        """A test event has one attempt. Even an excused 429 would bring it back for another."""
        retries = self._retries
        if candidate.recipient.mailing.is_test_event or is_last:
            retries, is_excused = RetryPolicy(schedule_ms=(), jitter=retries.jitter), False
        return record_of(attempt, reply, retries, self._ctx.now(), is_excused=is_excused)

    def _judge_last_429s(self) -> None:
        """A 429 that may make a delivery `failed` is recorded last, when most is known of its receiver."""
        self._throttling.forget_reads()
        for candidate, attempt, reply in self._last_429s:
            is_excused = self._throttling.excuses_on_second_look(candidate, attempt)
            is_last = self._throttling.refuses_payload(candidate, attempt)
            record = self._record_of(candidate, attempt, reply, is_excused=is_excused, is_last=is_last)
            self._recorder.add(candidate.recipient, record)
            self._recorder.flush_if_due()


def _request(ticket: int, candidate: Candidate, attempt: Attempt, now: int) -> Request:
    mailing, subscriber = candidate.recipient.mailing, candidate.subscriber
    is_for_tenant = subscriber.tenant is not None
    if attempt.mode == "shadow":
        return Request(ticket, subscriber.url, headers={}, body=None, is_for_tenant=is_for_tenant)
    webhook_id = mailing.ref.webhook_id(subscriber.id)
    body = mailing.data if subscriber.body == "data" else mailing.body
    headers = headers_for(subscriber, webhook_id, body, now=now, signed_at=now)
    if mailing.is_test_event:
        headers["webhook-test"] = "true"  # the data alone has no place for the envelope's mark
    at_most_once = attempt.mode == "at_most_once"
    return Request(ticket, subscriber.url, headers, body, at_most_once, is_for_tenant, subscriber)


def headers_for(
    subscriber: Subscriber, webhook_id: str, body: bytes, *, now: int, signed_at: int
) -> dict[str, str]:
    """`now` decides which secrets sign, and `signed_at` is the time that the signatures state."""
    secrets = subscriber.signing_secrets(now)
    headers = subscriber.headers | signed_headers(secrets, webhook_id, signed_at, body)
    if legacy := subscriber.legacy_signature:
        headers[legacy.header] = legacy.of(body, headers["webhook-timestamp"])
    return headers
