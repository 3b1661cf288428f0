"""Lists of subscribers, in order of id. Each filter has a list of ids, and those are joined.

A tenant's and a topic's are among the memberships. Status and health share one, by condition. Since format 3,
a tenant's subscribers are also filed by topic and by condition in lists of that tenant's own.
"""

from typing import Literal

from hookledger.ledger import memberships
from hookledger.ledger.joining import TABLE, RisingKeys, narrowed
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
    row = {
        "listing_pk": f"{_INDEXED}#{number}",
        "owner_pk": f"subscribers#{name}#{number}",
        "sort_key": subscriber.id,
    }
    return row | {"subject_pk": _tenants_own(subscriber.tenant, name)} if subscriber.tenant else row


def filed_by_topic(subscriber: Subscriber) -> dict[str, Row]:
    """The attributes that put some of its memberships in its tenant's lists, by their partitions."""
    if subscriber.tenant is None:
        return {}
    return {
        memberships.filtered_partition(topic): {
            "owner_pk": _tenants_own(subscriber.tenant, topic),
            "sort_key": subscriber.id,
        }
        for topic in subscriber.topics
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
    are_all_new: bool,
) -> tuple[list[str], str | None]:
    """The ids of those that may match, with any that the first release stored, and the next `start`.

    `are_all_new` says that no earlier format has stored a subscriber, so a tenant's own lists are whole.
    """
    size, required = limit + 1, []
    conditions = [
        name
        for name, (its_status, its_health) in _CONDITIONS.items()
        if status in (None, its_status) and (health is None or its_health in (None, health))
    ]
    own = tenant if are_all_new and (topic is not None or status or health) else None
    if tenant and not own:
        required.append(RisingKeys(table, TABLE, [memberships.members_partition(tenant.uid)], size))
    if topic is not None and own:
        required.append(RisingKeys(table, "owner", [_tenants_own(own, topic)], size))
    elif topic is not None:
        partitions = [memberships.partition(Membership(topic)), memberships.filtered_partition(topic)]
        required.append(_Followers(table, TABLE, partitions, size))
    if (status or health) and own:
        required.append(RisingKeys(table, "subject", [_tenants_own(own, one) for one in conditions], size))
    elif status or health:
        required.append(
            RisingKeys(table, "owner", _shards(*(f"subscribers#{one}" for one in conditions)), size)
        )
    ids, cursor = narrowed(required or [RisingKeys(table, "listing", _shards(_INDEXED), size)], start, limit)
    if not (tenant or are_all_new):
        with_old = RisingKeys(table, "listing", _shards(_UNINDEXED), size, also=ids)
        ids, its_cursor = narrowed([with_old], start, limit)
        cursor = min(filter(None, [cursor, its_cursor]), default=None)
        ids = [one for one in ids if cursor is None or one < cursor]
    # A full page goes on from its last, so that the next has any that are made just after it.
    return ids, ids[-1] + SEPARATOR if cursor and len(ids) == limit else cursor


class _Followers(RisingKeys):
    def _query(self, partition: str, bound: str, size: int) -> list[str]:
        return [one for one in super()._query(partition, bound, size) if one not in memberships.NOTES]


def _tenants_own(tenant: TenantRef, name: str) -> str:
    return f"members#{tenant.uid}#{name}"


def _shards(*names: str) -> list[str]:
    return [f"{name}#{number}" for name in names for number in range(LISTING_SHARDS)]
