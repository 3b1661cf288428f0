"""What callers, subscribers and the platform write down during a seed, for the checker."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from hookledger.model.attempt import Reply
from tests.kit.receivers import Answer

NOTICES = "hookledger"  # the topic


@dataclass(eq=False)
class Running:
    """One invocation."""

    began: int
    deadline: int | None  # None once it has stalled
    is_worker: bool = False
    delayed: bool = False
    waits: list = field(default_factory=list)  # (from, to), for receivers or for a time to come
    ended: int | None = None
    has_returned: bool = False  # as opposed to dying, or raising an error
    has_given_up: bool = False  # a throttle made it end its leases, which to the next worker is a crash

    @property
    def went_well(self):
        return self.has_returned and not self.has_given_up and self.deadline is not None


@dataclass
class Stored:
    """A record of a delivery, as it reached the ledger."""

    at: int
    webhook_id: str
    subscriber: str
    source: str  # the id of the run or of the reminder
    kind: str
    reason: str | None
    attempt_at: int | None
    is_reply: bool
    has_intent: bool
    is_redrive: bool
    is_packed: bool
    number: int  # how many records were stored before it
    worker: Running = field(repr=False, compare=False)


@dataclass
class Planning:
    """The write that first said that a run's plan is complete."""

    at: int
    by_api: bool


@dataclass
class Observed:
    """What the platform saw at its own boundary."""

    recorded: dict = field(default_factory=dict)  # webhook-id: when its acceptance was first stored
    records: dict = field(default_factory=lambda: defaultdict(list))  # by webhook-id
    records_stored: int = 0
    plannings: dict = field(default_factory=dict)  # by the run's id
    batched: set = field(default_factory=set)  # the uids of the small runs that were stored in a batch
    rescued_from_batches: int = 0
    accepted_by_commits: int = 0
    writers: dict = field(default_factory=dict)  # by run or reminder, and chunk: who last wrote of it
    writes: Counter = field(default_factory=Counter)  # by the kind of item
    bypasses: int = 0  # of Infrai, by the watch
    shared_messages: int = 0  # that named several chunks
    overran: list = field(default_factory=list)
    faults: Counter = field(default_factory=Counter)


@dataclass
class Call:
    """An API call, sent again until it was answered."""

    began: int
    ended: int
    status: int
    answer: dict
    tries: int
    results: list = field(default_factory=list, repr=False)  # of a batch, whose `answer` is the worst


@dataclass
class Try:
    """One attempt as the subscriber's side saw it."""

    at: int
    url: str
    subscriber: str
    headers: dict = field(repr=False)
    raw: bytes
    answer: Answer
    worker: Running = field(repr=False, compare=False)
    envelope_of: Callable = field(repr=False, compare=False)
    heard_at: int | None = None  # when its worker took the reply
    reply: Reply | None = None
    stored: Stored | None = None  # its outcome

    @property
    def invoked_at(self):
        return self.worker.began

    @property
    def waits(self):
        """When its worker had been waiting, and not for the ledger."""
        return [(since, to) for since, to in self.worker.waits if to <= self.at]

    @property
    def format(self):
        """No data in a seed begins as an envelope does."""
        return "envelope" if self.raw.startswith(b'{"type":') else "data"

    @cached_property
    def body(self):
        content = json.loads(self.raw)
        return content if self.format == "envelope" else self.envelope_of(content)

    @property
    def is_notice(self):
        return self.format == "envelope" and self.body.get("topic") == NOTICES

    @property
    def webhook_id(self):
        return self.headers["webhook-id"]

    @property
    def host(self):
        return self.url.split("/")[2]

    @property
    def owner(self):
        """A URL names the life of the subscriber that it belongs to."""
        return self.url.split("/")[-2]


@dataclass
class Sent:
    """A run, or one version of a reminder."""

    request: dict
    due_at: int
    expires_at: int | None
    call: Call
    ended_by: Call | None = None  # the cancel, or the PUT or move that replaced it
    percent: int = 100
    redrives: list = field(default_factory=list)  # (call, states, the deliveries that it had to reopen)


@dataclass
class Life:
    """One subscriber, from creation to deletion. Each list has (call, value) for every change, in order."""

    owner: str
    urls: list = field(default_factory=list)
    filters: list = field(default_factory=list)  # its topics, keys and event types
    enabled: list = field(default_factory=list)
    secrets: list = field(default_factory=list)  # each with the earliest and the latest end of its signing
    formats: list = field(default_factory=list)  # its body and its legacy signature
    rate_limits: list = field(default_factory=list)
    deleted: Call | None = None


@dataclass
class Followed:
    """A subscriber's redrive, and what its caller was told until it had finished."""

    subscriber: str
    call: Call
    owed: int  # how many failed deliveries nothing but this redrive could take
    answers: list = field(default_factory=list)  # each a Call


@dataclass
class Survey:
    """What the API said of everything at one instant."""

    at: int
    is_idle: bool
    unsettled: set  # the runs and reminders that a worker was still writing of, or had died at
    deliveries: dict  # by webhook-id, as runs and reminders give them
    subscribers: dict  # by id
    outstanding: dict  # (subscriber, state or None): the list
    filtered: list  # (query, the ids listed)
    dry_runs: dict  # by the id of a subscriber or run: how many of its deliveries are said to be failed
    dry_run_writes: int


@dataclass
class Lists:
    """The runs and reminders at one instant, by id and as they were listed."""

    is_paused: bool
    runs: dict
    reminders: dict
    unsettled: set  # the ids of those that had a lease or an instruction, or were left to an owner
    of_runs: list  # (query, what was listed)
    of_reminders: list  # the same: all of one subscriber's, and then those in each state


@dataclass
class Log:
    """A subscriber's attempts at one instant."""

    at: int
    records_stored: int
    subscriber: dict
    entries: list
    failed: list  # as the filter gives them
    found: list  # by the webhook-id of the oldest


@dataclass
class Reading:
    """A subscriber at one instant."""

    at: int
    subscriber: dict
    is_idle: bool = False


SKIPS = ["disabled", "expired", "unsubscribed"]


class Asked(list):
    """The states that a redrive takes, with whatever narrows them."""

    def __init__(self, states, reasons=None, until=None):
        super().__init__(states)
        self.reasons, self.until = reasons, until

    @property
    def body(self):
        return {"states": list(self)} | ({} if self.reasons is None else {"reasons": self.reasons})

    @property
    def overrules_expiry(self):
        return "skipped" in self if self.reasons is None else "expired" in self.reasons

    def takes(self, state, reason):
        if state == "skipped":
            return (
                state in self
                and reason in SKIPS
                and reason in (SKIPS if self.reasons is None else self.reasons)
            )
        others = [one for one in self.reasons or () if one not in SKIPS]
        return state in self and (not others or reason in others)


def is_redrivable(delivery, asked):
    return delivery["state"] != "pending" and asked.takes(delivery["state"], delivery["reason"])
