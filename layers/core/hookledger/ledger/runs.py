"""Runs and their chunks."""

import bisect
import functools
from collections.abc import Sequence

from hookledger.ledger.schema import SEPARATOR
from hookledger.ledger.table import LISTING_SHARDS, Row, expiry, shard, sortable
from hookledger.ledger.work import RUNNING, ItemContent, Store, key_of, listed_as, scheduled
from hookledger.model.policy import FINDABLE_MS
from hookledger.model.run import Chunk, ChunkItem, ChunkSummary, Plan, Run, RunItem
from hookledger.model.tenant import TenantRef
from hookledger.model.work import Schedule, WorkRef

# With `RUNNING`, where a run can be filed. The first release filed all of its runs under the last.
SCHEDULED, PLANNED, UNINDEXED = "runs#scheduled", "runs#planned", "runs"


def sort_key(run: Run) -> str:
    if not run.is_indexed:
        return sortable(run.created_at) + SEPARATOR + run.id
    return _sort_key(run.created_at, run.id, run.uid)


def _sort_key(created_at: int, run_id: str, run_uid: str) -> str:
    """The uid keeps apart the chunk of a request that lost a race to publish, in the same millisecond."""
    return SEPARATOR.join([sortable(created_at), run_id, run_uid[:8]])


def topic_partition(topic: str, listing_shard: int) -> str:
    return f"topic#{listing_shard}#{topic}"


def key_partition(key: str) -> str:
    return f"key#{key}"


class Runs(Store[Run, Plan]):
    kind, doc_type, progress_type = "run", Run, Plan

    def _concerns(self, doc: Run, tenant: TenantRef) -> bool:
        return doc.tenant == tenant or doc.broadcast

    def _filed(self, ref: WorkRef, doc: Run, progress: Plan, schedule: Schedule | None) -> Row:
        if not doc.is_indexed:
            filed_as = UNINDEXED
        elif doc.is_scheduled(progress, self._table.clock.now()):
            filed_as = SCHEDULED
        else:
            filed_as = RUNNING if schedule else PLANNED
        row = scheduled(ref, schedule, is_unlisted=filed_as == SCHEDULED) | {
            "owner_pk": topic_partition(doc.topic, shard(doc.id, LISTING_SHARDS)),
            "subject_pk": key_partition(doc.key),
            "sort_key": sort_key(doc),
            "tenant_uid": doc.tenant_uid,
        }
        # A tenant's list takes the place of the topic's, as a fourth index entry would cost a write unit.
        return row | listed_as(filed_as, ref, doc.tenant_uid)

    def other_versions(self, run: Run, *, newer: bool, limit: int) -> list[RunItem]:
        """Runs of the same topic and key, the highest version first. Shadow runs are kept apart."""
        condition = f"pk = :pk AND sk {'>' if newer else '<'} :sk"
        rows = self._table.query(condition, key_of(WorkRef("run", run.id)), limit=limit, descending=True)
        return [self._item(row) for row in rows]

    def note_copy(self, copy: Run) -> None:
        row = {"pk": f"copies#{copy.original.uid}", "sk": copy.uid}
        self._table.write_many([row | expiry(copy.policy.purge_at + FINDABLE_MS)])

    def copies(self, run_uid: str, start: str, limit: int) -> list[str]:
        """Their uids, from `start` on. A request that died can have noted one that was never stored."""
        values = {"pk": f"copies#{run_uid}", "start": start or SEPARATOR}
        return [row["sk"] for row in self._table.query("pk = :pk AND sk >= :start", values, limit=limit)]


class Chunks(Store[Chunk, ChunkSummary]):
    kind, doc_type, progress_type = "chunk", Chunk, ChunkSummary
    progress_outlasts_changes = True  # so a stream of redrives cannot keep its counts out of date

    def _concerns(self, doc: Chunk, tenant: TenantRef) -> bool:
        return doc.tenant_uid in (None, tenant.uid)  # only its run says whether it is of a broadcast

    def _filed(self, ref: WorkRef, doc: Chunk, progress: ChunkSummary, schedule: Schedule | None) -> Row:
        return scheduled(ref, schedule) | listed_as(RUNNING if schedule else None, ref, doc.tenant_uid)

    def create_dormant_if_absent(self, chunk: Chunk, purge_at: int) -> ChunkItem | None:
        return self._create_chunk(chunk, purge_at, {"dormant": 1})

    def create_unlisted(self, chunk: Chunk, purge_at: int, schedule: Schedule) -> ChunkItem:
        """For a small run's one chunk, which is open from the start."""
        ref = WorkRef(self.kind, chunk.mailing.id)
        return self._or_existing(
            ref.id, self._create_chunk(chunk, purge_at, scheduled(ref, schedule, is_unlisted=True))
        )

    def _create_chunk(self, chunk: Chunk, purge_at: int, attributes: Row) -> ChunkItem | None:
        ref = WorkRef(self.kind, chunk.mailing.id)
        row = self._fresh(ref, ItemContent(chunk, ChunkSummary.untried(chunk.size), purge_at), None)
        if chunk.run_created_at is not None:
            row["sort_key"] = _sort_key(chunk.run_created_at, chunk.run_id, chunk.run_uid)
        row["tenant_uid"] = chunk.tenant_uid
        if chunk.members:
            row["recipients"] = chunk.size
        return self._create(ref, row | attributes)

    def open_if_dormant(
        self, chunk_id: str, schedule: Schedule, tenant_uid: str | None = None
    ) -> ChunkItem | None:
        ref = WorkRef(self.kind, chunk_id)
        changes = {**scheduled(ref, schedule), **listed_as(RUNNING, ref, tenant_uid), "dormant": None}
        return self._applied(self._table.update(key_of(ref), changes, "attribute_exists(dormant)"))

    def of(self, run: RunItem, start: int = 0, limit: int | None = None) -> list[ChunkItem]:
        """In order. Any beyond the plan's count were left by a planner that lost its lease."""
        stop = min(run.progress.chunks, start + limit) if limit else run.progress.chunks
        if start >= stop:
            return []
        first, last = (key_of(WorkRef("chunk", run.doc.chunk_id(n))) for n in (start, stop - 1))
        values = {"pk": first["pk"], "first": first["sk"], "last": last["sk"]}
        return [
            self._item(row) for row in self._table.query("pk = :pk AND sk BETWEEN :first AND :last", values)
        ]

    def covering_each(
        self, runs: Sequence[RunItem], first: str, last: str
    ) -> list[tuple[RunItem, ChunkItem]]:
        """As `covering`, in the order of the runs. Those that have one chunk are read together."""
        only = self.get_many([run.doc.chunk_id(0) for run in runs if run.progress.chunks == 1])
        by_run = {one.doc.run_uid: [one] for one in only if one.doc.first <= last and first <= one.doc.last}
        by_run |= {run.doc.uid: self.covering(run, first, last) for run in runs if run.progress.chunks > 1}
        return [(run, chunk) for run in runs for chunk in by_run.get(run.doc.uid, ())]

    def covering(self, run: RunItem, first: str, last: str) -> list[ChunkItem]:
        """The chunks whose id ranges meet this one. Rosters are disjoint ranges, so bisection finds them."""
        chunk = functools.cache(lambda number: self.get(run.doc.chunk_id(number)))
        numbers = range(run.progress.chunks)

        def last_id(number: int) -> str:
            item = chunk(number)
            return item.doc.last if item else ""

        start = bisect.bisect_left(numbers, first, key=last_id)
        found = []
        for number in numbers[start:]:
            item = chunk(number)
            if item is None or item.doc.first > last:
                break
            found.append(item)
            if item.doc.last >= last:
                break
        return found
