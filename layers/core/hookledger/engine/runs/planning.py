"""A run's own work: cutting its audience into chunks, opening its lanes, and forwarding instructions.

The run sends while it is being planned, so a lane can come to a chunk that is not there yet. The lane then
notes that and reads the plan, and the planner stores the plan and reads the notes. At least one of them sees
what the other wrote, and a chunk opens only once.
"""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from hookledger.engine.context import Context
from hookledger.engine.scheduling.enqueuing import enqueue
from hookledger.engine.scheduling.instructions import forward_to_chunks
from hookledger.engine.scheduling.leases import Step
from hookledger.engine.sending.mailing import ChunkMailing
from hookledger.model.run import Chunk, Plan, Roster, Run, RunItem

PAGE_CHUNKS, STEP_PAGES = 20, 100


def advance(ctx: Context, item: RunItem) -> Step[Plan] | None:
    """One bounded step. Instructions wait until the plan is complete. None if the lease was lost."""
    run, plan = item.doc, item.progress
    for _ in range(STEP_PAGES):
        if not plan.complete:
            plan = _plan_page(ctx, run, plan)
            # R5: a chunk is in the stored plan before it opens, so whoever reads the run finds all it sent.
            if not ctx.ledger.runs.save_progress_if_leased(item, plan):
                return None
        plan = _offer_to_lanes(ctx, run, plan)
        if plan.complete:
            return forward_to_chunks(ctx, replace(item, progress=plan))
        if not ctx.has_time() or ctx.is_paused():
            break
    return Step(plan, due_at=ctx.now(), instructions=item.instructions)


def hand_on_lane(ctx: Context, mailing: ChunkMailing) -> None:
    """R6: this comes before the chunk's first commit, or a crash just after the commit would end the lane."""
    chunk, run, plan = mailing.item, mailing.run, mailing.run_item.progress
    if chunk.progress.committed:
        return
    successor = chunk.doc.number + run.lanes
    if successor >= plan.chunks and not plan.complete:
        ctx.ledger.lanes.note_waiting(run, successor)
        plan = (ctx.ledger.runs.get(run.id) or mailing.run_item).progress
    if successor < plan.chunks:
        _open_chunk(ctx, run, successor)


def _offer_to_lanes(ctx: Context, run: Run, plan: Plan) -> Plan:
    """Opens those of the new chunks that begin a lane, or that a lane is waiting for."""
    if plan.lanes_opened:
        return plan
    first = range(plan.offered, min(run.lanes, plan.chunks))
    awaited = ctx.ledger.lanes.waiting(run, max(plan.offered, run.lanes), plan.chunks)
    ctx.ledger.each(partial(_open_chunk, ctx, run), [*first, *awaited])
    return replace(plan, lanes_opened=plan.complete, offered=0 if plan.complete else plan.chunks)


def _open_chunk(ctx: Context, run: Run, number: int) -> None:
    opened = ctx.ledger.chunks.open_if_dormant(run.chunk_id(number), ctx.schedule(ctx.now()), run.tenant_uid)
    enqueue(ctx, [opened])


def _plan_page(ctx: Context, run: Run, plan: Plan) -> Plan:
    """The first page has only a chunk for each lane, so that sending starts soon. The next ones grow."""
    most = min(max(run.lanes, plan.chunks), PAGE_CHUNKS)
    rosters = _left_rosters(ctx, run, plan.chunks, most)
    if rosters:
        cursor: str | None = rosters[-1].end
    else:
        rosters, cursor = _new_rosters(ctx, run, plan, most)
    _create_chunks(ctx, run, plan.chunks, rosters)
    return replace(
        plan, chunks=plan.chunks + len(rosters), cursor=cursor or plan.cursor, complete=cursor is None
    )


def _left_rosters(ctx: Context, run: Run, start: int, most: int) -> list[Roster]:
    """R4: a roster that another planner left is adopted as it is, whoever has subscribed or left since."""
    found: list[Roster] = []
    while roster := ctx.ledger.deliveries.roster(run.chunk_mailing(start + len(found))):
        found.append(roster)
        if len(found) == most or not ctx.has_time():
            break
    return found


def _new_rosters(ctx: Context, run: Run, plan: Plan, most: int) -> tuple[list[Roster], str | None]:
    """Gives those that it stored, and the cursor after them, which is None at the end of the audience.

    R4: they are stored in turn, as each begins where the last one ends.
    """
    audience = ctx.ledger.audiences.page(run.subject, plan.cursor, run.chunk_size * most)
    members, stored, cursor = list(audience.members.items()), list[Roster](), plan.cursor
    for start in range(0, len(members), run.chunk_size):
        part = members[start : start + run.chunk_size]
        next_page_can_fill_it = audience.end is not None and len(part) < run.chunk_size
        # The first chunk is always made, so that every page moves the plan on.
        if stored and (next_page_can_fill_it or not ctx.has_time()):
            return stored, cursor
        roster, mailing = Roster(dict(part), end=part[-1][0]), run.chunk_mailing(plan.chunks + len(stored))
        if not ctx.ledger.deliveries.put_roster_if_absent(mailing, roster, run.policy.purge_at):
            return stored, cursor  # another planner put one, which the next page adopts
        stored.append(roster)
        cursor = roster.end
    return stored, audience.end


def _create_chunks(ctx: Context, run: Run, start: int, rosters: Sequence[Roster]) -> None:
    chunks = [Chunk.of(run, number, roster.members) for number, roster in enumerate(rosters, start)]
    ctx.ledger.each(
        lambda chunk: ctx.ledger.chunks.create_dormant_if_absent(chunk, run.policy.purge_at), chunks
    )
