"""Receivers that answer by a rule, and what can be worked out from the requests that they saw."""

import itertools
import math

import msgspec

from hookledger.model.times import SECOND
from tests.kit.receivers import Answer, Receivers

OK = Answer(200, 100)


class _Body(msgspec.Struct):
    key: str | None = None
    reminder: str | None = None


def name_in(body):
    """The id of the reminder, or the key of the event."""
    found = msgspec.json.decode(body, type=_Body)
    return found.reminder or found.key


class RuledReceivers(Receivers):
    """`rule(subscriber, name)` gives each answer. It may look at the clock, and keep state."""

    def __init__(self, world):
        super().__init__(world)
        self.rule = lambda subscriber, name: OK
        self.accepted_at = {}  # by subscriber and name: when the first request that got its 200 began

    def answer(self, subscriber, request):
        name = name_in(request.body)
        answer = self.rule(subscriber, name)
        if answer.status == 200 and answer.takes_ms < self.world.settings.attempt_timeout_ms:
            self.accepted_at.setdefault((subscriber, name), self.world.now())
        return answer

    def acceptances(self, subscriber, names):
        """The time of each of these that the subscriber has accepted, the earliest first."""
        times = (self.accepted_at.get((subscriber, name)) for name in names)
        return sorted(at for at in times if at is not None)

    def has_accepted(self, subscriber, names):
        return all((subscriber, name) in self.accepted_at for name in names)


def peak_in_flight(posts, timeout_ms):
    """A request is in flight until it is answered or times out."""
    starts = [(post.at, 1) for post in posts]
    ends = [(post.at + min(post.answer.takes_ms, timeout_ms), -1) for post in posts]
    return max(itertools.accumulate(change for _, change in sorted(starts + ends)), default=0)


def largest_excess(times, rate):
    """The most by which the requests in any window exceed `rate` times its seconds."""
    # The window from the ith request to the jth has an excess of lead(j) - lead(i) + 1.
    largest, least_lead = 0, math.inf
    for number, at in enumerate(sorted(times)):
        lead = number * SECOND - rate * at  # in thousandths of a request, so that it is exact
        least_lead = min(least_lead, lead)
        largest = max(largest, lead - least_lead + SECOND)
    return largest / SECOND
