"""For each client certificate, a work item that falls due when the notice of its expiry is to be made."""

from hookledger.ledger.table import Row
from hookledger.ledger.work import ItemContent, Store, key_of, whole_row
from hookledger.model.notices import Expiry
from hookledger.model.times import DAY
from hookledger.model.work import WorkRef, schedule_without_message

KEPT_MS = 30 * DAY  # after it is due


class Expiries(Store[Expiry, None]):
    kind, doc_type, progress_type = "expiry", Expiry, type(None)

    def row_of(self, expiry_id: str, expiry: Expiry) -> Row:
        ref, now = WorkRef(self.kind, expiry_id), self._table.clock.now()
        due_at = expiry.notice_at(now)
        content = ItemContent(expiry, None, purge_at=max(due_at, expiry.at) + KEPT_MS)
        return whole_row(ref, self._fresh(ref, content, schedule_without_message(due_at, now)))


def key(expiry_id: str) -> Row:
    return key_of(WorkRef(Expiries.kind, expiry_id))
