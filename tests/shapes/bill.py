"""The whole AWS bill for some traffic. Unlike `Usage.dollars`, it has every function's time, and storage."""

from collections import Counter
from dataclasses import dataclass

from hookledger.model.times import SECOND
from tests.shapes.platform import INVOKE_MS
from tests.shapes.rows import figure, header, line
from tests.shapes.storage import TABLE
from tests.shapes.usage import INVOCATION, READ_UNIT, WORKER_SECOND, WRITE_UNIT, Usage

MILLION = 1_000_000
GB = 2**30
STORAGE_GB_MONTH = 0.25
RECOVERY_GB_MONTH = 0.20  # point-in-time recovery, which is billed on the table and not on its indexes
MONTHS_KEPT = 97 / 30  # the default retention, and the week for which TTL waits after it

# Handlers take no CPU time on the virtual clock, so these are added to their running time. They are
# assumptions. A delivery's is 0.87 ms of the 0.58 vCPU that comes with 1 GB: more than the benchmark finds.
INVOCATION_CPU_MS = 10
EVENT_CPU_MS = 1.5
DELIVERY_CPU_MS = 1.5

# What one partition key, of the table or of an index, takes in a second.
PARTITION_WRITE_UNITS, PARTITION_READ_UNITS = 1000, 3000


@dataclass(frozen=True)
class Bill:
    """Its dollars are for a million deliveries."""

    events: int
    deliveries: int
    usage: Usage
    api_ms: int
    added_bytes: Counter  # by the table and each index
    faults: str  # to follow a result; empty if everything arrived

    def per_million(self, amount):
        return amount * MILLION / self.deliveries

    @property
    def write_dollars(self):
        return self.per_million(self.usage.write_units * WRITE_UNIT)

    @property
    def read_dollars(self):
        return self.per_million(self.usage.read_units * READ_UNIT)

    @property
    def lambda_dollars(self):
        """Every function has 1 GB. The tick function waits for Lambda to take each message from it."""
        invocations = self.usage.invocations
        waiting_ms = self.api_ms + invocations["tick"] * INVOKE_MS + self.usage.worker_ms + self.usage.feed_ms
        cpu_ms = (
            invocations.total() * INVOCATION_CPU_MS
            + self.events * EVENT_CPU_MS
            + self.deliveries * DELIVERY_CPU_MS
        )
        return self.per_million(
            invocations.total() * INVOCATION + (waiting_ms + cpu_ms) / SECOND * WORKER_SECOND
        )

    @property
    def sending_dollars(self):
        return self.write_dollars + self.read_dollars + self.lambda_dollars

    @property
    def storage_dollars(self):
        monthly = self.added_bytes.total() * STORAGE_GB_MONTH + self.added_bytes[TABLE] * RECOVERY_GB_MONTH
        return self.per_million(monthly / GB * MONTHS_KEPT)

    @property
    def dollars(self):
        return self.sending_dollars + self.storage_dollars

    def busiest_key(self):
        """The events a second that fill a partition key, and that key. A subscriber's log is left aside."""
        rate, index, key, units, kind = min(
            (limit * self.events / units, index, key, units, kind)
            for kind, limit, by_partition in (
                ("write", PARTITION_WRITE_UNITS, self.usage.writes_by_partition),
                ("read", PARTITION_READ_UNITS, self.usage.reads_by_partition),
            )
            for (index, key), units in by_partition.items()
            if index == TABLE or not key.startswith("log#")
        )
        name = key if key.startswith("system#") else f"{key.partition('#')[0]}#…"
        where = "the table" if index == TABLE else f"the `{index}` index"
        return rate, f"`{name}` in {where}, at {figure(units / self.events)} {kind} units an event"


@dataclass(frozen=True)
class CostRow:
    HEADER = header(
        "A million deliveries, in events for",
        "Writes (units for each)",
        "Reads (units for each)",
        "Lambda",
        "Before storage",
        "Storage (bytes for each)",
        "AWS, in all",
        "Infrai messages",
        "AWS, for a million events",
    )

    recipients: str
    bill: Bill

    @property
    def result(self):
        return f"{self.recipients}: ${self.bill.dollars:,.2f} a million{self.bill.faults}"

    def __str__(self):
        bill, usage = self.bill, self.bill.usage
        return line(
            self.recipients + bill.faults,
            f"${bill.write_dollars:,.2f} ({figure(usage.write_units / bill.deliveries)})",
            f"${bill.read_dollars:,.2f} ({figure(usage.read_units / bill.deliveries)})",
            f"${bill.lambda_dollars:,.2f}",
            f"${bill.sending_dollars:,.2f}",
            f"${bill.storage_dollars:,.2f} ({bill.added_bytes.total() / bill.deliveries:,.0f})",
            f"**${bill.dollars:,.2f}**",
            f"{bill.per_million(usage.messages):,.0f}",
            f"${bill.dollars * bill.deliveries / bill.events:,.2f}",
        )
