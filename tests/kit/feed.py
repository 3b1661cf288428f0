"""The table's stream in a test's world. `World.start_feed` turns it on."""

import gzip
import json

from hookledger.handlers import feed
from hookledger.ledger.table import shard
from hookledger.local.stream import record_of
from hookledger.model.feed import BATCH_RECORDS, TIMEOUT_MS, WINDOW_MS


class MemoryBucket:
    def __init__(self):
        self.files = {}

    def put(self, path, content):
        self.files[path] = content

    def rows(self):
        return [json.loads(line) for one in self.files.values() for line in gzip.decompress(one).splitlines()]


class Shard:
    def __init__(self):
        self.records, self.done = [], 0
        self.is_polled = False

    def batch(self, size=BATCH_RECORDS):
        return self.records[self.done : self.done + size]


class Feed:
    """It keeps what it has delivered, so that a test can have it come again."""

    SHARDS = 1

    def __init__(self, world, bucket=None):
        self.world, self.bucket = world, bucket
        self.shards = [Shard() for _ in range(self.SHARDS)]
        self.is_held = False  # whether the passing of time leaves the stream alone

    def note(self, old, new):
        if record := record_of(old, new):
            own = self.shards[shard(new["pk"]["S"], self.SHARDS)]
            own.records.append(record)
            self._noted(own)

    def _noted(self, shard):
        pass

    @property
    def records(self):
        return [record for one in self.shards for record in one.records]

    @property
    def waiting(self):
        return [record for one in self.shards for record in one.records[one.done :]]

    def invoke(self, records):
        return feed.handle(self.world.services, self.bucket, {"Records": records}, _Context())

    def deliver(self, size=BATCH_RECORDS):
        """All that is waiting, in batches of this size. One that raises is still waiting afterwards."""
        for one in self.shards:
            while batch := one.batch(size):
                self.invoke(batch)
                one.done += len(batch)

    def rewind(self, count=None):
        """The last so many records of each shard, or all of them, are waiting again."""
        for one in self.shards:
            one.done = 0 if count is None else max(0, one.done - count)


class PolledFeed(Feed):
    """For a platform, whose tasks run side by side. Each shard has a poller while it has records waiting."""

    SHARDS = 4

    def _noted(self, shard):
        if not shard.is_polled:
            shard.is_polled = True
            self.world.spawn(lambda: self._poll(shard))

    def _poll(self, shard):
        """Lambda begins a window when the last invocation ends, unless a full batch is waiting."""
        has_failed = False
        while shard.batch(1):
            if has_failed or len(shard.batch()) < BATCH_RECORDS:
                self.world.sleep(WINDOW_MS)
            has_failed = self.is_held or not self.world.feed_once(shard)
        shard.is_polled = False


class _Context:
    aws_request_id = "feed"

    def get_remaining_time_in_millis(self):
        return TIMEOUT_MS
