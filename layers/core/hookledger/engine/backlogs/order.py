"""P13: which lower version of its key a delivery must wait for.

A lower version may be yet to be planned or handed over, so this asks the runs: a key's versions share
a partition. One that is further back than those is found by its entry in the backlog.
"""

from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from hookledger.engine.context import Context
from hookledger.model.identity import key_and_version
from hookledger.model.run import ChunkItem, Run, RunItem

# It reads pages of this many, until it has passed one that the subscriber accepted or a whole batch's worth.
VERSIONS, MOST_PAGES = 25, 20

Uids = Mapping[str, str]  # of subscribers, by id
Chunks = dict[str, list[ChunkItem]]  # by their run's id


class Blocker(NamedTuple):
    version: int
    in_backlog: bool  # if not, the owner may not see it end


def blockers(ctx: Context, run: Run, uids: Uids) -> dict[str, Blocker]:
    """For each subscriber that has one: a lower version that is due, and pending for it."""
    found: dict[str, Blocker] = {}
    left, oldest = dict(uids), run
    for _ in range(MOST_PAGES):
        lower = ctx.ledger.runs.other_versions(oldest, newer=False, limit=VERSIONS)
        chunks = _chunks(ctx, lower, left)
        found |= _first_pending(ctx, lower, chunks, left)
        if len(lower) < VERSIONS:
            return found | _further_back(ctx, oldest, _without(uids, found, left))
        oldest, left = lower[-1].doc, _without(left, found)
        if not (left := _without(left, _accepted_any(ctx, chunks, left))):
            break
    return found | _further_back(ctx, oldest, _without(uids, found))


def _without(uids: Uids, *others: Container[str]) -> dict[str, str]:
    return {one: uid for one, uid in uids.items() if not any(one in other for other in others)}


def _accepted_any(ctx: Context, chunks: Chunks, uids: Uids) -> set[str]:
    """Those who accepted one of these versions. Whatever was lower had ended by then, or came too late."""
    accepted: set[str] = set()
    for chunk in (one for of_run in chunks.values() for one in of_run if one.progress.count("accepted")):
        doc, left = (
            chunk.doc,
            {one: uid for one, uid in _without(uids, accepted).items() if chunk.doc.covers(one)},
        )
        if doc.members and chunk.progress.count("accepted") == doc.size:
            accepted.update(one for one, uid in left.items() if doc.members.get(one) == uid)
        elif left:
            accepted |= ctx.ledger.deliveries.accepted_among(doc, left)
    return accepted


def _further_back(ctx: Context, oldest: Run, uids: Uids) -> dict[str, Blocker]:
    lowest = {one: _lowest_in_line(ctx, oldest, uid) for one, uid in uids.items()}
    versions = {one: key_and_version(run_id)[1] for one, run_id in lowest.items() if run_id}
    return {one: Blocker(it, in_backlog=False) for one, it in versions.items() if it < oldest.version}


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
        line, own = [*reversed(below), item], by_lowest[item.doc.id]
        found |= _first_pending(ctx, line, _chunks(ctx, line, own), own)
    return {subscriber: blocker.version for subscriber, blocker in found.items()}


def _lowest_in_line(ctx: Context, run: Run, uid: str) -> str | None:
    entries = ctx.ledger.backlogs.behind(uid, key_and_version(run.id)[0])
    return entries[0].mailing.run if entries else None


def _chunks(ctx: Context, runs: Sequence[RunItem], uids: Uids) -> Chunks:
    chunks: Chunks = {}
    for run, chunk in ctx.ledger.chunks.covering_each(runs, min(uids), max(uids)):
        chunks.setdefault(run.doc.id, []).append(chunk)
    return chunks


def _first_pending(ctx: Context, runs: Sequence[RunItem], chunks: Chunks, uids: Uids) -> dict[str, Blocker]:
    """For each subscriber, the first of these runs that is due and pending for it."""
    found: dict[str, Blocker] = {}
    for run in (one for one in runs if _may_be_sent(one.doc, ctx.now())):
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
    is_unfinished = chunk.schedule or chunk.dormant
    covered = [one for one in uids if is_unfinished and doc.covers(one) and one not in doc.given_up]
    roster = deliveries.uids(doc) if covered else {}
    members = [one for one in covered if roster.get(one) == uids[one]]
    stored = deliveries.get_many(doc, members).items() if members else ()
    settled = ((one, it.before_open_intent()) for one, it in stored)
    return {one: delivery.in_backlog for one, delivery in settled if delivery.state == "pending"}


def _may_be_sent(run: Run, now: int) -> bool:
    return not run.cancelled and run.policy.due_at <= now < run.policy.closes_at
