"""A redrive of all that one subscriber is owed. Workers sweep its outstanding deliveries page by page."""

from msgspec import Struct, field

from hookledger.model.delivery import MailingRef
from hookledger.model.instructions import Redrive
from hookledger.model.states import State
from hookledger.model.tenant import TenantRef
from hookledger.model.work import WorkItem


class SubscriberRedrive(Struct, frozen=True):
    subscriber: str
    subscriber_uid: str = field(name="incarnation")
    since: int
    instruction: Redrive = field(name="order")
    tenant: TenantRef | None = None
    until: int | None = None
    expected: int | None = None  # how many it was to attempt when it was made, if they could be counted


class SweepProgress(Struct, frozen=True):
    """A delivery is selected, then instructed, and counted once a worker has acted on the instruction.

    None of these names is one that the first release stored, so a redrive that it began starts again. A
    delivery that it had already reopened is not selected twice.
    """

    position: str | None = ""  # None when all have been looked at
    selected: tuple[MailingRef, ...] = ()
    instructed: tuple[MailingRef, ...] = ()
    to_skip: tuple[MailingRef, ...] = ()  # those of the two that a worker will skip, which are not counted
    counts: dict[State, int] = {}
    reasons: dict[State, dict[str, int]] = {}  # of those that are counted
    moved_at: int = 0  # when a step last got anywhere

    @property
    def to_attempt(self) -> int:
        return len(self.selected) + len(self.instructed) - len(self.to_skip)


SubscriberRedriveItem = WorkItem[SubscriberRedrive, SweepProgress]
