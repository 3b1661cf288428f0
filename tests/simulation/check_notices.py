"""Notices: none is lost, none is false, and none is about a notice."""

from collections import Counter
from dataclasses import dataclass

from hookledger.model.times import DAY, MINUTE
from tests.simulation.check_health import mostly_fails, was_changed
from tests.simulation.judging import grouped, heard, instant, require
from tests.simulation.scenario import FOLLOWER

FAILING_MS = 5 * MINUTE
# An acceptance can be this recent and not yet be known to the worker that reports a failure.
UNNOTICED_MS = MINUTE
DISABLING_MS = 5 * DAY


@dataclass
class Notice:
    type: str
    found_at: int  # the earliest of the things that it tells
    published_at: int
    data: dict

    def names(self, subscriber):
        return subscriber in self.data["subscribers"]


class NoticeChecks:
    """A notice counts as told once it is sent to the follower, which may be failing too."""

    def __init__(self, scenario, outcomes):
        self.scenario, self.outcomes = scenario, outcomes
        self.records = scenario.world.observed.records
        self.sent = [attempt for attempt in scenario.receivers.tries if attempt.is_notice]
        self.notices = [
            Notice(body["type"], instant(body["data"]["at"]), instant(body["timestamp"]), body["data"])
            for body in {attempt.webhook_id: attempt.body for attempt in self.sent}.values()
        ]
        # A reminder to a URL has a subscriber whose id only hookledger knows.
        others = [attempt for attempt in scenario.receivers.tries if not attempt.is_notice]
        ids = {attempt.url: attempt.stored.subscriber for attempt in others if attempt.stored}
        self.tries = grouped(others, lambda attempt: ids.get(attempt.url, attempt.subscriber))

    def check(self):
        for notice in self.notices:
            named = notice.data["subscribers"]
            require(FOLLOWER not in named, "a notice is about a notice", notice)
            require(
                notice.data["subscriber"] == (named[0] if len(named) == 1 else None), "a false notice", notice
            )
            is_true_of = {
                "deliveries.failed": self._had_failed_delivery,
                "subscriber.disabled": self._was_disabled,
                "subscriber.failing": self._was_unwell,
                "subscriber.recovered": self._had_recovered,
            }[notice.type]
            for name in named:
                require(is_true_of(name, notice), "a false notice", name, notice, self.tries[name])
            for source in notice.data.get("runs", []) + notice.data.get("reminders", []):
                require(
                    any(one.source == source for one in self._failures(notice)),
                    "a false notice",
                    source,
                    notice,
                )
        for delivery in self.outcomes.values():
            if delivery["state"] in ("failed", "unknown"):
                self._failure_was_told(delivery)
        for name in self.scenario.subscribers:
            self._disabling_was_told(name)
            self._failing_was_told(name)
            self._mostly_failing_was_told(name)
            self._recovery_was_told(name)
        reached = Counter(notice.type for notice in self.notices)
        reached["a notice failed"] = sum(
            bool(one.stored) and one.stored.kind == "failed" for one in self.sent
        )
        return reached

    def _about(self, name, kind):
        return [notice for notice in self.notices if notice.type == kind and notice.names(name)]

    def _subscriber(self, name):
        return self.scenario.world.api("GET", f"/v1/subscribers/{name}").json

    def _failures(self, notice):
        state, reason = notice.data["state"], notice.data["reason"]
        return [
            one
            for records in self.records.values()
            for one in records
            if (one.kind, one.reason) == (state, reason)
            and one.at <= notice.published_at
            and notice.names(one.subscriber)
        ]

    def _had_failed_delivery(self, name, notice):
        sources = notice.data["runs"] + notice.data["reminders"]
        return any(one.subscriber == name and one.source in sources for one in self._failures(notice))

    def _was_disabled(self, name, notice):
        tries = [attempt for attempt in self.tries[name] if attempt.at <= notice.published_at]
        if notice.data["reason"] == "gone":
            had_cause = any(attempt.answer.status == 410 for attempt in tries)
        else:
            had_cause = self._was_failing(name, notice, DISABLING_MS)
        return had_cause and (
            was_changed(self.scenario, name) or self._subscriber(name)["status"] == "disabled"
        )

    def _was_unwell(self, name, notice):
        return self._was_failing(name, notice, FAILING_MS) or self._was_mostly_failing(name, notice)

    def _was_mostly_failing(self, name, notice):
        """Since a failure of five minutes before, most attempts failed, and not all in one run."""
        tries = [one for one in self.tries[name] if one.heard_at and one.heard_at <= notice.found_at]
        tries.sort(key=lambda one: one.heard_at)
        for place, first in enumerate(tries):
            if not heard(first) and first.at + FAILING_MS <= notice.published_at:
                failures = [one for one in tries[place:] if not heard(one)]
                accepted = [one for one in tries[place:] if heard(one) and one.worker.went_well]
                is_broken = any(heard(one) and one.at <= failures[-1].worker.ended for one in tries[place:])
                if len(failures) > len(accepted) and is_broken:
                    return True
        return False

    def _was_failing(self, name, notice, for_ms):
        accepted = [attempt for attempt in self.tries[name] if heard(attempt) and attempt.stored]
        for failure in (attempt for attempt in self.tries[name] if not heard(attempt)):
            at = max(notice.found_at, failure.at + for_ms)
            since = [
                one
                for one in accepted
                if one.at > (failure.worker.ended) and one.stored.at < at - UNNOTICED_MS
            ]
            if at <= notice.published_at and not since:
                return True
        return False

    def _had_recovered(self, name, notice):
        return any(
            failing.published_at <= notice.published_at
            and any(
                heard(one) and one.at <= notice.published_at and one.worker.ended >= failing.found_at
                for one in self.tries[name]
            )
            for failing in self._about(name, "subscriber.failing")
        )

    def _failure_was_told(self, delivery):
        state, records = delivery["state"], self.records[delivery["webhook_id"]]
        ends = [one for one in records if one.kind == state and one.attempt_at]
        require(ends, "a failure has no attempt to report", delivery)
        last = max(ends, key=lambda one: one.attempt_at)
        is_told = any(
            notice.data["state"] == state
            and last.source in notice.data["runs"] + notice.data["reminders"]
            and notice.published_at >= last.at
            for notice in self._about(last.subscriber, "deliveries.failed")
        )
        require(is_told, "a failed delivery is in no notice", delivery, self.notices)

    def _disabling_was_told(self, name):
        subscriber = self._subscriber(name)
        if subscriber["disabled_reason"] not in (None, "operator"):
            require(self._about(name, "subscriber.disabled"), "a disabling is in no notice", subscriber)

    def _failing_was_told(self, name):
        """It is owed for two failures over five minutes apart, if nothing was accepted before the second."""
        tries = self.tries[name]
        if was_changed(self.scenario, name) or any(attempt.answer.status == 410 for attempt in tries):
            return
        accepted_at = min((attempt.at for attempt in tries if heard(attempt)), default=2**62)
        failures = [
            attempt
            for attempt in tries
            if attempt.worker.went_well
            and attempt.worker.ended < accepted_at
            and attempt.answer.status != 429
        ]
        if failures and failures[-1].at - min(one.worker.ended for one in failures) > FAILING_MS:
            require(self._about(name, "subscriber.failing"), "a failing subscriber is in no notice", failures)

    def _mostly_failing_was_told(self, name):
        """It is owed for a first failure that comes after over five minutes of mostly failing."""
        tries = self.tries[name]
        if was_changed(self.scenario, name) or any(attempt.answer.status == 410 for attempt in tries):
            return
        if not all(attempt.worker.went_well for attempt in tries):
            return
        tries, since = sorted(tries, key=lambda attempt: attempt.heard_at), None
        for count, last in enumerate(tries, 1):
            since = (since or last.worker.ended) if mostly_fails(tries[:count]) else None
            is_first = all(one.webhook_id != last.webhook_id for one in tries[: count - 1])
            if since and last.at - since > FAILING_MS and is_first and last.answer.status not in (200, 429):
                require(self._about(name, "subscriber.failing"), "mostly failing, and in no notice", tries)

    def _recovery_was_told(self, name):
        """An acceptance ends one run of failures. After any other, the subscriber's health says when."""
        accepted = [attempt for attempt in self.tries[name] if heard(attempt) and attempt.stored]
        if was_changed(self.scenario, name) or self._subscriber(name)["status"] == "disabled":
            return
        first_at = min((attempt.at for attempt in self.tries[name] if heard(attempt)), default=0)
        is_one_run = all(heard(one) or (one.heard_at or one.at) < first_at for one in self.tries[name])
        if not is_one_run and self._subscriber(name)["health"] != "ok":
            return
        for failing in self._about(name, "subscriber.failing"):
            if any(attempt.invoked_at > failing.published_at for attempt in accepted):
                recoveries = self._about(name, "subscriber.recovered")
                is_told = any(one.published_at >= failing.found_at for one in recoveries)
                require(is_told, "a recovery is in no notice", failing, accepted)
