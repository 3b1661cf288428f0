"""The one way to deliveries: their states, their acceptances, and each subscriber's log and backlog.

Callers never see an item or a key, so the layout in `records.py` can change without them.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from hookledger.ledger import records
from hookledger.ledger.table import Row, Table, sortable
from hookledger.model.delivery import Delivery, MailingRef, Record, fold
from hookledger.model.policy import DeliveryPolicy
from hookledger.model.run import Roster
from hookledger.model.states import State


class NewRecord(Struct, frozen=True):
    """A record, with what the ledger needs to file it."""

    mailing: MailingRef
    subscriber_uid: str
    purge_at: int
    record: Record


class Mark(Struct, frozen=True):
    """A change to a subscriber's outstanding deliveries."""

    mailing: MailingRef
    subscriber_uid: str
    policy: DeliveryPolicy
    state: State | None  # None: it is no longer outstanding


class Marker(Struct, frozen=True):
    """Every outstanding delivery has one. After a crash, one can be left over or have an old state."""

    mailing: MailingRef
    state: State
    position: str


class Member(Struct, frozen=True):
    """A subscriber on a chunk's roster, and its delivery."""

    id: str
    uid: str
    delivery: Delivery


class LogEntry(Struct, frozen=True):
    mailing: MailingRef
    record: Record


class LogPage(Struct, frozen=True):
    entries: list[LogEntry]
    next_cursor: str | None


class Deliveries:
    def __init__(self, table: Table) -> None:
        self._table = table

    def put_roster_if_absent(self, chunk: MailingRef, roster: Roster, purge_at: int) -> bool:
        return self._table.put(
            records.roster_row(chunk, roster, purge_at), "attribute_not_exists(pk)"
        ).applied

    def roster(self, chunk: MailingRef) -> Roster | None:
        row = self._table.get(records.roster_key(chunk))
        return records.read_roster(row) if row else None

    def of_chunk(self, chunk: MailingRef) -> list[Member]:
        """In order of id. A roster is never empty, so an empty list means that TTL has deleted it."""
        uids: dict[str, str] = {}
        by_subscriber = defaultdict(list)
        values = {"pk": records.partition(chunk)}
        for row in self._table.query("pk = :pk", values, attributes=("pk", "sk", "doc", "body")):
            if records.is_roster(row):
                uids = records.read_roster(row).members
            else:
                _, record = records.read_record(row)
                by_subscriber[record.subscriber].append(record)
        return [Member(one, uid, fold(by_subscriber.get(one, ()))) for one, uid in uids.items()]

    def get(self, mailing: MailingRef, subscriber: str) -> Delivery:
        """A delivery that has no records is pending. This does not look at the roster."""
        values = {"pk": records.partition(mailing), "prefix": records.prefix(subscriber)}
        rows = self._table.query("pk = :pk AND begins_with(sk, :prefix)", values)
        return fold([records.read_record(row)[1] for row in rows])

    def accepted_among(self, mailing: MailingRef, uids: Mapping[str, str]) -> set[str]:
        """Takes uids by id, and gives ids. What another subscriber with the same id accepted is left out."""
        accepted = set()
        for row in self._table.get_many([records.acceptance_key(mailing, one) for one in uids]):
            _, record = records.read_record(row)
            if row["listing_pk"] == records.log_partition(uids[record.subscriber]):
                accepted.add(record.subscriber)
        return accepted

    def log(self, subscriber_uid: str, after: str, limit: int, *, newest_first: bool) -> LogPage:
        """One subscriber's attempts, and its skips that can be redriven, in order of time. It can lag."""
        partitions = [records.log_partition(subscriber_uid)]
        listed = self._table.listed("listing", partitions, after, limit, descending=newest_first)
        return LogPage([LogEntry(*records.read_record(row)) for row in listed.rows], listed.cursor)

    def accepted_of(self, subscriber: str, mailings: Sequence[MailingRef]) -> set[MailingRef]:
        rows = self._table.get_many([records.acceptance_key(one, subscriber) for one in mailings], ["doc"])
        return {records.read_record(row)[0] for row in rows}

    def markers(
        self, subscriber_uid: str, after: str, limit: int, *, since: int = 0, newest_first: bool = False
    ) -> list[Marker]:
        """A subscriber's outstanding deliveries that were due at or after `since`, in order of due time."""
        values = {"pk": records.marker_partition(subscriber_uid), "since": sortable(since)}
        start = {"pk": values["pk"], "sk": after} if after else None
        rows = self._table.query(
            "pk = :pk AND sk >= :since", values, limit=limit, after=start, descending=newest_first
        )
        return [Marker(*records.read_marker(row), position=row["sk"]) for row in rows]

    def has_pending_among(self, mailing: MailingRef, policy: DeliveryPolicy, uids: Iterable[str]) -> bool:
        """Whether any of these subscribers has this mailing outstanding and still to come."""
        rows = self._table.get_many([records.marker_key(mailing, uid, policy.due_at) for uid in uids])
        return any(records.read_marker(row)[1] == "pending" for row in rows)

    def append(
        self, new_records: Sequence[NewRecord], writer: str, until: int, marks: Sequence[Mark] = ()
    ) -> None:
        """`writer` is random for each invocation, so that workers do not overwrite each other's records.

        A marker is put before its record and deleted after it, so a crash cannot hide a delivery.
        """
        puts, deletes = [], []
        for mark in {(mark.mailing, mark.subscriber_uid): mark for mark in marks}.values():
            if mark.state:
                puts.append(records.marker_row(mark.mailing, mark.subscriber_uid, mark.policy, mark.state))
            else:
                deletes.append(records.marker_key(mark.mailing, mark.subscriber_uid, mark.policy.due_at))
        self._table.write_many(puts, until=until)
        self._table.write_many([_row(one, writer) for one in new_records], until=until)
        self._table.write_many([], deletes, until=until)

    def mark_if_absent(self, mark: Mark) -> None:
        assert mark.state is not None
        row = records.marker_row(mark.mailing, mark.subscriber_uid, mark.policy, mark.state)
        self._table.put(row, "attribute_not_exists(pk)")

    def put_intent_if_absent(self, intent: NewRecord) -> bool:
        return self._table.put(_row(intent, writer=""), "attribute_not_exists(pk)").applied


def _row(new: NewRecord, writer: str) -> Row:
    return records.record_row(
        new.mailing, new.record, subscriber_uid=new.subscriber_uid, purge_at=new.purge_at, writer=writer
    )
