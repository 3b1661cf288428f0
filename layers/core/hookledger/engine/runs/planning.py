"""A run's own work: cutting its audience into chunks, opening its lanes, and forwarding instructions."""

from msgspec.structs import replace

from hookledger.engine.context import Context
from hookledger.engine.scheduling.enqueuing import enqueue
from hookledger.engine.scheduling.instructions import forward_to_chunks
from hookledger.engine.scheduling.leases import Step
from hookledger.engine.sending.mailing import ChunkMailing
from hookledger.model.run import Chunk, Plan, Roster, Run, RunItem

PAGE_CHUNKS = 20


def advance(ctx: Context, item: RunItem) -> Step[Plan] | None:
    """One bounded step. None if the lease was lost."""
    run, plan = item.doc, item.progress
    if not plan.complete:
        plan = _plan_page(ctx, run, plan)
        # R5: the number of chunks is stored before any lane opens. Otherwise a second planner could add
        # chunks to lanes that have already ended.
        if not ctx.ledger.runs.save_progress_if_leased(item, plan):
            return None
        if not plan.complete:
            return Step(plan, due_at=ctx.now(), instructions=item.instructions)
    if not plan.lanes_opened:
        # R5: the run stays in the wake index until its first chunks are there.
        for number in range(min(run.lanes, plan.chunks)):
            open_chunk(ctx, run, number)
        plan = replace(plan, lanes_opened=True)
    return forward_to_chunks(ctx, replace(item, progress=plan))


def hand_on_lane(ctx: Context, mailing: ChunkMailing) -> None:
    """R6: this comes before the chunk's first commit, or a crash just after the commit would end the lane."""
    chunk = mailing.item
    successor = chunk.doc.number + mailing.run.lanes
    if not chunk.progress.committed and successor < mailing.chunks_in_run:
        open_chunk(ctx, mailing.run, successor)


def open_chunk(ctx: Context, run: Run, number: int) -> None:
    opened = ctx.ledger.chunks.open_if_dormant(run.chunk_id(number), ctx.schedule(ctx.now()), run.tenant_uid)
    enqueue(ctx, [opened])


def _plan_page(ctx: Context, run: Run, plan: Plan) -> Plan:
    # R4: a roster that a dead planner left is adopted as it is, whoever has subscribed or left since.
    for _ in range(PAGE_CHUNKS):
        roster = ctx.ledger.deliveries.roster(run.chunk_mailing(plan.chunks))
        if roster is None:
            return _plan_new_chunks(ctx, run, plan)
        plan = _add_chunk(ctx, run, plan, roster)
        if not ctx.has_time():
            break
    return plan


def _plan_new_chunks(ctx: Context, run: Run, plan: Plan) -> Plan:
    limit = run.chunk_size * PAGE_CHUNKS
    audience = ctx.ledger.audiences.page(run.subject, plan.cursor, limit)
    members = list(audience.members.items())
    for start in range(0, len(members), run.chunk_size):
        part = members[start : start + run.chunk_size]
        next_page_can_fill_it = audience.end is not None and len(part) < run.chunk_size
        # The first chunk is always made, so that every step moves the plan on.
        if start > 0 and (next_page_can_fill_it or not ctx.has_time()):
            return plan
        roster = Roster(dict(part), end=part[-1][0])
        mailing = run.chunk_mailing(plan.chunks)
        if not ctx.ledger.deliveries.put_roster_if_absent(mailing, roster, run.policy.purge_at):
            return plan  # another planner put one, which the next step adopts
        plan = _add_chunk(ctx, run, plan, roster)
    return replace(plan, cursor=audience.end) if audience.end else replace(plan, complete=True)


def _add_chunk(ctx: Context, run: Run, plan: Plan, roster: Roster) -> Plan:
    ctx.ledger.chunks.create_dormant_if_absent(
        Chunk.of(run, plan.chunks, roster.members), run.policy.purge_at
    )
    return replace(plan, cursor=roster.end, chunks=plan.chunks + 1)
