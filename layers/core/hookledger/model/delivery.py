"""Append-only records, and the fold that gives one recipient's state from them."""

from collections.abc import Iterable, Sequence
from typing import Literal, get_args

from msgspec import Struct

from hookledger.model.identity import digest
from hookledger.model.times import DAY
from hookledger.views import Guarantee, State

STATES: tuple[State, ...] = get_args(State)
RecordKind = Literal["accepted", "failed", "skipped", "unknown", "retry", "intent", "withdrawn", "reopened"]

REDRIVABLE_SKIPS = ("disabled", "expired", "unsubscribed")
# R10: how long records and payloads outlive `closes_at`. Far longer than any invocation.
PURGE_MARGIN_MS = 7 * DAY


class Terms(Struct, frozen=True):
    """The conditions on which a run or a reminder is sent."""

    guarantee: Guarantee
    due_at: int
    closes_at: int
    expires_at: int | None = None

    @property
    def purge_at(self) -> int:
        return self.closes_at + PURGE_MARGIN_MS


class Origin(Struct, frozen=True):
    """Whose records these are: one chunk of a run, or one delivery of a reminder."""

    scope: str  # the chunk's id, or the reminder's delivery id
    run: str | None = None
    reminder: str | None = None

    def webhook_id(self, subscriber: str) -> str:
        """No retry, crash or redrive changes what goes into it."""
        return f"msg_{digest(self.run or self.scope, subscriber)}"


class Record(Struct, frozen=True):
    """One thing that happened to one delivery."""

    subscriber: str
    kind: RecordKind
    at: int
    # How many times the delivery had been reopened. Each epoch has a retry schedule of its own.
    epoch: int = 0
    # The attempt that this record is about; it keeps rising across epochs. 0 if nothing was tried.
    attempt: int = 0
    # at_most_once only: the intent that this record states or resolves.
    intent: int = 0
    reason: str | None = None
    status: int | None = None
    duration_ms: int | None = None
    error: str | None = None
    excerpt: str | None = None
    next_attempt_at: int | None = None
    redrive: str | None = None


class Delivery(Struct, frozen=True):
    """What one recipient's records add up to."""

    state: State = "pending"
    reason: str | None = None
    error: str | None = None
    attempts: int = 0
    last_attempt_at: int | None = None
    next_attempt_at: int | None = None
    epoch: int = 0
    failures: int = 0  # in this epoch
    intents: int = 0
    unresolved: Record | None = None  # an intent whose outcome was never recorded
    redrives: frozenset[str] = frozenset()
    redriven_at: int = 0

    def expires_at(self, terms: Terms) -> int:
        """A redrive after `expires_at` overrules it. Nothing overrules `closes_at`."""
        if terms.expires_at is None or self.redriven_at >= terms.expires_at:
            return terms.closes_at
        return min(terms.expires_at, terms.closes_at)


_UNTRIED = Delivery()
# The first of these that is present settles an epoch, so a late writer cannot soften an outcome.
_SETTLING: tuple[State, ...] = ("unknown", "failed", "skipped")


def fold(records: Sequence[Record]) -> Delivery:
    """The result depends on the set of records, never on their order or on repeats."""
    if not records:
        return _UNTRIED
    if len(records) == 1 and (only := records[0]).kind == "accepted":  # nearly every delivery
        return Delivery("accepted", attempts=only.attempt, last_attempt_at=only.at, epoch=only.epoch)

    records = sorted(records, key=lambda r: (r.attempt, r.at, r.intent, r.reason or "", r.error or ""))
    resolved = {r.intent for r in records if r.kind != "intent"}
    unresolved = [r for r in records if r.kind == "intent" and r.intent not in resolved]
    tried = [r for r in records if r.attempt and r.kind != "intent"] + unresolved
    epoch = max(r.epoch for r in records)
    current = [r for r in records if r.epoch == epoch]
    retries = [r for r in current if r.kind == "retry"]

    state: State = "pending"
    last = retries[-1] if retries else None
    if accepted := [r for r in records if r.kind == "accepted"]:
        state, last = "accepted", accepted[-1]
    elif unresolved:  # R9: in any epoch
        state, last = "unknown", unresolved[-1]
    else:
        for settling in _SETTLING:
            if found := [r for r in current if r.kind == settling]:
                state, last = settling, found[-1]
                break

    interrupted = last if last and last.kind == "intent" else None
    redriven = [r for r in records if r.redrive]
    return Delivery(
        state=state,
        reason="interrupted" if interrupted else last.reason if last else None,
        error=last.error if last else None,
        attempts=max((r.attempt for r in tried), default=0),
        last_attempt_at=max((r.at for r in tried), default=None),
        next_attempt_at=last.next_attempt_at if last and state == "pending" else None,
        epoch=epoch,
        failures=len({r.attempt for r in retries}),
        intents=max(r.intent for r in records),
        unresolved=interrupted,
        redrives=frozenset(r.redrive for r in redriven if r.redrive),
        redriven_at=max((r.at for r in redriven), default=0),
    )


class Order(Struct, frozen=True):
    """An operator's request that waits on a work item.

    With `states` it is a redrive. Without, it asks for another look, after a cancel or a wider cohort.
    """

    id: str
    at: int
    states: tuple[State, ...] = ()
    subscribers: frozenset[str] | None = None

    def selects(self, subscriber: str, delivery: Delivery) -> bool:
        if delivery.state not in self.states or self.id in delivery.redrives:
            return False
        if self.subscribers is not None and subscriber not in self.subscribers:
            return False
        if delivery.state == "unknown":
            # The operator accepted the risk of a duplicate only for attempts made before they asked.
            return (delivery.last_attempt_at or 0) <= self.at
        return delivery.state == "failed" or delivery.reason in REDRIVABLE_SKIPS


def reopening(subscriber: str, delivery: Delivery, orders: Iterable[Order]) -> list[Record]:
    """The records by which these orders make the delivery pending again. None if they leave it alone."""
    # The same record resolves an open intent. Were that left to another, a crash between the two would
    # use the order up and leave the delivery blocked.
    attempt, intent = (delivery.attempts, delivery.unresolved.intent) if delivery.unresolved else (0, 0)
    return [
        Record(subscriber, "reopened", order.at, delivery.epoch + 1, attempt, intent, redrive=order.id)
        for order in orders
        if order.selects(subscriber, delivery)
    ]


def before_redrive(records: Sequence[Record]) -> Delivery | None:
    """What a pending delivery was before it was last reopened, unless it has been tried since."""
    delivery = fold(records)
    if delivery.epoch == 0 or delivery.failures:
        return None
    return fold([record for record in records if record.epoch < delivery.epoch])


def interruption(intent: Record, epoch: int) -> Record:
    """Resolves an intent whose worker is gone. Only a redrive of `unknown` gets past it."""
    return Record(
        intent.subscriber, "unknown", intent.at, epoch, intent.attempt, intent.intent, "interrupted"
    )
