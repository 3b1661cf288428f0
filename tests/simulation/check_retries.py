"""P9: waiting uses no attempt, a 429 that sets a pace fails nothing, and a recovery is caught up.

P12: payloads that fail do not hold up the others.
"""

import itertools
from collections import Counter

from hookledger.model.times import MINUTE, SECOND
from tests.simulation.check_pace import LONGEST_GAP_MS
from tests.simulation.judging import grouped, heard, instant, require
from tests.simulation.tempers import Ailing, Outage, Picky, Quota, Stubborn

OUTAGE_MS = MINUTE  # of failures. After a shorter spell, a delivery may be left to its schedule.
CATCH_UP_MS = 2 * MINUTE
START_MS = 5 * SECOND  # from a backlog's due time to its next owner's first request
TRIED_EVERY_MS = LONGEST_GAP_MS + START_MS  # in an outage, while anything is due
GOOD_PAYLOAD_MS = 30 * SECOND
# What faults leave behind: a message that is five minutes late, a stall, and a grace that has doubled.
AFTERMATH_MS = 15 * MINUTE


class RetryChecks:
    def __init__(self, scenario, outcomes):
        self.scenario, self.outcomes = scenario, outcomes
        self.schedule_ms = [wait * SECOND for wait in scenario.world.settings.retry_schedule]
        self.tries, self.tempers = scenario.receivers.tries, scenario.receivers.tempers
        self.by_delivery = grouped(self.tries, lambda attempt: attempt.webhook_id)
        self.reached = Counter()

    def check(self):
        for webhook_id, delivery in self.outcomes.items():
            tries = self.by_delivery[webhook_id]
            self._failed_no_sooner(delivery, tries)
            if not self._was_redriven(delivery, tries):
                self._tried_no_more(delivery, tries)
            if isinstance(self.tempers.get(delivery["subscriber"]), Stubborn):
                self._given_up(delivery, tries)
        for tries in self.by_delivery.values():
            if tries and isinstance(self.tempers[tries[0].subscriber], Quota):
                self._not_failed_for_pace(tries)
        for name in self.scenario.subscribers:
            if isinstance(self.tempers.get(name), Outage):
                self._return_was_found(name)
                self._caught_up(name)
            if isinstance(self.tempers.get(name), Ailing):
                self._not_held_up(name)
        return self.reached

    def _failed_no_sooner(self, delivery, tries):
        """The schedule starts again each time that a delivery is reopened."""
        since, was_ever_failed = 0, False
        for entry in delivery["history"]:
            if entry["kind"] == "reopened":
                since = instant(entry["at"])
            if entry["kind"] != "failed":
                continue
            if entry["attempt"] is None:  # a redrive that could not go ahead put it back as it was
                require(was_ever_failed, "P9: failed untried", delivery)
                continue
            was_ever_failed = True
            last = next((attempt for attempt in tries if attempt.at >= instant(entry["at"])), None)
            require(last, "P9: failed untried", delivery)
            if last.answer.status == 410 or (last.answer.status == 400 and self._is_once(delivery)):
                continue
            made = [attempt for attempt in tries if since <= attempt.at <= last.at]
            require(len(made) > len(self.schedule_ms), "P9: failed with attempts to spare", delivery, made)
            require(last.at - made[0].at >= sum(self.schedule_ms), "P9: failed too soon", delivery, made)
            self.reached["one payload refused"] += isinstance(self.tempers[last.subscriber], Picky)

    def _sent(self, tries):
        body = tries[0].body
        if "reminder" in body:
            versions = self.scenario.reminders[body["reminder"]]
            return next(one for one in versions if one.call.answer["webhook_id"] == tries[0].webhook_id)
        return next(one for one in self.scenario.runs.values() if one.request["version"] == body["version"])

    def _is_once(self, delivery):
        return self._sent(self.by_delivery[delivery["webhook_id"]]).request["guarantee"] == "at_most_once"

    def _was_redriven(self, delivery, tries):
        """Enabling a subscriber, or giving it a new URL, also asks for its backlog to be tried now."""
        lives = self.scenario.lives.get(delivery["subscriber"], [])
        if any(len(life.enabled) > 1 or len(life.urls) > 1 for life in lives):
            return True
        return bool(tries) and any(
            (target is None or target is self._sent(tries)) and (whom is None or tries[0].subscriber in whom)
            for _, _, target, whom in self.scenario.redrives
        )

    def _tried_no_more(self, delivery, tries):
        """An attempt does not count if its outcome was lost, or it is a 429 from a host that accepts."""
        accepting = {attempt.host for attempt in self.tries if heard(attempt)}
        counted = [
            attempt
            for attempt, following in itertools.zip_longest(tries, tries[1:])
            if attempt.stored
            and not (following and following.invoked_at < attempt.stored.at)
            and not (attempt.answer.status == 429 and attempt.host in accepting)
        ]
        most = 2 * (len(self.schedule_ms) + 1)
        require(len(counted) <= most, "P9: over twice the schedule's attempts", delivery, counted)
        attempts = [entry for entry in delivery["history"] if entry["attempt"]]
        are_early = [
            before["attempt"] < entry["attempt"]
            and before["status"] != 429
            and before["next_attempt_at"] is not None
            and instant(entry["at"]) < instant(before["next_attempt_at"])
            for before, entry in itertools.pairwise(attempts)
        ]
        self.reached["brought forward"] += sum(are_early)
        require(
            (True, True) not in itertools.pairwise(are_early), "P9: brought forward twice in a step", delivery
        )

    def _given_up(self, delivery, tries):
        self.reached["never accepts"] += 1
        was_disabled = delivery["reason"] == "disabled"
        is_given_up = delivery["state"] in ("failed", "unknown")
        require(is_given_up or was_disabled, "P9: never accepted, and never failed", delivery, tries)

    def _not_failed_for_pace(self, tries):
        """Each 429 of a quota follows an acceptance, which excuses it unless it was never stored."""
        quota = self.tempers[tries[0].subscriber]
        sharing = [attempt for attempt in self.tries if self.tempers[attempt.subscriber] is quota]
        whose = "a shared quota" if len({attempt.subscriber for attempt in sharing}) > 1 else "its own quota"
        for before, attempt in itertools.pairwise(tries):
            self.reached[f"throttled by {whose}"] += before.answer.status == 429
            if attempt.stored and attempt.stored.kind == "failed":
                accepted = [
                    one
                    for one in sharing
                    if heard(one) and one.stored and one.at >= before.at and one.stored.at < attempt.at
                ]
                if not accepted:
                    second = before.at // SECOND * SECOND
                    accepted = [o for o in sharing if heard(o) and o.stored and second <= o.at <= before.at]
                require(not accepted, "P9: failed for a receiver's pace", tries, accepted)

    def _caught_up(self, name):
        tries = [attempt for attempt in self.tries if attempt.subscriber == name and attempt.stored]
        failures = [attempt for attempt in tries if not heard(attempt) and attempt.worker.went_well]
        back = min((one for one in tries if heard(one)), key=lambda one: one.stored.at, default=None)
        if not failures or not back or back.at - min(one.worker.ended for one in failures) < OUTAGE_MS:
            return
        ended_at = self.scenario.faults_ended_at
        since = max(back.stored.at, ended_at + AFTERMATH_MS if ended_at else 0)
        backlog = [
            delivery
            for delivery in self.outcomes.values()
            if delivery["subscriber"] == name and self._was_pending(delivery, back.at)
        ]
        stale = [at for at in self.scenario.receivers.stale_at[name] if at > back.at]
        bound_ms = CATCH_UP_MS + (len(backlog) + len(stale)) * self._turn_ms(name)
        for delivery in backlog:
            ends = [one.at for one in self.by_delivery[delivery["webhook_id"]] if one.at >= back.at]
            ends += [instant(one["at"]) for one in delivery["history"] if instant(one["at"]) >= back.at]
            require(any(at <= since + bound_ms for at in ends), "P9: not caught up", back, delivery)
            self.reached["caught up"] += delivery["webhook_id"] != back.webhook_id

    def _turn_ms(self, name):
        """What its lowest rate limit needs for each request. An owner does not stay for a long wait."""
        limits = [limit for _, limit in self.scenario.lives[name][0].rate_limits if limit]
        interval_ms = SECOND / min(limits) if limits else 0
        return interval_ms + START_MS * (interval_ms > START_MS)

    def _is_left_alone(self, name, at):
        """Whether nothing but its own replies can delay it from this time on."""
        (life, *_), ended_at = self.scenario.lives[name], self.scenario.faults_ended_at
        is_after_faults = ended_at is None or at >= ended_at + AFTERMATH_MS
        return is_after_faults and not life.rate_limits and len(life.enabled) == 1

    def _first_attempts(self, name):
        """The first attempt of each of its runs' deliveries, with the time when that was acknowledged."""
        firsts = (tries[0] for tries in self.by_delivery.values() if tries and tries[0].subscriber == name)
        return [(one, self._sent([one]).call.ended) for one in firsts if "reminder" not in one.body]

    def _return_was_found(self, name):
        """It needs no new event, if a delivery is waiting for its first attempt."""
        back_at = self.tempers[name].until
        waiting = [one for one, since in self._first_attempts(name) if since < back_at <= one.at]
        if waiting and self._is_left_alone(name, back_at - MINUTE):
            first = next(one for one in self.tries if one.subscriber == name and heard(one))
            stale = [at for at in self.scenario.receivers.stale_at[name] if back_at < at < first.at]
            for before, at in itertools.pairwise([back_at, *stale, first.at]):
                require(at <= before + TRIED_EVERY_MS, "P9: a return was not found", back_at, first)
            for attempt in waiting:
                require(attempt.at <= first.at + TRIED_EVERY_MS, "P9: an outage outlasted a return", attempt)
            self.reached["a return was found"] += 1

    def _not_held_up(self, name):
        for attempt, since in self._first_attempts(name):
            if heard(attempt) and self._is_left_alone(name, since):
                require(attempt.at <= since + GOOD_PAYLOAD_MS, "P12: a good payload was held up", attempt)
                self.reached["a good payload among bad ones"] += 1

    def _was_pending(self, delivery, at):
        """It had been tried or put off by then, and had not ended."""
        records = self.scenario.world.observed.records[delivery["webhook_id"]]
        told = [entry["kind"] for entry in delivery["history"] if instant(entry["at"]) < at]
        return any(one.at < at for one in records) and told[-1:] in ([], ["retry"], ["reopened"])
