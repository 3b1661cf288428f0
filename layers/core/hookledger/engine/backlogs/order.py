"""P13: which lower version of its key a delivery must wait for.

A lower version may be yet to be planned or handed over, so this asks the runs: a key's versions share
a partition. One that is further back than those is found by its entry in the backlog.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hookledger.engine.context import Context
from hookledger.model.identity import key_and_version
from hookledger.model.run import ChunkItem, Run, RunItem

VERSIONS = 25

Uids = Mapping[str, str]  # of subscribers, by id


class Blocker(NamedTuple):
    version: int
    in_backlog: bool  # if not, the owner may not see it end


def blockers(ctx: Context, run: Run, uids: Uids) -> dict[str, Blocker]:
    """For each subscriber that has one: a lower version that is due, and pending for it."""
    lower = ctx.ledger.runs.other_versions(run, newer=False, limit=VERSIONS)
    found = _first_pending(ctx, lower, uids)
    for subscriber in (one for one in uids if one not in found and len(lower) == VERSIONS):
        lowest = _lowest_in_line(ctx, run, uids[subscriber])
        if lowest and (version := key_and_version(lowest)[1]) < lower[-1].doc.version:
            found[subscriber] = Blocker(version, in_backlog=False)
    return found


def holding_up(ctx: Context, run: Run, uids: Uids) -> dict[str, int]:
    """The version at the head of each one's line, which is the one to mend or to skip."""
    ledger, found = ctx.ledger, blockers(ctx, run, uids)
    by_lowest: dict[str, dict[str, str]] = {}
    lowests = ledger.each(lambda one: _lowest_in_line(ctx, run, uids[one]), list(found))
    for subscriber, lowest in zip(list(found), lowests, strict=True):
        if lowest and key_and_version(lowest)[1] <= found[subscriber].version:
            by_lowest.setdefault(lowest, {})[subscriber] = uids[subscriber]
    for item in ledger.runs.get_many(list(by_lowest)):
        below = ledger.runs.other_versions(item.doc, newer=False, limit=VERSIONS)
        found |= _first_pending(ctx, [*reversed(below), item], by_lowest[item.doc.id])
    return {subscriber: blocker.version for subscriber, blocker in found.items()}


def _lowest_in_line(ctx: Context, run: Run, uid: str) -> str | None:
    entries = ctx.ledger.backlogs.behind(uid, key_and_version(run.id)[0])
    return entries[0].mailing.run if entries else None


def _first_pending(ctx: Context, runs: Sequence[RunItem], uids: Uids) -> dict[str, Blocker]:
    """For each subscriber, the first of these runs that is due and pending for it."""
    live = [one for one in runs if _may_be_sent(one.doc, ctx.now())]
    chunks: dict[str, list[ChunkItem]] = {}
    for run, chunk in ctx.ledger.chunks.covering_each(live, min(uids), max(uids)):
        if chunk.schedule or chunk.dormant:
            chunks.setdefault(run.doc.id, []).append(chunk)
    found: dict[str, Blocker] = {}
    for run in live:
        version, cohort = run.doc.version, run.doc.cohort
        left = {
            one: uid for one, uid in uids.items() if one not in found and (not cohort or cohort.admits(one))
        }
        if not run.progress.complete:
            found |= dict.fromkeys(left, Blocker(version, in_backlog=False))
        for chunk in chunks.get(run.doc.id, ()) if run.progress.complete else ():
            found |= {one: Blocker(version, held) for one, held in _pending_in(ctx, chunk, left).items()}
    return found


def _pending_in(ctx: Context, chunk: ChunkItem, uids: Uids) -> dict[str, bool]:
    """For each that is pending, whether it is in its backlog."""
    deliveries, doc = ctx.ledger.deliveries, chunk.doc
    covered = [one for one in uids if doc.covers(one) and one not in doc.given_up]
    roster = deliveries.uids(doc) if covered else {}
    members = [one for one in covered if roster.get(one) == uids[one]]
    stored = deliveries.get_many(doc, members).items() if members else ()
    settled = ((one, it.before_open_intent() if it.open_intent else it) for one, it in stored)
    return {one: delivery.in_backlog for one, delivery in settled if delivery.state == "pending"}


def _may_be_sent(run: Run, now: int) -> bool:
    return not run.cancelled and run.policy.due_at <= now < run.policy.closes_at
