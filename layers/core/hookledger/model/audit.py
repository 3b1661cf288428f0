"""What the audit log keeps of one request. It holds ids, and never a value that the request gave."""

from msgspec import Struct


class AuditEntry(Struct, frozen=True, omit_defaults=True):
    at: int
    key_id: str
    address: str
    action: str
    targets: tuple[str, ...] = ()  # a batch has many
    tenant: str | None = None  # if it was a tenant's key
    is_done: bool = False  # it is stored before the request is carried out, and again after
