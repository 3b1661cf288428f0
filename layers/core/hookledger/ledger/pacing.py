"""What workers that send side by side share: slots, and signs that a host is accepting."""

import contextlib

from msgspec import Struct

from hookledger.ledger.table import FAILURES, LedgerBusy, Row, Table, expiry
from hookledger.model.identity import digest
from hookledger.model.times import DAY

SLOT_TRIES = 2
_KEPT_MS = 7 * DAY


class Slot(Struct, frozen=True):
    key: Row
    token: str


class Pacing:
    def __init__(self, table: Table) -> None:
        self._table = table

    def take_slot_if_free(self, name: str, slots: int, now: int, until: int) -> Slot | None:
        """Leases one of this many slots. If its worker dies, it is free again at `until`."""
        partition = f"slots#{name}"
        taken = {
            row["sk"] for row in self._table.query("pk = :pk", {"pk": partition}) if row["lease_until"] > now
        }
        free = [number for number in map(str, range(slots)) if number not in taken]
        for number in self._table.random.sample(free, min(len(free), SLOT_TRIES)):
            slot = Slot({"pk": partition, "sk": number}, self._table.token())
            row = {**slot.key, "lease_token": slot.token, "lease_until": until, **expiry(now + DAY)}
            try:
                if self._table.put(
                    row, "attribute_not_exists(pk) OR lease_until <= :now", {"now": now}
                ).applied:
                    return slot
            except LedgerBusy:
                break
        return None

    def release_slot(self, slot: Slot) -> None:
        with contextlib.suppress(*FAILURES):  # its lease ends by itself
            self._table.update(slot.key, {"lease_until": 0}, "lease_token = :token", {"token": slot.token})

    def host_relented_at(self, host: str) -> int:
        """When the host last accepted a delivery while it was throttling. 0 if that is not known."""
        with contextlib.suppress(*FAILURES):  # a worker with replies in hand must not fail for this
            if row := self._table.get(_host_key(host)):
                return int(row["relented_at"])
        return 0

    def note_host_relented(self, host: str, at: int) -> None:
        row = {**_host_key(host), "relented_at": at, **expiry(at + _KEPT_MS)}
        with contextlib.suppress(LedgerBusy):  # other workers are writing the same
            self._table.put(row, "attribute_not_exists(pk) OR relented_at < :at", {"at": at})


def _host_key(host: str) -> Row:
    return {"pk": f"host#{digest(host)}", "sk": "host"}
