"""Ways of breaking each rule. A mutation swaps a function's code in memory; no file is changed."""

import contextlib
import inspect
import textwrap

from hookledger.engine import journal, leases, lineup, mailing, planning, sending, triage, worker
from hookledger.ledger.table import Table
from hookledger.ledger.work import Store
from hookledger.model import delivery
from hookledger.model.subscriber import Subscriber
from hookledger.operations import reminders, subscribers

# Name: the function, and each piece of its source with what replaces it.
MUTATIONS = {
    "R1 commit ignores gen": (
        Store.commit_if_current,
        {"AND {SAME_GEN}": "AND (gen = :gen OR gen <> :gen)"},
    ),
    "R2 a repeated claim ignores gen": (leases.claim, {"item.lease.gen != item.gen": "False"}),
    "R3 reads are eventually consistent": (
        Table.query,
        {'"ConsistentRead": True': '"ConsistentRead": False'},
    ),
    "R3 commit before the last flush": (
        sending.Pass.run,
        {"    self._journal.flush()\n    self._release_lane()": "    self._release_lane()"},
    ),
    "R4 a planner does not adopt": (
        planning._plan_page,
        {
            "records.roster(run.chunk_id(plan.chunks))": "None",
            "return plan  # another planner's; the next step adopts it": "pass",
        },
    ),
    "R5 lanes open before the count is stored": (
        planning.advance,
        {"not call.ledger.runs.save_progress_if_leased(item, plan)": "False"},
    ),
    "R5 planning counts as done before lanes open": (
        planning.advance,
        {
            "_plan_page(call, run, plan)": "replace(p := _plan_page(call, run, plan), opened=p.complete)",
            "if not plan.opened:": "if not item.progress.opened:",
        },
    ),
    "R6 the lane is handed on after the first commit": (
        worker._deliver_chunk,
        {"if not chunk.progress.committed:": "if chunk.progress.committed:"},
    ),
    "R6 a cancelled run hands nothing on": (
        worker._deliver_chunk,
        {"if not chunk.progress.committed:": "if not chunk.progress.committed and not run.doc.cancelled:"},
    ),
    "R7 a reminder keeps its delivery id": (reminders._new, {"call.token()": "identity.digest(draft.id)"}),
    "R8 too_late is read from the lease": (reminders.cancel, {"old.started > 0": "old.leased(call.now())"}),
    "R8 a replace does not notice a claim": (
        Store.replace_if_unchanged,
        {"started = :started": "started >= :started"},
    ),
    "R9 a second redrive replaces the first": (Store.order_if_unchanged, {"in item.orders if": "in () if"}),
    "R9 an open intent does not block": (delivery.fold, {"elif unresolved:": "elif False:"}),
    "R10 records expire before the close": (
        journal._entry,
        {"mailing.terms.purge_at": "mailing.terms.due_at"},
    ),
    "R10 work is sent after the close": (delivery.Delivery.expires_at, {"terms.closes_at": "2**60"}),
}
# Ways of sending what the caller no longer wants, which the simulation's checker must notice.
MISDELIVERIES = {
    "a move keeps the content that it first read": (
        reminders._save,
        {"= read(attempt)": "= (draft, *read(attempt)[1:]) if attempt else read(attempt)"},
    ),
    "a retry ignores what is followed": (mailing.Mailing.is_followed_by, {"self.run is None or": "True or"}),
    "headers follow a URL anywhere": (subscribers._check_new_url, {"draft.headers is None": "False"}),
    "a rotation keeps one previous secret": (
        subscribers.rotate_secret,
        {"(outgoing, *previous)": "(outgoing,)"},
    ),
    "a worker never reads again": (lineup.Lineup._is_next, {"< FRESH_MS": "< 2**60"}),
    "a redrive to the disabled is a skip": (triage._undone_redrive, {"if before is None:": "if True:"}),
    "an overlap never ends": (Subscriber.overlapping_secrets, {"if now < previous.until": ""}),
    "a reminder in line is never read again": (triage._as_they_stand, {"< JUST_READ_MS": "< 2**60"}),
}


@contextlib.contextmanager
def broken(name):
    function, changes = (MUTATIONS | MISDELIVERIES)[name]
    source = textwrap.dedent(inspect.getsource(function))
    for old, new in changes.items():
        if old not in source:
            raise LookupError(f"{function.__qualname__} no longer contains {old!r}")
        source = source.replace(old, new)
    made = {}
    exec(source, function.__globals__, made)
    original, function.__code__ = function.__code__, made[function.__name__].__code__
    try:
        yield
    finally:
        function.__code__ = original
