"""When each delivery was pending and who had it, from the items that were written and the calls made."""

from dataclasses import dataclass

from tests.simulation.judging import current, grouped
from tests.simulation.notes import Sent

FOR_EVER = 2**62
ENDINGS = ("accepted", "failed", "unknown", "skipped")


@dataclass(eq=False)
class Timeline:
    """One run's delivery to one subscriber."""

    run_id: str
    sent: Sent
    name: str
    owner: str | None  # the life of the subscriber that it was for, if that is certain
    tries: list
    records: list
    skips: list  # the calls that may have skipped it

    @property
    def key(self):
        return self.sent.request["key"]

    @property
    def version(self):
        return self.sent.request["version"]

    @property
    def called_off_at(self):
        """From then on it need hold nothing back, though it may until its skip is recorded."""
        calls = [*self.skips, *filter(None, [self.sent.ended_by])]
        return min([self.sent.expires_at or FOR_EVER, *(call.began for call in calls)])

    @property
    def may_hold_until(self):
        """When a caller was first told that it was called off."""
        calls = [*self.skips, *filter(None, [self.sent.ended_by])]
        return min((call.ended for call in calls if call.status < 300), default=FOR_EVER)

    @property
    def spans(self):
        """(from, to) for each time that it was pending. All but the first follow a redrive."""
        spans, since = [], self.sent.call.began
        for record in self.records:
            if record.kind in ENDINGS and since is not None:
                spans, since = [*spans, (since, record.at)], None
            elif record.kind == "reopened" and since is None:
                since = record.at
        return spans if since is None else [*spans, (since, FOR_EVER)]


def timelines(scenario):
    """By subscriber and key, the lowest version first."""
    stored = (one for records in scenario.world.observed.records.values() for one in records)
    found = []
    for (run_id, name), records in grouped(stored, lambda one: (one.source, one.subscriber)).items():
        if sent := scenario.runs.get(run_id):
            tries = [one for one in scenario.receivers.tries if one.webhook_id == records[0].webhook_id]
            skips = [
                call
                for *whose, call in scenario.skips
                if whose == [run_id, name] and (call.status == 200 or call.tries > 1)
            ]
            owner = tries[0].owner if tries else _owner(scenario, run_id, name)
            found.append(Timeline(run_id, sent, name, owner, tries, _first_writes(records), skips))
    return grouped(sorted(found, key=lambda one: one.version), lambda one: (one.name, one.key))


def _owner(scenario, run_id, name):
    since, until = scenario.runs[run_id].call.began, scenario.world.observed.plannings[run_id].at
    possible = [
        life.owner
        for life in scenario.lives[name]
        if life.urls[0][0].began <= until and not (life.deleted and life.deleted.ended < since)
    ]
    return possible[0] if len(possible) == 1 else None


def _first_writes(records):
    """An erasure writes an attempt's record again, without its reply."""
    firsts = {}
    for one in records:
        firsts.setdefault((one.kind, one.attempt_at) if one.attempt_at else one.number, one)
    return list(firsts.values())


def was_handed_over(world, attempt):
    marks = [
        one.kind
        for one in world.observed.records[attempt.webhook_id]
        if one.kind in ("handed_over", "reopened") and one.at <= attempt.at
    ]
    return marks[-1:] == ["handed_over"]


def is_ordered(scenario, attempt):
    """Whether its subscriber was, by every call that its worker can have gone by."""
    return all(current(scenario.orderings[attempt.owner], attempt))


def ended_at(world, attempt):
    """For its sender. A receiver may work on after a timeout."""
    return attempt.at + min(attempt.answer.takes_ms, world.settings.attempt_timeout_ms)


def overlapping(world, tries):
    """Each pair that was in flight together, the earlier first."""
    tries = sorted(tries, key=lambda attempt: attempt.at)
    for place, earlier in enumerate(tries):
        yield from ((earlier, one) for one in tries[place + 1 :] if one.at < ended_at(world, earlier))
