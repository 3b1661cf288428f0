"""What a PUT of a reminder asks for, and the times that follow from it."""

import itertools
from collections.abc import Iterator

from msgspec import Struct

from hookledger.engine.context import Context
from hookledger.model import identity, limits
from hookledger.model.errors import Invalid
from hookledger.model.reminder import Position, ReminderItem
from hookledger.model.states import Guarantee
from hookledger.model.times import HOUR
from hookledger.model.timetable import Repeat, Timetable

PAST_MS = HOUR


class ReminderDraft(Struct, frozen=True):
    """What a PUT asks for."""

    id: str
    due_at: int
    type: str
    data: bytes
    subscriber: str
    url: str | None = None  # if set, the subscriber stands for this URL and is made on first use
    tenant: str | None = None
    timezone: str | None = None
    expires_at: int | None = None
    guarantee: Guarantee = "at_least_once"
    allow_past: bool = False
    repeat: Repeat | None = None
    skip_past: bool = False
    is_import: bool = False  # the API's `keep_cancelled`

    def content_hash(self) -> str:
        options = (self.due_at, self.subscriber, self.expires_at, self.guarantee)
        recurring = (self.repeat, self.timezone) if self.repeat else ()
        return identity.digest(self.type, identity.data_digest(self.data), *options, *recurring)

    def keeps_start_of(self, old: ReminderItem) -> bool:
        return old.doc.policy.due_at == self.due_at and bool(old.doc.repeat) == bool(self.repeat)


def check_times(ctx: Context, draft: ReminderDraft, old: ReminderItem | None) -> None:
    if draft.expires_at is not None and draft.expires_at <= draft.due_at:
        raise Invalid("expires_at", "must be after due_at")
    is_new_time = old is None or not draft.keeps_start_of(old)
    if is_new_time and draft.due_at < ctx.now() - PAST_MS and not (draft.allow_past or draft.skip_past):
        advice = "set allow_past to send it now"
        if draft.repeat:
            advice = "set skip_past to begin with its next time, or allow_past to send the past ones too"
        raise Invalid("due_at", f"is over an hour in the past; {advice}")


def position_for(ctx: Context, draft: ReminderDraft, old: ReminderItem | None, *, is_edit: bool) -> Position:
    """A series that keeps its start goes on from where it was, so a PUT sends nothing a second time."""
    assert draft.repeat is not None
    timetable, now = Timetable(draft.repeat, draft.due_at, draft.timezone), ctx.now()
    if old and old.progress.position and draft.keeps_start_of(old):
        before = old.progress.position
        start = max(min(now, before.next_at or now), before.last_at + 1)  # what is overdue is still owed
        if not timetable.keeps_pace_of(old.doc.timetable):
            _count_past(
                timetable.times(start, before.issued), now, "repeat", "change it when it has caught up"
            )
    elif draft.skip_past:
        before, start = Position(), now
        if draft.repeat.count:  # the times that it skips are among those that it counts
            skipped = _count_past(timetable.times(0), now, "due_at", "give a later one, and a lower count")
            before = Position(issued=skipped)
    else:
        before, start = Position(), 0
        _count_past(timetable.times(0), now, "due_at", "set skip_past")
    next_at = next(timetable.times(start, before.issued), None)
    if next_at is None and not (is_edit and before.issued):
        raise Invalid("repeat", "never fires: its count or its until leaves no occurrence to come")
    settled = before.settled if is_edit else before.issued
    closes_at = max(before.closes_at, now + ctx.settings.retention_ms)
    return Position(before.issued, before.last_at, next_at, settled, closes_at)


def _count_past(times: Iterator[int], now: int, field: str, advice: str) -> int:
    past = itertools.islice(itertools.takewhile(lambda at: at < now, times), limits.PAST_OCCURRENCES + 1)
    if (count := len(list(past))) > limits.PAST_OCCURRENCES:
        raise Invalid(field, f"has over {limits.PAST_OCCURRENCES:,} occurrences in the past; {advice}")
    return count
