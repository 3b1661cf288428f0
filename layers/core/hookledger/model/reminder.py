"""A reminder is one delivery to one subscriber, at a time that may be years ahead.

One with `repeat` is a series, and is never sent itself. At each of its times it issues an occurrence, which
is a reminder of its own, with the series' id and a number.
"""

from msgspec import Struct, field

from hookledger.model.delivery import Delivery, MailingRef
from hookledger.model.identity import occurrence_delivery_id
from hookledger.model.policy import PURGE_MARGIN_MS, DeliveryPolicy
from hookledger.model.states import State, WaitReason
from hookledger.model.subscriber import Subscriber
from hookledger.model.tenant import TenantRef
from hookledger.model.timetable import Repeat, Timetable
from hookledger.model.work import WorkItem

# Few and short, as every write of a reminder is billed on its size.
LATEST_HASHES, HASH_CHARS = 7, 12


class Replaced(Struct, frozen=True):
    """What moves and PUTs have replaced since an import last wrote the reminder, or since it was made.

    By this, a repeat of the import is told from a row with new content.
    """

    content_hashes: tuple[str, ...] = ()  # the first, and the latest few
    any_started: bool = False

    def adding(self, content_hash: str, *, started: bool) -> "Replaced":
        first, *later = (*self.content_hashes, content_hash[:HASH_CHARS])
        return Replaced((first, *later[-LATEST_HASHES:]), self.any_started or started)

    def includes(self, content_hash: str) -> bool:
        return content_hash[:HASH_CHARS] in self.content_hashes


class Reminder(Struct, frozen=True, omit_defaults=True):
    id: str
    # R7: random for each PUT that creates, changes or revives. It keys the records and the webhook-id.
    delivery_id: str
    subscriber: str
    subscriber_uid: str = field(name="incarnation")
    type: str
    content_hash: str = field(name="content")  # tells a repeated request from a change
    created_at: int
    policy: DeliveryPolicy = field(name="terms")
    timezone: str | None = None
    cancelled: bool = False
    # R8: the answer to the last change, kept so that a repeat of that change gets the same one.
    too_late: bool = False
    replaced: Replaced | None = None
    tenant: TenantRef | None = None  # its subscriber's
    erasure: str | None = None  # the one that cancelled it and removed its body
    repeat: Repeat | None = None  # only on a series, whose policy is that of its first occurrence
    # On a series and its occurrences. An edit keeps it, and a move, a revival or another subscriber does not.
    series_uid: str | None = None
    tenant_since: int = 0  # when the id passed to this tenant, or else when it first had a series

    @property
    def is_occurrence(self) -> bool:
        return self.series_uid is not None and self.repeat is None

    @property
    def timetable(self) -> Timetable:
        assert self.repeat is not None
        return Timetable(self.repeat, self.policy.due_at, self.timezone)

    def occurrence_mailing(self, number: int) -> MailingRef:
        assert self.series_uid is not None
        return MailingRef(occurrence_delivery_id(self.series_uid, number), reminder=self.id)

    @property
    def mailing(self) -> MailingRef:
        return MailingRef(self.delivery_id, reminder=self.id)

    def is_for(self, subscriber: Subscriber) -> bool:
        """False for a later subscriber with the same id."""
        return subscriber.uid == self.subscriber_uid


class Position(Struct, frozen=True, omit_defaults=True):
    """How far a series has come."""

    issued: int = 0  # the number of its latest occurrence
    last_at: int = 0  # that one's due time
    next_at: int | None = None  # None if the series is over
    settled: int = 0  # the occurrences up to this one have been seen to finish
    closes_at: int = 0  # no earlier than any of its occurrences


class ReminderSummary(Struct, frozen=True, omit_defaults=True):
    """A copy of the delivery's state at the last commit, so that a list need not read any records.

    A series is `pending` while it has an occurrence to come, and `accepted` once it has issued them all.
    """

    state: State = "pending"
    reason: str | None = None
    attempts: int = 0
    next_attempt_at: int | None = None
    waiting_for: WaitReason | None = None
    position: Position | None = None  # only of a series

    @classmethod
    def at(cls, position: Position) -> "ReminderSummary":
        return cls("accepted" if position.next_at is None else "pending", position=position)

    @classmethod
    def of(cls, delivery: Delivery) -> "ReminderSummary":
        return cls(
            delivery.state, delivery.reason, delivery.attempts, delivery.next_attempt_at, delivery.waiting_for
        )


ReminderItem = WorkItem[Reminder, ReminderSummary]


def listed_at(reminder: Reminder, summary: ReminderSummary) -> int:
    """A series is listed by its next time, or else by its last."""
    position = summary.position
    return (position and (position.next_at or position.last_at)) or reminder.policy.due_at


def purge_at(reminder: Reminder, summary: ReminderSummary) -> int | None:
    """None for a series that is not over."""
    if summary.position is None:
        return reminder.policy.purge_at
    return None if summary.position.next_at else summary.position.closes_at + PURGE_MARGIN_MS
