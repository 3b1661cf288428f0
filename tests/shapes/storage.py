"""The items of the table in memory, and their order in the table and in each index."""

import base64
from bisect import bisect_left, bisect_right, insort
from collections import Counter, defaultdict
from operator import itemgetter

from hookledger.ledger.schema import INDEXES
from hookledger.model.work import WAKE_SHARDS
from tests.benchmarks import meter
from tests.shapes.expressions import plain

TABLE = "table"
OVERHEAD_BYTES = 100  # that AWS adds to each stored item and index entry
KEYS = {TABLE: ("pk", "sk"), **INDEXES}  # the table is ordered in the same way as an index
_sort_value = itemgetter(0)


def key_of(item):
    return item["pk"]["S"], item["sk"]["S"]


def position(index, item):
    """Where an item sorts in its partition. Its key breaks a tie."""
    return plain(item[KEYS[index][1]]), *key_of(item)


def index_entry(index, item):
    """An index holds only keys: the table's, and its own."""
    return {name: item[name] for name in (*KEYS[TABLE], *KEYS[index])}


class Stored:
    """One version of an item. It is never changed, so answers can share it."""

    __slots__ = ("_size", "encoded", "entries", "item")

    def __init__(self, item):
        self.item = item
        self.encoded = _with_base64(item)
        self.entries = {
            (index, item[partition]["S"], plain(item[sort]))
            for index, (partition, sort) in KEYS.items()
            if partition in item and sort in item
        }
        self._size = None

    @property
    def size(self):
        if self._size is None:
            self._size = meter.size(self.encoded)
        return self._size


def _with_base64(item):
    """The meter measures an item as it is on the wire."""
    binary = {name: {"B": base64.b64encode(one["B"]).decode()} for name, one in item.items() if "B" in one}
    return item | binary if binary else item


ABSENT = Stored({})


class Write:
    """A change to one item, with the units that it takes from each partition of the table and its indexes."""

    def __init__(self, key, before, after):
        self.key, self.before, self.after = key, before, after
        self.partition = TABLE, key[0]
        self.units = Counter(entry[:2] for entry in before.entries ^ after.entries if entry[0] != TABLE)
        self.units[self.partition] = meter.write_units(before.encoded, after.encoded) - self.units.total()


class Storage:
    def __init__(self):
        self._items = {}
        self._positions = {index: defaultdict(list) for index in KEYS}  # by partition, in order

    def get(self, key):
        return self._items.get(key, ABSENT)

    def items(self):
        return [stored.item for stored in self._items.values()]

    def billed_bytes(self):
        """What the table and each index hold."""
        held = Counter()
        for stored in self._items.values():
            for index, _, _ in stored.entries:
                size = stored.size if index == TABLE else meter.size(index_entry(index, stored.item))
                held[index] += size + OVERHEAD_BYTES
        return held

    def apply(self, write):
        for index, partition, sort_value in write.before.entries - write.after.entries:
            positions = self._positions[index][partition]
            del positions[bisect_left(positions, (sort_value, *write.key))]
        for index, partition, sort_value in write.after.entries - write.before.entries:
            insort(self._positions[index][partition], (sort_value, *write.key))
        if write.after is ABSENT:
            self._items.pop(write.key, None)
        else:
            self._items[write.key] = write.after

    def next_wake_at(self):
        found = (self._positions["wake"].get(f"wake#{shard}") for shard in range(WAKE_SHARDS))
        return min((one[0][0] for one in found if one), default=None)

    def select(self, index, partition, comparison, bounds, *, after, forward):
        """The items of a partition whose sort keys pass the comparison, in order, from beyond `after`."""
        positions = self._positions[index].get(partition, [])
        start, stop = _range(positions, comparison, bounds)
        if after and forward:
            start = max(start, bisect_right(positions, position(index, after)))
        elif after:
            stop = min(stop, bisect_left(positions, position(index, after)))
        numbers = range(start, stop)
        return (self._items[positions[n][1:]] for n in (numbers if forward else reversed(numbers)))


def _range(positions, comparison, bounds):
    if comparison is None:
        return 0, len(positions)
    first = bisect_left(positions, bounds[0], key=_sort_value)
    if comparison == "begins_with":
        return first, bisect_right(positions, bounds[0], key=lambda one: one[0][: len(bounds[0])])
    beyond = bisect_right(positions, bounds[-1], key=_sort_value)
    return {
        "=": (first, beyond),
        "BETWEEN": (first, beyond),
        "<": (0, first),
        "<=": (0, beyond),
        ">": (beyond, len(positions)),
        ">=": (first, len(positions)),
    }[comparison]
