"""Runs, their payloads and their chunks."""

import bisect
import functools

from hookledger.ledger.schema import SEPARATOR
from hookledger.ledger.table import LISTING_SHARDS, Row, expiry, shard, sortable
from hookledger.ledger.work import Store, key_of
from hookledger.model.run import Chunk, ChunkItem, ChunkSummary, Plan, Run, RunItem
from hookledger.model.work import WorkRef


class Runs(Store[Run, Plan]):
    kind, doc_type, progress_type = "run", Run, Plan

    def _indexed(self, doc: Run, progress: Plan) -> Row:
        listing_shard = shard(doc.id, LISTING_SHARDS)
        return {
            "listing_pk": f"runs#{listing_shard}",
            "owner_pk": f"topic#{listing_shard}#{doc.topic}",
            "subject_pk": f"key#{doc.key}",
            "sort_key": sortable(doc.created_at) + SEPARATOR + doc.id,
        }

    def put_payload(self, run: Run, body: bytes) -> None:
        """The payload has an item of its own, as an update is billed on the size of the whole item."""
        self._table.write_many([{**_payload_key(run), "body": body, **expiry(run.policy.purge_at)}])

    def payload(self, run: Run) -> bytes | None:
        row = self._table.get(_payload_key(run))
        return row["body"] if row else None

    def newest(
        self, topic: str | None, key: str | None, after: str, limit: int
    ) -> tuple[list[RunItem], str | None]:
        """By key if one is given, else by topic if one is given."""
        shards = range(LISTING_SHARDS)
        if key is not None:
            index, partitions = "subject", [f"key#{key}"]
        elif topic is not None:
            index, partitions = "owner", [f"topic#{n}#{topic}" for n in shards]
        else:
            index, partitions = "listing", [f"runs#{n}" for n in shards]
        listed = self._table.listed(index, partitions, after, limit, descending=True)
        return [self._item(row) for row in listed.rows], listed.cursor

    def other_versions(self, run: Run, *, newer: bool, limit: int) -> list[RunItem]:
        """Runs of the same topic and key, the highest version first. Shadow runs are kept apart."""
        condition = f"pk = :pk AND sk {'>' if newer else '<'} :sk"
        rows = self._table.query(condition, key_of(WorkRef("run", run.id)), limit=limit, descending=True)
        return [self._item(row) for row in rows]


def _payload_key(run: Run) -> Row:
    return {"pk": f"payload#{run.uid}", "sk": "payload"}


class Chunks(Store[Chunk, ChunkSummary]):
    kind, doc_type, progress_type = "chunk", Chunk, ChunkSummary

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
