"""P10: which runs a tenant's key may read, and so may replay."""

from collections.abc import Mapping

from hookledger.engine.context import Context
from hookledger.ledger.deliveries import Member
from hookledger.model.run import ChunkItem, Run, RunItem
from hookledger.model.tenant import Tenant


def is_shown_as_own(ctx: Context, tenant: Tenant, item: RunItem) -> bool:
    """A tenant's key sees its own runs once they are due, if it was or may be subscribed to them."""
    run = item.doc
    is_granted = item.progress.chunks > 0 or run.topic in tenant.topics
    if run.tenant != tenant.ref or not is_granted or run.shadow or run.policy.due_at > ctx.now():
        return False
    if not run.cancelled and run.cohort is None:
        return True
    stored = (
        one for chunk in ctx.ledger.chunks.of(item) for one in ctx.ledger.deliveries.of_chunk(chunk.doc)
    )
    return any(run.lets_through(one.id, one.delivery) for one in stored)


def shown_in(ctx: Context, broadcast: Run, chunk: ChunkItem, uids: Mapping[str, str]) -> list[Member]:
    """Takes the uids of a tenant's subscribers by id. It sees a broadcast only if some chunk gives any."""
    return [
        one
        for one in ctx.ledger.deliveries.of_chunk(chunk.doc)
        if uids.get(one.id) == one.uid and broadcast.lets_through(one.id, one.delivery)
    ]
