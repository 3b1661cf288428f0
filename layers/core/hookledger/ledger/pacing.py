"""What workers that send side by side share: slots, and signs that a host is accepting.

All the slots for one receiver are attributes of one item, which also has the sum of their widths.
"""

import contextlib

from msgspec import Struct
from msgspec.structs import replace

from hookledger.ledger.table import FAILURES, LedgerBusy, Row, Table, expiry
from hookledger.model.identity import digest
from hookledger.model.times import DAY

_KEPT_MS = 7 * DAY
_SLOT = "slot_"


class Slot(Struct, frozen=True):
    receiver: str
    token: str
    width: int  # how much of the receiver's room it takes
    until: int  # if its worker dies, it is free again then
    is_wanted: bool = False  # whether messages were in line when it was taken


def _slots_key(receiver: str) -> Row:
    return {"pk": f"slots#{receiver}", "sk": "slots"}


def _stored(slot: Slot) -> str:
    return f"{slot.width} {slot.until}"


def _slots_in(receiver: str, row: Row | None) -> dict[str, Slot]:
    """By token."""
    held = {name.removeprefix(_SLOT): text for name, text in (row or {}).items() if name.startswith(_SLOT)}
    pairs = {token: text.split() for token, text in held.items()}
    return {token: Slot(receiver, token, int(width), int(until)) for token, (width, until) in pairs.items()}


class Pacing:
    def __init__(self, table: Table) -> None:
        self._table = table

    def take_slot_if_room(self, receiver: str, width: int, room: int, now: int, until: int) -> Slot | None:
        """The widths of a receiver's slots add up to no more than `room`."""
        slot = Slot(receiver, self._table.token()[:12], width, until)
        for _ in range(2):
            try:
                row = self._table.update(
                    _slots_key(receiver),
                    {_SLOT + slot.token: _stored(slot), **expiry(now + DAY)},
                    f"attribute_not_exists({_SLOT}{slot.token})"
                    " AND (attribute_not_exists(widths) OR widths <= :most)",
                    {"most": room - width, "width": width, "zero": 0},
                    {"widths": "if_not_exists(widths, :zero) + :width"},
                ).row
            except LedgerBusy:
                break
            held = _slots_in(receiver, row)
            ended = [one for one in held.values() if one.until <= now]
            for one in ended:
                self.release_slot(one)
            if row and slot.token in held:  # R2: even if it was boto3's first try that took it
                return replace(slot, is_wanted=row.get("line_until", 0) > now)
            if not ended:
                break
        return None

    def narrow_slot(self, slot: Slot, width: int) -> None:
        """Gives back the rest of its width. If that fails, the slot's lease ends by itself."""
        name, held = _SLOT + slot.token, slot
        with contextlib.suppress(*FAILURES):
            while held.width > width:
                row = self._table.update(
                    _slots_key(slot.receiver),
                    {name: _stored(replace(held, width=width)) if width else None},
                    f"{name} = :held",
                    {"held": _stored(held), "freed": held.width - width},
                    {"widths": "widths - :freed"},
                ).row
                # It is wider than its holder thinks if an earlier narrowing failed.
                held = _slots_in(slot.receiver, row).get(slot.token, replace(slot, width=0))

    def release_slot(self, slot: Slot) -> None:
        self.narrow_slot(slot, 0)

    def join_line(self, receiver: str, span_ms: int, now: int) -> int | None:
        """The line is only the time at which it ends. Gives that, made later. None if the table is busy."""
        key, values = _slots_key(receiver), {"now": now, "span": span_ms}
        with contextlib.suppress(LedgerBusy):
            for _ in range(2):
                longer = {"line_until": "line_until + :span"}
                written = self._table.update(key, {}, "line_until > :now", values, longer)
                if not written.applied:
                    begun = {"line_until": now + span_ms, **expiry(now + DAY)}
                    written = self._table.update(key, begun, "NOT line_until > :now", {"now": now})
                if written.applied and written.row:
                    return int(written.row["line_until"])
        return None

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
