"""A subscriber: where deliveries go, and what it follows."""

from collections.abc import Collection, Sequence
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from hookledger.model.credentials import OAuth2, Tls, Token
from hookledger.model.destination import Destination, Poll
from hookledger.model.instructions import Redrive
from hookledger.model.legacy import BodyFormat, LegacySignature
from hookledger.model.memberships import FEW, Membership, Span, Subject, scopes_of
from hookledger.model.recent import Recent, mostly_fails
from hookledger.model.states import WaitReason
from hookledger.model.tenant import TenantRef

Health = Literal["ok", "failing", "held"]
# Why its deliveries are better sent together: each would hold a worker for long, or they are too many.
Strain = Literal["slow", "busy"]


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


class Outage(Struct, frozen=True):
    """The receiver seems to be down, so its backlog tries one delivery at a time."""

    since: int = field(name="opened_at")
    next_try_at: int = field(name="next_test_at")


class Subscriber(Struct, frozen=True, omit_defaults=True):
    id: str
    # Random at creation. It tells this subscriber from an earlier or later one with the same id.
    uid: str = field(name="incarnation")
    url: str  # or its destination's address
    secret: str
    created_at: int
    tenant: TenantRef | None = None
    topics: tuple[str, ...] = ()
    all_topics: bool = False  # `topics` is kept equal to its tenant's
    keys: tuple[str, ...] = ()
    event_types: tuple[str, ...] = ()
    granted_types: tuple[str, ...] | None = None  # the operator's, once a tenant's key has chosen others
    headers: dict[str, str] = {}
    body: BodyFormat = "envelope"
    body_changed_at: int | None = None  # no record says which format its attempt had
    legacy_signature: LegacySignature | None = None
    asymmetric_signature: bool = False
    destination: Destination | None = None
    oauth2: OAuth2 | None = None
    token: Token | None = None
    tls: Tls | None = None
    expiry_id: str | None = None  # the ledger sets it: the work item that owes a notice of this certificate
    disabled_reason: str | None = None
    disabled_at: int | None = None  # the first release did not keep it
    failing_since: int | None = None
    # When real deliveries began to fail without a lull, and roughly when one last did.
    failure_spell: tuple[int, int] | None = None
    previous_secrets: tuple[PreviousSecret, ...] = ()  # the newest first
    secret_changed_at: int | None = None  # its own, or that of its legacy signature
    # The ledger sets these: a new random token for each write, and one for each change of memberships.
    revision: str = ""
    follows_revision: str = ""
    rate_limit: float | None = None  # requests a second
    ordered: bool = False
    description: str = ""
    metadata: dict[str, str] = {}  # the operator's, which its tenant is not shown
    moved_at: int | None = None  # when its route last changed
    retry_after_at: int | None = None  # it asked for nothing to be sent before this
    outage: Outage | None = field(default=None, name="breaker")
    # The last that a caller's change asked for. If that request died after its write, its repeat finds this.
    catch_up: Redrive | None = None
    strain: Strain | None = None  # until its backlog's owner finds that it answers quickly
    resumed_at: int | None = None  # when an acceptance last ended a run of failures
    recent: Recent = ""
    unwell_since: int | None = None  # when most of those came to be failures
    is_reported_failing: bool = False  # so a `subscriber.recovered` notice is owed
    changed_spans: tuple[Span, ...] | None = None  # None until its memberships first change
    # The defaults of these two are for a subscriber that the first release stored. It is filed under its
    # topics and keys only, and its outstanding deliveries are only in its log.
    is_indexed: bool = False
    backfill_cursor: str | None = ""  # how far that log has been read; None when there is no more to read
    # What fell due before this may have been marked by an older format, and so not be filed by state.
    unfiled_until: int = 0

    @property
    def route(self) -> tuple[object, ...]:
        """How it is reached. What happened on one route says nothing of another."""
        return self.url, self.destination, self.oauth2, self.tls

    @property
    def certificate(self) -> str | None:
        return self.tls.certificate if self.tls else None

    @property
    def is_polled(self) -> bool:
        return isinstance(self.destination, Poll)

    def lacks_token(self, now: int) -> bool:
        token = self.token
        return self.oauth2 is not None and (token is None or now >= token.renew_at + token.leeway_ms)

    @property
    def endpoint_id(self) -> str:
        """An asymmetric signature covers it, so that one subscriber's webhook does not verify at another."""
        return f"ep_{self.uid}"

    @property
    def widest_types(self) -> tuple[str, ...]:
        return self.event_types if self.granted_types is None else self.granted_types

    def held_until(self, now: int) -> int | None:
        until = max(self.retry_after_at or 0, self.outage.next_try_at if self.outage else 0)
        return until if until > now else None

    def held_for(self, now: int) -> WaitReason | None:
        if self.retry_after_at and now < self.retry_after_at:
            return "retry_after"
        return "outage" if self.held_until(now) else None

    def health(self, now: int) -> Health:
        if self.held_until(now):
            return "held"
        return "failing" if self.is_failing or self.disabled_reason == "gone" else "ok"

    @property
    def is_failing(self) -> bool:
        return mostly_fails(self.recent) or (self.is_reported_failing and self.failing_since is not None)

    @property
    def is_in_trouble(self) -> bool:
        return bool(self.strain or self.retry_after_at or self.outage)

    def with_clean_record(self) -> "Subscriber":
        return replace(self, failing_since=None, outage=None, recent="", unwell_since=None)

    def overlapping_secrets(self, now: int) -> list[PreviousSecret]:
        return [previous for previous in self.previous_secrets if now < previous.until]

    def signing_secrets(self, now: int) -> list[str]:
        if not self.previous_secrets:
            return [self.secret]
        return [self.secret, *(previous.secret for previous in self.overlapping_secrets(now))]

    def takes(self, subject: Subject) -> bool:
        """By its own fields. It may also have a follow of the event's key."""
        takes_key = not self.keys or subject.key in self.keys
        return subject.topic in self.topics and takes_key and self.would_take(subject)

    def would_take(self, subject: Subject) -> bool:
        """If it followed the event's topic and key."""
        is_in_scope = any(scope in subject.scopes for scope in scopes_of(self.tenant))
        return is_in_scope and takes_type(self.event_types, subject.type)

    def would_take_by_follow(self, subject: Subject) -> bool:
        """A follow is the operator's, so the operator's types bound it, whatever a tenant has chosen."""
        return self.would_take(subject) and takes_type(self.widest_types, subject.type)

    def memberships(self) -> list[Membership]:
        """It has one for every event that it takes. With keys, the event's type must be checked as well."""
        types = self._filed_types
        filters = [(key, "") for key in self.keys] or [("", one) for one in types] or [("", "")]
        scopes = scopes_of(self.tenant)
        return [
            Membership(topic, *one, scope) for topic in self.topics for one in filters for scope in scopes
        ]

    @property
    def _filed_types(self) -> tuple[str, ...]:
        return () if "*" in self.event_types else self.event_types

    @property
    def _has_few_memberships(self) -> bool:
        for_each_topic = (len(self.keys) or len(self._filed_types) or 1) * len(scopes_of(self.tenant))
        return len(self.topics) * for_each_topic <= FEW

    def spans(self) -> tuple[Span, ...]:
        """The memberships under which its log looks for packs, past ones included."""
        if self.changed_spans is not None:
            return self.changed_spans
        memberships = self.memberships() if self._has_few_memberships else ()
        return tuple(Span(one, self.created_at) for one in memberships)

    def packs_under(self, matching: Collection[Membership]) -> Membership | None:
        """Takes the memberships of an event, and gives one that has an open span."""
        current = (span.membership for span in self.spans() if span.until is None)
        return next((one for one in current if one in matching), None)


class FormerSubscriber(Struct, frozen=True):
    """What is kept of a deleted subscriber, so that an erasure can still find its replies and reminders."""

    id: str
    uid: str
    tenant: TenantRef | None
    created_at: int
    deleted_at: int
    spans: tuple[Span, ...]

    @classmethod
    def of(cls, subscriber: Subscriber, now: int) -> "FormerSubscriber":
        return cls(
            subscriber.id, subscriber.uid, subscriber.tenant, subscriber.created_at, now, subscriber.spans()
        )
