"""Making and revoking keys, and finding out whose a key is."""

from msgspec.structs import asdict, replace

from hookledger import views
from hookledger.engine.context import Context
from hookledger.model import access
from hookledger.model.access import ApiKey, Caller, Role
from hookledger.model.errors import Invalid, NotFound, Unauthorized
from hookledger.model.signing import is_among
from hookledger.model.tenant import TenantRef, id_of
from hookledger.model.times import to_datetime
from hookledger.operations import tenants
from hookledger.operations.history import moment


def caller_with(ctx: Context, key_id: str, key: str) -> Caller:
    """Nothing is cached, so a key stops at the first request after it is revoked."""
    stored = ctx.ledger.api_keys.get(key_id)
    if stored is None or not is_among(access.hash_of(key), [stored.hash]):
        raise Unauthorized("authorization", "this key was revoked")
    if stored.is_expired(ctx.now()):
        raise Unauthorized("authorization", "this key has expired")
    tenant = ctx.ledger.tenants.get(stored.tenant.id) if stored.tenant else None
    if stored.tenant and (tenant is None or tenant.ref != stored.tenant or tenant.erasure):
        raise Unauthorized("authorization", "this key's tenant was erased")
    return Caller(stored.id, stored.role, tenant)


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
    token = ctx.token()
    key = access.new_key(token, ctx.random, mac_key)
    stored = ApiKey(access.key_id(token), name, role, access.hash_of(key), ctx.now(), tenant, expires_at)
    ctx.ledger.api_keys.put(stored, expires_at and expires_at + ctx.settings.audit_retention_ms)
    return views.NewKey(**asdict(view(stored)), key=key)


def revoke(ctx: Context, key_id: str) -> views.Key:
    stored = ctx.ledger.api_keys.get(key_id)
    if stored is None or stored.revoked_at is not None:
        raise NotFound("id", "no key has this id, or it was revoked before")
    revoked = replace(stored, hash="", revoked_at=ctx.now())
    ctx.ledger.api_keys.put(revoked, ctx.now() + ctx.settings.audit_retention_ms)
    return view(revoked)


def page(
    ctx: Context, after: str, limit: int, tenant: TenantRef | None, *, revoked: bool
) -> views.Page[views.Key]:
    found, cursor = ctx.ledger.api_keys.page(after, limit, tenant)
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
    )
