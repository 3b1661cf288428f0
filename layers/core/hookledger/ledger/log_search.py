"""What is sought in subscribers' logs, and how much of that their index keys can tell."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from msgspec import Struct

from hookledger.ledger import records
from hookledger.ledger.table import Row, Table
from hookledger.model.delivery import MailingRef, Record
from hookledger.model.subscriber import FormerSubscriber, Subscriber

T = TypeVar("T")
Owner = Subscriber | FormerSubscriber  # of a log

LARGEST_QUERY = 2000
# Two logs can have the same position, so a merged list adds the owner's uid. This sorts before all else.
_BEFORE_UID = "\x1e"


class Search(Struct, frozen=True):
    """The times are those at which attempts began, and `until` is left out."""

    since: int = 0
    until: int | None = None
    accepted: bool | None = None
    webhook_id: str | None = None

    def takes(self, mailing: MailingRef, record: Record) -> bool:
        is_outcome = self.accepted in (None, record.kind == "accepted")
        return is_outcome and self.may_be_of(mailing, record.subscriber)

    def may_be_of(self, mailing: MailingRef, subscriber_id: str) -> bool:
        return self.webhook_id is None or self.webhook_id == mailing.webhook_id(subscriber_id)

    def may_take(self, key: Row, subscriber_id: str) -> bool:
        """By an index key alone. A small run's has the run's id, and a record's has a tag."""
        if self.accepted not in (None, records.read_log_position(key["sort_key"])[1]):
            return False
        if self.webhook_id is None:
            return True
        if "wake_at" in key:
            return self.may_be_of(MailingRef("", run=_run_id(key)), subscriber_id)
        return records.may_have_webhook_id(key["sort_key"], self.webhook_id)


def _run_id(key: Row) -> str:
    """A shadow run makes no attempt, so it is in no log."""
    return f"run_{key['pk'].partition('#')[2]}_{int(key['sk'])}"


def merged_position(position: str, owner: Owner) -> str:
    return position + _BEFORE_UID + owner.uid


def own_bound(merged: str, owner: Owner) -> str:
    """The positions below this in the owner's log are those that are below `merged` among all."""
    position, _, uid = merged.partition(_BEFORE_UID)
    return position + _BEFORE_UID if owner.uid < uid else position


def keys_below(read: Callable[[str, int], list[Row]], bound: str, size: int) -> Iterator[Row]:
    """`read` takes a bound and a limit. The queries grow, as a search that goes on is likely to go far."""
    while len(keys := read(bound, size)) == size:
        yield from keys
        bound, size = keys[-1]["sort_key"], min(4 * size, LARGEST_QUERY)
    yield from keys


def begun(table: Table, streams: Sequence[Iterator[T]]) -> list[Iterator[T]]:
    """The same streams, with the first read of each made side by side."""
    return table.each(lambda one: itertools.chain(list(itertools.islice(one, 1)), one), streams)
