"""Stores what replies say about subscribers: holds, the breaker, disabling, and recovery."""

import itertools
from collections.abc import Sequence

from msgspec.structs import replace

from hookledger.engine import notices
from hookledger.engine.context import Context
from hookledger.engine.redrives import subscriber_redrive
from hookledger.engine.scheduling.enqueuing import enqueue
from hookledger.engine.sending.mailing import Recipient
from hookledger.ledger.table import LedgerBusy
from hookledger.model.delivery import Record
from hookledger.model.health import (
    Findings,
    asks_to_stop,
    changed_by,
    is_escalation,
    needs_catching_up,
)
from hookledger.model.subscriber import Subscriber

LONGEST_BACK_OFF_MS = 200
SUBSCRIBERS_AT_ONCE = 25
MANY_RECOVERING = 5
LOG_READ, LOG_READ_TO_DISABLE = 25, 100


class Health:
    """What one invocation learns about its subscribers. A Retry-After or a 410 is stored at once."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._unstored: dict[str, tuple[Subscriber, Findings]] = {}
        self._asking_to_stop: dict[str, None] = {}  # ids, in order
        self._accepting: set[str] = set()
        self._caught_up: set[str] = set()
        self._logs = ctx.ledger.logs()
        self._reports = notices.SubscriberReports(ctx)

    def observe(self, subscriber: Subscriber, recipient: Recipient, record: Record) -> None:
        seen, findings = self._unstored.get(subscriber.id) or (subscriber, Findings())
        if seen.url != subscriber.url or seen.uid != subscriber.uid:
            findings = Findings()
        findings.add(record, is_notice=recipient.mailing.is_notice, is_test=recipient.mailing.is_test_event)
        self._unstored[subscriber.id] = subscriber, findings
        if record.kind == "accepted":
            self._accepting.add(subscriber.id)
        elif asks_to_stop(record):
            self._asking_to_stop[subscriber.id] = None

    def observe_earlier(self, recipients: Sequence[Recipient]) -> None:
        """Takes up the outcomes that a dead worker recorded, as it may not have stored what they say."""
        tried = [recipient for recipient in recipients if recipient.delivery.attempts]
        subscribers = self._ctx.ledger.subscribers.get_many(recipient.id for recipient in tried)
        for recipient in tried:
            subscriber = subscribers.get(recipient.id)
            outcomes = [record for record in recipient.delivery.records if record.duration_ms is not None]
            if subscriber and subscriber.uid == recipient.uid and outcomes:
                record = max(outcomes, key=lambda record: record.attempt)
                if record.at < (subscriber.moved_at or 0):
                    continue  # it is of a URL that the subscriber no longer has
                is_of_this_spell = (
                    subscriber.failing_since is not None and record.at >= subscriber.failing_since
                )
                if is_of_this_spell or (record.retry_after_at or 0) > self._ctx.now():
                    self.observe(subscriber, recipient, record)

    def has_accepted(self, subscriber_id: str) -> bool:
        return subscriber_id in self._accepting

    @property
    def has_holds_to_store(self) -> bool:
        return bool(self._asking_to_stop)

    def store_some_holds(self) -> None:
        """So that other workers stop at once. A few at a time, so that no record waits long behind them."""
        ids = list(self._asking_to_stop)[:SUBSCRIBERS_AT_ONCE]
        for one in ids:
            del self._asking_to_stop[one]
        self._store(ids)

    def store(self) -> None:
        """Writes only what changes, and only while there is time. A later reply makes up for the rest."""
        now = self._ctx.now()
        self._asking_to_stop.clear()
        changing = [
            one for one, (seen, found) in self._unstored.items() if changed_by(seen, found, now) != seen
        ]
        changing.sort(key=lambda one: (not self._unstored[one][1].gone, not self._unstored[one][1].accepted))
        recovering = [
            seen
            for seen, findings in (self._unstored[one] for one in changing)
            if needs_catching_up(seen, changed_by(seen, findings, now), now)
        ]
        if len(recovering) >= MANY_RECOVERING:
            self._caught_up = subscriber_redrive.catch_up_together(self._ctx, recovering)
        for start in range(0, len(changing), SUBSCRIBERS_AT_ONCE):
            self._store(changing[start : start + SUBSCRIBERS_AT_ONCE])

    def _store(self, ids: Sequence[str]) -> None:
        """Keeps trying while there is time, as a hold or a notice may depend on it."""
        ctx, left = self._ctx, {one: self._unstored.pop(one) for one in ids}
        self._logs = ctx.ledger.logs()  # what it has kept is out of date
        for try_number in itertools.count():
            if not left or not ctx.can_spare_time():
                break
            if try_number > 1:
                ctx.clock.sleep(ctx.random.randint(1, LONGEST_BACK_OFF_MS))
            # Many workers can see one recovery. Reading again keeps each from storing a catch-up.
            current = {
                one: seen for one, (seen, _) in left.items() if try_number == 0 and seen.failing_since is None
            }
            current |= ctx.ledger.subscribers.get_many(sorted(set(left) - set(current)))
            left = {
                one: observed
                for one, observed in left.items()
                if one in current and ctx.can_spare_time() and not self._try_storing(current[one], *observed)
            }
        self._reports.finish()

    def _try_storing(self, old: Subscriber, seen: Subscriber, findings: Findings) -> bool:
        """False if another writer changed the subscriber first, or the table is throttled."""
        ctx = self._ctx
        if (old.uid, old.url) != (seen.uid, seen.url):
            return True  # the reply came from a URL that the subscriber no longer has
        new = self._checked_against_log(old, changed_by(old, findings, ctx.now()))
        if new == old:
            return True
        try:
            # The catch-up is stored before the recovery, or a crash in between would lose it.
            is_back = needs_catching_up(old, new, ctx.now()) and old.id not in self._caught_up
            catch_up = subscriber_redrive.store_catch_up(ctx, old, "recovery") if is_back else None
            if catch_up:
                new = replace(new, catch_up_at=catch_up.doc.instruction.at)
            is_stored = self._reports.amend_if_unchanged(old, new, findings)
        except LedgerBusy:
            ctx.counts["Throttled"] += 1
            return False
        enqueue(ctx, [catch_up])
        return is_stored

    def _checked_against_log(self, old: Subscriber, new: Subscriber) -> Subscriber:
        """`failing_since` can miss a success that was in flight when it was set, or whose worker died."""
        if old.failing_since is None or not is_escalation(old, new):
            return new
        ctx, is_disabling = self._ctx, new.disabled_reason == "failing"
        since = old.failing_since - (ctx.settings.lease_ms if is_disabling else 0)
        limit = LOG_READ_TO_DISABLE if is_disabling else LOG_READ
        records = [
            entry.record for entry in self._logs.unpacked(old.uid, "", limit, newest_first=True).entries
        ]
        attempts = [one for one in records if one.attempt and one.ended_at >= since]
        packed = self._logs.packed_since(old, since - ctx.settings.attempt_timeout_ms, until=ctx.spare_until)
        if any(one.kind == "accepted" and one.ended_at >= since for one in itertools.chain(attempts, packed)):
            return replace(
                old, failing_since=ctx.now(), resumed_at=ctx.now(), retry_after_at=new.retry_after_at
            )
        return new
