"""A subscriber's log: its attempts, and its skips that can be redriven, in order of time. It can lag.

A record with an item of its own has an entry in the log's index. A packed acceptance has none, and is found
as the log is read: from the subscriber's memberships to their pointers, from each pointer's run to the
subscriber's chunk, and from that to its packs.
"""

import heapq
import itertools
from collections.abc import Iterator
from operator import attrgetter

from msgspec import Struct

from hookledger.ledger import packs, records
from hookledger.ledger.deliveries import Deliveries, Packed
from hookledger.ledger.schema import SEPARATOR
from hookledger.ledger.table import Row, Table, sortable
from hookledger.model.delivery import MailingRef, Record
from hookledger.model.memberships import Span
from hookledger.model.subscriber import Subscriber
from hookledger.model.times import MINUTE, SECOND

# An attempt can lie outside its span by as long as an API request and a worker take together.
SPAN_SLACK_MS = 10 * MINUTE
PAGE_POINTERS = 200
# What one page may read. It is then short, and has a cursor.
MOST_POINTERS, MOST_RUNS = 10_000, 200
CHUNKS_KEPT = 32


class LogEntry(Struct, frozen=True):
    mailing: MailingRef
    record: Record
    position: str


class LogPage(Struct, frozen=True):
    entries: list[LogEntry]
    next_cursor: str | None


class Logs:
    """For one use, as it keeps what it has read: the subscribers of one chunk have the same packs."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._first_pointers: dict[str, list[Row]] = {}  # by partition
        self._chunks: dict[str, tuple[MailingRef, Packed]] = {}  # the last that was read of each run

    def unpacked(self, subscriber_uid: str, after: str, limit: int, *, newest_first: bool) -> LogPage:
        """All but the packed acceptances."""
        partitions = [records.log_partition(subscriber_uid)]
        listed = self._table.listed("listing", partitions, after, limit, descending=newest_first)
        return LogPage(
            [LogEntry(*records.read_record(row), row["sort_key"]) for row in listed.rows], listed.cursor
        )

    def newest(self, subscriber: Subscriber, after: str, limit: int, *, since: int = 0) -> LogPage:
        """The entries from `since` on."""
        unpacked = self.unpacked(subscriber.uid, after, limit, newest_first=True)
        start = sortable(since)
        entries, floor = unpacked.entries, max(unpacked.next_cursor or "", start)  # below it, some are unread

        looked_at, pointers_read = set[str](), 0
        streams = [self._pointers(span, after) for span in subscriber.spans()]
        for second_at, pointers in itertools.groupby(
            heapq.merge(*streams, reverse=True), attrgetter("second_at")
        ):
            unread_below = sortable(second_at + SECOND)
            if unread_below <= floor:
                break
            is_full = sum(entry.position >= unread_below for entry in entries) >= limit
            if is_full or len(looked_at) >= MOST_RUNS or pointers_read >= MOST_POINTERS:
                floor = unread_below
                break
            for pointer in pointers:
                pointers_read += 1
                if pointer.run_uid not in looked_at:
                    looked_at.add(pointer.run_uid)
                    entry = self._acceptance(subscriber, pointer)
                    if entry and (not after or entry.position < after):
                        entries.append(entry)

        # A worker that stalled can have given a packed acceptance an item too.
        by_mailing = {
            (entry.mailing, entry.record.kind == "accepted" or entry.position): entry for entry in entries
        }
        found = sorted(
            (one for one in by_mailing.values() if one.position >= floor),
            key=attrgetter("position"),
            reverse=True,
        )
        if len(found) > limit:
            return LogPage(found[:limit], found[limit - 1].position)
        return LogPage(found, floor if floor > start else None)

    def _pointers(self, span: Span, after: str) -> Iterator[packs.Pointer]:
        """Of the seconds that begin before the cursor, from the latest."""
        partition = packs.pointer_partition(span.membership)
        below = sortable(span.until + SPAN_SLACK_MS) if span.until else ""
        if after:
            at, is_within_millisecond, _ = after.partition(SEPARATOR)
            below = min(below or "~", sortable(int(at) + bool(is_within_millisecond)))
        while True:
            rows = self._pointer_rows(partition, below)
            for pointer in map(packs.read_pointer, rows):
                if pointer.second_at < span.since - SPAN_SLACK_MS:
                    return
                yield pointer
            if len(rows) < PAGE_POINTERS:
                return
            below = rows[-1]["sk"]

    def _pointer_rows(self, partition: str, below: str) -> list[Row]:
        if below:
            values = {"pk": partition, "below": below}
            return self._table.query("pk = :pk AND sk < :below", values, limit=PAGE_POINTERS, descending=True)
        if partition not in self._first_pointers:
            self._first_pointers[partition] = self._table.query(
                "pk = :pk", {"pk": partition}, limit=PAGE_POINTERS, descending=True
            )
        return self._first_pointers[partition]

    def _acceptance(self, subscriber: Subscriber, pointer: packs.Pointer) -> LogEntry | None:
        kept = self._chunks.get(pointer.run_uid)
        if kept is None or subscriber.id not in kept[1].uids:
            values = {"run": records.roster_partition(pointer.run_uid), "id": subscriber.id}
            rosters = self._table.query(
                "listing_pk = :run AND sort_key >= :id", values, index="listing", limit=1
            )
            if not rosters:
                return None
            chunk = MailingRef(rosters[0]["pk"].partition("#")[2], run=pointer.run_id)
            kept = chunk, Deliveries(self._table).packed(chunk)
            if len(self._chunks) < CHUNKS_KEPT or pointer.run_uid in self._chunks:
                self._chunks[pointer.run_uid] = kept
        chunk, packed = kept
        record = packed.by(subscriber.id, subscriber.uid)
        return LogEntry(chunk, record, records.log_position(chunk, record)) if record else None
