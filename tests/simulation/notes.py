"""What callers and subscribers write down during a seed, for the checker."""

from dataclasses import dataclass, field

from tests.kit.receivers import Answer


@dataclass
class Call:
    """An API call, sent again until it was answered."""

    began: int
    ended: int
    status: int
    answer: dict
    tries: int


@dataclass
class Try:
    """One attempt as the subscriber's side saw it."""

    at: int
    invoked_at: int
    url: str
    subscriber: str
    headers: dict
    raw: bytes
    answer: Answer
    waits: list  # (from, to): when its worker had been waiting for receivers, and so not for the ledger

    @property
    def webhook_id(self):
        return self.headers["webhook-id"]

    @property
    def host(self):
        return self.url.split("/")[2]

    @property
    def owner(self):
        """A host is named for the life of the subscriber that it belongs to."""
        return self.host.partition(".")[0]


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
    follows: list = field(default_factory=list)  # whether it takes the scenario's events
    enabled: list = field(default_factory=list)
    secrets: list = field(default_factory=list)  # each with the earliest and the latest end of its signing
    deleted: Call | None = None


def is_redrivable(delivery, states):
    state = delivery["state"]
    can_be_taken = state != "skipped" or delivery["reason"] in ("disabled", "expired", "unsubscribed")
    return state in states and can_be_taken
