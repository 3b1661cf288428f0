"""When to try again."""

import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from msgspec import Struct

from hookledger.model.times import DAY, HOUR, SECOND, from_datetime

MAX_JITTER = 0.1
MAX_RETRY_AFTER_MS = DAY
MAX_BACK_OFF_MS = 4 * HOUR
# Perhaps with a unit, or given twice by a server and its proxy.
_SECONDS = re.compile(r"([0-9]+(\.[0-9]+)?) ?(s|secs?|seconds?)? ?($|[,;])", re.IGNORECASE)
_ISO_DATE = re.compile(r"[0-9]{4}-")


def retry_after_ms(header: str, now: int) -> int:
    """The wait that a Retry-After header asks for. 0 if it names none."""
    try:
        wait = _asked_ms(header.strip(), now)
    except (ValueError, OverflowError):
        return 0
    return math.ceil(min(max(wait, 0), MAX_RETRY_AFTER_MS))


def _asked_ms(header: str, now: int) -> float:
    """The standard has whole seconds and HTTP dates. Servers also send fractions, and ISO or Unix times."""
    if seconds := _SECONDS.match(header):
        number = float(seconds[1])
        for unix_time_ms in (number * SECOND, number):  # the number may be in seconds or in milliseconds
            if abs(unix_time_ms - now) < 365 * DAY:
                return unix_time_ms - now
        return number * SECOND
    if _ISO_DATE.match(header):
        moment = datetime.fromisoformat(header.removesuffix(" UTC"))
    else:
        moment = parsedate_to_datetime(header)
    return from_datetime(moment.replace(tzinfo=moment.tzinfo or UTC)) - now


class RetryPolicy(Struct, frozen=True):
    schedule_ms: Sequence[int]
    jitter: float  # from 0 to 1

    def next_attempt_at(self, failures: int, now: int, retry_after: str) -> int | None:
        """None once the schedule is used up. `failures` includes the one that has just happened."""
        if failures > len(self.schedule_ms):
            return None
        wait = round(self.schedule_ms[failures - 1] * (1 + MAX_JITTER * self.jitter))
        return now + max(wait, retry_after_ms(retry_after, now))

    def back_off_ms(self, throttles: int) -> int:
        """After a 429 that uses no retry. It doubles, as one payload may get a 429 every time."""
        range_ms: int = SECOND * 2 ** min(throttles, 14)
        return round(min(range_ms, MAX_BACK_OFF_MS) * self.jitter)


def shared_due_at(due_times: Sequence[int], now: int) -> int | None:
    """The earliest of these times, put off a little if those just behind it can then share its message."""
    if not due_times:
        return None
    earliest = min(due_times)
    if earliest <= now:
        return earliest
    slack = max(SECOND, round((earliest - now) * MAX_JITTER))
    return max(at for at in due_times if at <= earliest + slack)
