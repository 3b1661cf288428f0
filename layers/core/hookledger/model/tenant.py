"""A tenant is one customer. Its subscribers, events and reminders are kept apart from all others."""

from msgspec import Struct

DEFAULT_MAX_SUBSCRIBERS = 20


class TenantRef(Struct, frozen=True, array_like=True):
    """Says whose something is."""

    id: str
    # Random at creation. All keys are made from it, so a later tenant with the same id inherits nothing.
    uid: str


class Tenant(Struct, frozen=True, omit_defaults=True):
    id: str
    uid: str
    created_at: int
    max_subscribers: int
    name: str | None = None
    topics: tuple[str, ...] = ()  # what its own keys may have its subscribers follow
    withdrawing: tuple[str, ...] = ()  # taken out of `topics`, and perhaps not yet from every subscriber
    withdrawn_to: str = ""  # the id of the last subscriber that is known to have lost them
    grants: int = 0  # how often `topics` has changed
    erasure: str | None = None  # set while it is being erased
    revision: str = ""  # the ledger sets a new random token for each write

    @property
    def ref(self) -> TenantRef:
        return TenantRef(self.id, self.uid)


def id_of(tenant: TenantRef | None) -> str | None:
    return tenant.id if tenant else None
