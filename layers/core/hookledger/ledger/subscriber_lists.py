"""Lists of subscribers, in order of id. Each filter has a list of ids, and those are joined.

A tenant's and a topic's are among the memberships. Status and health share one, by condition.
"""

from typing import Literal

from hookledger.ledger import memberships
from hookledger.ledger.joining import TABLE, RisingKeys, join
from hookledger.ledger.schema import SEPARATOR
from hookledger.ledger.table import LISTING_SHARDS, Row, Table, shard
from hookledger.model.memberships import Membership
from hookledger.model.subscriber import Health, Subscriber
from hookledger.model.tenant import TenantRef

Status = Literal["active", "disabled"]

_UNINDEXED, _INDEXED = "subscribers", "all-subscribers"  # the first is where the first release listed all
# Each condition's status and health. Nothing is written when a hold ends, so one that was held when it was
# filed may now have any health. Format 2 filed all that were disabled with those.
_CONDITIONS: dict[str, tuple[Status, Health | None]] = {
    "ok": ("active", "ok"),
    "failing": ("active", "failing"),
    "held": ("active", None),
    "disabled-ok": ("disabled", "ok"),
    "disabled-failing": ("disabled", "failing"),
    "disabled": ("disabled", None),
}
_NAMES = {condition: name for name, condition in _CONDITIONS.items()}


def filed(subscriber: Subscriber, now: int) -> Row:
    """The attributes that put its item in the lists."""
    number = shard(subscriber.id, LISTING_SHARDS)
    if not subscriber.is_indexed:
        return {"listing_pk": f"{_UNINDEXED}#{number}", "sort_key": subscriber.id}
    status: Status = "disabled" if subscriber.disabled_reason else "active"
    health = subscriber.health(now)
    name = _NAMES[status, None if health == "held" else health]
    return {
        "listing_pk": f"{_INDEXED}#{number}",
        "owner_pk": f"subscribers#{name}#{number}",
        "sort_key": subscriber.id,
    }


def has_any(table: Table) -> bool:
    return bool(table.index_keys("listing", _shards(_UNINDEXED, _INDEXED), "", 1))


def page(
    table: Table,
    start: str,
    limit: int,
    *,
    tenant: TenantRef | None,
    topic: str | None,
    status: Status | None,
    health: Health | None,
) -> tuple[list[str], str | None]:
    """The ids of those that may match, with any that the first release stored, and the next `start`."""
    size, required = limit + 1, []
    if tenant:
        required.append(RisingKeys(table, TABLE, [memberships.members_partition(tenant.uid)], size))
    if topic is not None:
        partitions = [memberships.partition(Membership(topic)), memberships.filtered_partition(topic)]
        required.append(_Followers(table, TABLE, partitions, size))
    if status or health:
        conditions = [
            f"subscribers#{name}"
            for name, (its_status, its_health) in _CONDITIONS.items()
            if status in (None, its_status) and (health is None or its_health in (None, health))
        ]
        required.append(RisingKeys(table, "owner", _shards(*conditions), size))
    ids, cursor = _joined(required or [RisingKeys(table, "listing", _shards(_INDEXED), size)], start, limit)
    if not tenant:
        with_old = RisingKeys(table, "listing", _shards(_UNINDEXED), size, also=ids)
        ids, its_cursor = _joined([with_old], start, limit)
        cursor = min(filter(None, [cursor, its_cursor]), default=None)
        ids = [one for one in ids if cursor is None or one < cursor]
    # A full page goes on from its last, so that the next has any that are made just after it.
    return ids, ids[-1] + SEPARATOR if cursor and len(ids) == limit else cursor


def _joined(required: list[RisingKeys], start: str, limit: int) -> tuple[list[str], str | None]:
    for keys in required:
        # To read a few subscribers costs less than to seek each of them in long lists.
        if (few := keys.all_if_few(start, limit)) is not None:
            return few, None
    return join(required, lambda _: True, start, limit, alone=0)


class _Followers(RisingKeys):
    def _query(self, partition: str, bound: str, size: int) -> list[str]:
        return [one for one in super()._query(partition, bound, size) if one not in memberships.NOTES]


def _shards(*names: str) -> list[str]:
    return [f"{name}#{number}" for name in names for number in range(LISTING_SHARDS)]
