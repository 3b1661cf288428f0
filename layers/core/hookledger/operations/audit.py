"""Writing and reading the audit log."""

import contextlib
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from hookledger import views
from hookledger.engine.context import Context
from hookledger.ledger.table import FAILURES
from hookledger.model.access import STACK
from hookledger.model.audit import AuditEntry
from hookledger.model.errors import Busy, Refusal, Unavailable
from hookledger.model.times import to_datetime

T = TypeVar("T")

MOST_SIFTED, SIFTED_AT_ONCE = 5000, 400  # entries. A page that has read the most is short, and has a cursor.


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


class Wanted(NamedTuple):
    since: int = 0
    until: int | None = None
    action: str | None = None
    target: str | None = None
    key_id: str | None = None


def page(ctx: Context, after: str, limit: int, *, wanted: Wanted) -> views.Page[views.AuditEntry]:
    """Newest first, one for each target. A cursor is the number of a target, and its entry's position."""
    found, cursor = _sifted(ctx, after, limit, wanted)
    # A key that is revoked or has expired is kept for as long as its entries are.
    keys = ctx.ledger.api_keys.get_many(entry.key_id for entry, _ in found if entry.key_id != STACK)
    names = {STACK: STACK} | {one.id: one.name for one in keys.values()}
    return views.Page([_view(entry, target, names.get(entry.key_id)) for entry, target in found], cursor)


def _sifted(
    ctx: Context, after: str, limit: int, wanted: Wanted
) -> tuple[list[tuple[AuditEntry, str | None]], str | None]:
    given, _, start = after.partition(" ")
    since = max(wanted.since, ctx.now() - ctx.settings.audit_retention_ms + 1)
    expected = max(limit, SIFTED_AT_ONCE) if wanted.action or wanted.target or wanted.key_id else limit
    found: list[tuple[AuditEntry, str | None]] = []
    for read, (position, entry) in enumerate(ctx.ledger.audit.newest(start, expected, until=wanted.until)):
        if entry.at < since:
            break
        if read and (read == MOST_SIFTED or not ctx.has_time()):
            return found, f"0 {position}"
        if wanted.action not in (None, entry.action) or wanted.key_id not in (None, entry.key_id):
            continue
        for number, target in enumerate(entry.targets or [None]):
            if (position == start and number < int(given)) or wanted.target not in (None, target):
                continue
            if len(found) == limit:
                return found, f"{number} {position}"
            found.append((entry, target))
    return found, None


def _view(entry: AuditEntry, target: str | None, key_name: str | None) -> views.AuditEntry:
    return views.AuditEntry(
        at=to_datetime(entry.at),
        key=entry.key_id,
        key_name=key_name,
        tenant=entry.tenant,
        address=entry.address,
        action=entry.action,
        target=target,
        outcome="done" if entry.is_done else "unknown",
    )
