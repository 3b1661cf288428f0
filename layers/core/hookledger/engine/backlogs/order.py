"""P13: which lower version of its key a delivery must wait for.

The backlog cannot tell by itself, as a lower version may be yet to be planned or handed over. So this asks
the runs, whose versions of one key share a partition.
"""

from typing import NamedTuple

from hookledger.engine.context import Context
from hookledger.model.identity import key_and_version
from hookledger.model.run import Run

# It looks at this many, and goes on until it has passed one that the subscriber was sent. Whatever is lower
# than that one had ended by then, or came too late to go before it.
VERSIONS = 25


class Blocker(NamedTuple):
    version: int
    in_backlog: bool  # if not, the owner will not see it end


def nearest_blocker(ctx: Context, run: Run, subscriber_id: str, uid: str) -> Blocker | None:
    """The highest of the lower versions that are due, and pending for this subscriber."""
    ledger, has_passed_one_sent = ctx.ledger, False
    while not has_passed_one_sent:
        page = ledger.runs.other_versions(run, newer=False, limit=VERSIONS)
        live = [one for one in page if _may_be_sent(one.doc, ctx.now())]
        chunks = {
            one.doc.id: chunk
            for one, chunk in ledger.chunks.covering_each(live, subscriber_id, subscriber_id)
        }
        for lower in live:
            chunk = chunks.get(lower.doc.id)
            if not lower.progress.complete:
                return Blocker(lower.doc.version, in_backlog=False)
            if chunk is None or (has_passed_one_sent and not (chunk.schedule or chunk.dormant)):
                continue
            if (
                subscriber_id in chunk.doc.given_up
                or ledger.deliveries.uids(chunk.doc).get(subscriber_id) != uid
            ):
                continue
            if chunk.progress.count("accepted") == chunk.doc.size:
                has_passed_one_sent = True
                continue
            delivery = ledger.deliveries.get(chunk.doc, subscriber_id)
            delivery = delivery.before_open_intent() if delivery.open_intent else delivery
            if delivery.state == "pending":
                return Blocker(lower.doc.version, delivery.in_backlog)
            has_passed_one_sent |= delivery.attempts > 0 and delivery.state != "skipped"
        if len(page) < VERSIONS or page[-1].doc.policy.is_closed(ctx.now()):
            break
        run = page[-1].doc
    return None


def holding_up(ctx: Context, run: Run, subscriber_id: str, uid: str) -> int | None:
    """The version at the head of the key's line, which is the one to mend or to skip."""
    blocker = nearest_blocker(ctx, run, subscriber_id, uid)
    if blocker is None:
        return None
    lowest = ctx.ledger.backlogs.first_behind(uid, key_and_version(run.id)[0])
    waiting = ctx.ledger.runs.get(lowest.mailing.run or "") if lowest else None
    if waiting and waiting.doc.version <= blocker.version:
        blocker = nearest_blocker(ctx, waiting.doc, subscriber_id, uid) or blocker
    return blocker.version


def _may_be_sent(run: Run, now: int) -> bool:
    return not run.cancelled and run.policy.due_at <= now < run.policy.closes_at
