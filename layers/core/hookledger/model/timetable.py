"""When a recurring reminder is due. cronsim and dateutil count on the wall clock, which has no zone."""

import itertools
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from dateutil.relativedelta import relativedelta
from msgspec import Struct
from msgspec.structs import replace

from hookledger.model.times import DAY, HOUR, MINUTE, from_datetime, to_datetime

Unit = Literal["minute", "hour", "day", "week", "month", "year"]

_ELAPSED_MS = {"minute": MINUTE, "hour": HOUR}
# Each unit of the calendar, and a span that it never exceeds on average.
_CALENDAR = {
    "day": (relativedelta(days=1), DAY),
    "week": (relativedelta(weeks=1), 7 * DAY),
    "month": (relativedelta(months=1), 31 * DAY),
    "year": (relativedelta(years=1), 366 * DAY),
}
_END = from_datetime(datetime(8000, 1, 1, tzinfo=UTC))


class Repeat(Struct, frozen=True, omit_defaults=True):
    """It has either `cron` or `unit`."""

    every: int = 1
    unit: Unit | None = None
    cron: str | None = None
    count: int | None = None
    until: int | None = None  # the latest time that an occurrence may have

    @property
    def needs_zone(self) -> bool:
        return self.unit not in _ELAPSED_MS


class Timetable(Struct, frozen=True):
    repeat: Repeat
    first_at: int
    timezone: str | None

    def times(self, start: int, issued: int = 0) -> Iterator[int]:
        """Those at or after `start` that are left when there have been `issued` occurrences."""
        count, until = self.repeat.count, _END if self.repeat.until is None else self.repeat.until
        in_time = itertools.takewhile(lambda at: at <= until, self._endless(start))
        return itertools.islice(in_time, None if count is None else max(0, count - issued))

    def keeps_pace_of(self, other: "Timetable") -> bool:
        """Whether the two rules differ at most in where they end."""
        return replace(self.repeat, count=None, until=None) == replace(other.repeat, count=None, until=None)

    def _endless(self, start: int) -> Iterator[int]:
        if start <= self.first_at:
            yield self.first_at
        latest = max(start - 1, self.first_at)
        for at in self._candidates(latest):
            if at > latest:  # several times in a gap all fall at its end
                yield (latest := at)

    def _candidates(self, after: int) -> Iterator[int]:
        """They may begin a little early. Each is counted from the first, so that none drifts."""
        repeat, elapsed_ms = self.repeat, after - self.first_at
        if repeat.unit in _ELAPSED_MS:
            step_ms = repeat.every * _ELAPSED_MS[repeat.unit]
            return itertools.count(self.first_at + elapsed_ms // step_ms * step_ms, step_ms)
        zone = ZoneInfo(self.timezone or "UTC")
        wall_times: Iterator[datetime]
        if repeat.unit:
            (unit, longest_ms), first = _CALENDAR[repeat.unit], _on_the_wall(self.first_at, zone)
            steps = itertools.count(max(1, elapsed_ms // (repeat.every * longest_ms)))
            wall_times = (first + unit * (repeat.every * number) for number in steps)
        else:
            wall_times = CronSim(repeat.cron or "", _on_the_wall(after, zone))
        return (_instant(one, zone) for one in wall_times)


def _on_the_wall(at: int, zone: ZoneInfo) -> datetime:
    return to_datetime(at).astimezone(zone).replace(tzinfo=None, fold=0)


def _instant(wall_time: datetime, zone: ZoneInfo) -> int:
    """A doubled time is its first, and a skipped one is the end of the gap."""
    while _on_the_wall(at := from_datetime(wall_time.replace(tzinfo=zone)), zone) != wall_time:
        wall_time = wall_time.replace(second=0, microsecond=0) + timedelta(minutes=1)
    return at


def check_cron(text: str) -> str:
    """Gives it with single spaces. Raises ValueError with the cause."""
    fields = text.split()
    if len(fields) != 5:
        raise ValueError("must have five fields: minute, hour, day of the month, month and day of the week")
    try:
        next(CronSim(text, datetime(2000, 1, 1, tzinfo=UTC)))
    except CronSimError as error:
        field = str(error).removeprefix("Bad ")
        also = ", or is in none of its months, so it never fires" if field == "day-of-month" else ""
        raise ValueError(f"its {field} field is not valid{also}") from None
    except StopIteration:
        raise ValueError("never fires, as no day matches it") from None
    return " ".join(fields)
