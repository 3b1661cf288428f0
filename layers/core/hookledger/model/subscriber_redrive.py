"""A redrive of everything that one subscriber missed since a time. Workers sweep its log page by page."""

from msgspec import Struct, field

from hookledger.model.instructions import Redrive
from hookledger.model.work import WorkItem


class SubscriberRedrive(Struct, frozen=True):
    subscriber: str
    subscriber_uid: str = field(name="incarnation")
    since: int
    instruction: Redrive = field(name="order")


class SweepProgress(Struct, frozen=True):
    cursor: str = ""
    # The log is an index, which lags, so its newest entries are swept again a little later.
    is_second_sweep: bool = field(default=False, name="second")


SubscriberRedriveItem = WorkItem[SubscriberRedrive, SweepProgress]
