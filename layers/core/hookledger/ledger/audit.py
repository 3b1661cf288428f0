"""The audit log."""

import itertools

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

    def newest(self, start: str, limit: int) -> list[tuple[str, AuditEntry]]:
        """Each with its position, from `start` on."""
        rows: list[Row] = []
        for number in range(SHARDS):
            values = {"pk": f"audit#{number}", "start": start or ABOVE_ALL}
            rows += self._table.query("pk = :pk AND sk <= :start", values, limit=limit, descending=True)
        rows.sort(key=lambda row: row["sk"], reverse=True)
        return [(row["sk"], msgspec.json.decode(row["doc"], type=AuditEntry)) for row in rows[:limit]]


def _key(position: str) -> Row:
    return {"pk": f"audit#{shard(position.rpartition(SEPARATOR)[2], SHARDS)}", "sk": position}
