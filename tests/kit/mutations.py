"""Ways of breaking each rule. A mutation swaps a function's code in memory; no file is changed."""

import contextlib
import inspect
import textwrap

from hookledger.engine import dispatcher, leases, mailing, planning, recorder, sending, triage, worker
from hookledger.ledger.table import Table
from hookledger.ledger.work import Store
from hookledger.model import delivery
from hookledger.model.subscriber import Subscriber
from hookledger.operations import reminders, subscribers

# Name: a function, and each piece of its source with what replaces it. A second such pair may follow.
MUTATIONS = {
    "R1 commit ignores the revision": (
        Store.commit_if_current,
        {"AND {SAME_REVISION}": "AND (gen = :gen OR gen <> :gen)"},
    ),
    "R2 a repeated claim ignores the revision": (
        leases.claim,
        {"item.lease.revision != item.revision": "False"},
    ),
    "R3 reads are eventually consistent": (
        Table.query,
        {'"ConsistentRead": True': '"ConsistentRead": False'},
    ),
    "R3 commit before the last flush": (
        sending.send_all,
        {"recorder.flush()\n    hosts.finish()": "hosts.finish()"},
    ),
    "R4 a planner does not adopt": (
        planning._plan_page,
        {"ctx.ledger.deliveries.roster(run.chunk_mailing(plan.chunks))": "None"},
        planning._plan_new_chunks,
        {"return plan  # another planner put one, which the next step adopts": "pass"},
    ),
    "R5 lanes open before the count is stored": (
        planning.advance,
        {"not ctx.ledger.runs.save_progress_if_leased(item, plan)": "False"},
    ),
    "R5 planning counts as done before lanes open": (
        planning.advance,
        {
            "_plan_page(ctx, run, plan)": "replace(p := _plan_page(ctx, run, plan), lanes_opened=p.complete)",
            "if not plan.lanes_opened:": "if not item.progress.lanes_opened:",
        },
    ),
    "R6 the lane is handed on after the first commit": (
        worker._hand_on_lane,
        {"if not chunk.progress.committed": "if chunk.progress.committed"},
    ),
    "R6 a cancelled run hands nothing on": (
        worker._hand_on_lane,
        {"if not chunk.progress.committed": "if not mailing.run.cancelled and not chunk.progress.committed"},
    ),
    "R7 a reminder keeps its delivery id": (reminders._new, {"ctx.token()": "identity.digest(draft.id)"}),
    "R8 too_late is read from the lease": (
        reminders.cancel,
        {"too_late or old.started": "too_late or old.leased(ctx.now())"},
    ),
    "R8 a replace does not notice a claim": (
        Store.replace_if_unchanged,
        {"started = :started": "started >= :started"},
    ),
    "R9 a second redrive replaces the first": (
        Store.instruct_if_unchanged,
        {"in item.instructions if": "in () if"},
    ),
    "R9 an open intent does not block": (delivery.fold, {"elif open_intents:": "elif False:"}),
    "R10 records expire before the close": (
        recorder._new_record,
        {"mailing.policy.purge_at": "mailing.policy.due_at"},
    ),
    "R10 work is sent after the close": (delivery.Delivery.expires_at, {"policy.closes_at": "2**60"}),
}
# Ways of sending what the caller no longer wants, which the simulation's checker must notice.
MISDELIVERIES = {
    "a move keeps the content that it first read": (
        reminders._save,
        {"= read(try_number)": "= (draft, *read(try_number)[1:]) if try_number else read(try_number)"},
    ),
    "a retry ignores what is followed": (mailing.ChunkMailing.is_followed_by, {"return ": "return True or "}),
    "headers follow a URL anywhere": (subscribers._check_new_url, {"draft.headers is None": "False"}),
    "a rotation keeps one previous secret": (
        subscribers.rotate_secret,
        {"(outgoing, *previous)": "(outgoing,)"},
    ),
    "a worker never reads again": (dispatcher.Dispatcher._is_fresh, {"< FRESH_MS": "< 2**60"}),
    "a redrive to the disabled is a skip": (
        triage._skip_record,
        {"if subscriber and before_redrive:": "if False:"},
    ),
    "an overlap never ends": (Subscriber.overlapping_secrets, {"if now < previous.until": ""}),
    "a reminder in line is never read again": (triage._current_reminders, {"< JUST_READ_MS": "< 2**60"}),
}


@contextlib.contextmanager
def broken(name):
    parts = (MUTATIONS | MISDELIVERIES)[name]
    with contextlib.ExitStack() as swaps:
        for function, changes in zip(parts[::2], parts[1::2], strict=True):
            swaps.callback(setattr, function, "__code__", function.__code__)
            function.__code__ = _changed(function, changes)
        yield


def _changed(function, changes):
    source = textwrap.dedent(inspect.getsource(function))
    for old, new in changes.items():
        if old not in source:
            raise LookupError(f"{function.__qualname__} no longer contains {old!r}")
        source = source.replace(old, new)
    made = {}
    exec(source, function.__globals__, made)
    return made[function.__name__].__code__
