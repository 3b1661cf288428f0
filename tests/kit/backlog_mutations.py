"""Ways of breaking backlogs and order, each with the check that must notice it."""

from hookledger.engine.backlogs import choosing, filing, order
from hookledger.engine.direct import loop
from hookledger.engine.direct.handing_over import HandOvers
from hookledger.engine.scheduling import instructions
from hookledger.engine.sending import triage
from hookledger.ledger.backlogs import Backlogs
from hookledger.model.subscriber import Subscriber
from hookledger.operations import run_reports, skipping, subscribers

_OVERTAKEN = "P13: sent while a lower version was pending"
_ORDERED_HELD_UP = "P13: an ordered subscriber's delivery was held up"
_UNORDERED_HELD_UP = "P12: an unordered subscriber's delivery was held up"
_NEVER_ENDS = "P1: work is left after the bound"
_REMOVE = "store.remove_entries({}, ctx.deadline)"

# With what the simulation's checker must say.
_IN_A_SEED = {
    "a chunk sends to an ordered subscriber": (_OVERTAKEN, (HandOvers._take, {"or is_ordered ": ""})),
    "the gate sees only the backlog": (
        _OVERTAKEN,
        (order._pending_in, {'delivery.state == "pending"': "delivery.waits_in_backlog"}),
    ),
    "the gate passes a run that is not planned": (
        _OVERTAKEN,
        (order._first_pending, {"if not run.progress.complete:": "if False:"}),
    ),
    "the gate passes a version that waits for a retry": (
        _OVERTAKEN,
        (order._pending_in, {'== "pending"': '== "pending" and not delivery.attempts'}),
    ),
    "the gate looks back one page": (
        _OVERTAKEN,
        (order.blockers, {"range(MOST_PAGES)": "range(1)"}),
    ),
    "a version that is not due holds the next": (
        _ORDERED_HELD_UP,
        (order._may_be_sent, {"run.policy.due_at <= now": "now"}),
    ),
    "a version that has ended releases nothing": (
        "an entry is left in an idle backlog",
        (filing._next_of_each_key, {"if one.key and": "if False and"}),
    ),
    "only an acceptance releases the next version": (
        _NEVER_ENDS,
        (
            filing._next_of_each_key,
            {"if one.key and": "if one.recipient and one.recipient.delivery.state == 'accepted' and"},
        ),
    ),
    "a version outside the backlog is waited for with no timer": (
        _NEVER_ENDS,
        (choosing._behind, {"blocker.in_backlog and ": ""}),
    ),
    "switching order off releases nothing": (
        _UNORDERED_HELD_UP,
        (subscribers._freed_by, {"old.ordered and not new.ordered": "False"}),
    ),
    "an ordered key has two versions in flight": (
        "P13: two versions of an ordered key were in flight",
        (choosing._KeysInFlight.add_if_free, {"turn.is_ordered or ": ""}),
    ),
    "a version is in flight with one that supersedes it": (
        "P13: a backlog had a version in flight with one that supersedes it",
        (choosing._KeysInFlight.add_if_free, {"one.supersedes": "False"}),
    ),
    "an owner sends what is superseded": (
        "P13: sent though superseded",
        (triage._superseded, {"if one.id in found": "if one.id in found and not one.delivery.in_backlog"}),
    ),
    "waiting_for_version names a version that was skipped": (
        "waiting_for_version is untrue",
        (order._pending_in, {" and one not in doc.given_up": ""}),
    ),
    "an unordered delivery is said to wait for a version": (
        "waiting_for_version is untrue",
        (run_reports.lower_versions, {"one.ordered and ": ""}),
    ),
    "a skip does not mark its run": (
        "sent after it was skipped",
        (skipping.skip, {"has_skips=True": "has_skips=False"}),
    ),
    "a skip does not wake its chunk": (
        _ORDERED_HELD_UP,
        (skipping._give_up, {"if chunk.dormant": "if True"}),
    ),
    "an owner is not told of a change": (
        _ORDERED_HELD_UP,
        (HandOvers.pass_on_changes, {"if one in ended or ": "if "}),
    ),
    "a slow subscriber is not handed over": (
        "P12: a slow subscriber held another worker",
        (Subscriber.is_in_trouble.fget, {"@property\n": "", "self.strain": "None"}),
    ),
    "a chunk and its backlog both send": (
        "P12: two workers sent from one backlog",
        (
            loop.send_all,
            {'"pending" and not one.delivery.in_backlog': '"pending"'},
            HandOvers.take_from,
            {"if one.recipient.mailing.shadow": "if one.recipient.delivery.in_backlog"},
        ),
    ),
    "a retry that is not due holds up first attempts": (
        _UNORDERED_HELD_UP,
        (
            Backlogs.head,
            {"return ": "return sorted(", ", limit)": ", limit), key=lambda one: one.line != 'later')"},
        ),
    ),
    "an owner finds an entry before its record": (
        _NEVER_ENDS,
        (HandOvers.flush_some, {"self._recorder.flush()": "pass"}),
    ),
    "an entry that comes during a lease is missed": (
        _NEVER_ENDS,
        (instructions.wake, {"store.touch_if_leased(current)": "True"}),
    ),
    "an owner does not recount": (
        _NEVER_ENDS,
        (filing._recount, {"in enumerate(items)": "in enumerate([])"}),
    ),
}
# With the scenario of the crash sweep that must show it, and what that must say.
_AT_A_DEATH = {
    "a hand-over that was only recorded gets no entry": (
        ("hand-over", "work is left"),
        (HandOvers.pass_on_changes, {"elif may_lack_entries:": "elif False:"}),
    ),
    "an entry is removed before the next version is released": (
        ("owner's turn", "work is left"),
        (
            filing.file,
            {"    own = ": f"    {_REMOVE.format('set(old) - set(new)')}; own = "},
        ),
    ),
    "a released entry is removed before it is put first": (
        ("owner's turn", "work is left"),
        (
            filing.file,
            {"store.put_entries(first,": f"{_REMOVE.format('released')}; store.put_entries(first,"},
        ),
    ),
    "a dead owner's outcome is not counted": (
        ("hand-over", "work is left"),
        (
            filing.file,
            {"one.needs_recount or _next_entry(one) is None": "one.recipient.mailing.newly_accepted"},
            choosing.finish_recorded,
            {"newly_accepted.append": "newly_accepted.count"},
        ),
    ),
}
# Few seeds reach these, so each has a test of its own.
_TOO_RARE = {
    "the gate forgets what is further back": (order.blockers, {"_without(uids, found))": "{})"}),
    "a late version waits for a higher one with no timer": (
        choosing._behind,
        {" and blocker.version < _version(taken)": ""},
    ),
}
BACKLOG_FAULTS = {name: fault for name, (_, fault) in (_IN_A_SEED | _AT_A_DEATH).items()} | _TOO_RARE
BACKLOG_COMPLAINTS = {name: complaint for name, (complaint, _) in _IN_A_SEED.items()}
SHOWN_BY_A_DEATH = {name: shown_by for name, (shown_by, _) in _AT_A_DEATH.items()}
