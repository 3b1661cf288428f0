"""What workers share in order to keep to a pace: rate limits, slots, and signs that a host is accepting."""

import contextlib
import math

from msgspec import Struct

from hookledger.ledger.table import FAILURES, LedgerBusy, Row, Table, Written, expiry
from hookledger.model.identity import digest
from hookledger.model.subscriber import Subscriber
from hookledger.model.times import DAY, SECOND

_MICROSECONDS = 1000  # in a millisecond. A rate of 300 a second is not a whole number of those.
# If a limited subscriber has been sent nothing for this long, whatever had booked its time is not coming.
ABANDONED_MS = 10 * SECOND
BOOKING_TRIES = 3
# Each request starts a little after it may. Without some slack, they would fall ever further behind.
BOOKING_STRETCH = 1.03
SLOT_TRIES = 2
_KEPT_MS = 7 * DAY


class Admission(Struct, frozen=True):
    is_admitted: bool
    next_at: int  # if not: the earliest time at which the limit allows another request


class RateLimit:
    """One subscriber's limit, on one item with two times.

    `free_at` enforces it. Each request moves it on by one interval, and none starts while it is more than a
    burst ahead of now. `booked_until` keeps order: a delivery that must wait books the next interval, and
    comes back then, so that each is woken only once.
    """

    def __init__(self, table: Table, subscriber: Subscriber) -> None:
        per_second = subscriber.rate_limit
        assert per_second is not None
        self._table = table
        self._key = {"pk": f"rate#{subscriber.uid}", "sk": str(subscriber.rate_limit_since)}
        self._rests_until = subscriber.rate_limit_rests_until
        self._interval = math.ceil(SECOND * _MICROSECONDS / per_second)
        # One less than a second's worth, which allows for the time between the write and the request.
        burst = max(1, math.ceil(per_second) - 1)
        self._leeway = (burst - 1) * self._interval

    def admit(self, now: int, *, has_booking: bool) -> Admission:
        """Counts one request, if it may start now. One without a booking may not pass those who have one."""
        if now < self._rests_until:
            return Admission(is_admitted=False, next_at=self._rests_until)
        now_us = now * _MICROSECONDS
        changes: Row = {"free_at": now_us + self._interval}
        if has_booking:
            idle, in_turn, values = "free_at <= :now", "", {"now": now_us}
        else:
            in_turn = " AND (attribute_not_exists(booked_until) OR booked_until <= :now)"
            idle = f"(free_at <= :now{in_turn}) OR free_at <= :abandoned"
            changes["booked_until"] = now_us
            values = {"now": now_us, "abandoned": now_us - ABANDONED_MS * _MICROSECONDS}
        written = self._update(now, changes, f"attribute_not_exists(free_at) OR {idle}", values)

        row = written.row or {}
        is_in_turn = has_booking or row.get("booked_until", 0) <= now_us
        if not written.applied and is_in_turn and row.get("free_at", 0) <= now_us + self._leeway:
            values = {"now": now_us, "latest": now_us + self._leeway, "interval": self._interval}
            condition = f"free_at > :now AND free_at <= :latest{in_turn}"
            written = self._update(now, {}, condition, values, {"free_at": "free_at + :interval"})
        free_at = (written.row or {}).get("free_at", 0)
        return Admission(written.applied, next_at=max(now, _ms(free_at - self._leeway)))

    def book(self, count: int, now: int, earliest: int) -> list[int]:
        """The next `count` times that nobody has booked."""
        interval = round(self._interval * BOOKING_STRETCH)
        start, span = earliest * _MICROSECONDS, count * interval
        for _ in range(BOOKING_TRIES):
            values = {"start": start, "span": span}
            written = self._update(
                now, {}, "booked_until > :start", values, {"booked_until": "booked_until + :span"}
            )
            if not written.applied:
                is_free = "attribute_not_exists(booked_until) OR booked_until <= :start"
                written = self._update(now, {"booked_until": start + span}, is_free, {"start": start})
            if written.applied and written.row:
                start = written.row["booked_until"] - span
                break
        # If every try lost a race, the times are shared with others, and `admit` still keeps the limit.
        return [_ms(start + number * interval) for number in range(count)]

    def _update(
        self, now: int, changes: Row, condition: str, values: Row, formulas: dict[str, str] | None = None
    ) -> Written:
        try:
            return self._table.update(
                self._key, changes | expiry(now + _KEPT_MS), condition, values, formulas
            )
        except LedgerBusy:
            return Written(False, None)


def _ms(microseconds: int) -> int:
    return -(-microseconds // _MICROSECONDS)


class Slot(Struct, frozen=True):
    key: Row
    token: str


class Pacing:
    def __init__(self, table: Table) -> None:
        self._table = table

    def rate_limit(self, subscriber: Subscriber) -> RateLimit:
        return RateLimit(self._table, subscriber)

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
