"""Joining lists by their index keys alone, so that only the items that match every filter are read."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from hookledger.ledger.schema import INDEXES, SEPARATOR
from hookledger.ledger.table import Table

MOST_KEYS_READ = 20_000  # for one page, which is then short
LARGEST_QUERY = 1000
TABLE = ""  # in place of an index's name, for the table's own keys


@dataclass
class _Partition:
    name: str
    page_size: int
    keys: deque[str] = field(default_factory=deque)
    has_more: bool = True


class Keys:
    """The sort keys in some partitions of an index, from the highest down. A bound is not included."""

    falling = True

    def __init__(
        self, table: Table, index: str, partitions: Iterable[str], page_size: int, also: Iterable[str] = ()
    ) -> None:
        self._table = table
        self._index = index
        self._partitions = [_Partition(name, page_size) for name in partitions]
        self._partitions.append(_Partition("", 0, deque(sorted(also, reverse=self.falling)), has_more=False))
        self.read = 0

    def first_from(self, bound: str) -> str | None:
        """No bound may come before the last."""
        for partition in self._partitions:
            while partition.keys and (partition.keys[0] >= bound) == self.falling:
                partition.keys.popleft()
        spent = [one for one in self._partitions if not one.keys and one.has_more]
        self.read += sum(self._table.each(lambda one: self._read_more(one, bound), spent))
        heads = [one.keys[0] for one in self._partitions if one.keys]
        return max(heads, default=None) if self.falling else min(heads, default=None)

    def at(self, key: str) -> str:
        """The bound from which this key is the first."""
        return key + SEPARATOR if self.falling else key

    def past(self, key: str) -> str:
        return key if self.falling else key + SEPARATOR

    def has(self, key: str) -> bool:
        return self.first_from(self.at(key)) == key

    def all_if_few(self, bound: str, most: int) -> list[str] | None:
        """Those from the bound on, if the first page of each partition has shown them to be that few."""
        self.first_from(bound)
        keys = {key for one in self._partitions for key in one.keys}
        are_few = len(keys) <= most and not any(one.has_more for one in self._partitions)
        return sorted(keys, reverse=self.falling) if are_few else None

    def _read_more(self, partition: _Partition, bound: str) -> int:
        size = partition.page_size
        keys = self._query(partition.name, bound, size)
        partition.keys.extend(keys)
        partition.has_more, partition.page_size = len(keys) == size, min(2 * size, LARGEST_QUERY)
        return len(keys)

    def _query(self, partition: str, bound: str, size: int) -> list[str]:
        name, sort_name = INDEXES.get(self._index, ("pk", "sk"))
        condition, values = f"{name} = :pk", {"pk": partition}
        if bound:
            condition, values["bound"] = (
                f"{condition} AND {sort_name} {'<' if self.falling else '>='} :bound",
                bound,
            )
        rows = self._table.query(
            condition, values, index=self._index or None, limit=size, descending=self.falling
        )
        return [row[sort_name] for row in rows]


class RisingKeys(Keys):
    """From the lowest up, and a bound is included."""

    falling = False


def join(
    required: Sequence[Keys],
    is_wanted: Callable[[str], bool],
    start: str,
    limit: int,
    *,
    alone: int,
    end: str = "",
) -> tuple[list[str], str | None]:
    """The keys, up to any `end`, that are in all of `required`. Each skips to where the others have come.

    The others are left out until the first has read more than `alone` keys. `is_wanted` must then do.
    The cursor is always made from a key of the first, so a tenant's never names another tenant's item.
    """
    (first, *others), bound = required, start
    found: list[str] = []
    while candidate := first.first_from(bound):
        if end and (candidate < end) == first.falling:
            break
        if bound != start and sum(one.read for one in required) >= MOST_KEYS_READ:
            return found, first.at(candidate)
        furthest = candidate
        for other in others if first.read > alone else ():
            if not (furthest := other.first_from(other.at(furthest)) or ""):
                return found, None
        if furthest != candidate:
            bound = first.at(furthest)
            continue
        if is_wanted(candidate):
            if len(found) == limit:
                return found, first.at(candidate)
            found.append(candidate)
        bound = first.past(candidate)
    return found, None


def narrowed(required: Sequence[Keys], start: str, limit: int) -> tuple[list[str], str | None]:
    """As `join`, but a list that fits in one page is given whole, and the caller must check its items.

    To read those few costs less than to seek each of them in long lists.
    """
    for keys in required:
        if (few := keys.all_if_few(start, limit)) is not None:
            return few, None
    return join(required, lambda _: True, start, limit, alone=0)
