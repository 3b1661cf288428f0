"""Lanes that have come to the end of a plan that was still growing.

pk               sk
lanes#RUN_UID    NUMBER    of the chunk that the lane waits for
"""

from hookledger.ledger.table import Table, expiry, sortable
from hookledger.model.run import Run


class Lanes:
    def __init__(self, table: Table) -> None:
        self._table = table

    def note_waiting(self, run: Run, number: int) -> None:
        self._table.write_many(
            [{"pk": _partition(run), "sk": sortable(number), **expiry(run.policy.purge_at)}]
        )

    def waiting(self, run: Run, start: int, stop: int) -> list[int]:
        """The chunks from `start` and before `stop` that a lane has waited for."""
        if start >= stop:
            return []
        values = {"pk": _partition(run), "first": sortable(start), "last": sortable(stop - 1)}
        return [
            int(row["sk"]) for row in self._table.query("pk = :pk AND sk BETWEEN :first AND :last", values)
        ]


def _partition(run: Run) -> str:
    return f"lanes#{run.uid}"
