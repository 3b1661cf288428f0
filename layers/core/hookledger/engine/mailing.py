"""A mailing is what a claimed chunk or reminder has to deliver: one body, and its recipients."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic

from msgspec.structs import replace

from hookledger.engine.context import Context
from hookledger.model import notices
from hookledger.model.delivery import UNTRIED, Delivery, MailingRef, Record
from hookledger.model.policy import DeliveryPolicy
from hookledger.model.reminder import Reminder, ReminderItem, ReminderSummary
from hookledger.model.retry import shared_due_at
from hookledger.model.run import Chunk, ChunkItem, ChunkSummary, RunItem
from hookledger.model.subscriber import Subscriber
from hookledger.model.work import Doc, Progress, WorkItem


@dataclass(eq=False, slots=True)
class Recipient:
    """One subscriber of one mailing. Its delivery includes records that are not yet in the ledger."""

    id: str
    uid: str
    mailing: "AnyMailing"
    delivery: Delivery
    compared_at: int = 0  # when it was last looked for among the acceptances of newer versions
    not_before: int = 0  # if this worker has put it off, for the sake of its host
    has_booking: bool = False  # if this worker has booked it a time under its subscriber's rate limit

    def apply(self, record: Record) -> None:
        self.delivery = self.delivery.after(record)
        if record.kind == "accepted":
            self.mailing.newly_accepted.append(self)

    @property
    def expires_at(self) -> int:
        return self.delivery.expires_at(self.mailing.policy)

    @property
    def due_at(self) -> int:
        """When a pending delivery next needs a worker: to be tried, or to be marked as expired."""
        due_at = max(self.delivery.next_attempt_at or 0, self.mailing.policy.due_at, self.not_before)
        return min(due_at, self.expires_at)


class Mailing(ABC, Generic[Doc, Progress]):
    shadow = False
    is_notice = False

    def __init__(
        self, item: WorkItem[Doc, Progress], *, ref: MailingRef, policy: DeliveryPolicy, body: bytes
    ) -> None:
        self.item = item  # as it stood at the claim
        self.ref = ref
        self.policy = policy
        self.body = body
        self.recipients: list[Recipient] = []
        self.newly_accepted: list[Recipient] = []

    @property
    def follows_a_crash(self) -> bool:
        """Whether an earlier worker claimed the item and never committed."""
        return self.item.claims_since_commit > 1

    @abstractmethod
    def summary(self) -> Progress:
        """What the commit stores on the item."""

    def is_in_cohort(self, subscriber: str) -> bool:
        return True

    def is_followed_by(self, subscriber: Subscriber) -> bool:
        """A reminder is addressed to its subscriber, whatever that subscriber follows."""
        return True

    def next_due_at(self, now: int) -> int | None:
        """None if no delivery is pending."""
        pending = (one for one in self.recipients if one.delivery.state == "pending")
        return shared_due_at([max(one.due_at, now) for one in pending], now)


AnyMailing = Mailing[Any, Any]


class ChunkMailing(Mailing[Chunk, ChunkSummary]):
    def __init__(self, chunk: ChunkItem, run: RunItem, body: bytes) -> None:
        super().__init__(chunk, ref=chunk.doc.mailing, policy=run.doc.policy, body=body)
        self.run = run.doc
        self.run_item = run
        self.chunks_in_run = run.progress.chunks
        self.shadow = run.doc.shadow
        self.is_notice = run.doc.topic == notices.TOPIC
        self.paces = dict(chunk.progress.paces)
        self.slots_missed = 0

    def summary(self) -> ChunkSummary:
        counted = ChunkSummary.of(recipient.delivery for recipient in self.recipients)
        return replace(
            counted, paces=self.paces if counted.count("pending") else {}, slots_missed=self.slots_missed
        )

    def is_in_cohort(self, subscriber: str) -> bool:
        return self.run.cohort is None or self.run.cohort.admits(subscriber)

    def is_followed_by(self, subscriber: Subscriber) -> bool:
        return subscriber.takes(self.run.topic, self.run.key, self.run.type)


class ReminderMailing(Mailing[Reminder, ReminderSummary]):
    def __init__(self, reminder: ReminderItem) -> None:
        super().__init__(reminder, ref=reminder.doc.mailing, policy=reminder.doc.policy, body=reminder.body)

    def summary(self) -> ReminderSummary:
        (recipient,) = self.recipients
        return ReminderSummary.of(recipient.delivery)


def read_chunk(ctx: Context, chunk: ChunkItem) -> ChunkMailing | None:
    """None if its run is purged."""
    run = ctx.ledger.runs.get(chunk.doc.run_id)
    if run is None or not chunk.doc.belongs_to(run.doc):
        return None
    body = ctx.ledger.runs.payload(run.doc)
    members = ctx.ledger.deliveries.of_chunk(chunk.doc.mailing)
    if body is None or not members or run.doc.policy.is_purged(ctx.now()):
        return None

    mailing = ChunkMailing(chunk, run, body)
    mailing.recipients = [Recipient(member.id, member.uid, mailing, member.delivery) for member in members]
    if mailing.follows_a_crash:
        # The last worker died. If one recipient was the cause, the same sequence would stop there again.
        ctx.random.shuffle(mailing.recipients)
    return mailing


def read_reminder(ctx: Context, item: ReminderItem) -> ReminderMailing | None:
    """None if it is purged."""
    reminder, is_first_claim = item.doc, item.total_claims == 1
    delivery = UNTRIED if is_first_claim else ctx.ledger.deliveries.get(reminder.mailing, reminder.subscriber)
    if reminder.policy.is_purged(ctx.now()):
        return None

    mailing = ReminderMailing(item)
    mailing.recipients = [Recipient(reminder.subscriber, reminder.subscriber_uid, mailing, delivery)]
    return mailing


def by_mailing(recipients: Sequence[Recipient]) -> dict[AnyMailing, list[Recipient]]:
    groups: dict[AnyMailing, list[Recipient]] = {}
    for recipient in recipients:
        groups.setdefault(recipient.mailing, []).append(recipient)
    return groups
