"""Making, changing and finding tenants."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from hookledger import views
from hookledger.engine.context import Context
from hookledger.model.errors import Conflict, Invalid, NotFound
from hookledger.model.roles import external_id_of
from hookledger.model.tenant import DEFAULT_MAX_SUBSCRIBERS, Tenant, TenantRef
from hookledger.model.times import to_datetime
from hookledger.operations.races import tries

T = TypeVar("T")

NO_SUCH_TENANT = "no tenant has this id"


class TenantDraft(Struct, frozen=True):
    """What a PUT asks for. A field that is None keeps what an existing tenant has."""

    id: str
    name: str | None = None  # empty clears it
    topics: tuple[str, ...] | None = None
    max_subscribers: int | None = None


def save(ctx: Context, draft: TenantDraft) -> tuple[Tenant, bool]:
    """Gives the tenant, and whether this call made it. The caller takes its topics to its subscribers."""
    uid = ctx.token()
    for _ in tries(ctx, "id"):
        old = ctx.ledger.tenants.get(draft.id) or Tenant(draft.id, uid, ctx.now(), DEFAULT_MAX_SUBSCRIBERS)
        if old.erasure:
            raise Conflict(
                "id", f"the tenant is being erased; its id is free once {old.erasure} has finished"
            )
        topics = old.topics if draft.topics is None else draft.topics
        settled = set(old.topics).difference(old.granting) if old.revision else topics
        new = replace(
            old,
            name=old.name if draft.name is None else draft.name or None,
            topics=topics,
            granting=tuple(one for one in topics if one not in settled),
            withdrawing=tuple(one for one in (*old.withdrawing, *old.topics) if one not in topics),
            changed_to=old.changed_to if topics == old.topics else "",
            grants=old.grants + (topics != old.topics),
            max_subscribers=old.max_subscribers if draft.max_subscribers is None else draft.max_subscribers,
        )
        if saved := old if old.revision and new == old else ctx.ledger.tenants.save_if_unchanged(new):
            break
    assert saved is not None
    return saved, saved.uid == uid


def get(ctx: Context, tenant_id: str) -> Tenant:
    tenant = ctx.ledger.tenants.get(tenant_id)
    if tenant is None:
        raise NotFound("id", NO_SUCH_TENANT)
    return tenant


def to_write_for(tenant_id: str, found: Mapping[str, Tenant]) -> Tenant:
    """The tenant that a request's `tenant` names."""
    tenant = found.get(tenant_id)
    if tenant is None:
        raise Invalid("tenant", NO_SUCH_TENANT)
    if tenant.erasure:
        raise Invalid("tenant", "is being erased")
    return tenant


def refuse_another(ctx: Context, tenant_id: str | None) -> None:
    """To a tenant's key, no other tenant exists."""
    if ctx.tenant and tenant_id and tenant_id != ctx.tenant.id:
        raise NotFound("tenant", NO_SUCH_TENANT)


def filtered(
    ctx: Context, tenant_id: str | None, read: Callable[[TenantRef | None], views.Page[T]]
) -> views.Page[T]:
    """For a list that takes `tenant`. It is empty if there is no such tenant."""
    refuse_another(ctx, tenant_id)
    if ctx.tenant or tenant_id is None:
        return read(ctx.tenant.ref if ctx.tenant else None)
    tenant = ctx.ledger.tenants.get(tenant_id)
    return read(tenant.ref) if tenant else views.Page([], None)


def page(ctx: Context, after: str, limit: int) -> views.Page[views.Tenant]:
    found, cursor = ctx.ledger.tenants.page(after, limit)
    return views.Page([view(one) for one in found], cursor)


def view(tenant: Tenant) -> views.Tenant:
    """A change of its topics is shown once it has reached all its subscribers."""
    return views.Tenant(
        id=tenant.id,
        name=tenant.name,
        topics=[one for one in (*tenant.topics, *tenant.withdrawing) if one not in tenant.granting],
        max_subscribers=tenant.max_subscribers,
        erasure=tenant.erasure,
        created_at=to_datetime(tenant.created_at),
        external_id=external_id_of(tenant.ref),
    )
