"""A mailing is what a claimed chunk or reminder has to deliver: one body, and who is to get it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hookledger.engine.invocation import Invocation
from hookledger.model.delivery import Delivery, Order, Origin, Record, Terms, fold
from hookledger.model.reminder import ReminderItem
from hookledger.model.run import ChunkItem, Run
from hookledger.model.subscriber import Subscriber


@dataclass(eq=False, slots=True)
class Recipient:
    id: str
    incarnation: str
    mailing: "Mailing"
    records: list[Record]
    delivery: Delivery
    compared_at: int = 0  # with the newer versions that may supersede it

    def note(self, record: Record) -> None:
        self.records.append(record)
        self.delivery = fold(self.records)

    @property
    def due_at(self) -> int:
        """When a pending delivery next needs a worker: to be tried, or to be marked as expired."""
        terms = self.mailing.terms
        return min(self.delivery.next_attempt_at or terms.due_at, self.delivery.expires_at(terms))


@dataclass(eq=False)
class Mailing:
    origin: Origin
    terms: Terms
    body: bytes
    orders: Sequence[Order]
    # One of these, as it stood at the claim.
    run: Run | None = None
    reminder: ReminderItem | None = None
    recipients: list[Recipient] = field(default_factory=list)

    def add(self, subscriber: str, incarnation: str, records: list[Record]) -> None:
        self.recipients.append(Recipient(subscriber, incarnation, self, records, fold(records)))

    @property
    def shadow(self) -> bool:
        return self.run is not None and self.run.shadow

    def admits(self, subscriber: str) -> bool:
        return self.run is None or self.run.cohort is None or self.run.cohort.admits(subscriber)

    def is_followed_by(self, subscriber: Subscriber) -> bool:
        """A reminder is addressed to its subscriber, whatever that follows."""
        return self.run is None or subscriber.takes(self.run.topic, self.run.key, self.run.type)


def of_chunk(call: Invocation, run: Run, chunk: ChunkItem) -> Mailing | None:
    """None once TTL may have removed any part of it."""
    body = call.ledger.runs.payload(run)
    roster, records = call.ledger.records.read(chunk.doc.origin.scope)
    if body is None or roster is None or call.now() >= run.terms.purge_at:
        return None

    mailing = Mailing(chunk.doc.origin, run.terms, body, chunk.orders, run)
    for subscriber, incarnation in roster.members.items():
        mailing.add(subscriber, incarnation, records.get(subscriber, []))
    if chunk.claims > 1:
        # The last worker died. If one recipient was the cause, the same order would stop at it again.
        call.random.shuffle(mailing.recipients)
    return mailing


def of_reminder(call: Invocation, item: ReminderItem) -> Mailing | None:
    """None once TTL may have removed any part of it."""
    reminder = item.doc
    first_claim = item.started == 1
    records = [] if first_claim else call.ledger.records.of(reminder.delivery_id, reminder.subscriber)
    if call.now() >= reminder.terms.purge_at:
        return None

    mailing = Mailing(reminder.origin, reminder.terms, item.body, item.orders, reminder=item)
    mailing.add(reminder.subscriber, reminder.incarnation, records)
    return mailing
