"""Where subscribers are filed for their lists."""

from hookledger.ledger.table import LISTING_SHARDS, Table

UNINDEXED, INDEXED = "subscribers", "all-subscribers"  # the first is where the first release listed all


def shards(name: str) -> list[str]:
    return [f"{name}#{number}" for number in range(LISTING_SHARDS)]


def has_any(table: Table) -> bool:
    return bool(table.index_keys("listing", shards(UNINDEXED) + shards(INDEXED), "", 1))
