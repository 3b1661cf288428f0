"""Erasing what receivers replied. Each record stays, with its time and status, so counts still add up."""

import itertools
from collections.abc import Collection, Sequence

from hookledger.ledger import packs, records, small_runs
from hookledger.ledger.deliveries import Deliveries
from hookledger.ledger.logs import Logs
from hookledger.ledger.schema import SEPARATOR
from hookledger.ledger.table import ABOVE_ALL, Row, Table
from hookledger.ledger.work import key_of
from hookledger.model.delivery import MailingRef
from hookledger.model.subscriber import FormerSubscriber
from hookledger.model.work import WorkRef

PAGE_RECORDS, PAGE_POINTERS = 500, 25


class Replies:
    """Each method erases one page, and gives the cursor of the next. It can be repeated."""

    def __init__(self, table: Table) -> None:
        self._table = table

    def erase_from_log(self, former: FormerSubscriber, after: str) -> str | None:
        listed = Logs(self._table).rows(former.uid, after, PAGE_RECORDS, newest_first=False)
        self._erase_from_records([row for row in listed.rows if small_runs.ACCEPTANCE not in row])
        self._table.each(
            self._erase_from_small_run, [row for row in listed.rows if small_runs.ACCEPTANCE in row]
        )
        return listed.cursor

    def erase_from_packs(self, former: FormerSubscriber, below: str) -> str | None:
        logs, deliveries = Logs(self._table), Deliveries(self._table)
        pointers = list(itertools.islice(logs.pointers(former.spans, below or ABOVE_ALL), PAGE_POINTERS))
        for pointer in {pointer.run_uid: pointer for pointer in pointers}.values():
            if chunk := logs.chunk_covering(former.id, pointer):
                rows = deliveries.rows(chunk, subscriber="")
                roster = next(
                    (records.read_roster(row).members for row in rows if records.is_roster(row)), {}
                )
                is_member = roster.get(former.id) == former.uid
                if is_member and not self._erase_from_packs(rows, [list(roster).index(former.id)]):
                    return below
        return pointers[-1].position if len(pointers) == PAGE_POINTERS else None

    def erase_from_mailing(self, mailing: MailingRef, after: str) -> str | None:
        """Everyone's."""
        if mailing.run and mailing.chunk_work_id == mailing.run:
            row = self._table.get(key_of(WorkRef("run", mailing.run)))
            if row and small_runs.ACCEPTANCE in row and small_runs.read_chunk(row).mailing == mailing:
                self._erase_from_small_run(row)
        partition = records.partition(mailing)
        start = {"pk": partition, "sk": after} if after else None
        rows = self._table.query("pk = :pk", {"pk": partition}, limit=PAGE_RECORDS, after=start)
        self._erase_from_records([row for row in rows if not row["sk"].startswith(SEPARATOR)])
        if not self._erase_from_packs(rows, positions=None):
            return after
        return rows[-1]["sk"] if len(rows) == PAGE_RECORDS else None

    def _erase_from_records(self, rows: Sequence[Row]) -> None:
        self._table.write_many([erased for row in rows if (erased := records.without_reply(row))])

    def _erase_from_small_run(self, row: Row) -> None:
        if erased := small_runs.without_excerpt(row):
            key, name = {"pk": row["pk"], "sk": row["sk"]}, small_runs.ACCEPTANCE
            self._table.update(key, {name: erased}, f"{name} = :seen", {"seen": row[name]})

    def _erase_from_packs(self, rows: Sequence[Row], positions: Collection[int] | None) -> bool:
        """False if another erasure changed one of the packs first. To overwrite it would undo that one."""
        return all(
            self._table.put(erased, "body = :seen", {"seen": row["body"]}).applied
            for row in filter(packs.is_pack, rows)
            if (erased := packs.without_excerpts(row, positions))
        )
