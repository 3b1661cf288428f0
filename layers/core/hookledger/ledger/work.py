"""The conditional writes that all work items share.

Some attributes have shorter names than their fields: `gen` is the revision, `orders` holds the
instructions, `claims` counts the claims since the last commit, and `started` counts all claims.

The wake index has three groups of shards. The second holds the runs and chunks that are unlisted, and
`run_lists.py` has why. The third holds the backlogs, so that a worker can find those that are due.
"""

from collections.abc import Sequence
from typing import Generic

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from hookledger.ledger.schema import SEPARATOR, TTL_ATTRIBUTE
from hookledger.ledger.table import LISTING_SHARDS, Row, Table, Written, expiry, shard, to_json
from hookledger.model import limits
from hookledger.model.identity import RUN_ID
from hookledger.model.instructions import Cause, Instruction, Recheck, Redrive
from hookledger.model.states import State
from hookledger.model.tenant import TenantRef
from hookledger.model.times import SECOND
from hookledger.model.work import (
    WAKE_SHARDS,
    Doc,
    Kind,
    Lease,
    Progress,
    Schedule,
    WorkHeader,
    WorkItem,
    WorkRef,
)

DUE = "due_at <= :now"
UNLEASED = "(attribute_not_exists(lease_token) OR lease_until <= :now)"
LEASE_IS_MINE = "lease_token = :token"
SAME_REVISION = "gen = :gen"

HEADER = (
    "work_ref",
    "gen",
    "due_at",
    "wake_pk",
    "wake_at",
    "messages",
    "lease_token",
    "lease_until",
    "lease_gen",
    "claims",
    "recipients",
    "tenant_uid",
)
WITHOUT_BODY = (*HEADER, "dormant", "doc", "progress", "orders", "started", "acceptance")
NO_LEASE = {"lease_token": None, "lease_until": None, "lease_gen": None, "claims": 0}
_CLAIMING = {"lease_gen": "gen", "claims": "claims + :one", "started": "started + :one"}
_WAKE_PARTITIONS = tuple(f"wake#{number}" for number in range(WAKE_SHARDS))
UNLISTED_PARTITIONS, BACKLOG_PARTITIONS = _WAKE_PARTITIONS[8:16], _WAKE_PARTITIONS[16:]
RUNNING = "runs#running"
OCCURRENCE = "occurrence" + SEPARATOR


def key_of(ref: WorkRef) -> Row:
    # All versions of one topic and key share a partition, in version order. A small run is its own chunk.
    if ref.kind in ("run", "chunk") and (parts := RUN_ID.fullmatch(ref.id)):
        return {
            "pk": f"run#{parts['topic_and_key']}{parts['shadow'] or ''}",
            "sk": parts["version"].zfill(16),
        }
    if ref.kind == "chunk":  # all chunks of one run share a partition, so one query counts the run
        run_uid, number = ref.id.split(".")
        return {"pk": f"chunk#{run_uid}", "sk": number}
    if ref.kind == "expiry":
        return {"pk": f"notices#{ref.id}", "sk": ref.kind}
    reminder, _, delivery_id = ref.id.partition("/")
    if delivery_id:  # a series' occurrences share its partition, in order
        return {"pk": f"reminder#{reminder}", "sk": OCCURRENCE + delivery_id}
    return {"pk": f"{ref.kind}#{ref.id}", "sk": ref.kind}


def wake_partition(ref: WorkRef, *, is_unlisted: bool) -> Row:
    group = UNLISTED_PARTITIONS if is_unlisted else _WAKE_PARTITIONS[:8]
    group = BACKLOG_PARTITIONS if ref.kind == "backlog" else group
    return {"wake_pk": group[shard(ref.id, len(group))]}


def state_partition(name: str, listing_shard: int, tenant_uid: str | None = None) -> str:
    return f"{name}#{listing_shard}#{tenant_uid}" if tenant_uid else f"{name}#{listing_shard}"


def listed_as(name: str | None, ref: WorkRef, tenant_uid: str | None) -> Row:
    """Files a run or a chunk by state, among all and among its tenant's. None takes it out of both."""
    number = shard(ref.id, LISTING_SHARDS)
    row = {"listing_pk": name and state_partition(name, number)}
    return row | {"owner_pk": name and state_partition(name, number, tenant_uid)} if tenant_uid else row


def scheduled(ref: WorkRef, schedule: Schedule | None, *, is_unlisted: bool = False) -> Row:
    if schedule is None:
        return {"wake_pk": None, "wake_at": None, "due_at": None, "messages": None}
    return wake_partition(ref, is_unlisted=is_unlisted) | asdict(schedule)


def whole_row(ref: WorkRef, attributes: Row) -> Row:
    """Of an item that nobody has claimed."""
    row = {**key_of(ref), **attributes, "claims": 0, "work_ref": f"{ref.kind}:{ref.id}"}
    return {name: value for name, value in row.items() if value is not None}


def absent_or_purged(table: Table) -> tuple[str, Row]:
    return f"attribute_not_exists(pk) OR {TTL_ATTRIBUTE} <= :now_s", {"now_s": table.clock.now() // SECOND}


def header_of(row: Row) -> WorkHeader:
    return WorkHeader(
        ref=WorkRef(*row["work_ref"].split(":", 1)),
        revision=row["gen"],
        schedule=Schedule(row["due_at"], row["wake_at"], row["messages"]) if "due_at" in row else None,
        lease=Lease(row["lease_token"], row["lease_until"], row["lease_gen"])
        if "lease_token" in row
        else None,
        dormant="dormant" in row,
        claims_since_commit=row["claims"],
        recipients=1 if row["work_ref"].startswith("reminder:") else row.get("recipients"),
        is_unlisted="due_at" in row and row.get("wake_pk") in (None, *UNLISTED_PARTITIONS),
        tenant_uid=row.get("tenant_uid"),
    )


class _StoredInstruction(Struct, omit_defaults=True):
    """A recheck is stored as a redrive of no states."""

    id: str
    at: int
    states: tuple[State, ...] = ()
    subscribers: frozenset[str] | None = None
    cause: Cause = "operator"
    reasons: frozenset[str] | None = None


def _stored_instructions(instructions: Sequence[Instruction]) -> str:
    return to_json(msgspec.convert(instructions, list[_StoredInstruction], from_attributes=True))


def _read_instructions(text: str) -> tuple[Instruction, ...]:
    return tuple(
        msgspec.convert(one, Redrive, from_attributes=True) if one.states else Recheck(one.id, one.at)
        for one in msgspec.json.decode(text, type=list[_StoredInstruction])
    )


class ItemContent(Struct, Generic[Doc, Progress], frozen=True):
    """All that a caller decides when it makes or replaces an item."""

    doc: Doc
    progress: Progress
    purge_at: int | None
    body: bytes | None = None


class Store(Generic[Doc, Progress]):
    """One kind of work. A transition that loses its race returns None."""

    kind: Kind
    doc_type: type[Doc]
    progress_type: type[Progress]
    progress_outlasts_changes = False  # whether it is still true when another has changed the item

    def __init__(self, table: Table, bound_to: TenantRef | None = None) -> None:
        self._table = table
        self._bound_to = bound_to

    def _concerns(self, doc: Doc, tenant: TenantRef) -> bool:
        """Whether a store that is bound to this tenant gives the item."""
        return False

    def must_be_told(self, item: WorkItem[Doc, Progress]) -> bool:
        """Whether new work must change the item, even if it is due soon enough already."""
        return False

    def _holds(self, row: Row) -> bool:
        """Whether the item under one of this store's keys is of its kind."""
        return True

    def _shown(self, rows: Sequence[Row]) -> list[WorkItem[Doc, Progress]]:
        items = map(self._item, filter(self._holds, rows))
        return [item for item in items if self._bound_to is None or self._concerns(item.doc, self._bound_to)]

    def _filed(self, ref: WorkRef, doc: Doc, progress: Progress, schedule: Schedule | None) -> Row:
        """The attributes by which the item is woken and listed. None removes one."""
        return scheduled(ref, schedule)

    def _woken(self, item: WorkItem[Doc, Progress], doc: Doc, schedule: Schedule) -> Row:
        """As `_filed`, for an instruction. A commit may have changed the progress since the item was read."""
        return self._filed(item.ref, doc, item.progress, schedule)

    def _encoded(self, doc: Doc) -> str:
        return to_json(doc)

    def _decoded(self, row: Row) -> tuple[Doc, Progress]:
        decode = msgspec.json.decode
        return decode(row["doc"], type=self.doc_type), decode(row["progress"], type=self.progress_type)

    def _item(self, row: Row) -> WorkItem[Doc, Progress]:
        doc, progress = self._decoded(row)
        return WorkItem(
            **asdict(header_of(row)),
            doc=doc,
            progress=progress,
            instructions=_read_instructions(row.get("orders", "[]")),
            body=row.get("body", b""),
            total_claims=row["started"],
        )

    def _applied(self, written: Written) -> WorkItem[Doc, Progress] | None:
        return self._item(written.row) if written.applied and written.row else None

    def _fresh(self, ref: WorkRef, content: ItemContent[Doc, Progress], schedule: Schedule | None) -> Row:
        return {
            "doc": self._encoded(content.doc),
            "progress": to_json(content.progress),
            **(expiry(content.purge_at) if content.purge_at else {TTL_ATTRIBUTE: None}),
            **self._filed(ref, content.doc, content.progress, schedule),
            "body": content.body,
            "gen": self._table.token(),
            "started": 0,
            "orders": None,
        }

    def get(self, work_id: str) -> WorkItem[Doc, Progress] | None:
        row = self._table.get(key_of(WorkRef(self.kind, work_id)))
        return next(iter(self._shown([row])), None) if row else None

    def get_many(
        self, work_ids: Sequence[str], *, with_bodies: bool = False
    ) -> list[WorkItem[Doc, Progress]]:
        keys = [key_of(WorkRef(self.kind, work_id)) for work_id in work_ids]
        return self._shown(self._table.get_many(keys, () if with_bodies else WITHOUT_BODY))

    def create_if_absent(
        self, work_id: str, content: ItemContent[Doc, Progress], schedule: Schedule | None
    ) -> WorkItem[Doc, Progress] | None:
        """A purged item that TTL has not deleted is replaced."""
        ref = WorkRef(self.kind, work_id)
        return self._create(ref, self._fresh(ref, content, schedule))

    def create_or_get(
        self, work_id: str, content: ItemContent[Doc, Progress], schedule: Schedule
    ) -> WorkItem[Doc, Progress]:
        return self._or_existing(work_id, self.create_if_absent(work_id, content, schedule))

    def _or_existing(self, work_id: str, made: WorkItem[Doc, Progress] | None) -> WorkItem[Doc, Progress]:
        """R2: even a new id can be there, if boto3 repeated the write after a scan had changed the item."""
        item = made or self.get(work_id)
        assert item is not None  # it is not purged, so nothing deletes it
        return item

    def _create(self, ref: WorkRef, attributes: Row) -> WorkItem[Doc, Progress] | None:
        return self._applied(self._table.put(whole_row(ref, attributes), *absent_or_purged(self._table)))

    def claim_if_due(self, work_id: str, token: str, now: int, until: int) -> WorkItem[Doc, Progress] | None:
        """Gives the item as it now stands. The claim succeeded if its lease has `token`.

        It leaves `wake_at` alone, which saves two write units. A scan that finds the item leased puts it off.
        """
        written = self._table.update(
            key_of(WorkRef(self.kind, work_id)),
            {"lease_token": token, "lease_until": until, "messages": 1},
            f"{DUE} AND {UNLEASED} AND work_ref = :ref",  # a scheduled run can have become its own chunk
            {"now": now, "one": 1, "ref": f"{self.kind}:{work_id}"},
            _CLAIMING,
        )
        return self._item(written.row) if written.row and self._holds(written.row) else None

    def claim_if_free(
        self, work_id: str, token: str, until: int, due_at: int
    ) -> WorkItem[Doc, Progress] | None:
        """As `claim_if_due`, for an item that may have no schedule. It gets one, in case this owner dies."""
        ref = WorkRef(self.kind, work_id)
        written = self._table.update(
            key_of(ref),
            {"lease_token": token, "lease_until": until, TTL_ATTRIBUTE: None}
            | scheduled(ref, Schedule(due_at, wake_at=until, messages=1)),
            f"{UNLEASED} AND attribute_exists(pk)",
            {"now": self._table.clock.now(), "one": 1},
            _CLAIMING,
        )
        return self._item(written.row) if written.row else None

    def save_progress_if_leased(self, item: WorkItem[Doc, Progress], progress: Progress) -> bool:
        assert item.lease is not None
        changes, values = {"progress": to_json(progress)}, {"token": item.lease.token}
        return self._table.update(key_of(item.ref), changes, LEASE_IS_MINE, values).applied

    def commit_if_current(
        self,
        item: WorkItem[Doc, Progress],
        progress: Progress,
        schedule: Schedule | None,
        instructions: Sequence[Instruction],
    ) -> WorkItem[Doc, Progress] | None:
        """R1: needs the lease, and that nobody has changed the item since it was claimed."""
        assert item.lease is not None
        changes = {
            "progress": to_json(progress),
            "orders": _stored_instructions(instructions) if instructions else None,
            **self._filed(item.ref, item.doc, progress, schedule),
            **NO_LEASE,
        }
        values = {"token": item.lease.token, "gen": item.lease.revision}
        return self._applied(
            self._table.update(key_of(item.ref), changes, f"{LEASE_IS_MINE} AND {SAME_REVISION}", values)
        )

    def release_if_unchanged(
        self, item: WorkItem[Doc, Progress], schedule: Schedule | None, progress: Progress | None = None
    ) -> WorkItem[Doc, Progress] | None:
        """A worker that did nothing gives no progress, so the next still learns of an earlier death."""
        assert item.lease is not None
        changes = {**self._filed(item.ref, item.doc, item.progress, schedule), **NO_LEASE}
        if progress is None:
            changes["claims"] = max(0, item.claims_since_commit - 1)
        elif self.progress_outlasts_changes:
            changes["progress"] = to_json(progress)
        values = {"token": item.lease.token, "gen": item.revision}
        return self._applied(
            self._table.update(key_of(item.ref), changes, f"{LEASE_IS_MINE} AND {SAME_REVISION}", values)
        )

    @staticmethod
    def has_room(item: WorkItem[Doc, Progress], instruction: Instruction) -> bool:
        """There is always room for a recheck, so that waiting redrives cannot block a cancel."""
        if isinstance(instruction, Recheck):
            return True
        return len(_stored_instructions(item.instructions).encode()) <= limits.WAITING_REDRIVE_BYTES

    def instruct_if_unchanged(
        self,
        item: WorkItem[Doc, Progress],
        doc: Doc,
        instruction: Instruction,
        schedule: Schedule,
        body: bytes | None = None,
    ) -> WorkItem[Doc, Progress] | None:
        """R1, R9: one write adds the instruction to those waiting and wakes the item. The lease stays."""
        kept = [waiting for waiting in item.instructions if waiting.id != instruction.id]
        if isinstance(instruction, Recheck):  # one does the work of several
            kept = [waiting for waiting in kept if isinstance(waiting, Redrive)]
        changes: Row = {"doc": self._encoded(doc), "orders": _stored_instructions([*kept, instruction])}
        if body is not None:
            changes["body"] = body
        return self._change(item, changes | self._woken(item, doc, schedule))

    def amend_if_unchanged(self, item: WorkItem[Doc, Progress], doc: Doc) -> WorkItem[Doc, Progress] | None:
        """For a change that needs no worker."""
        return self._change(item, {"doc": self._encoded(doc)})

    def touch_if_leased(self, item: WorkItem[Doc, Progress]) -> WorkItem[Doc, Progress] | None:
        """R1: makes its worker's commit fail, so that the item stays due."""
        assert item.lease is not None
        return self._change(item, {}, f" AND {LEASE_IS_MINE}", {"token": item.lease.token})

    def recount_if_unclaimed(
        self, item: WorkItem[Doc, Progress], progress: Progress, schedule: Schedule | None
    ) -> WorkItem[Doc, Progress] | None:
        """R17: a commit with no claim. It fails if a worker or another recount has come since the read."""
        changes = {"progress": to_json(progress), **self._filed(item.ref, item.doc, progress, schedule)}
        return self._change(item, changes, " AND started = :started", {"started": item.total_claims})

    def replace_if_unchanged(
        self, item: WorkItem[Doc, Progress], content: ItemContent[Doc, Progress], schedule: Schedule | None
    ) -> WorkItem[Doc, Progress] | None:
        """R8: also fails if the item was claimed since it was read, so `item.started` is the truth."""
        changes = self._fresh(item.ref, content, schedule)
        if content.body is None:
            del changes["body"]
        return self._change(item, changes, " AND started = :started", {"started": item.total_claims})

    def _change(
        self, item: WorkItem[Doc, Progress], changes: Row, also: str = "", values: Row | None = None
    ) -> WorkItem[Doc, Progress] | None:
        changes = {**changes, "gen": self._table.token()}
        values = {"gen": item.revision, **(values or {})}
        return self._applied(self._table.update(key_of(item.ref), changes, SAME_REVISION + also, values))
