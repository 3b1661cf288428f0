"""A subscriber: where deliveries go, and what it follows."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, field

from hookledger.model.memberships import FEW, Membership, Span
from hookledger.model.states import WaitReason
from hookledger.model.times import MINUTE, SECOND

Health = Literal["ok", "failing", "held"]

SOONEST_TEST_MS = 4 * SECOND  # less than the first wait of the default retry schedule
LATEST_TEST_MS = MINUTE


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


class Breaker(Struct, frozen=True):
    """Open while the receiver seems to be down. One delivery at a time is let through, to test it."""

    opened_at: int
    next_test_at: int
    is_watched: bool = False  # a waiting delivery will come back for that test

    @classmethod
    def opening(cls, now: int) -> "Breaker":
        return cls(now, now + SOONEST_TEST_MS)

    def after_test(self, now: int) -> "Breaker":
        """The gap is as long as the outage has been so far, up to a minute."""
        return Breaker(self.opened_at, now + min(max(now - self.opened_at, SOONEST_TEST_MS), LATEST_TEST_MS))


class Subscriber(Struct, frozen=True, omit_defaults=True):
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
    # The ledger sets these: a new random token for each write, and one for each change of memberships.
    revision: str = ""
    follows_revision: str = ""
    rate_limit: float | None = None  # requests a second
    rate_limit_since: int = 0  # bookings made before this time no longer count
    rate_limit_rests_until: int = 0  # no request starts before this, as earlier ones are no longer counted
    moved_at: int | None = None  # when its URL last changed
    retry_after_at: int | None = None  # it asked for nothing to be sent before this
    breaker: Breaker | None = None
    resumed_at: int | None = None  # when an acceptance last ended a run of failures
    catch_up_at: int | None = None  # when its latest catch-up began, which takes over from earlier ones
    is_reported_failing: bool = False  # so a `subscriber.recovered` notice is owed
    changed_spans: tuple[Span, ...] | None = None  # None until its memberships first change
    # The defaults of these two are for a subscriber that the first release stored. It is filed under its
    # topics and keys only, and its outstanding deliveries are only in its log.
    is_indexed: bool = False
    backfill_cursor: str | None = ""  # how far that log has been read; None when there is no more to read

    def held_until(self, now: int) -> int | None:
        until = max(self.retry_after_at or 0, self.breaker.next_test_at if self.breaker else 0)
        return until if until > now else None

    def held_for(self, now: int) -> WaitReason | None:
        if self.retry_after_at and now < self.retry_after_at:
            return "retry_after"
        return "outage" if self.held_until(now) else None

    def health(self, now: int) -> Health:
        if self.held_until(now):
            return "held"
        return "ok" if self.failing_since is None and self.disabled_reason != "gone" else "failing"

    def overlapping_secrets(self, now: int) -> list[PreviousSecret]:
        return [previous for previous in self.previous_secrets if now < previous.until]

    def signing_secrets(self, now: int) -> list[str]:
        if not self.previous_secrets:
            return [self.secret]
        return [self.secret, *(previous.secret for previous in self.overlapping_secrets(now))]

    def takes(self, topic: str, key: str, event_type: str) -> bool:
        takes_key = not self.keys or key in self.keys
        return topic in self.topics and takes_key and takes_type(self.event_types, event_type)

    def memberships(self) -> list[Membership]:
        """It has one for every event that it takes. With keys, the event's type must be checked as well."""
        if self.keys:
            return [Membership(topic, key=key) for topic in self.topics for key in self.keys]
        if self.event_types and "*" not in self.event_types:
            return [Membership(topic, type=one) for topic in self.topics for one in self.event_types]
        return [Membership(topic) for topic in self.topics]

    def spans(self) -> tuple[Span, ...]:
        """The memberships under which its log looks for packs, past ones included."""
        if self.changed_spans is not None:
            return self.changed_spans
        memberships = self.memberships()
        return tuple(Span(one, self.created_at) for one in memberships) if len(memberships) <= FEW else ()

    def packs_under(self, matching: Sequence[Membership]) -> Membership | None:
        """Takes the memberships of an event that it follows, and gives one that has an open span."""
        if self.changed_spans is not None:
            current = {span.membership for span in self.changed_spans if span.until is None}
            return next((one for one in matching if one in current), None)
        whole_topic, by_key, *by_type = matching
        if self.keys:
            return by_key if len(self.topics) * len(self.keys) <= FEW else None
        if not self.event_types or "*" in self.event_types:
            return whole_topic
        if len(self.topics) * len(self.event_types) > FEW:
            return None
        return next((one for one in by_type if one.type in self.event_types), None)
