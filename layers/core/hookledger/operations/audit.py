"""Writing and reading the audit log."""

import contextlib
from collections.abc import Callable, Sequence
from typing import TypeVar

from msgspec.structs import replace

from hookledger import views
from hookledger.engine.context import Context
from hookledger.ledger.table import FAILURES
from hookledger.model.audit import AuditEntry
from hookledger.model.errors import Busy, Refusal, Unavailable
from hookledger.model.times import to_datetime

T = TypeVar("T")


def recorded(
    ctx: Context,
    act: Callable[[], T],
    *,
    action: str,
    address: str,
    targets: Sequence[str],
    targets_of: Callable[[T], Sequence[str] | None],
) -> T:
    """R13: the entry is stored first, so that nothing is changed or revealed unrecorded, wherever this dies.

    Afterwards it is marked as done, with `targets_of` the result. It is removed if that is None, or if the
    request was refused.
    """
    assert ctx.caller is not None
    log, tenant = ctx.ledger.audit, ctx.tenant.id if ctx.tenant else None
    entry = AuditEntry(ctx.now(), ctx.caller.key_id, address, action, tuple(targets), tenant)
    position, purge_at = log.new_position(entry.at), entry.at + ctx.settings.audit_retention_ms
    log.put(position, entry, purge_at)
    try:
        result = act()
    except Refusal as refusal:
        if not isinstance(refusal, Busy | Unavailable):  # those can come when a part is done
            with contextlib.suppress(*FAILURES):
                log.remove(position)
        raise
    with contextlib.suppress(*FAILURES):  # the request has succeeded, and must say so
        if (done := targets_of(result)) is None:
            log.remove(position)
        else:
            log.put(position, replace(entry, targets=tuple(done), is_done=True), purge_at)
    return result


def page(ctx: Context, after: str, limit: int) -> views.Page[views.AuditEntry]:
    """Newest first, one for each target. A cursor is the number of a target, and its entry's position."""
    given, _, start = after.partition(" ")
    found: list[views.AuditEntry] = []
    for position, entry in ctx.ledger.audit.newest(start, limit):
        if entry.at + ctx.settings.audit_retention_ms <= ctx.now():
            break
        for number, target in enumerate(entry.targets or [None]):
            if position == start and number < int(given):
                continue
            if len(found) == limit:
                return views.Page(found, f"{number} {position}")
            found.append(_view(entry, target))
    return views.Page(found, None)


def _view(entry: AuditEntry, target: str | None) -> views.AuditEntry:
    return views.AuditEntry(
        at=to_datetime(entry.at),
        key=entry.key_id,
        tenant=entry.tenant,
        address=entry.address,
        action=entry.action,
        target=target,
        outcome="done" if entry.is_done else "unknown",
    )
