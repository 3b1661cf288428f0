"""Making and revoking keys, and finding out whose a key is."""

from collections.abc import Callable, Sequence

from msgspec.structs import asdict, replace

from hookledger import views
from hookledger.engine.context import Context
from hookledger.model import access
from hookledger.model.access import ApiKey, Caller, Role
from hookledger.model.errors import Conflict, Invalid, NotFound, Unauthorized
from hookledger.model.signing import is_among
from hookledger.model.tenant import TenantRef, id_of
from hookledger.model.times import DAY, SECOND, to_datetime
from hookledger.operations import tenants
from hookledger.operations.history import moment

LINK_KEPT_MS = 30 * DAY  # after it expires, so that an old link can still be told that it has


def caller_with(ctx: Context, key_id: str, key: str, is_stack_seal: Callable[[str], bool]) -> Caller:
    """Nothing is cached, so a key stops at the first request after it is revoked."""
    stored = ctx.ledger.api_keys.get(key_id)
    if stored is None or not is_among(access.hash_of(key), [stored.hash]):
        raise Unauthorized("authorization", "this key was revoked")
    (stored,) = _with_their_makers(ctx, [stored])
    if stored.revoked_at or (stored.stack_seal and not is_stack_seal(stored.stack_seal)):
        raise Unauthorized("authorization", "this key was revoked, with the key that made it")
    if stored.is_expired(ctx.now()):
        raise Unauthorized("authorization", "this key has expired")
    tenant = ctx.ledger.tenants.get(stored.tenant.id) if stored.tenant else None
    if stored.tenant and (tenant is None or tenant.ref != stored.tenant or tenant.erasure):
        raise Unauthorized("authorization", "this key's tenant was erased")
    return Caller(stored.id, stored.role, tenant, stored.expires_at)


def _with_their_makers(ctx: Context, keys: Sequence[ApiKey]) -> list[ApiKey]:
    """One write to a key revokes all the links that it made, even one that it is making at that moment."""
    maker_ids = {one.id: one.made_by for one in keys if one.is_link and one.made_by and not one.stack_seal}
    makers = ctx.ledger.api_keys.get_many(maker_ids.values())

    def joined(key: ApiKey) -> ApiKey:
        maker = makers.get(maker_ids.get(key.id, ""))
        is_revoked = (
            maker and maker.revoked_at and not key.revoked_at and not key.is_expired(maker.revoked_at)
        )
        return replace(key, revoked_at=maker.revoked_at) if maker and is_revoked else key

    return [joined(one) for one in keys]


def create(
    ctx: Context, mac_key: str, *, name: str, role: Role, tenant_id: str | None, expires_at: int | None
) -> views.NewKey:
    if tenant_id and role not in access.TENANT_ROLES:
        raise Invalid("role", f"must be {' or '.join(access.TENANT_ROLES)} for a tenant's key")
    if expires_at is not None and expires_at <= ctx.now():
        raise Invalid("expires_at", "must be in the future")
    tenant = (
        tenants.to_write_for(tenant_id, ctx.ledger.tenants.get_many([tenant_id])).ref if tenant_id else None
    )
    key, stored = _new(ctx, mac_key, name=name, role=role, tenant=tenant, expires_at=expires_at)
    ctx.ledger.api_keys.put(stored, expires_at and expires_at + ctx.settings.audit_retention_ms)
    return views.NewKey(**asdict(view(stored)), key=key)


def create_link(
    ctx: Context, mac_key: str, tenant_id: str, portal_url: str, *, seconds: int, read_only: bool
) -> views.PortalLink:
    assert ctx.caller is not None
    tenant, expires_at = tenants.get(ctx, tenant_id), ctx.now() + seconds * SECOND
    expires_at = min(expires_at, ctx.caller.expires_at or expires_at)
    if tenant.erasure:
        raise Conflict("id", "the tenant is being erased")
    role: Role = "read" if read_only else "operate"
    key, stored = _new(ctx, mac_key, name="portal link", role=role, tenant=tenant.ref, expires_at=expires_at)
    link = replace(stored, is_link=True, stack_seal=ctx.caller.stack_seal)
    ctx.ledger.api_keys.put(link, expires_at + LINK_KEPT_MS)
    # A browser sends no fragment to any server, so the key is in no access log.
    return views.PortalLink(f"{portal_url}#key={key}", stored.id, to_datetime(expires_at))


def _new(
    ctx: Context, mac_key: str, *, name: str, role: Role, tenant: TenantRef | None, expires_at: int | None
) -> tuple[str, ApiKey]:
    token = ctx.token()
    key = access.new_key(token, ctx.random, mac_key)
    stored = ApiKey(access.key_id(token), name, role, access.hash_of(key), ctx.now(), tenant, expires_at)
    return key, replace(stored, made_by=ctx.caller.key_id if ctx.caller else None)


def caller_view(ctx: Context) -> views.Caller:
    assert ctx.caller is not None
    return views.Caller(
        key=ctx.caller.key_id,
        role=ctx.caller.role,
        tenant=tenants.view(ctx.tenant) if ctx.tenant else None,
        expires_at=moment(ctx.caller.expires_at),
        paused_at=moment(ctx.ledger.system.paused_at()),
    )


def revoke(ctx: Context, key_id: str) -> views.Key:
    stored = ctx.ledger.api_keys.get(key_id)
    if stored is None or stored.revoked_at is not None:
        raise NotFound("id", "no key has this id, or it was revoked before")
    revoked = replace(stored, hash="", revoked_at=ctx.now())
    if not ctx.ledger.api_keys.replace_if_present(revoked, ctx.now() + ctx.settings.audit_retention_ms):
        raise NotFound("id", "the key was erased with its tenant")
    return view(revoked)


def page(
    ctx: Context, after: str, limit: int, tenant: TenantRef | None, *, revoked: bool, links: bool
) -> views.Page[views.Key]:
    found, cursor = ctx.ledger.api_keys.page(after, limit, tenant, links=links, revoked=revoked)
    found = _with_their_makers(ctx, [one for one in found if tenant in (None, one.tenant)])
    return views.Page([view(one) for one in found if (one.revoked_at is not None) == revoked], cursor)


def view(key: ApiKey) -> views.Key:
    return views.Key(
        id=key.id,
        name=key.name,
        role=key.role,
        tenant=id_of(key.tenant),
        created_at=to_datetime(key.created_at),
        expires_at=moment(key.expires_at),
        revoked_at=moment(key.revoked_at),
        made_by=key.made_by,
    )
