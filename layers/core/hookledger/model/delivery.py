"""A delivery is one body for one subscriber. Its state is computed from append-only records."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, field

from hookledger.model.identity import digest
from hookledger.model.policy import DeliveryPolicy
from hookledger.model.states import State

RecordKind = Literal[
    "accepted",
    "retry",  # an attempt failed, and another is scheduled
    "failed",
    "skipped",
    "unknown",
    "reopened",  # a redrive or a wider cohort made it pending again
    "intent",  # at_most_once: an attempt is about to start
    "withdrawn",  # at_most_once: it did not start after all
]


class MailingRef(Struct, frozen=True):
    """Names a set of deliveries that are stored together: those of a chunk, or the one of a reminder."""

    id: str  # the chunk's id, or the reminder's delivery id
    run: str | None = None
    reminder: str | None = None

    def webhook_id(self, subscriber: str) -> str:
        """No retry, crash or redrive changes what goes into it."""
        return f"msg_{digest(self.run or self.id, subscriber)}"


class Record(Struct, frozen=True):
    """One thing that happened to one delivery."""

    subscriber: str
    kind: RecordKind
    at: int
    # How many times the delivery had been reopened. The retry schedule starts again in each round.
    round: int = field(default=0, name="epoch")
    # The number of the attempt that this is about, which keeps rising across rounds. 0 if there was none.
    attempt: int = 0
    # at_most_once only: the number of the intent that this record is, or that it gives the outcome of.
    intent: int = 0
    reason: str | None = None
    status: int | None = None
    duration_ms: int | None = None
    error: str | None = None
    excerpt: str | None = None
    next_attempt_at: int | None = None
    redrive: str | None = None


class Delivery(Struct, frozen=True):
    """What the records of one delivery add up to. `fold` makes it."""

    state: State = "pending"
    reason: str | None = None
    error: str | None = None
    attempts: int = 0
    last_attempt_at: int | None = None
    next_attempt_at: int | None = None
    round: int = 0
    failures: int = 0  # in this round
    intents: int = 0
    open_intent: Record | None = None  # one whose outcome has not been recorded
    redrives: frozenset[str] = frozenset()
    redriven_at: int = 0
    records: tuple[Record, ...] = ()

    def after(self, *records: Record) -> "Delivery":
        return fold((*self.records, *records))

    def before_open_intent(self) -> "Delivery":
        return fold([record for record in self.records if record is not self.open_intent])

    def before_redrive(self) -> "Delivery | None":
        """What this was before it was last reopened. None if it never was, or has been tried since."""
        if self.round == 0 or self.failures:
            return None
        return fold([record for record in self.records if record.round < self.round])

    def interruption(self) -> Record:
        """Closes the open intent of a worker that died. The attempt may have arrived, so it is `unknown`."""
        intent = self.open_intent
        assert intent is not None
        return Record(
            subscriber=intent.subscriber,
            kind="unknown",
            at=intent.at,
            round=self.round,
            attempt=intent.attempt,
            intent=intent.intent,
            reason="interrupted",
        )

    def expires_at(self, policy: DeliveryPolicy) -> int:
        """A redrive after `expires_at` overrules it. Nothing overrules `closes_at`."""
        if policy.expires_at is None or self.redriven_at >= policy.expires_at:
            return policy.closes_at
        return min(policy.expires_at, policy.closes_at)


UNTRIED = Delivery()
# A round ends in the first of these states that it has a record of, so a late writer cannot hide a failure.
_FINAL_STATES: tuple[State, ...] = ("unknown", "failed", "skipped")


def fold(records: Sequence[Record]) -> Delivery:
    """The state depends on the set of records, never on their order or on repeats."""
    given = tuple(records)
    if not given:
        return UNTRIED
    if len(given) == 1 and given[0].kind == "accepted":  # nearly every delivery
        (only,) = given
        return Delivery(
            "accepted", attempts=only.attempt, last_attempt_at=only.at, round=only.round, records=given
        )

    records = sorted(given, key=lambda r: (r.attempt, r.at, r.intent, r.reason or "", r.error or ""))
    closed_intents = {r.intent for r in records if r.kind != "intent"}
    open_intents = [r for r in records if r.kind == "intent" and r.intent not in closed_intents]
    attempts = [r for r in records if r.attempt and r.kind != "intent"] + open_intents
    latest_round = max(r.round for r in records)
    this_round = [r for r in records if r.round == latest_round]
    retries = [r for r in this_round if r.kind == "retry"]
    redriven = [r for r in records if r.redrive]

    state: State = "pending"
    deciding = retries[-1] if retries else None  # the record that gives the state its reason
    if accepted := [r for r in records if r.kind == "accepted"]:
        state, deciding = "accepted", accepted[-1]
    elif open_intents:  # R9: of any round
        state, deciding = "unknown", open_intents[-1]
    else:
        for final_state in _FINAL_STATES:
            if found := [r for r in this_round if r.kind == final_state]:
                state, deciding = final_state, found[-1]
                break

    reason, open_intent = deciding.reason if deciding else None, None
    if deciding and deciding.kind == "intent":
        reason, open_intent = "interrupted", deciding
    return Delivery(
        state=state,
        reason=reason,
        error=deciding.error if deciding else None,
        attempts=max((r.attempt for r in attempts), default=0),
        last_attempt_at=max((r.at for r in attempts), default=None),
        next_attempt_at=deciding.next_attempt_at if deciding and state == "pending" else None,
        round=latest_round,
        failures=len({r.attempt for r in retries}),
        intents=max(r.intent for r in records),
        open_intent=open_intent,
        redrives=frozenset(r.redrive for r in redriven if r.redrive),
        redriven_at=max((r.at for r in redriven), default=0),
        records=given,
    )
