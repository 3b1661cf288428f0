"""Runs, their payloads and their chunks."""

import bisect
import functools
from collections.abc import Sequence

from hookledger.ledger.schema import SEPARATOR
from hookledger.ledger.table import LISTING_SHARDS, Row, expiry, shard, sortable
from hookledger.ledger.work import RUNNING, ItemContent, Store, key_of, listed_as_running, scheduled
from hookledger.model.run import Chunk, ChunkItem, ChunkSummary, Plan, Run, RunItem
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

    def _filed(self, ref: WorkRef, doc: Run, progress: Plan, schedule: Schedule | None) -> Row:
        if not doc.is_indexed:
            filed_as = UNINDEXED
        elif doc.is_scheduled(progress, self._table.clock.now()):
            filed_as = SCHEDULED
        else:
            filed_as = RUNNING if schedule else PLANNED
        listing_shard = shard(doc.id, LISTING_SHARDS)
        return scheduled(ref, schedule, is_unlisted=filed_as == SCHEDULED) | {
            "listing_pk": f"{filed_as}#{listing_shard}",
            "owner_pk": topic_partition(doc.topic, listing_shard),
            "subject_pk": key_partition(doc.key),
            "sort_key": sort_key(doc),
        }

    def put_payloads(self, bodies: Sequence[tuple[Run, bytes]]) -> None:
        """A payload has an item of its own, as an update is billed on the size of the whole item."""
        self._table.write_many(
            [{**_payload_key(run), "body": body, **expiry(run.policy.purge_at)} for run, body in bodies]
        )

    def payloads(self, runs: Sequence[Run]) -> dict[str, bytes]:
        """By the run's uid."""
        rows = self._table.get_many([_payload_key(run) for run in runs])
        return {row["pk"].partition("#")[2]: row["body"] for row in rows}

    def other_versions(self, run: Run, *, newer: bool, limit: int) -> list[RunItem]:
        """Runs of the same topic and key, the highest version first. Shadow runs are kept apart."""
        condition = f"pk = :pk AND sk {'>' if newer else '<'} :sk"
        rows = self._table.query(condition, key_of(WorkRef("run", run.id)), limit=limit, descending=True)
        return [self._item(row) for row in rows]


def _payload_key(run: Run) -> Row:
    return {"pk": f"payload#{run.uid}", "sk": "payload"}


class Chunks(Store[Chunk, ChunkSummary]):
    kind, doc_type, progress_type = "chunk", Chunk, ChunkSummary

    def _filed(self, ref: WorkRef, doc: Chunk, progress: ChunkSummary, schedule: Schedule | None) -> Row:
        return scheduled(ref, schedule) | (listed_as_running(ref) if schedule else {"listing_pk": None})

    def create_dormant_if_absent(self, chunk: Chunk, purge_at: int) -> ChunkItem | None:
        return self._create_chunk(chunk, purge_at, {"dormant": 1})

    def create_unlisted_if_absent(self, chunk: Chunk, purge_at: int, schedule: Schedule) -> ChunkItem | None:
        """For a small run's one chunk, which is open from the start."""
        ref = WorkRef(self.kind, chunk.mailing.id)
        return self._create_chunk(chunk, purge_at, scheduled(ref, schedule, is_unlisted=True))

    def _create_chunk(self, chunk: Chunk, purge_at: int, attributes: Row) -> ChunkItem | None:
        ref = WorkRef(self.kind, chunk.mailing.id)
        row = self._fresh(ref, ItemContent(chunk, ChunkSummary.untried(chunk.size), purge_at), None)
        if chunk.run_created_at is not None:
            row["sort_key"] = _sort_key(chunk.run_created_at, chunk.run_id, chunk.run_uid)
        if chunk.members:
            row["recipients"] = chunk.size
        return self._create(ref, row | attributes)

    def open_if_dormant(self, chunk_id: str, schedule: Schedule) -> ChunkItem | None:
        ref = WorkRef(self.kind, chunk_id)
        changes = {**scheduled(ref, schedule), **listed_as_running(ref), "dormant": None}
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
