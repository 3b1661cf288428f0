"""Whether an earlier release has used the table. If none has, what only it would leave is not looked for."""

from weakref import WeakKeyDictionary

from hookledger.ledger import subscriber_lists
from hookledger.ledger.table import Row, Table
from hookledger.model.times import DAY

TICKS = "system#ticks"
UPGRADE_MS = DAY  # for which the functions of two releases may run side by side
_ORIGIN = {"pk": "system#origin", "sk": "origin"}
_known = WeakKeyDictionary[Table, bool]()


def began_in_format_3(table: Table) -> bool:
    """The first answer is stored, and stands. Whoever stores a subscriber must have asked."""
    if table not in _known:
        row = table.get(_ORIGIN) or _settle(table, "earlier" if _has_been_used(table) else "format 3")
        _known[table] = row["doc"] == "format 3"
    return _known[table]


def before_tick(table: Table, source: str) -> None:
    """A tick is about to overwrite the last, which may be all that shows an earlier release."""
    last = None if table in _known else table.get({"pk": TICKS, "sk": source})
    if last and last["fmt"] < 3:
        _settle(table, "earlier")


def _settle(table: Table, began: str) -> Row:
    row = table.put({**_ORIGIN, "doc": began, "seen_at": table.clock.now()}, "attribute_not_exists(pk)").row
    assert row is not None
    return row


def earlier_release_until(table: Table) -> int | None:
    """The last time at which an earlier release can have stored anything. None while that is not settled."""
    row = None if _known.get(table) else table.get(_ORIGIN)
    if _known.get(table) or (row and row["doc"] == "format 3"):
        _known[table] = True
        return 0
    return row["seen_at"] + UPGRADE_MS if row else None


def _has_been_used(table: Table) -> bool:
    """Ticks count too, as the earlier release may make its first subscriber while it is being replaced."""
    ticks = table.query("pk = :pk", {"pk": TICKS})
    return any(row["fmt"] < 3 for row in ticks) or subscriber_lists.has_any(table)
