"""Lists of runs, newest first. Every filter has an index, and the indexes are joined by their keys alone.

A run is running while its own item or any of its chunks has work to do. Each such item is filed under
`RUNNING`, with the run's sort key, by the write that gives it that work. Two kinds are unlisted instead, and
are found in their own half of the wake index:

- A small run's new chunk. Nearly all finish within a second, and filing each would cost two write units.
- A scheduled run, as nothing is written at the moment when it falls due.

Whatever next changes the schedule of either, once it is due, files it.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from hookledger.ledger import runs
from hookledger.ledger.schema import SEPARATOR
from hookledger.ledger.table import ABOVE_ALL, LISTING_SHARDS, Table
from hookledger.ledger.work import RUNNING, UNLISTED_PARTITIONS
from hookledger.model.run import RunItem
from hookledger.model.states import RunState

MOST_KEYS_READ = 20_000  # for one page, which is then short
LARGEST_QUERY = 1000


@dataclass
class _Partition:
    name: str
    page_size: int
    keys: deque[str] = field(default_factory=deque)
    has_more: bool = True


class _Keys:
    """The sort keys in some partitions of an index, from the highest down."""

    def __init__(
        self, table: Table, index: str, partitions: Iterable[str], page_size: int, also: Iterable[str] = ()
    ) -> None:
        self._table = table
        self._index = index
        self._partitions = [_Partition(name, page_size) for name in partitions]
        self._partitions.append(_Partition("", 0, deque(sorted(also, reverse=True)), has_more=False))
        self.read = 0

    def below(self, bound: str) -> str | None:
        """The highest key under the bound. No bound may be higher than the last."""
        for partition in self._partitions:
            while partition.keys and partition.keys[0] >= bound:
                partition.keys.popleft()
            if not partition.keys and partition.has_more:
                self._read_more(partition, bound)
        return max((one.keys[0] for one in self._partitions if one.keys), default=None)

    def at_most(self, key: str) -> str | None:
        return self.below(key + SEPARATOR)

    def _read_more(self, partition: _Partition, bound: str) -> None:
        size = partition.page_size
        rows = self._table.index_keys(self._index, [partition.name], bound, size, descending=True)
        partition.keys.extend(row["sort_key"] for row in rows)
        partition.has_more, partition.page_size = len(rows) == size, min(2 * size, LARGEST_QUERY)
        self.read += len(rows)


class RunLists:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._runs = runs.Runs(table)

    def newest(
        self,
        after: str,
        limit: int,
        *,
        topic: str | None,
        key: str | None,
        state: RunState | None,
        wake_by: int,
    ) -> tuple[list[RunItem], str | None]:
        """The caller must check the state of each. No unlisted item that is due wakes after `wake_by`."""
        size, required = limit + 1, []
        if key is not None:
            required.append(_Keys(self._table, "subject", [runs.key_partition(key)], size))
        if topic is not None:
            partitions = [runs.topic_partition(topic, number) for number in range(LISTING_SHARDS)]
            required.append(_Keys(self._table, "owner", partitions, size))
        if state == "running":
            required.append(self._filed_as([RUNNING, runs.UNINDEXED], size, self._unlisted(wake_by)))
        elif state == "scheduled":
            required.append(self._filed_as([runs.SCHEDULED, runs.UNINDEXED], size))
        elif state == "finished":
            required.append(self._filed_as([runs.PLANNED, runs.UNINDEXED], size))
        elif not required:
            required.append(self._filed_as([runs.SCHEDULED, RUNNING, runs.PLANNED, runs.UNINDEXED], size))
        excluded = self._filed_as([RUNNING] if state == "finished" else [], size)

        keys, cursor = _join(required, excluded, after or ABOVE_ALL, limit)
        items = self._runs.get_many([one.split(SEPARATOR)[1] for one in keys])
        # A key can be left from another run with the same id.
        by_key = {runs.sort_key(item.doc): item for item in items}
        return [by_key[one] for one in keys if one in by_key], cursor

    def _filed_as(self, names: list[str], page_size: int, also: Iterable[str] = ()) -> _Keys:
        partitions = [f"{name}#{number}" for name in names for number in range(LISTING_SHARDS)]
        return _Keys(self._table, "listing", partitions, page_size, also)

    def _unlisted(self, wake_by: int) -> list[str]:
        keys = []
        for partition in UNLISTED_PARTITIONS:
            values = {"shard": partition, "by": wake_by}
            keys += self._table.query("wake_pk = :shard AND wake_at <= :by", values, index="wake")
        return [row["sort_key"] for row in self._table.get_many(keys, ["sort_key"])]


def _join(required: list[_Keys], excluded: _Keys, bound: str, limit: int) -> tuple[list[str], str | None]:
    """The keys that are in all of `required`. Each skips ahead to where the others have come."""
    found: list[str] = []
    while sum(one.read for one in (*required, excluded)) < MOST_KEYS_READ:
        heads = [one.below(bound) or "" for one in required]
        lowest = min(heads)
        if not lowest:
            return found, None
        if lowest < max(heads):
            bound = lowest + SEPARATOR
            continue
        if excluded.at_most(lowest) != lowest:
            if len(found) == limit:
                break
            found.append(lowest)
        bound = lowest
    return found, bound
