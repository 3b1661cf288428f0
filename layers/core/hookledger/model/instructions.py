"""An instruction waits on a work item until a worker claims the item and carries it out."""

from collections.abc import Iterable

from msgspec import Struct

from hookledger.model.delivery import Delivery, Record
from hookledger.model.states import State, is_redrivable


class Recheck(Struct, frozen=True):
    """Look at the deliveries again: there was a cancel, a wider cohort or a newer version."""

    id: str
    at: int


class Redrive(Struct, frozen=True):
    """Send again the deliveries that are in these states."""

    id: str
    at: int
    states: tuple[State, ...]
    subscribers: frozenset[str] | None = None  # None selects everyone

    def selects(self, subscriber: str, delivery: Delivery) -> bool:
        if delivery.state not in self.states or self.id in delivery.redrives:
            return False
        if self.subscribers is not None and subscriber not in self.subscribers:
            return False
        if delivery.state == "unknown":
            # The operator accepted the risk of a duplicate only for attempts made before they asked.
            return (delivery.last_attempt_at or 0) <= self.at
        return is_redrivable(delivery.state, delivery.reason)


Instruction = Recheck | Redrive


def reopening(subscriber: str, delivery: Delivery, instructions: Iterable[Instruction]) -> list[Record]:
    """The records that make the delivery pending again: one for each redrive that selects it."""
    # The same record also closes an open intent. With two records, a crash between them would use up the
    # redrive and leave the delivery blocked.
    open_intent = delivery.open_intent
    return [
        Record(
            subscriber=subscriber,
            kind="reopened",
            at=redrive.at,
            round=delivery.round + 1,
            attempt=delivery.attempts if open_intent else 0,
            intent=open_intent.intent if open_intent else 0,
            redrive=redrive.id,
        )
        for redrive in instructions
        if isinstance(redrive, Redrive) and redrive.selects(subscriber, delivery)
    ]
