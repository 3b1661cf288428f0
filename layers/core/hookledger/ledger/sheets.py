"""Sheets of tallies. Each is one item, and only the tallier of its shard writes it.

pk                   sk                           holds
tally#KIND#UID       minutes␟HOUR                 an account's tally for each minute of the hour
tally#KIND#UID       hours␟DAY                    its tally for each hour of the day
failing#SHARD#DAY    TENANT_UID␟SUBSCRIBER_UID    a subscriber's ids, and its failures in each hour of the day
tally#since          since                        the first minute that was tallied
"""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec
from msgspec import Struct

from hookledger.ledger.schema import SEPARATOR
from hookledger.ledger.table import Row, Table, expiry, sortable
from hookledger.model.statistics import (
    FAILURES_KEPT_MS,
    KEPT_MS,
    SHARDS,
    Account,
    Culprit,
    shard_of,
    start_of,
)
from hookledger.model.tally import Tally
from hookledger.model.tenant import TenantRef
from hookledger.model.times import DAY, HOUR, MINUTE

PAGE_SHEETS = 500
_SINCE = {"pk": "tally#since", "sk": "since"}


class SheetRef(NamedTuple):
    pk: str
    sk: str
    start: int
    step_ms: int
    kept_ms: int
    culprit: Culprit | None = None

    @classmethod
    def of_minutes(cls, account: Account, at: int) -> "SheetRef":
        hour = start_of(at, HOUR)
        return cls(
            _partition(account), "minutes" + SEPARATOR + sortable(hour), hour, MINUTE, KEPT_MS["minute"]
        )

    @classmethod
    def of_hours(cls, account: Account, at: int) -> "SheetRef":
        day = start_of(at, DAY)
        return cls(_partition(account), "hours" + SEPARATOR + sortable(day), day, HOUR, KEPT_MS["hour"])

    @classmethod
    def of_failures(cls, culprit: Culprit, at: int) -> "SheetRef":
        day, tenant_uid = start_of(at, DAY), culprit.tenant.uid if culprit.tenant else ""
        partition = _failing_partition(shard_of(tenant_uid or culprit.uid), day)
        return cls(partition, tenant_uid + SEPARATOR + culprit.uid, day, HOUR, FAILURES_KEPT_MS, culprit)

    @property
    def key(self) -> Row:
        return {"pk": self.pk, "sk": self.sk}


class Sheet(Struct, frozen=True):
    ref: SheetRef
    tallies: dict[int, Tally]  # by the start of each step
    revision: str | None = None  # None if it is not stored

    def with_tallies(self, tallies: Mapping[int, Tally]) -> "Sheet | None":
        """None if it has them already."""
        merged = {at: one for at, one in {**self.tallies, **tallies}.items() if one != Tally()}
        return None if merged == self.tallies else Sheet(self.ref, merged, self.revision)


class _Body(Struct, array_like=True, omit_defaults=True):
    tallies: dict[int, Tally]  # by the number of each step
    culprit: Culprit | None = None


_decode = msgspec.msgpack.Decoder(_Body).decode


class Sheets:
    def __init__(self, table: Table) -> None:
        self._table = table

    def get_many(self, refs: Sequence[SheetRef]) -> dict[SheetRef, Sheet]:
        """One that is not stored is empty."""
        rows = {(row["pk"], row["sk"]): row for row in self._table.get_many([one.key for one in refs])}
        return {one: _sheet(one, rows.get((one.pk, one.sk))) for one in refs}

    def put_if_unchanged(self, sheet: Sheet) -> bool:
        ref = sheet.ref
        tallies = {(at - ref.start) // ref.step_ms: one for at, one in sheet.tallies.items()}
        body = zlib.compress(msgspec.msgpack.encode(_Body(tallies, ref.culprit)))
        row = {**ref.key, "body": body, **expiry(ref.start + ref.kept_ms + 2 * DAY)}
        if sheet.revision is None:
            return self._table.put(row, "attribute_not_exists(pk)").applied
        return self._table.put(row, "write_id = :seen", {"seen": sheet.revision}).applied

    def tallies(self, accounts: Sequence[Account], since: int, until: int, step_ms: int) -> dict[int, Tally]:
        """Of these accounts together, for each step that has anything."""
        ref_of, sheet_ms = (SheetRef.of_minutes, HOUR) if step_ms == MINUTE else (SheetRef.of_hours, DAY)
        refs = [
            ref_of(one, at) for one in accounts for at in range(start_of(since, sheet_ms), until, sheet_ms)
        ]
        found: dict[int, Tally] = {}
        for start in range(0, len(refs), PAGE_SHEETS):
            for sheet in self.get_many(refs[start : start + PAGE_SHEETS]).values():
                for at, tally in sheet.tallies.items():
                    if since <= at < until:
                        found.setdefault(start_of(at, step_ms), Tally()).add(tally)
        return found

    def failures(self, since: int, until: int, tenant: TenantRef | None) -> Iterator[tuple[Culprit, Tally]]:
        """One for each subscriber and day, in no order. `since` is the start of an hour."""
        shards = [shard_of(tenant.uid)] if tenant else range(SHARDS)

        def read(place: tuple[int, int, Row | None]) -> list[Row]:
            shard, day, after = place
            condition, values = "pk = :pk", {"pk": _failing_partition(shard, day)}
            if tenant:
                condition, values["own"] = "pk = :pk AND begins_with(sk, :own)", tenant.uid + SEPARATOR
            return self._table.query(condition, values, limit=PAGE_SHEETS, after=after)

        days = range(start_of(since, DAY), until + 1, DAY)
        places: list[tuple[int, int, Row | None]] = [(shard, day, None) for shard in shards for day in days]
        while places:
            now, places = places[: 4 * SHARDS], places[4 * SHARDS :]
            for (shard, day, _), rows in zip(now, self._table.each(read, now), strict=True):
                if len(rows) == PAGE_SHEETS:
                    places.append((shard, day, {"pk": rows[-1]["pk"], "sk": rows[-1]["sk"]}))
                for body in (_decode(zlib.decompress(row["body"])) for row in rows):
                    assert body.culprit is not None
                    hours = (one for number, one in body.tallies.items() if day + number * HOUR >= since)
                    yield body.culprit, Tally.sum(hours)

    def counted_since(self) -> int | None:
        row = self._table.get(_SINCE)
        return row["seen_at"] if row else None

    def note_counted(self, minute_at: int) -> None:
        since = self.counted_since()
        if since is None or since > minute_at:
            condition = "attribute_not_exists(pk) OR seen_at > :at"
            self._table.put({**_SINCE, "seen_at": minute_at}, condition, {"at": minute_at})


def _partition(account: Account) -> str:
    return f"tally#{account.kind}#{account.uid}"


def _failing_partition(shard: int, day: int) -> str:
    return f"failing#{shard}#{day}"


def _sheet(ref: SheetRef, row: Row | None) -> Sheet:
    if row is None:
        return Sheet(ref, {})
    stored = _decode(zlib.decompress(row["body"])).tallies
    return Sheet(ref, {ref.start + n * ref.step_ms: one for n, one in stored.items()}, row["write_id"])
