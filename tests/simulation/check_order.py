"""Checks P13, `waiting_for_version` and skips. It shares no code with the product's gate."""

import itertools
from collections import Counter

from tests.simulation.checker import Checker
from tests.simulation.judging import heard, instant, knew_of, require
from tests.simulation.order_calls import KEYS
from tests.simulation.order_timelines import ENDINGS, is_ordered, overlapping, was_handed_over

LOOK_BACK = 25  # versions


class CheckerOfSkips(Checker):
    """P1 to P8, where a skip and a subscriber's erasure also call a delivery off."""

    def _is_skipped(self, sent, name):
        return any(
            self.scenario.runs[run_id] is sent and whom == name and (call.status == 200 or call.tries > 1)
            for run_id, whom, call in self.scenario.skips
        )

    def _outcome(self, sent, name, delivery, tries):
        if self._is_skipped(sent, name):  # no redrive brings it back
            sent.redrives = [
                (call, states, {one: seen for one, seen in owed.items() if one != name})
                for call, states, owed in sent.redrives
            ]
        super()._outcome(sent, name, delivery, tries)

    def _had_cause(self, sent, name, reason):
        is_erased_reminder = "subscriber" in sent.request and name in self.scenario.erased
        if reason == "cancelled" and (is_erased_reminder or self._is_skipped(sent, name)):
            return True
        return super()._had_cause(sent, name, reason)


class OrderChecks:
    def __init__(self, scenario, lines):
        """Takes the timelines of each subscriber and key."""
        self.scenario, self.world, self.lines = scenario, scenario.world, lines
        self.stalled = self.world.observed.faults["stall"] > 0
        self.reached = Counter()

    def check(self):
        for line in self.lines.values():
            for lower, higher in itertools.combinations(line, 2):
                if lower.owner == higher.owner:
                    self._in_order(lower, higher)
                    self._not_superseded(lower, higher)
                    self._one_at_a_time(lower, higher)
        for glance in self.scenario.glances:
            self._says_what_it_waits_for(glance)
        for run_id, name, call in self.scenario.skips:
            self._skipped(run_id, name, call)
        return self.reached

    def _in_order(self, lower, higher):
        for attempt in (one for one in higher.tries if is_ordered(self.scenario, one)):
            if self._is_left_behind(lower, higher, attempt):
                self.reached["a version was left far behind"] += 1
            elif self._came_first(lower, higher, attempt):
                is_held = self._holds_back(lower, higher, attempt)
                require(not is_held, "P13: sent while a lower version was pending", attempt, lower)
                self._note_wait(lower, higher, attempt)
            else:
                self.reached["a lower version came later"] += attempt.at < lower.spans[0][1]

    def _is_left_behind(self, lower, higher, attempt):
        """P13's one limit: it is over 25 versions back, and one between them has been accepted.

        Even that holds the higher one, once it has failed in the backlog of an ordered subscriber.
        """
        line, orderings = self.lines[lower.name, lower.key], self.scenario.orderings[attempt.owner]
        between = (one for one in line if lower.version < one.version < higher.version)
        is_passed = any(
            it.kind == "accepted" and it.at <= attempt.at for one in between for it in one.records
        )
        has_failed_in_order = all(is_on for _, is_on in orderings) and any(
            one.worker.went_well and one.worker.ended < attempt.invoked_at and not lower.spans[1:]
            for one in lower.tries
        )
        return (
            is_passed and not has_failed_in_order and self._is_far(lower.key, lower.version, higher.version)
        )

    def _is_far(self, key, lower, higher):
        versions = [
            one.request["version"] for one in self.scenario.runs.values() if one.request["key"] == key
        ]
        versions += self.scenario.gap if key == KEYS[0] else []
        return sum(lower <= one < higher for one in versions) > LOOK_BACK

    def _came_first(self, lower, higher, attempt):
        """Of two calls at once, the one answered first binds once a worker can have read what it stored."""
        first, second = lower.sent.call, higher.sent.call
        for ids in self.scenario.batches:
            if lower.run_id in ids and higher.run_id in ids:
                return ids.index(lower.run_id) < ids.index(higher.run_id)
        return first.ended <= second.began or (first.ended < second.ended and knew_of(first.ended, attempt))

    def _holds_back(self, lower, higher, attempt):
        """A stalled worker's late record can seem to end or to reopen what it does not."""
        is_due = lower.sent.due_at <= higher.sent.due_at or knew_of(lower.sent.due_at, attempt)
        (_, first_end), *redriven = lower.spans
        is_pending = attempt.at < first_end or any(
            knew_of(since, attempt) and attempt.at < to and not self.stalled for since, to in redriven
        )
        return is_due and is_pending and attempt.at < lower.called_off_at

    def _note_wait(self, lower, higher, attempt):
        """What the higher version would have overtaken, had it not waited."""
        reached, (_, end), planning = (
            self.reached,
            lower.spans[0],
            self.world.observed.plannings[lower.run_id],
        )
        ready_at = max(higher.sent.call.ended, higher.sent.due_at)
        reached["passed a version that was not due"] += attempt.at < lower.sent.due_at
        reached["waited for a redriven version"] += any(
            ready_at < to <= attempt.at for _, to in lower.spans[1:]
        )
        if ready_at < end <= attempt.at:
            ending = next(one for one in lower.records if one.at == end and one.kind in ENDINGS)
            reached[f"waited for a version that ended {ending.kind}"] += 1
            reached["waited for a version far back"] += self._is_far(lower.key, lower.version, higher.version)
            reached["waited for a retry"] += len(lower.tries) > 1
            reached["waited for a version that was not planned"] += ready_at < planning.at
            reached["waited for a scheduled version"] += lower.sent.due_at > lower.sent.call.ended
            reached["waited for a version of its batch"] += lower.sent.call.began == higher.sent.call.began
            reached["waited for a version that a caller skipped"] += bool(lower.skips)
            reached["waited for a dead owner"] += any(
                not one.worker.has_returned and was_handed_over(self.world, one) for one in lower.tries
            )

    def _not_superseded(self, older, newer):
        accepted_at = next((one.at for one in newer.records if one.kind == "accepted"), None)
        if newer.sent.request["supersede"] and accepted_at:
            for attempt in older.tries:
                require(not knew_of(accepted_at, attempt), "P13: sent though superseded", attempt, newer)
            self.reached["superseded in a backlog"] += any(
                (before.kind, after.reason) == ("handed_over", "superseded")
                for before, after in itertools.combinations(older.records, 2)
            )

    def _one_at_a_time(self, lower, higher):
        for pair in overlapping(self.world, lower.tries + higher.tries):
            if pair[0].webhook_id != pair[1].webhook_id:
                are_ordered = all(is_ordered(self.scenario, one) for one in pair)
                require(not are_ordered, "P13: two versions of an ordered key were in flight", *pair)
                are_backlogs = all(was_handed_over(self.world, one) for one in pair)
                require(
                    not (are_backlogs and higher.sent.request["supersede"]),
                    "P13: a backlog had a version in flight with one that supersedes it",
                    *pair,
                )
                self.reached["two versions were in flight, as they may be"] += 1

    def _says_what_it_waits_for(self, glance):
        """A run that is not planned may be for anyone. An attempt whose worker died is yet to be closed."""
        due = [one for one in glance.runs if instant(one["due_at"]) <= glance.at and not one["cancelled"]]
        own = {version: one for version, one in glance.deliveries.items() if one["subscriber_status"]}
        pending = {one["version"] for one in due if own.get(one["version"], {}).get("state") == "pending"}
        open_ = {one["version"] for one in due if not one["planned"]}
        open_ |= {version for version, one in own.items() if one["reason"] == "interrupted"}
        for version, delivery in glance.deliveries.items():
            said = delivery["waiting_for_version"]
            can_wait = glance.subscriber["ordered"] and version in own and delivery["state"] == "pending"
            lower = {one for one in pending if can_wait and one < version}
            left_behind = {
                one
                for one in lower
                if self._is_far(KEYS[0], one, version)
                and any(one < other < version and own[other]["state"] == "accepted" for other in own)
            }
            allowed = lower | {one for one in open_ if can_wait and one < version}
            allowed |= set() if lower - left_behind - self._not_yet_reopened(glance) else {None}
            require(said in allowed, "waiting_for_version is untrue", version, said, allowed, glance)
            self.reached["waiting_for_version"] += said is not None
            self.reached["waiting_for_version names the head of a line"] += len(lower) > 1 and said == min(
                lower
            )

    def _not_yet_reopened(self, glance):
        """A redrive makes a delivery read as pending at once. It holds others once a worker reopens it."""
        return {
            one.version
            for one in self.lines.get((glance.subscriber["id"], KEYS[0]), ())
            if one.spans[0][1] <= glance.at and not any(since < glance.at < to for since, to in one.spans)
        }

    def _skipped(self, run_id, name, call):
        self.reached[f"skip: {call.status}"] += 1
        if call.status == 404:
            planned_at = self.world.observed.plannings[run_id].at
            is_member = self.world.api("GET", f"/v1/runs/{run_id}/deliveries/{name}").status == 200
            require(not is_member or call.began <= planned_at, "a skip found no delivery", run_id, name, call)
            return
        line = self.lines[name, self.scenario.runs[run_id].request["key"]]
        timeline = next(one for one in line if one.run_id == run_id)
        if call.status == 409:
            kinds = {one.kind for one in timeline.records if one.at <= call.ended}
            has_cause = kinds & {"accepted", "unknown", "skipped", "intent"} or self._is_gone(name, call)
            require(has_cause, "a skip was refused", call, timeline)
            return
        for attempt in timeline.tries:
            require(not knew_of(call.ended, attempt), "sent after it was skipped", attempt, call)
        self._ends_as_skipped(timeline, call)

    def _is_gone(self, name, call):
        return any(life.deleted and life.deleted.began <= call.ended for life in self.scenario.lives[name])

    def _ends_as_skipped(self, timeline, call):
        """An attempt is under way until its outcome is recorded, which it never is if its worker dies."""
        final = self.world.api("GET", f"/v1/runs/{timeline.run_id}/deliveries/{timeline.name}").ok()
        under_way = [one for one in timeline.tries if not one.stored or one.stored.at >= call.began]
        late = [one for one in timeline.records if one.at >= call.began]
        allowed = {
            "skipped": final["reason"] == "cancelled",
            "accepted": any(map(heard, under_way)),
            # Under `at_most_once` it may have arrived, which a skip must not hide.
            "unknown": call.answer["state"] == "unknown"  # a redrive had yet to reopen it
            or any(one.kind == "unknown" and one.has_intent for one in late),
        }
        require(allowed.get(final["state"]), "a skipped delivery ended otherwise", final, call)
        before = [one.kind for one in timeline.records if one.at < call.began]
        self.reached[f"skipped, and ended {final['state']}"] += 1
        self.reached["skipped in a backlog"] += "handed_over" in before and "failed" not in before
        self.reached["skipped when it had failed"] += before[-1:] == ["failed"]
