"""Writing records, with the markers and pointers by which they are found."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from hookledger.ledger import packs, records
from hookledger.ledger.table import Row, Table
from hookledger.model.delivery import MailingRef, Record
from hookledger.model.memberships import Membership
from hookledger.model.policy import DeliveryPolicy
from hookledger.model.reminder import Reminder
from hookledger.model.states import State


class NewRecord(Struct, frozen=True):
    """A record, with what the ledger needs to file it."""

    mailing: MailingRef
    subscriber_uid: str
    purge_at: int
    record: Record
    packed_under: Membership | None = None  # if it is an acceptance that goes in a pack
    position: int = 0  # in the roster
    reminder: Reminder | None = None  # if the mailing is one


class Mark(Struct, frozen=True):
    """A change to a subscriber's outstanding deliveries."""

    mailing: MailingRef
    subscriber_uid: str
    policy: DeliveryPolicy
    state: State | None  # None: it is no longer outstanding


class Appender:
    """One for each invocation."""

    def __init__(self, table: Table, until: int) -> None:
        self._table = table
        self._until = until
        self._writer = table.token()[:8]  # so that workers do not overwrite each other's records
        self._pointed: set[tuple[str, Membership, int]] = set()

    def append(self, new_records: Sequence[NewRecord], marks: Sequence[Mark] = ()) -> None:
        """So that a crash hides nothing, markers and pointers are put before records, and deleted after."""
        first, rows, deletes = [], [], []
        for mark in {(mark.mailing, mark.subscriber_uid): mark for mark in marks}.values():
            if mark.state:
                first.append(records.marker_row(mark.mailing, mark.subscriber_uid, mark.policy, mark.state))
            else:
                deletes.append(records.marker_key(mark.mailing, mark.subscriber_uid, mark.policy.due_at))

        to_pack: dict[str, list[NewRecord]] = defaultdict(list)
        pointed = set()
        for new in new_records:
            if new.packed_under is None:
                rows.append(_row(new, self._writer))
                continue
            to_pack[new.mailing.id].append(new)
            second_at = packs.second_of(new.record.at)
            pointer = new.mailing.run or "", new.packed_under, second_at
            if pointer not in self._pointed and pointer not in pointed:
                pointed.add(pointer)
                first.append(packs.pointer_row(new.mailing, new.packed_under, second_at, new.purge_at))
        for group in to_pack.values():
            acceptances = [(new.position, new.record) for new in group]
            rows.append(packs.pack_row(group[0].mailing, acceptances, self._table.token(), group[0].purge_at))

        self._table.write_many(first, until=self._until)
        self._pointed |= pointed
        self._table.write_many(rows, until=self._until)
        if self._table.clock.now() < self._until:  # any later, another worker may have put the marker again
            self._table.write_many([], deletes, until=self._until)

    def mark_if_absent(self, mark: Mark) -> None:
        assert mark.state is not None
        row = records.marker_row(mark.mailing, mark.subscriber_uid, mark.policy, mark.state)
        self._table.put(row, "attribute_not_exists(pk)")

    def put_intent_if_absent(self, intent: NewRecord) -> bool:
        return self._table.put(_row(intent, writer=""), "attribute_not_exists(pk)").applied


def _row(new: NewRecord, writer: str) -> Row:
    return records.record_row(
        new.mailing,
        new.record,
        subscriber_uid=new.subscriber_uid,
        purge_at=new.purge_at,
        writer=writer,
        reminder=new.reminder,
    )
