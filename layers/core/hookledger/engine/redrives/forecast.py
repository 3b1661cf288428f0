"""Which deliveries a redrive would have attempted, as things stand. It asks triage, and writes nothing."""

from collections.abc import Iterable, Sequence
from typing import cast

from hookledger.engine.context import Context
from hookledger.engine.redrives.outstanding import Source
from hookledger.engine.sending import triage
from hookledger.engine.sending.mailing import ChunkMailing, Recipient, ReminderMailing, by_mailing
from hookledger.ledger.deliveries import Member
from hookledger.model.delivery import Delivery
from hookledger.model.instructions import Redrive, reopening
from hookledger.model.reminder import ReminderItem
from hookledger.model.run import ChunkItem, RunItem
from hookledger.model.times import SECOND

# How long one request may look at each delivery. The rest are counted without asking triage.
CLOSE_LOOK_MS = 5 * SECOND


def attempted(ctx: Context, redrive: Redrive, recipients: Iterable[Recipient]) -> list[Recipient]:
    """Those that the redrive selects, and that a worker would then not skip."""
    redriven = {}
    for one in recipients:
        if records := reopening(one.id, one.delivery, [redrive.within(one.mailing.policy)]):
            redriven[Recipient(one.id, one.uid, one.mailing, one.delivery.after(*records))] = one
    verdicts = triage.judge(ctx, list(redriven), ctx.now(), due=redriven, find_cancelled=_cancelled)
    return [redriven[verdict.recipient] for verdict in verdicts if verdict.skip_reason is None]


def of_chunk(run: RunItem, chunk: ChunkItem, members: Iterable[Member]) -> list[Recipient]:
    mailing = ChunkMailing(chunk, run, b"", read_at=0)
    return [Recipient(one.id, one.uid, mailing, one.delivery) for one in members]


def of_reminder(item: ReminderItem, delivery: Delivery) -> Recipient:
    return Recipient(item.doc.subscriber, item.doc.subscriber_uid, ReminderMailing(item), delivery)


def of_source(source: Source, member: Member) -> Recipient:
    if source.run:
        return of_chunk(source.run, cast(ChunkItem, source.item), [member])[0]
    return of_reminder(cast(ReminderItem, source.item), member.delivery)


def _cancelled(ctx: Context, recipients: Sequence[Recipient]) -> set[Recipient]:
    """The caller has just read their runs and reminders, without the bodies. An erasure cancels those too."""
    mailings = list(by_mailing(recipients))
    chunks = [one for one in mailings if isinstance(one, ChunkMailing)]
    cancelled = {
        *(one for one in chunks if one.run.cancelled),
        *(one for one in mailings if isinstance(one, ReminderMailing) and one.item.doc.cancelled),
        *triage.erased_copies(ctx, chunks),
    }
    return {one for one in recipients if one.mailing in cancelled or one.mailing.is_given_up(one.id)}
