"""The worker: one message, one bounded piece of work. Claim, read, send, record, commit, publish."""

from collections.abc import Callable, Sequence

from hookledger.engine import mailing, orders, planning, supersede
from hookledger.engine.invocation import Invocation
from hookledger.engine.leases import Step, claim, commit
from hookledger.engine.mailing import Mailing
from hookledger.engine.scan import scan
from hookledger.engine.sending import Pass
from hookledger.engine.waking import announce, park
from hookledger.ledger.work import Store
from hookledger.model.message import Message
from hookledger.model.ports import Sender
from hookledger.model.reminder import Standing
from hookledger.model.retry import shared_due_at
from hookledger.model.run import ChunkItem, Tally
from hookledger.model.work import Doc, Item, Progress, Ref


def work(call: Invocation, sender: Sender, message: Message) -> None:
    ledger = call.ledger
    if message.kind == "probe":
        ledger.system.note_probe(message.ids[0], call.now())
    elif call.is_paused():
        if message.kind != "scan":
            park(call, ledger.wake.get_many([Ref(message.kind, one) for one in message.ids]))
    elif message.kind == "scan":
        scan(call, message)
    elif message.kind == "run":
        _step(call, ledger.runs, message.ids, planning.advance)
    elif message.kind == "redrive":
        _step(call, ledger.redrives, message.ids, orders.sweep)
    elif message.kind == "chunk":
        _step(call, ledger.chunks, message.ids, lambda call, chunk: _deliver_chunk(call, sender, chunk))
    else:
        _deliver_reminders(call, sender, message.ids)


def _step(
    call: Invocation,
    store: Store[Doc, Progress],
    ids: Sequence[str],
    do: Callable[[Invocation, Item[Doc, Progress]], Step[Progress] | None],
) -> None:
    for item in claim(call, store, ids):
        if step := do(call, item):
            announce(call, [commit(call, store, item, step)])


def _deliver_chunk(call: Invocation, sender: Sender, chunk: ChunkItem) -> Step[Tally]:
    run = call.ledger.runs.get(chunk.doc.run_id)
    owed = run and run.doc.instance == chunk.doc.instance and mailing.of_chunk(call, run.doc, chunk)
    if not run or not owed:
        return Step(chunk.progress, None)  # R10: past retention, and TTL is removing it

    def hand_on() -> None:
        # R6: before this chunk's first commit, or a death after the commit would end the lane.
        if not chunk.progress.committed:
            successor = chunk.doc.number + run.doc.lanes
            planning.open_chunks(call, run.doc, range(successor, min(successor + 1, run.progress.chunks)))

    Pass(call, [owed], hand_on).run(sender)
    if run.doc.supersede and call.counts["Accepted"]:
        supersede.wake_older(call, run.doc, [r.id for r in owed.recipients if r.delivery.state == "accepted"])
    return Step(Tally.of(recipient.delivery for recipient in owed.recipients), _due_at(call, owed))


def _deliver_reminders(call: Invocation, sender: Sender, ids: Sequence[str]) -> None:
    store = call.ledger.reminders
    claimed = [(item, mailing.of_reminder(call, item)) for item in claim(call, store, ids)]
    Pass(call, [owed for _, owed in claimed if owed], hand_on=None).run(sender)
    left = []
    for item, owed in claimed:
        standing = Standing.of(owed.recipients[0].delivery) if owed else item.progress
        left.append(commit(call, store, item, Step(standing, _due_at(call, owed) if owed else None)))
    announce(call, left)


def _due_at(call: Invocation, owed: Mailing) -> int | None:
    now = call.now()
    return shared_due_at([max(r.due_at, now) for r in owed.recipients if r.delivery.state == "pending"], now)
