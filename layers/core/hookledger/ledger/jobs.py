"""Jobs. They are stored under the kind `redrive`, as a subscriber's redrive was the first."""

from msgspec.structs import replace

from hookledger.ledger.schema import SEPARATOR
from hookledger.ledger.system import System
from hookledger.ledger.table import Row, sortable
from hookledger.ledger.work import ItemContent, Store, absent_or_purged, scheduled, whole_row
from hookledger.model.job import Job, JobItem, JobProgress, Switch
from hookledger.model.tenant import TenantRef
from hookledger.model.work import Schedule, WorkRef


class Jobs(Store[Job, JobProgress]):
    kind, doc_type, progress_type = "redrive", Job, JobProgress
    progress_outlasts_changes = True  # to cancel a job does not undo what it did

    def _concerns(self, doc: Job, tenant: TenantRef) -> bool:
        return doc.tenant == tenant

    def _filed(self, ref: WorkRef, doc: Job, progress: JobProgress, schedule: Schedule | None) -> Row:
        """A catch-up is hookledger's own, and is in no list."""
        if doc.instruction.cause != "operator":
            return scheduled(ref, schedule)
        return scheduled(ref, schedule) | {
            "listing_pk": _partition(None),
            "owner_pk": doc.tenant and _partition(doc.tenant),
            "sort_key": sortable(doc.instruction.at) + SEPARATOR + doc.id,
        }

    def start_cancelling_if_unchanged(
        self, content: ItemContent[Job, JobProgress], schedule: Schedule, switch: Switch
    ) -> JobItem | None:
        """One transaction, so that no filter is on the switch without a job that will take it off."""
        job, table = content.doc, self._table
        assert job.runs is not None
        ref = WorkRef(self.kind, job.id)
        row = whole_row(ref, self._fresh(ref, content, schedule))
        new = replace(switch, cancelling=switch.cancelling | {job.id: job.runs})
        is_stored = System(table).switch_if_unchanged(
            switch, new, table.put_action(row, *absent_or_purged(table))
        )
        return self._item(row) if is_stored else None

    def newest(self, after: str, limit: int) -> tuple[list[JobItem], str | None]:
        index = "owner" if self._bound_to else "listing"
        listed = self._table.listed(index, [_partition(self._bound_to)], after, limit, descending=True)
        return self._shown(listed.rows), listed.cursor


def _partition(tenant: TenantRef | None) -> str:
    return f"jobs#{tenant.uid}" if tenant else "jobs"
