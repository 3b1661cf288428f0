"""Checks P12: one worker sends a backlog, nothing waits without a cause, and nothing is left in it."""

import itertools
from collections import Counter

from hookledger.model.times import MINUTE, SECOND
from tests.simulation.decoding import key_of
from tests.simulation.judging import grouped, require
from tests.simulation.order_timelines import FOR_EVER, ended_at, overlapping, was_handed_over

# The longest that a delivery may wait with no cause. An owner starts nothing in its last 25 seconds.
PROMPT_MS = 35 * SECOND
RECHECK_MS = MINUTE  # more for an ordered one, whose lower version may end outside the backlog
AFTER_FAULTS_MS = 15 * MINUTE  # for leases to end, and for the scanner to replace lost messages


class WorkerChecks:
    def __init__(self, scenario, lines):
        """Takes the timelines of each subscriber and key."""
        self.scenario, self.world, self.lines = scenario, scenario.world, lines
        self.tries = grouped(scenario.receivers.tries, lambda attempt: attempt.owner)
        self.reached = Counter()

    def check(self):
        for tries in self.tries.values():
            self._one_sender(tries)
            if tries[0].subscriber in self.scenario.always_slow and not self._could_be_a_crowd():
                self._slow_is_handed_over(tries)
        for (name, _), line in self.lines.items():
            if name in self.scenario.never_paced:
                for timeline in (one for one in line if one.tries):
                    self._not_held_up(timeline, line)
        self._nothing_is_left()
        return self.reached

    def _nothing_is_left(self):
        """A worker can put a spare entry just after its delivery has ended, and die before it wakes anyone.

        The next owner removes that, or else TTL does. Only one that stalled can put it behind a key.
        """
        items = self.world.items()
        awake = {key_of(item)[0] for item in items if "wake_at" in item}
        for key in map(key_of, items):
            if key in self.world.entry_writers and key[0].replace("entries#", "backlog#") not in awake:
                writer, is_behind = self.world.entry_writers[key], key[1].startswith("3")
                is_spare = writer.deadline is None or not (writer.went_well or is_behind)
                require(is_spare, "an entry is left in an idle backlog", key)

    def _one_sender(self, tries):
        handed_over = [one for one in tries if was_handed_over(self.world, one)]
        for earlier, later in overlapping(self.world, handed_over):
            require(earlier.worker is later.worker, "P12: two workers sent from one backlog", earlier, later)
            self.reached["an owner had several in flight"] += 1
        self.reached["an owner died with a request in flight"] += any(
            not one.worker.has_returned and one.heard_at is None for one in handed_over
        )
        self.reached["a reminder was handed over"] += any("reminder" in one.body for one in handed_over)

    def _could_be_a_crowd(self):
        """As many in trouble as a host may have requests stay in their chunk, and wait together there."""
        return len(self.scenario.subscribers) >= self.world.settings.in_flight_per_host

    def _slow_is_handed_over(self, tries):
        """It is known to be slow, at the latest, when a worker that heard a slow reply has ended well."""
        known_at = min(
            (one.worker.ended for one in tries if one.stored and one.worker.went_well), default=None
        )
        for attempt in (one for one in tries if known_at and one.invoked_at > known_at):
            is_backlogs = was_handed_over(self.world, attempt)
            require(is_backlogs, "P12: a slow subscriber held another worker", attempt, known_at)
            self.reached["sent to a subscriber known to be slow"] += 1

    def _not_held_up(self, timeline, line):
        """Its first attempt waits for lower versions if it is ordered, and for no other payload's retry."""
        scenario, first = self.scenario, timeline.tries[0]
        if first.at > timeline.spans[0][1]:
            return  # it was redriven
        ready_at = max(timeline.sent.call.ended, timeline.sent.due_at)
        causes = [(0, scenario.faults_ended_at + AFTER_FAULTS_MS)] if scenario.faults_ended_at else []
        is_window_narrow = self.world.settings.in_flight_per_host < len(scenario.runs)
        rivals = self.tries[first.owner] if is_window_narrow else [a for one in line for a in one.tries]
        causes += [(one.at, ended_at(self.world, one)) for one in rivals]
        ordered = _ordered_spans(scenario.orderings[first.owner])
        for lower in (one for one in line if one.version < timeline.version):
            for (since, to), (on, off) in itertools.product(lower.spans, ordered):
                if (start := max(since, lower.sent.due_at, on)) < (end := min(to, off, lower.may_hold_until)):
                    causes.append((start, end + RECHECK_MS))
        was_ordered = any(on <= first.at < off for on, off in ordered)
        idle_ms = _longest_gap(ready_at, first.at, causes)
        whose = "P13: an ordered" if was_ordered else "P12: an unordered"
        # Work that is due beyond the horizon has no message until a tick finds it.
        tick_ms = MINUTE if self.world.settings.horizon_seconds * SECOND < MINUTE else 0
        require(idle_ms <= PROMPT_MS + tick_ms, f"{whose} subscriber's delivery was held up", idle_ms, first)
        if not scenario.faults_ended_at:
            passed = self._failing_at(first)
            self.reached["went past a version when order was switched off"] += any(
                ready_at < off <= first.at for _, off in ordered
            ) and any(one in line and one.version < timeline.version for one in passed)
            self.reached["went past a failing payload"] += bool(passed) and not was_ordered
            self.reached["went past another key's failing version"] += was_ordered and any(
                one.key != timeline.key for one in passed
            )

    def _failing_at(self, attempt):
        return [
            one
            for line in self.lines.values()
            for one in line
            if one.owner == attempt.owner
            and any(record.kind == "retry" and record.at < attempt.at for record in one.records)
            and attempt.at < one.spans[0][1]
        ]


def _ordered_spans(changes):
    ends = [call.ended for call, _ in changes[1:]] + [FOR_EVER]
    return [(call.began, end) for (call, is_on), end in zip(changes, ends, strict=True) if is_on]


def _longest_gap(since, until, spans):
    """The longest stretch of that time which none of the spans covers."""
    longest = 0
    for start, end in [*sorted(spans), (until, until)]:
        longest, since = max(longest, min(start, until) - since), max(since, end)
    return longest
