"""Putting messages on the queue. The ledger is always written first, so a failure here only delays work."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator

from hookledger.engine.context import Context
from hookledger.model.message import MAX_REMINDERS, MAX_SMALL_CHUNKS, SMALL_CHUNK_SIZE, Message
from hookledger.model.ports import PublishError
from hookledger.model.run import Chunk
from hookledger.model.times import seconds_up
from hookledger.model.work import WorkHeader, WorkItem, schedule_without_message

log = logging.getLogger("hookledger")


def send_message(ctx: Context, message: Message, delay_seconds: int = 0) -> bool:
    """After one failure the rest of the invocation does without the queue, instead of waiting on it."""
    if ctx.queue_down or ctx.now() >= ctx.deadline:
        return False
    try:
        ctx.publisher.publish(message, delay_seconds)
    except PublishError as error:
        log.warning("publish failed", extra={"cause": str(error)})
        ctx.counts["InfraiErrors"] += 1
        ctx.queue_down = True
        return False
    ctx.counts["Published"] += 1
    return True


def enqueue(ctx: Context, work: Iterable[WorkHeader | None], *, direct: bool = False) -> None:
    """Publishes a message for each item whose schedule expects one. `direct` skips the queue if it can."""
    for due_at, group in _groups(work):
        message = Message(group[0].ref.kind, tuple(one.ref.id for one in group))
        delay_seconds = max(0, seconds_up(due_at - ctx.now()))
        invoker = None if delay_seconds else ctx.invoker  # only the tick has one, and it cannot delay
        skips_queue = direct and invoker is not None
        if not skips_queue and send_message(ctx, message, delay_seconds):
            continue
        if invoker:
            invoker.invoke(message)
        else:
            leave_to_scanner(ctx, group)


def leave_to_scanner(ctx: Context, work: Iterable[WorkHeader]) -> None:
    """Stores that no message is coming for these, so that the scanner does not wait a grace for one."""
    for one in work:
        if one.schedule and one.schedule.expects_message and not one.leased(ctx.now()):
            ctx.ledger.wake.reschedule_if_unchanged(
                one, schedule_without_message(one.schedule.due_at, ctx.now())
            )


def _groups(work: Iterable[WorkHeader | None]) -> Iterator[tuple[int, list[WorkHeader]]]:
    """One group for each message, the soonest first. Small items that are due in one second share one."""
    groups: dict[tuple[int, str, int], list[tuple[int, WorkHeader]]] = defaultdict(list)
    for one in work:
        if one and one.schedule and one.schedule.expects_message:
            due_at = one.schedule.due_at
            groups[seconds_up(due_at), one.ref.kind, _most_in_a_message(one)].append((due_at, one))
    for (_, _, most), group in sorted(groups.items()):
        for start in range(0, len(group), most):
            due_times, members = zip(*group[start : start + most], strict=True)
            yield max(due_times), list(members)


def _most_in_a_message(work: WorkHeader) -> int:
    if work.ref.kind == "reminder":
        return MAX_REMINDERS
    if isinstance(work, WorkItem) and isinstance(work.doc, Chunk) and work.doc.size <= SMALL_CHUNK_SIZE:
        return MAX_SMALL_CHUNKS
    return 1
