"""What a shape used, and its price."""

from collections import Counter
from dataclasses import dataclass, field

from hookledger.model.times import SECOND

# AWS's list prices in dollars: DynamoDB on demand, and Lambda with 1 GB on Arm.
WRITE_UNIT = 0.625e-6
READ_UNIT = 0.125e-6
WORKER_SECOND = 13.3334e-6
INVOCATION = 0.2e-6


@dataclass
class Usage:
    write_units: int = 0
    read_units: float = 0
    messages: int = 0
    worker_ms: int = 0
    feed_ms: float = 0  # with its CPU, and with the export function's
    ledger_requests: int = 0
    # Each by partition: the table or the name of an index, and then the partition key.
    writes_by_partition: Counter = field(default_factory=Counter)
    reads_by_partition: Counter = field(default_factory=Counter)
    # Each by function: api, tick, worker, feed or export.
    invocations: Counter = field(default_factory=Counter)
    errors: Counter = field(default_factory=Counter)
    timeouts: Counter = field(default_factory=Counter)

    def reset(self):
        self.__init__()

    @property
    def dollars(self):
        """Leaves out storage, Infrai, and the time that the api and tick functions take."""
        return (
            self.write_units * WRITE_UNIT
            + self.read_units * READ_UNIT
            + (self.worker_ms + self.feed_ms) / SECOND * WORKER_SECOND
            + self.invocations.total() * INVOCATION
        )
