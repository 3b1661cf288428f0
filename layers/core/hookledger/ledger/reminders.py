"""Reminders, and how they are listed."""

from collections.abc import Iterable

from hookledger.ledger.schema import SEPARATOR
from hookledger.ledger.table import LISTING_SHARDS, Row, shard, sortable
from hookledger.ledger.work import WITHOUT_BODY, Store, scheduled
from hookledger.model.reminder import Reminder, ReminderItem, ReminderSummary
from hookledger.model.states import State
from hookledger.model.work import Schedule, WorkRef


class Reminders(Store[Reminder, ReminderSummary]):
    kind, doc_type, progress_type = "reminder", Reminder, ReminderSummary

    def _filed(
        self, ref: WorkRef, doc: Reminder, progress: ReminderSummary, schedule: Schedule | None
    ) -> Row:
        return scheduled(ref, schedule) | {
            "listing_pk": f"reminders#{progress.state}#{shard(doc.id, LISTING_SHARDS)}",
            "owner_pk": f"reminders#{progress.state}#{doc.subscriber}",
            "sort_key": sortable(doc.policy.due_at) + SEPARATOR + doc.id,
        }

    def soonest(
        self, states: Iterable[State], subscriber: str | None, after: str, limit: int
    ) -> tuple[list[ReminderItem], str | None]:
        """Without their bodies. The caller must check the state of each."""
        if subscriber is not None:
            index, partitions = "owner", [f"reminders#{state}#{subscriber}" for state in states]
            partitions.append(f"subscriber#{subscriber}")  # the first release's, in any state
        else:
            index = "listing"
            partitions = [f"reminders#{state}#{n}" for state in states for n in range(LISTING_SHARDS)]
        listed = self._table.listed(index, partitions, after, limit, attributes=WITHOUT_BODY)
        return [self._item(row) for row in listed.rows], listed.cursor
