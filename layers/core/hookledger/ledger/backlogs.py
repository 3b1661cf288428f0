"""Backlogs, and their entries.

    pk             sk                                for an entry that is
    backlog#UID    backlog                           (the work item)
    entries#UID    0␟AT␟VERSION␟MAILING␟ROUND        changed
    entries#UID    1␟DUE_AT␟VERSION␟MAILING␟ROUND    first
    entries#UID    2␟AT␟VERSION␟MAILING␟ROUND        later
    entries#UID    3␟KEY␟VERSION␟MAILING␟ROUND       behind

One query therefore gives the entries in the order in which they are to be sent.
"""

from collections.abc import Iterable
from typing import get_args

import msgspec
from msgspec.structs import replace

from hookledger.ledger import format_2
from hookledger.ledger.schema import SEPARATOR, TTL_ATTRIBUTE
from hookledger.ledger.table import ABOVE_ALL, Row, expiry, sortable, to_json
from hookledger.ledger.work import BACKLOG_PARTITIONS, ItemContent, Store, scheduled
from hookledger.model.backlog import Backlog, BacklogItem, BacklogProgress, Entry, Line, StoredFlow, quiet_of
from hookledger.model.identity import key_and_version
from hookledger.model.instructions import Instruction
from hookledger.model.times import DAY
from hookledger.model.work import Schedule, WorkRef

EMPTY_KEPT_MS = 7 * DAY
_LINES = {line: str(number) for number, line in enumerate(get_args(Line))}
_decode = msgspec.json.Decoder(Entry).decode


def position(entry: Entry) -> str:
    key, version = key_and_version(entry.mailing.run) if entry.mailing.run else ("", 0)
    place = key if entry.line == "behind" else sortable(entry.at)
    return SEPARATOR.join([_LINES[entry.line], place, f"{version:016d}", entry.mailing.id, str(entry.round)])


def _key(uid: str, entry: Entry) -> Row:
    return {"pk": f"entries#{uid}", "sk": position(entry)}


class Backlogs(Store[Backlog, BacklogProgress]):
    kind, doc_type, progress_type = "backlog", Backlog, BacklogProgress
    progress_outlasts_changes = True  # a new entry changes nothing of what the owner has learned

    def _filed(self, ref: WorkRef, doc: Backlog, progress: BacklogProgress, schedule: Schedule | None) -> Row:
        ttl = {TTL_ATTRIBUTE: None} if schedule else expiry(self._table.clock.now() + EMPTY_KEPT_MS)
        return scheduled(ref, schedule) | ttl | {"recipients": None if progress.is_behind else 1}

    def must_be_told(self, item: BacklogItem) -> bool:
        return quiet_of(item) is not None

    def create_if_absent(
        self, work_id: str, content: ItemContent[Backlog, BacklogProgress], schedule: Schedule | None
    ) -> BacklogItem | None:
        progress = BacklogProgress(StoredFlow(free_at=format_2.rate_limit_free_at(self._table, work_id)))
        return super().create_if_absent(work_id, replace(content, progress=progress), schedule)

    def instruct_if_unchanged(
        self,
        item: BacklogItem,
        doc: Backlog,
        instruction: Instruction,
        schedule: Schedule,
        body: bytes | None = None,
    ) -> BacklogItem | None:
        """A catch-up replaces an earlier one with its cause, which a busy backlog may never commit."""
        cause = getattr(instruction, "cause", None)
        kept = tuple(one for one in item.instructions if getattr(one, "cause", None) != cause)
        return super().instruct_if_unchanged(
            replace(item, instructions=kept), doc, instruction, schedule, body
        )

    def waking_between(self, since: int, until: int, limit: int) -> list[tuple[str, int]]:
        """The id and `wake_at` of each. The index lags, and still has those that have been claimed."""

        def read(partition: str) -> list[Row]:
            condition = "wake_pk = :shard AND wake_at BETWEEN :since AND :until"
            values = {"shard": partition, "since": since, "until": until}
            return self._table.query(condition, values, index="wake", limit=limit, descending=True)

        keys = (key for page in self._table.each(read, BACKLOG_PARTITIONS) for key in page)
        return [(key["pk"].partition("#")[2], key["wake_at"]) for key in keys]

    def put_entries(self, entries: Iterable[tuple[str, Entry]], until: int) -> None:
        """Takes each with its subscriber's uid."""
        rows = {
            (uid, position(one)): {**_key(uid, one), "doc": to_json(one), **expiry(one.purge_at)}
            for uid, one in entries
        }
        self._table.write_many(list(rows.values()), until=until)

    def remove_entries(self, entries: Iterable[tuple[str, Entry]], until: int) -> None:
        keys = {(uid, position(one)): _key(uid, one) for uid, one in entries}
        self._table.write_many([], list(keys.values()), until=until)

    def head(self, uid: str, limit: int) -> list[Entry]:
        """The first entries, of all but those that are behind another."""
        return self._between(uid, _LINES["changed"], _LINES["behind"], limit)

    def later(self, uid: str, after: str, limit: int) -> list[Entry]:
        """Those after this `position`, or else from the soonest."""
        return self._between(uid, after + SEPARATOR if after else _LINES["later"], _LINES["behind"], limit)

    def behind(self, uid: str, key: str | None = None, limit: int = 1) -> list[Entry]:
        """The lowest versions of this key, or of any."""
        prefix = _LINES["behind"] + SEPARATOR + (key + SEPARATOR if key else "")
        return self._between(uid, prefix, prefix + ABOVE_ALL, limit)

    def _between(self, uid: str, first: str, last: str, limit: int) -> list[Entry]:
        values = {"pk": f"entries#{uid}", "first": first, "last": last}
        rows = self._table.query("pk = :pk AND sk BETWEEN :first AND :last", values, limit=limit)
        return [_decode(row["doc"]) for row in rows]
