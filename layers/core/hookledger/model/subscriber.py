"""A subscriber: where deliveries go, and what it follows."""

from collections.abc import Sequence

from msgspec import Struct, field

from hookledger.model.times import DAY

FAILING_LIMIT_MS = 5 * DAY
FAILING_ATTEMPTS = 5  # two unlucky attempts a month apart are not five days of failures


def takes_type(event_types: Sequence[str], event_type: str) -> bool:
    """No list takes every type, as does `*`. `order.*` takes each type that starts with `order.`."""
    return not event_types or any(
        event_type.startswith(wanted[:-1]) if is_wildcard(wanted) else event_type == wanted
        for wanted in event_types
    )


def is_wildcard(event_type: str) -> bool:
    return event_type == "*" or event_type.endswith(".*")


class PreviousSecret(Struct, frozen=True):
    """A secret that was rotated out. It signs beside the new one until its overlap ends."""

    secret: str
    until: int


class Subscriber(Struct, frozen=True):
    id: str
    # Random at creation. It tells this subscriber from an earlier or later one with the same id.
    uid: str = field(name="incarnation")
    url: str
    secret: str
    created_at: int
    topics: tuple[str, ...] = ()
    keys: tuple[str, ...] = ()
    event_types: tuple[str, ...] = ()
    headers: dict[str, str] = {}
    disabled_reason: str | None = None
    failing_since: int | None = None
    previous_secrets: tuple[PreviousSecret, ...] = ()  # the newest first
    # The ledger sets these: a new random token for each write, and one for each change of topics or keys.
    revision: str = ""
    follows_revision: str = ""

    def overlapping_secrets(self, now: int) -> list[PreviousSecret]:
        return [previous for previous in self.previous_secrets if now < previous.until]

    def signing_secrets(self, now: int) -> list[str]:
        return [self.secret, *(previous.secret for previous in self.overlapping_secrets(now))]

    def takes(self, topic: str, key: str, event_type: str) -> bool:
        takes_key = not self.keys or key in self.keys
        return topic in self.topics and takes_key and takes_type(self.event_types, event_type)
