"""Erasures, and their list."""

from hookledger.ledger.schema import SEPARATOR
from hookledger.ledger.table import Row, sortable
from hookledger.ledger.work import Store, scheduled
from hookledger.model.erasure import Erasure, ErasureItem, ErasureProgress
from hookledger.model.tenant import TenantRef
from hookledger.model.work import Schedule, WorkRef


class Erasures(Store[Erasure, ErasureProgress]):
    kind, doc_type, progress_type = "erasure", Erasure, ErasureProgress

    def _concerns(self, doc: Erasure, tenant: TenantRef) -> bool:
        return doc.tenant == tenant

    def _filed(self, ref: WorkRef, doc: Erasure, progress: ErasureProgress, schedule: Schedule | None) -> Row:
        if doc.kind == "follows":
            return scheduled(ref, schedule)
        return scheduled(ref, schedule) | {
            "listing_pk": "erasures",
            "subject_pk": f"erasures#{doc.target}",
            "sort_key": sortable(doc.created_at) + SEPARATOR + doc.id,
        }

    def newest(self, after: str, limit: int, target: str | None) -> tuple[list[ErasureItem], str | None]:
        index, partition = ("subject", f"erasures#{target}") if target else ("listing", "erasures")
        listed = self._table.listed(index, [partition], after, limit, descending=True)
        return self._shown(listed.rows), listed.cursor
