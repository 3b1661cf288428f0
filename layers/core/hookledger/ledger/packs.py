"""How packs are laid out. A pack holds many acceptances of one chunk, and only an erasure changes it.

    pk                   sk                holds
    records#CHUNK        ␟pack.TOKEN       acceptances, each by its position in the roster
    packs#MEMBERSHIP     SECOND␟RUN_UID    a pointer

An index entry for each acceptance would cost ten times as much as the pack. So there is only the pointer,
which says that subscribers with this membership have packed attempts of that run from that second.
"""

import zlib
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import msgspec

from hookledger.ledger import memberships, records
from hookledger.ledger.schema import SEPARATOR
from hookledger.ledger.table import Row, expiry, sortable
from hookledger.model.delivery import MailingRef, Record
from hookledger.model.memberships import Membership
from hookledger.model.policy import FINDABLE_MS
from hookledger.model.times import SECOND

_PREFIX = SEPARATOR + "pack."
# Position, start, duration, status, excerpt, round, attempt and intent: all that an acceptance's record has.
_Packed = tuple[int, int, int | None, int | None, str | None, int, int, int]
_decode = msgspec.msgpack.Decoder(list[_Packed]).decode


class Pointer(NamedTuple):
    second_at: int
    run_uid: str
    run_id: str

    @property
    def position(self) -> str:
        return sortable(self.second_at) + SEPARATOR + self.run_uid


def is_pack(row: Row) -> bool:
    return bool(row["sk"].startswith(_PREFIX))


def pack_row(
    mailing: MailingRef, acceptances: Iterable[tuple[int, Record]], token: str, purge_at: int
) -> Row:
    """Takes each record with its subscriber's position in the roster."""
    packed = [
        (position, one.at, one.duration_ms, one.status, one.excerpt, one.round, one.attempt, one.intent)
        for position, one in acceptances
    ]
    body = zlib.compress(msgspec.msgpack.encode(packed))
    return {"pk": records.partition(mailing), "sk": _PREFIX + token, "body": body, **expiry(purge_at)}


def read_packs(rows: Iterable[Row], ids: Sequence[str]) -> dict[str, Record]:
    """Takes the roster's ids. If two workers packed one subscriber, the earlier acceptance counts."""
    packed = [one for row in rows if is_pack(row) for one in _decode(zlib.decompress(row["body"]))]
    packed.sort(key=lambda one: one[1], reverse=True)
    return {
        ids[position]: Record(
            subscriber=ids[position],
            kind="accepted",
            at=at,
            round=round_number,
            attempt=attempt,
            intent=intent,
            status=status,
            duration_ms=duration_ms,
            excerpt=excerpt,
        )
        for position, at, duration_ms, status, excerpt, round_number, attempt, intent in packed
    }


def without_excerpts(row: Row, positions: Collection[int] | None) -> Row | None:
    """For those at these positions, or for all. None if the pack has no such excerpt."""
    packed = _decode(zlib.decompress(row["body"]))
    erased = [
        (*one[:4], None, *one[5:]) if positions is None or one[0] in positions else one for one in packed
    ]
    return None if erased == packed else {**row, "body": zlib.compress(msgspec.msgpack.encode(erased))}


def second_of(at: int) -> int:
    return at - at % SECOND


def pointer_partition(membership: Membership) -> str:
    return f"packs#{memberships.partition(membership)}"


def pointer_row(mailing: MailingRef, membership: Membership, second_at: int, purge_at: int) -> Row:
    return {
        "pk": pointer_partition(membership),
        "sk": sortable(second_at) + SEPARATOR + records.run_uid_of(mailing),
        "doc": mailing.run,
        **expiry(purge_at + FINDABLE_MS),
    }


def read_pointer(row: Row) -> Pointer:
    second_at, _, run_uid = row["sk"].partition(SEPARATOR)
    return Pointer(int(second_at), run_uid, row["doc"])
