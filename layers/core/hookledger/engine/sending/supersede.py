"""A subscriber that accepts a version marked `supersede` is not sent the older versions."""

from collections.abc import Iterable, Mapping
from functools import partial

from hookledger.engine.context import Context
from hookledger.engine.scheduling.instructions import place_on_all
from hookledger.engine.sending.mailing import AnyMailing, ChunkMailing
from hookledger.model.instructions import Recheck
from hookledger.model.run import ChunkItem, Run

VERSIONS = 25


def superseded(ctx: Context, run: Run, uids: Mapping[str, str]) -> set[str]:
    """Takes subscribers' uids by id. Gives the ids of those who accepted a version that supersedes this."""
    newer = [
        one for one in ctx.ledger.runs.other_versions(run, newer=True, limit=VERSIONS) if one.doc.supersede
    ]
    found: set[str] = set()
    for _, chunk in ctx.ledger.chunks.covering_each(newer, min(uids), max(uids)):
        if inside := {one: uid for one, uid in uids.items() if one not in found and chunk.doc.covers(one)}:
            found |= ctx.ledger.deliveries.accepted_among(chunk.doc, inside)
    return found


def wake_older_versions(ctx: Context, mailings: Iterable[AnyMailing]) -> None:
    """Makes older runs show their skips now. Without this, each would record them at its next retry."""
    accepted = [one for one in mailings if isinstance(one, ChunkMailing) and one.newly_accepted]
    found = ctx.ledger.each(partial(_older_chunks, ctx), [one for one in accepted if one.run.supersede])
    older = {chunk.ref: chunk for chunks in found for chunk in chunks}
    place_on_all(ctx, ctx.ledger.chunks, list(older.values()), Recheck(ctx.token(), ctx.now()), ctx.now())


def _older_chunks(ctx: Context, mailing: ChunkMailing) -> list[ChunkItem]:
    if not ctx.can_spare_time():
        return []
    uids, found = {one.id: one.uid for one in mailing.newly_accepted}, []
    older = ctx.ledger.runs.other_versions(mailing.run, newer=False, limit=VERSIONS)
    for run, chunk in ctx.ledger.chunks.covering_each(older, min(uids), max(uids)):
        # A chunk that waits only for other subscribers is left alone, or one that is down would have every
        # older version woken by every newer one.
        inside = [uid for one, uid in uids.items() if chunk.doc.covers(one)]
        if chunk.schedule and ctx.ledger.deliveries.has_pending_among(
            chunk.doc.mailing, run.doc.policy, inside
        ):
            found.append(chunk)
    return found
