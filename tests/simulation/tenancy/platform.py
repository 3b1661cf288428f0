"""The platform, with only the delays that Lambda allows, and with a watch on the table's markers."""

import base64
import contextlib
import re
import zlib
from collections import defaultdict

import greenlet

from hookledger.model.times import SECOND
from tests.kit import dynamo
from tests.simulation.decoding import is_pack, key_of
from tests.simulation.platform import LONGEST_EFFECT_MS, Platform
from tests.simulation.tenancy.notes import Scan

MARKER = re.compile(r"mk\d{4}x|whsec_[A-Za-z0-9+/=]+|hlk_\w+|api-key#\w+")
# An erasure outwaits Lambda's timeouts, so these two, which go past them, are left out.
BEYOND_TIMEOUTS = ["stall", "slow publish"]
# In their place, an invocation loses any part of the time that it has left. As `FAULTS`.
DELAYS = {"slow effect": 0.01, "slow write": 0.3}
ERASABLE = {"body", "records", "reminder", "subscriber", "api-key", "follows"}
INDEX_KEYS = {"wake": "wake_pk", "listing": "listing_pk", "owner": "owner_pk", "subject": "subject_pk"}


def markers_in(item):
    texts = [repr(item)]
    for value in item.values():
        if raw := value.get("B"):
            raw = base64.b64decode(raw) if isinstance(raw, str) else raw
            with contextlib.suppress(zlib.error):
                raw = zlib.decompress(raw)
            texts.append(raw.decode("latin-1"))
    return MARKER.findall(" ".join(texts))


def _writes_in(operation, request):
    """Each has an `Item` or a `Key`."""
    if operation == "batch_write_item":
        (writes,) = request["RequestItems"].values()
    else:
        writes = request.get("TransactItems", [{"": request}])
    return [one for write in writes for one in write.values()]


def _kinds_in(operation, request):
    keys = (key_of(one.get("Item") or one["Key"]) for one in _writes_in(operation, request))
    return {partition.partition("#")[0] for partition, _ in keys}


class WatchedPlatform(Platform):
    index_lag_ms = 15 * SECOND  # what an erasure waits beyond the timeouts

    def __init__(self, seed, **settings):
        super().__init__(seed, api_timeout_seconds=60, **settings)
        self.chances = {name: one for name, one in self.chances.items() if name not in BEYOND_TIMEOUTS}
        self.chances |= {
            name: self.random.random() * most for name, most in DELAYS.items() if self.random.random() < 0.8
        }
        self.first_written = {}  # by marker: when, and the item's key
        self.last_written = {}  # the same
        self.kinds_written = defaultdict(set)  # by invocation
        self.stored = defaultdict(list)  # by invocation: the runs' ids and the keys' items that it wrote
        self.erasures = {}  # by id, as the API last gave each that was stored
        self.finished_at = {}  # by an erasure's id
        self.scans = []
        self.held_up = set()  # markers whose first write is to come just before its request's timeout
        self.slowed = set()  # those whose next write is to come a few seconds late
        self._filed = {}  # by index and the item's key: its entry, and since when

    @contextlib.contextmanager
    def instantly(self):
        """No time passes in this, and no fault strikes."""
        task, running = greenlet.getcurrent(), self.running
        task.running = None
        try:
            yield
        finally:
            task.running = running

    def scan(self):
        found = {marker: key_of(item) for item in self.items() for marker in markers_in(item)}
        self.scans.append(Scan(self.time, set(self.finished_at), found))

    def effect(self, name, apply, request=None):
        if self.running and name != "send" and self.strikes("slow effect"):
            self._dawdle()
        return super().effect(name, apply, request)

    def dynamodb(self, operation, request):
        is_erasable = self.running and operation in dynamo.WRITES and _kinds_in(operation, request) & ERASABLE
        if is_erasable and (held := {one for one in self.held_up if one in repr(request)}):
            self.held_up -= held
            self._dawdle(to_the_end=True)
        elif is_erasable and (slowed := {one for one in self.slowed if one in repr(request)}):
            self.slowed -= slowed
            self.running.delayed = True
            self.sleep(5 * SECOND)
        elif is_erasable and self.strikes("slow write"):
            self._dawdle()
        if operation == "put_item" and is_pack(request["Item"]):  # only an erasure puts one by itself
            self.running.delayed = True
            self.sleep(self.random.randint(0, 3 * SECOND))  # so that another has time to read it
        return super().dynamodb(operation, request)

    def _dawdle(self, *, to_the_end=False):
        """At the longest, the effect is the last thing that happens before the timeout."""
        left_ms = max(0, self.running.deadline - self.time - LONGEST_EFFECT_MS)
        self.running.delayed = True
        spans_ms = [min(2 * SECOND, left_ms), self.random.randint(0, left_ms), left_ms]
        self.sleep(left_ms if to_the_end else self.random.choice(spans_ms))

    def _write(self, operation, request):
        answer = super()._write(operation, request)
        self.kinds_written[self.running] |= _kinds_in(operation, request)
        if operation == "transact_write_items":
            for write in _writes_in(operation, request):
                if "Item" in write:
                    self._watch(write["Item"])
        return answer

    def _observe(self, item):
        super()._observe(item)
        self._watch(item)
        partition, _ = key_of(item)
        if partition.startswith("run#"):
            self.stored[self.running].append(item["work_ref"]["S"].partition(":")[2])
        elif partition.startswith("api-key#"):
            self.stored[self.running].append(partition)

    def _watch(self, item):
        key = key_of(item)
        for marker in markers_in(item):
            self.first_written.setdefault(marker, (self.time, key))
            self.last_written[marker] = self.time, key
        for index, partition in INDEX_KEYS.items():
            entry = item.get(partition), item.get("wake_at" if index == "wake" else "sort_key")
            if self._filed.get((index, key), [None])[0] != entry:
                self._filed[index, key] = entry, self.time
        kind, _, name = item.get("work_ref", {"S": ""})["S"].partition(":")
        if kind == "erasure":
            self._read_erasure(name)

    def _indexed_at(self, index, key):
        """A write that leaves an entry as it was does not hide it."""
        return self._filed.get((index, key), (None, 0))[1]

    def _read_erasure(self, erasure_id):
        with self.instantly():
            found = self.api("GET", f"/v1/erasures/{erasure_id}")
        if found.status == 200:  # or it only clears a deleted subscriber's follows
            self.erasures[erasure_id] = found.json
            if found.json["state"] == "finished" and erasure_id not in self.finished_at:
                self.finished_at[erasure_id] = self.time
                self.scan()
