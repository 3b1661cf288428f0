"""Joining lists by their index keys alone, so that only the items that match every filter are read."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from hookledger.ledger.schema import SEPARATOR
from hookledger.ledger.table import Table

MOST_KEYS_READ = 20_000  # for one page, which is then short
LARGEST_QUERY = 1000


@dataclass
class _Partition:
    name: str
    page_size: int
    keys: deque[str] = field(default_factory=deque)
    has_more: bool = True


class Keys:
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
        spent = [one for one in self._partitions if not one.keys and one.has_more]
        self.read += sum(self._table.each(lambda one: self._read_more(one, bound), spent))
        return max((one.keys[0] for one in self._partitions if one.keys), default=None)

    def at_most(self, key: str) -> str | None:
        return self.below(key + SEPARATOR)

    def has(self, key: str) -> bool:
        return self.at_most(key) == key

    def _read_more(self, partition: _Partition, bound: str) -> int:
        size = partition.page_size
        rows = self._table.index_keys(self._index, [partition.name], bound, size, descending=True)
        partition.keys.extend(row["sort_key"] for row in rows)
        partition.has_more, partition.page_size = len(rows) == size, min(2 * size, LARGEST_QUERY)
        return len(rows)


def join(
    required: list[Keys], is_wanted: Callable[[str], bool], start: str, limit: int, *, alone: int
) -> tuple[list[str], str | None]:
    """The keys that are in all of `required`. Each skips ahead to where the others have come.

    The others are left out until the first has read more than `alone` keys. `is_wanted` must then do.
    The cursor is always made from a key of the first, so a tenant's never names another tenant's run.
    """
    (first, *others), bound = required, start
    found: list[str] = []
    while candidate := first.below(bound):
        if bound < start and sum(one.read for one in required) >= MOST_KEYS_READ:
            return found, candidate + SEPARATOR
        lowest = candidate
        for other in others if first.read > alone else ():
            if not (lowest := other.at_most(lowest) or ""):
                return found, None
        if lowest < candidate:
            bound = lowest + SEPARATOR
            continue
        if is_wanted(candidate):
            if len(found) == limit:
                return found, candidate + SEPARATOR
            found.append(candidate)
        bound = candidate
    return found, None
