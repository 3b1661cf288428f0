"""Slots bound how many workers send to one receiver at a time, where lanes do not.

A run's lanes cover only the first worker of each chunk. Its later workers, and workers that have many
reminders for one subscriber, lease one of `lanes` slots first. Those that get none come back later.
"""

import contextlib
from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from hookledger.engine.context import Context
from hookledger.engine.enqueuing import send_message
from hookledger.engine.leases import EARLY_MS
from hookledger.engine.mailing import ChunkMailing
from hookledger.ledger.pacing import Slot
from hookledger.model.identity import digest
from hookledger.model.message import Message
from hookledger.model.times import SECOND

# Fewer deliveries than this need no slot. Its two writes then add about 1% to theirs.
MANY = 10
LONGEST_REMINDER_WAIT_SECONDS = 30
# The chunks that wait for a slot come back at about one a second in all, however many they are.
WAIT_FOR_EACH_CHUNK_MS = SECOND


def many(ctx: Context) -> int:
    return max(2, min(MANY, ctx.settings.in_flight_per_host))


def _take(ctx: Context, name: str, slots: int) -> Slot | None:
    now = ctx.now()
    slot = ctx.ledger.pacing.take_slot_if_free(name, slots, now, until=now + ctx.settings.lease_ms)
    if slot is None:
        ctx.counts["SlotsMissed"] += 1
    return slot


def take_for_host(ctx: Context, chunk: ChunkMailing, host: str) -> Slot | None:
    return _take(ctx, f"{chunk.run.uid}#{digest(host)}", chunk.run.lanes)


def chunk_wait_ms(ctx: Context, chunk: ChunkMailing) -> int:
    doubling_ms: int = 2 * SECOND * 2 ** min(chunk.item.progress.slots_missed, 20)
    mean_ms = min(doubling_ms, max(2 * SECOND, chunk.chunks_in_run * WAIT_FOR_EACH_CHUNK_MS))
    return round(mean_ms * ctx.random.uniform(0.5, 1.5))


@contextlib.contextmanager
def for_reminders(ctx: Context, message: Message) -> Iterator[list[str]]:
    """Gives the ids that may be claimed now. The others go back on the queue, and cost no write."""
    if len(message.ids) < many(ctx):
        yield list(message.ids)
        return
    by_subscriber = defaultdict(list)
    for item in ctx.ledger.reminders.get_many(message.ids):
        if item.schedule and item.schedule.due_at <= ctx.now() + EARLY_MS and not item.leased(ctx.now()):
            by_subscriber[item.doc.subscriber_uid].append(item.doc.id)
    ctx.counts["Unclaimed"] += len(message.ids) - sum(map(len, by_subscriber.values()))

    # One lane's share is left for the messages that have too few to need a slot.
    slots = max(1, ctx.settings.lanes - 1)
    held, allowed, put_back = [], [], []
    for uid, ids in by_subscriber.items():
        if len(ids) < many(ctx):
            allowed += ids
        elif slot := _take(ctx, uid, slots):
            held.append(slot)
            allowed += ids
        else:
            put_back += ids
    if put_back:
        missed = message.slots_missed + 1
        delay_seconds = ctx.random.randint(1, min(2**missed, LONGEST_REMINDER_WAIT_SECONDS))
        send_message(ctx, replace(message, ids=tuple(put_back), slots_missed=missed), delay_seconds)
    yield allowed
    for slot in held:
        ctx.ledger.pacing.release_slot(slot)
