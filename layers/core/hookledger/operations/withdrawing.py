"""P10: a topic that the operator takes from a tenant is taken from its subscribers too."""

from msgspec.structs import replace

from hookledger.engine.context import Context
from hookledger.model import limits
from hookledger.model.errors import Busy
from hookledger.model.tenant import Tenant
from hookledger.operations import subscribers
from hookledger.operations.races import tries
from hookledger.operations.subscriber_drafts import SubscriberDraft


def finish(ctx: Context, tenant: Tenant) -> Tenant:
    """The tenant is stored first, so its keys cannot add the topics again. Any later PUT resumes this."""
    if not tenant.withdrawing:
        return tenant
    withdrawn, after = frozenset(tenant.withdrawing), tenant.withdrawn_to
    while members := ctx.ledger.subscribers.members(tenant.ref, after, limits.BATCH_ITEMS):
        drafts = [SubscriberDraft(one, tenant=tenant.id, without_topics=withdrawn) for one in members]
        # Any other refusal means that the subscriber has just been deleted.
        if not ctx.has_time() or any(isinstance(one, Busy) for one in subscribers.save(ctx, drafts)):
            _note(ctx, tenant, tenant.withdrawing, after)
            raise Busy("topics", "are still being taken from the tenant's subscribers; send this again")
        after = max(members)
    _note(ctx, tenant, withdrawing=(), withdrawn_to="")
    return replace(tenant, withdrawing=())


def _note(ctx: Context, tenant: Tenant, withdrawing: tuple[str, ...], withdrawn_to: str) -> None:
    for _ in tries(ctx, "id"):
        current = ctx.ledger.tenants.get(tenant.id)
        if current is None or (current.uid, current.grants) != (tenant.uid, tenant.grants):
            return  # a later PUT has changed the topics, and finishes this itself
        noted = replace(current, withdrawing=withdrawing, withdrawn_to=withdrawn_to)
        if not current.withdrawing or ctx.ledger.tenants.save_if_unchanged(noted):
            return
