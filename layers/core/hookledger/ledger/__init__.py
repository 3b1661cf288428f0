"""The ledger: all stored state. DynamoDB keys and expressions appear in this package and nowhere else."""

from hookledger.ledger.appending import Appender
from hookledger.ledger.audiences import Audiences
from hookledger.ledger.deliveries import Deliveries
from hookledger.ledger.logs import Logs
from hookledger.ledger.notices import Outboxes
from hookledger.ledger.pacing import Pacing
from hookledger.ledger.reminders import Reminders
from hookledger.ledger.run_lists import RunLists
from hookledger.ledger.runs import Chunks, Runs
from hookledger.ledger.subscribers import Subscribers
from hookledger.ledger.system import System
from hookledger.ledger.table import Table
from hookledger.ledger.work import Store, WakeIndex
from hookledger.model.subscriber_redrive import SubscriberRedrive, SweepProgress


class SubscriberRedrives(Store[SubscriberRedrive, SweepProgress]):
    kind, doc_type, progress_type = "redrive", SubscriberRedrive, SweepProgress


class Ledger:
    def __init__(self, table: Table) -> None:
        self.subscribers = Subscribers(table)
        self.audiences = Audiences(table)
        self.runs = Runs(table)
        self.run_lists = RunLists(table)
        self.chunks = Chunks(table)
        self.reminders = Reminders(table)
        self.subscriber_redrives = SubscriberRedrives(table)
        self.deliveries = Deliveries(table)
        self.outboxes = Outboxes(table)
        self.pacing = Pacing(table)
        self.wake = WakeIndex(table)
        self.system = System(table)
        self._table = table

    def appender(self, until: int) -> Appender:
        return Appender(self._table, until)

    def logs(self) -> Logs:
        return Logs(self._table)
