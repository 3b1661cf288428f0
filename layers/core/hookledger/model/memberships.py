"""A membership is one way of following a topic: all of it, one key, or one event type.

A subscriber has a few, and an event matches a few. They meet in the ledger twice: an event finds its audience
by them, and a subscriber's log finds its packed acceptances by them.
"""

from typing import NamedTuple

from msgspec import Struct

# This many fit in a transaction with as many old ones, and take a log one query each.
FEW = 48


class Membership(NamedTuple):
    topic: str
    key: str = ""
    type: str = ""  # as in `event_types`, so perhaps a wildcard


class Span(Struct, frozen=True, array_like=True):
    """When a subscriber had a membership."""

    membership: Membership
    since: int
    until: int | None = None


def matching(topic: str, key: str, event_type: str) -> list[Membership]:
    """The whole topic comes first. The type `a.b.c` also matches `a.*` and `a.b.*`."""
    wildcards = [event_type[: end + 1] + "*" for end, letter in enumerate(event_type) if letter == "."]
    by_type = [Membership(topic, type=one) for one in dict.fromkeys([event_type, *wildcards])]
    return [Membership(topic), Membership(topic, key=key), *by_type]


def spans_after_change(
    spans: tuple[Span, ...], memberships: list[Membership], *, now: int, forget_before: int
) -> tuple[Span, ...]:
    """Spans are opened only while they stay few, so the subscriber's item and its log stay cheap to read."""
    ended = {
        span.membership: Span(span.membership, span.since, span.until or now)
        for span in spans
        if (span.until or now) >= forget_before
    }
    if len(memberships) > FEW or len(ended.keys() - set(memberships)) > FEW:
        return tuple(ended.values())
    opened = {one: Span(one, ended[one].since if one in ended else now) for one in memberships}
    return tuple((ended | opened).values())
