"""The routes for keys and the audit log."""

from functools import partial

from pydantic import Field

from hookledger import views
from hookledger.handlers.api.fields import Id, Name, Time, Timezone
from hookledger.handlers.api.requests import ApiRequest, Body, Paged, PagedByTenant
from hookledger.handlers.api.routing import Routes
from hookledger.model.errors import Unavailable
from hookledger.operations import api_keys, audit

routes = Routes()


class KeyBody(Body):
    name: Name
    role: views.Role
    tenant: Id | None = Field(None, description="The key then reaches only this tenant's data.")
    expires_at: Time | None = None
    timezone: Timezone | None = None


class KeysQuery(PagedByTenant):
    revoked: bool = Field(False, description="List those that were revoked, and not the others.")


@routes.add("POST", "/v1/keys", {201: views.NewKey}, needs="admin")
def create_key(request: ApiRequest, body: KeyBody) -> views.NewKey:
    """Make a key, which is shown only in this answer"""
    mac_keys = request.secrets.keys("mac")
    if not mac_keys:
        raise Unavailable("secrets", "the stack's MacKey secret has no value")
    expires_at = request.time("expires_at", body.expires_at, body.timezone)
    return api_keys.create(
        request.ctx, mac_keys[0], name=body.name, role=body.role, tenant_id=body.tenant, expires_at=expires_at
    )


@routes.add("GET", "/v1/keys", needs="admin")
def list_keys(request: ApiRequest, query: KeysQuery) -> views.Page[views.Key]:
    """List keys, newest first"""
    return request.page_by_tenant(query, partial(api_keys.page, request.ctx, revoked=query.revoked))


@routes.add("DELETE", "/v1/keys/<id>", needs="admin")
def revoke_key(request: ApiRequest, id: Id) -> views.Key:
    """Revoke a key"""
    return api_keys.revoke(request.ctx, id)


@routes.add("GET", "/v1/audit", needs="admin")
def list_audit(request: ApiRequest, query: Paged) -> views.Page[views.AuditEntry]:
    """List the secrets that were read and the changes that were made, newest first"""
    return request.page(query, partial(audit.page, request.ctx))
