"""When to try again."""

import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from hookledger.model.times import DAY, SECOND, from_datetime

MAX_JITTER = 0.1
MAX_RETRY_AFTER_MS = DAY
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
        unix_times = [at for at in (number * SECOND, number) if abs(at - now) < 365 * DAY]  # in s or in ms
        return unix_times[0] - now if unix_times else number * SECOND
    if _ISO_DATE.match(header):
        moment = datetime.fromisoformat(header.removesuffix(" UTC"))
    else:
        moment = parsedate_to_datetime(header)
    return from_datetime(moment.replace(tzinfo=moment.tzinfo or UTC)) - now


def next_attempt_at(
    schedule_ms: Sequence[int], failures: int, now: int, jitter: float, retry_after: str
) -> int | None:
    """None once the schedule is used up. `failures` includes this one; `jitter` is from 0 to 1."""
    if failures > len(schedule_ms):
        return None
    wait = round(schedule_ms[failures - 1] * (1 + MAX_JITTER * jitter))
    return now + max(wait, retry_after_ms(retry_after, now))


def shared_due_at(due_times: Sequence[int], now: int) -> int | None:
    """One time that serves the earliest of these and those just behind it, so they share a message."""
    if not due_times:
        return None
    earliest = min(due_times)
    if earliest <= now:
        return earliest
    slack = max(SECOND, round((earliest - now) * MAX_JITTER))
    return max(at for at in due_times if at <= earliest + slack)
