"""A model of DynamoDB's limit on writes to one partition, and of what boto3 does when it is refused.

Each partition key, of the table or of an index, is a partition of its own. Reads have no limit.
"""

from botocore.exceptions import ClientError

from hookledger.model.times import SECOND

THROTTLED = "ProvisionedThroughputExceededException"
UNITS_A_SECOND = 1000
BURST_MS = SECOND
TRIES = 4


class NoLimits:
    def allow(self, units):
        return True

    def spend(self, units):
        pass


class PartitionLimits:
    """`units` holds what one write takes from each partition. One that is spent refuses the whole write."""

    def __init__(self, clock):
        self._clock = clock
        self._spent_until = {}

    def allow(self, units):
        now = self._clock.now()
        return all(self._spent_until.get(partition, 0) < now for partition in units)

    def spend(self, units):
        rested = self._clock.now() - BURST_MS
        for partition, count in units.items():
            since = max(self._spent_until.get(partition, 0), rested)
            self._spent_until[partition] = since + count * SECOND / UNITS_A_SECOND


def is_throttle(error):
    return isinstance(error, ClientError) and error.response["Error"]["Code"] == THROTTLED


def with_retries(call, clock, random):
    """boto3's standard mode: after a throttle it waits for up to 1, 2 and then 4 seconds."""
    for attempt in range(TRIES - 1):
        try:
            return call()
        except ClientError as error:
            if not is_throttle(error):
                raise
        clock.sleep(int(random.random() * 2**attempt * SECOND))
    return call()
