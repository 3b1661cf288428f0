"""The audit log."""

import heapq
import itertools
from collections.abc import Iterator
from operator import itemgetter

import msgspec

from hookledger.ledger.schema import SEPARATOR
from hookledger.ledger.table import ABOVE_ALL, Row, Table, expiry, shard, sortable, to_json
from hookledger.model.audit import AuditEntry

SHARDS = 8  # an entry is written twice, so these take 4,000 changes a second
_sequence = itertools.count()  # orders the entries that one process makes in one millisecond


class AuditLog:
    def __init__(self, table: Table) -> None:
        self._table = table

    def new_position(self, at: int) -> str:
        return SEPARATOR.join([sortable(at), sortable(next(_sequence)), self._table.token()])

    def put(self, position: str, entry: AuditEntry, purge_at: int) -> None:
        self._table.write_many([{**_key(position), "doc": to_json(entry), **expiry(purge_at)}])

    def remove(self, position: str) -> None:
        self._table.write_many([], [_key(position)])

    def newest(self, start: str, expected: int) -> Iterator[tuple[str, AuditEntry]]:
        """Each with its position, from `start` on.

        One entry can have enough targets to fill a page, so a shard gives only its first until that is taken.
        """

        def read(number: int, limit: int, after: Row | None = None) -> list[Row]:
            values = {"pk": f"audit#{number}", "start": start or ABOVE_ALL}
            condition = "pk = :pk AND sk <= :start"
            return self._table.query(condition, values, limit=limit, after=after, descending=True)

        def rows_of(number: int, rows: list[Row]) -> Iterator[Row]:
            limit = 1
            while len(rows) == limit:
                yield from rows
                limit = 2 * expected // SHARDS + 2
                rows = read(number, limit, _key(rows[-1]["sk"]))
            yield from rows

        heads = self._table.each(lambda number: read(number, 1), range(SHARDS))
        shards = itertools.starmap(rows_of, enumerate(heads))
        for row in heapq.merge(*shards, key=itemgetter("sk"), reverse=True):
            yield row["sk"], msgspec.json.decode(row["doc"], type=AuditEntry)


def _key(position: str) -> Row:
    return {"pk": f"audit#{shard(position.rpartition(SEPARATOR)[2], SHARDS)}", "sk": position}
