"""A key with the role `read` is shown no secret, wherever in an answer one can turn up.

To a tenant's key, the credentials in a URL are secrets too. Every answer passes through here, and fields
are known by their names, so that no view can be forgotten.
"""

import functools
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from hookledger.engine.context import Context
from hookledger.model import masking
from hookledger.views import MASK


def for_caller(ctx: Context, view: Any, subscriber_id: str | None) -> Any:
    """`subscriber_id` says whose replies the view has, if the view itself does not."""
    if ctx.caller is None or ctx.caller.role != "read":
        return view
    is_tenants = ctx.tenant is not None

    @functools.cache
    def secrets_by_subscriber() -> dict[str | None, set[str]]:
        """One read for a whole page, and none for an answer that quotes no reply."""
        named = [getattr(one, "subscriber", subscriber_id) for one in getattr(view, "items", [view])]
        found = ctx.ledger.subscribers.get_many(filter(None, named))
        return {name: masking.secrets_of(one, with_url=is_tenants) for name, one in found.items()}

    def masked(value: Any, field: str, subscriber: str | None) -> Any:
        if isinstance(value, list):
            return [masked(one, field, subscriber) for one in value]
        if isinstance(value, Struct):
            whose = getattr(value, "subscriber", subscriber)
            fields = {name: masked(getattr(value, name), name, whose) for name in value.__struct_fields__}
            return replace(value, **fields)
        if value and field in ("url", "token_url") and is_tenants and not value.startswith("arn:"):
            return masking.masked_url(value, MASK)
        if value and field == "excerpt":
            secrets = secrets_by_subscriber().get(subscriber)
            if secrets is None and is_tenants:
                return MASK  # the subscriber is deleted, so nothing says which words were its secrets
            return masking.masked_text(value, secrets or (), MASK, with_urls=is_tenants)
        if isinstance(value, str) and field == "error" and is_tenants:
            return masking.masked_text(
                value, secrets_by_subscriber().get(subscriber, ()), MASK, with_urls=True
            )
        return value

    return masked(view, "", subscriber_id)
