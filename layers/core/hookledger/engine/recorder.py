"""Collects a worker's records, and writes them to the ledger in batches."""

from hookledger.engine.context import Context
from hookledger.engine.mailing import Recipient
from hookledger.ledger.deliveries import NewRecord
from hookledger.model.delivery import Record

BATCH_RECORDS = 25  # one ledger request
MAX_WAIT_MS = 200
_METRICS = {"accepted": "Accepted", "retry": "Retried", "failed": "Failed", "unknown": "Unknown"}


class Recorder:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._writer = ctx.token()[:8]
        self._unwritten: list[NewRecord] = []
        self._oldest_at = 0

    def add(self, recipient: Recipient, record: Record) -> None:
        """The recipient's delivery changes at once. The ledger follows at the next flush."""
        if not self._unwritten:
            self._oldest_at = self._ctx.now()
        self._unwritten.append(_new_record(recipient, record))
        recipient.apply(record)
        if record.kind == "skipped":
            self._ctx.counts["Skipped"] += 1
        elif record.attempt and record.kind in _METRICS:
            self._ctx.counts[_METRICS[record.kind]] += 1

    def write_intent(self, recipient: Recipient, intent: Record) -> bool:
        """It is in the ledger when this returns. False if another worker wrote the same intent first."""
        written = self._ctx.ledger.deliveries.put_intent_if_absent(_new_record(recipient, intent))
        if written:
            recipient.apply(intent)
        return written

    @property
    def room_in_batch(self) -> int:
        return BATCH_RECORDS - len(self._unwritten) % BATCH_RECORDS

    @property
    def flush_due_in_ms(self) -> int:
        if not self._unwritten:
            return MAX_WAIT_MS
        return max(0, self._oldest_at + MAX_WAIT_MS - self._ctx.now())

    def flush_if_due(self) -> None:
        """Writes the full batches, and the rest too once the oldest record has waited long enough."""
        count = len(self._unwritten)
        self._write(count if self.flush_due_in_ms == 0 else count - count % BATCH_RECORDS)

    def flush(self) -> None:
        self._write(len(self._unwritten))

    def _write(self, count: int) -> None:
        """Blocks while the ledger refuses, so that no attempt starts whose outcome could not be stored."""
        if count:
            self._ctx.ledger.deliveries.append(self._unwritten[:count], self._writer, self._ctx.deadline)
            del self._unwritten[:count]


def _new_record(recipient: Recipient, record: Record) -> NewRecord:
    mailing = recipient.mailing
    return NewRecord(mailing.ref, recipient.uid, mailing.policy.purge_at, record)
