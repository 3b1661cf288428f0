"""Notices: none is lost, none is false, and none is about a notice."""

from collections import Counter
from dataclasses import dataclass

from hookledger.model.times import DAY, MINUTE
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
                "subscriber.failing": self._was_failing,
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

    def _was_changed(self, name):
        """Whether a caller did what starts a subscriber's health afresh."""
        lives = self.scenario.lives.get(name, [])
        return any(life.deleted or len(life.enabled) > 1 or len(life.urls) > 1 for life in lives)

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
        return had_cause and (self._was_changed(name) or self._subscriber(name)["status"] == "disabled")

    def _was_failing(self, name, notice, for_ms=FAILING_MS):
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
        if self._was_changed(name) or any(attempt.answer.status == 410 for attempt in tries):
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

    def _recovery_was_told(self, name):
        accepted = [attempt for attempt in self.tries[name] if heard(attempt) and attempt.stored]
        if self._was_changed(name) or self._subscriber(name)["status"] == "disabled":
            return
        for failing in self._about(name, "subscriber.failing"):
            if any(attempt.invoked_at > failing.published_at for attempt in accepted):
                recoveries = self._about(name, "subscriber.recovered")
                is_told = any(one.published_at >= failing.found_at for one in recoveries)
                require(is_told, "a recovery is in no notice", failing, accepted)
