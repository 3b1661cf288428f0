"""The audit log."""

import heapq
import itertools
from collections.abc import Iterable, Iterator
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

    def newest(
        self, start: str, expected: int, *, until: int | None = None
    ) -> Iterator[tuple[str, AuditEntry]]:
        """Each with its position, from `start` on, and from before `until`.

        One entry can have enough targets to fill a page. So each shard's first is read, and nothing is read
        below the floor at which those have over `expected` targets until all above it is taken.
        """
        start = start or (ABOVE_ALL if until is None else sortable(until))

        def read(number: int, limit: int, after: str = "", floor: str = "") -> list[Row]:
            values = {"pk": f"audit#{number}", "floor": floor or SEPARATOR, "start": start}
            key = {"pk": values["pk"], "sk": after} if after else None
            condition = "pk = :pk AND sk BETWEEN :floor AND :start"
            return self._table.query(condition, values, limit=limit, after=key, descending=True)

        def between(number: int, after: str, floor: str) -> Iterator[Row]:
            limit = 2 * expected // SHARDS + 2
            while len(rows := read(number, limit, after, floor)) == limit:
                yield from rows
                after = rows[-1]["sk"]
            yield from rows

        firsts = self._table.each(lambda number: read(number, 1), range(SHARDS))
        heads = {number: rows[0] for number, rows in enumerate(firsts) if rows}
        floor = _filled_at([row for row in heads.values() if row["sk"] != start], expected)
        yield from _merged(
            itertools.chain([row], between(number, row["sk"], floor))
            for number, row in heads.items()
            if row["sk"] >= floor
        )
        if floor:
            yield from _merged(between(number, floor, "") for number in heads)


def _merged(shards: Iterable[Iterable[Row]]) -> Iterator[tuple[str, AuditEntry]]:
    for row in heapq.merge(*shards, key=itemgetter("sk"), reverse=True):
        yield row["sk"], msgspec.json.decode(row["doc"], type=AuditEntry)


def _filled_at(rows: Iterable[Row], targets: int) -> str:
    """The latest position from which these have more than that many targets. Empty if they have not."""
    for position, entry in _merged([row] for row in rows):
        targets -= len(entry.targets) or 1
        if targets < 0:
            return position
    return ""


def _key(position: str) -> Row:
    return {"pk": f"audit#{shard(position.rpartition(SEPARATOR)[2], SHARDS)}", "sk": position}
