"""Sending a reminder again, or one occurrence of a series, or all that the redrive selects of them."""

import functools
from collections.abc import Callable

from msgspec.structs import asdict, replace

from hookledger import views
from hookledger.engine.context import Context
from hookledger.engine.enqueuing import enqueue
from hookledger.model import limits
from hookledger.model.errors import Conflict
from hookledger.model.instructions import Redrive
from hookledger.model.reminder import ReminderItem
from hookledger.model.states import State
from hookledger.operations import subscribers
from hookledger.operations.races import busy, tries
from hookledger.operations.reminder_reports import current_delivery, current_view, get, get_occurrence
from hookledger.operations.reminders import refuse_if_erased


def redrive(
    ctx: Context, reminder_id: str, states: tuple[State, ...], *, dry_run: bool
) -> views.RedrivenReminder:
    first = get(ctx, reminder_id)
    if first.doc.repeat:
        count = _redrive_series(ctx, first, states, dry_run=dry_run)
        return views.RedrivenReminder(**asdict(current_view(ctx, first)), count=count)
    return _answer(ctx, *_redrive_one(ctx, first, lambda: get(ctx, reminder_id), states, dry_run=dry_run))


def redrive_occurrence(
    ctx: Context, reminder_id: str, number: int, states: tuple[State, ...], *, dry_run: bool
) -> views.RedrivenReminder:
    def read() -> ReminderItem:
        return get_occurrence(ctx, reminder_id, number)

    return _answer(ctx, *_redrive_one(ctx, read(), read, states, dry_run=dry_run))


def _answer(ctx: Context, item: ReminderItem, is_selected: bool) -> views.RedrivenReminder:
    return views.RedrivenReminder(**asdict(current_view(ctx, item)), count=int(is_selected))


def _redrive_series(ctx: Context, series: ReminderItem, states: tuple[State, ...], *, dry_run: bool) -> int:
    _refuse_if_called_off(ctx, series, states)
    most, count = limits.REDRIVEN_OCCURRENCES, 0
    kept = ctx.ledger.reminders.occurrences_of(series.doc, 0, most + 1)
    if len(kept) > most:
        raise Conflict(
            "id", f"the series has over {most} occurrences; redrive one of them, or its subscriber"
        )
    for item in kept:
        if item.progress.state == "accepted" or item.doc.policy.is_closed(ctx.now()):
            continue
        if not ctx.has_time():
            raise busy("id")
        if current_delivery(ctx, item).state in states:
            read = functools.partial(get_occurrence, ctx, item.doc.id, item.doc.mailing.occurrence or 0)
            count += _redrive_one(ctx, item, read, states, dry_run=dry_run)[1]
    return count


def _refuse_if_called_off(ctx: Context, item: ReminderItem, states: tuple[State, ...]) -> None:
    refuse_if_erased(item.doc)
    if item.doc.cancelled and item.doc.series_uid:
        raise Conflict("id", "the series was cancelled, so nothing more of it can be sent")
    if item.doc.cancelled:
        # No PUT revives a delivery that may have arrived, so a redrive is the only way to send it.
        redrives_unknown = "unknown" in states and current_delivery(ctx, item).state == "unknown"
        if ctx.tenant or not redrives_unknown:
            raise Conflict(
                "id", "the reminder was cancelled; PUT it again or, if it is unknown, redrive that"
            )


def _redrive_one(
    ctx: Context,
    item: ReminderItem,
    read_again: Callable[[], ReminderItem],
    states: tuple[State, ...],
    *,
    dry_run: bool,
) -> tuple[ReminderItem, bool]:
    """Gives the item as it was left, and whether the redrive selects it."""
    store, instruction = ctx.ledger.reminders, Redrive(ctx.token(), ctx.now(), states)
    is_selected = False
    for try_number in tries(ctx, "id"):
        item = read_again() if try_number else item
        if item.doc.repeat:
            raise busy("id")  # it has just been replaced by a series
        _refuse_if_called_off(ctx, item, states)
        item.doc.policy.refuse_if_closed("reminder", ctx.now())
        if not item.started or not states:
            break
        subscriber = ctx.ledger.subscribers.get(item.doc.subscriber)
        delivery = current_delivery(ctx, item)
        if delivery.state in states and subscriber and item.doc.is_for(subscriber):
            subscribers.refuse_if_disabled([subscriber], "id")
        is_selected = instruction.selects(item.doc.subscriber, delivery)
        if dry_run:
            break
        if not store.has_room(item, instruction):
            raise busy("id")
        revived = replace(item.doc, cancelled=False)
        if instructed := store.instruct_if_unchanged(item, revived, instruction, ctx.schedule(ctx.now())):
            enqueue(ctx, [instructed])
            item = instructed
            break
    return item, is_selected
