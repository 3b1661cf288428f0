"""A subscriber that accepts a version marked `supersede` is not sent the older versions."""

from collections.abc import Mapping

from hookledger.engine.context import Context
from hookledger.engine.scheduling.instructions import place
from hookledger.engine.sending.mailing import ChunkMailing
from hookledger.model.instructions import Recheck
from hookledger.model.run import Run

VERSIONS = 25


def superseded(ctx: Context, run: Run, uids: Mapping[str, str]) -> set[str]:
    """Takes subscribers' uids by id. Gives the ids of those who accepted a version that supersedes this."""
    found: set[str] = set()
    for newer in ctx.ledger.runs.other_versions(run, newer=True, limit=VERSIONS):
        left = [one for one in uids if one not in found]
        if newer.doc.supersede and left:
            for chunk in ctx.ledger.chunks.covering(newer, min(left), max(left)):
                inside = {one: uids[one] for one in left if chunk.doc.covers(one)}
                found |= ctx.ledger.deliveries.accepted_among(chunk.doc, inside)
    return found


def wake_older_versions(ctx: Context, mailing: ChunkMailing) -> None:
    """Makes an older run show its skips now. Without this, it would record them at its next retry."""
    accepted = mailing.newly_accepted
    if not mailing.run.supersede or not accepted:
        return
    ids = [recipient.id for recipient in accepted]
    for older in ctx.ledger.runs.other_versions(mailing.run, newer=False, limit=VERSIONS):
        if not ctx.can_spare_time():
            return
        for chunk in ctx.ledger.chunks.covering(older, min(ids), max(ids)):
            # A chunk that waits only for other subscribers is left alone, or one that is down would have
            # every older version woken by every newer one.
            uids = [recipient.uid for recipient in accepted if chunk.doc.covers(recipient.id)]
            if chunk.schedule and ctx.ledger.deliveries.has_pending_among(
                chunk.doc.mailing, older.doc.policy, uids
            ):
                place(ctx, ctx.ledger.chunks, chunk, Recheck(ctx.token(), ctx.now()), due_at=ctx.now())
