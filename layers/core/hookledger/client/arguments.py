"""The types of what the client's methods take."""

from collections.abc import Iterable, Mapping
from datetime import datetime, tzinfo
from decimal import Decimal
from enum import Enum
from typing import Literal, TypedDict
from uuid import UUID

from hookledger.views import BodyFormat, Guarantee, Repeat, SignatureScheme, SubscriberStatus, Unit

Name = str | int | UUID | Enum
"""An id, a key, a topic or a type. It is sent as text, and read back as text."""
Zone = str | tzinfo
"""An IANA name, or a `ZoneInfo`."""
Time = datetime | str
"""An aware datetime, a naive one beside `timezone`, or text as the API takes it."""
Redrivable = Literal["failed", "pending", "skipped", "unknown"]


class LegacySignatureFields(TypedDict):
    header: str
    scheme: SignatureScheme
    secret: str


class SubscriberFields(TypedDict, total=False):
    url: str
    topics: Iterable[Name]
    all_topics: bool  # a tenant's subscriber follows the tenant's topics as they change
    keys: Iterable[Name] | None
    event_types: Iterable[Name] | None
    headers: Mapping[str, Name] | None
    body: BodyFormat
    legacy_signature: LegacySignatureFields | None  # None removes it
    rate_limit: float | Decimal | None  # requests a second; None clears it
    ordered: bool  # each key's versions are sent in order, one at a time
    description: str | None  # None clears it
    metadata: Mapping[str, Name] | None  # replaced as a whole; None clears it
    status: SubscriberStatus
    secret: str
    tenant: Name | None  # fixed when the subscriber is made


class Period(TypedDict, total=False):
    since: Time | None
    until: Time | None  # it is left out
    timezone: Zone | None


class TenantFields(TypedDict, total=False):
    name: str | None  # None clears it
    topics: Iterable[Name]
    max_subscribers: int


class CohortFields(TypedDict, total=False):
    subscribers: Iterable[Name]
    percent: int


class Traced(TypedDict, total=False):
    traceparent: str | None  # W3C Trace Context; one that is not valid is ignored


class EventOptions(Traced, total=False):
    deliver_at: Time | None
    expires_at: Time | None
    timezone: Zone | None
    guarantee: Guarantee
    supersede: bool
    shadow: bool
    cohort: CohortFields | None
    tenant: Name | None
    broadcast: bool


class RepeatRule(TypedDict, total=False):
    """Either `unit`, with or without `every`, or else `cron`."""

    every: int
    unit: Unit
    cron: str
    count: int
    until: Time


class ReminderOptions(Traced, total=False):
    subscriber: Name | None
    url: str | None
    tenant: Name | None
    timezone: Zone | None
    expires_at: Time | None
    guarantee: Guarantee
    allow_past: bool
    repeat: RepeatRule | Repeat | None
    skip_past: bool
