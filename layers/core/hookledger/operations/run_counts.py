"""A run's counts. They come from its chunks' summaries, and so can trail by one worker's invocation."""

from collections import Counter
from collections.abc import Sequence

from hookledger import views
from hookledger.engine.context import Context
from hookledger.model.delivery import Delivery
from hookledger.model.instructions import Redrive
from hookledger.model.run import ChunkItem, ChunkSummary, RunItem
from hookledger.model.states import STATES, State, is_redrivable
from hookledger.operations.history import as_of_now

MOST_RECOUNTED = 10  # chunks, in one run


def current(ctx: Context, run: RunItem, chunk: ChunkItem, subscriber: str, stored: Delivery) -> Delivery:
    instructions = (*chunk.instructions, *run.instructions)
    return as_of_now(ctx, stored, subscriber=subscriber, work=chunk, instructions=instructions)


def summaries(ctx: Context, run: RunItem, chunks: Sequence[ChunkItem]) -> list[ChunkSummary]:
    """What a waiting redrive selects counts as pending, as it does in the list of deliveries."""
    found, recounted = [], 0
    for chunk in chunks:
        summary, has_named = chunk.progress, False
        for redrive in _waiting_redrives(run, chunk):
            if redrive.subscribers is None:
                summary = summary.after_redrive(redrive.states)
            elif any(map(chunk.doc.covers, redrive.subscribers)):
                has_named |= summary.after_redrive(redrive.states) != summary
        if (
            has_named
            and recounted < MOST_RECOUNTED
            and (members := ctx.ledger.deliveries.of_chunk(chunk.doc))
        ):
            summary = ChunkSummary.of(current(ctx, run, chunk, one.id, one.delivery) for one in members)
            recounted += 1
        found.append(summary)
    return found


def _waiting_redrives(run: RunItem, chunk: ChunkItem) -> list[Redrive]:
    unforwarded = [
        one for one in run.instructions if run.progress.forwarded.get(one.id, 0) <= chunk.doc.number
    ]
    return [one for one in (*chunk.instructions, *unforwarded) if isinstance(one, Redrive)]


def counts(summaries: Sequence[ChunkSummary]) -> views.Counts:
    by_state = {state: sum(one.count(state) for one in summaries) for state in STATES}
    return views.Counts(total=sum(by_state.values()), **by_state)


def reasons(summaries: Sequence[ChunkSummary]) -> list[views.Reason]:
    found: Counter[tuple[State, str]] = Counter()
    for summary in summaries:
        for state in STATES:
            for reason, count in summary.groups.get(state, {}).items():
                found[state, reason] += count
    return [views.Reason(state, reason, count) for (state, reason), count in found.most_common() if reason]


def count_selected(ctx: Context, run: RunItem, redrive: Redrive) -> int:
    """Without names, this comes from the summaries too."""
    chunks = ctx.ledger.chunks.of(run)
    if redrive.subscribers is None:
        return sum(
            count
            for summary in summaries(ctx, run, chunks)
            for state in redrive.states
            for reason, count in summary.groups.get(state, {}).items()
            if is_redrivable(state, reason) or (state == "pending" and reason not in ("", "rate_limit"))
        )
    count = 0
    for chunk in chunks:
        if not chunk.dormant and chunk.progress.count("accepted") < chunk.doc.size:
            named = sorted(filter(chunk.doc.covers, redrive.subscribers))
            for subscriber, stored in ctx.ledger.deliveries.get_many(chunk.doc, named).items():
                count += redrive.selects(subscriber, current(ctx, run, chunk, subscriber, stored))
    return count
