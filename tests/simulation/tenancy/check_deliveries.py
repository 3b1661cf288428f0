"""P10 for what is sent: nothing goes to another tenant, and all that should be reached are."""

from collections import Counter
from functools import partial

from tests.simulation.checker import signatures
from tests.simulation.formats import has_format
from tests.simulation.judging import grouped, heard, instant, knew_of, require
from tests.simulation.scenario import FOLLOWER
from tests.simulation.tenancy.notes import Change, data_of
from tests.simulation.tenancy.reminder_calls import FAR_MS
from tests.simulation.tenancy.timelines import (
    FOR_EVER,
    before,
    has_happened,
    is_gone,
    is_in_scope,
    may_be_gone,
    may_have_happened,
    may_have_topic,
    may_take,
    must_take,
    possible,
)


def receivers_of(scenario, *, is_over=True):
    """Each attempt that is not a notice, with the subscriber that got it.

    Until the seed is over, a reminder can be sent whose PUT is still being repeated, and is not yet noted.
    """
    by_token = {one.token: one for one in scenario.made_endpoints()}
    contents = {one.marker: one for one in scenario.contents}
    found = []
    for attempt in (one for one in scenario.receivers.tries if not one.is_notice):
        endpoint, content = by_token.get(attempt.headers.get("X-Token")), contents.get(data_of(attempt))
        if endpoint is None and content is None and not is_over:
            continue
        if endpoint is None:  # a reminder to a URL, which only its signature tells from another tenant's
            require(content and content.to.token is None, "P10: sent to a stranger", attempt)
            given = set(attempt.headers["webhook-signature"].split(" "))
            signers = [
                e for e in scenario.endpoints if given & signatures([s for _, s in e.secrets], attempt)
            ]
            require(len(signers) <= 1, "P10: two tenants share a subscriber", signers)
            require(signers or not content.to.secrets, "signed with the wrong secrets", attempt)
            endpoint = signers[0] if signers else content.to
        require(
            has_format(attempt, "envelope", endpoint.legacy_signature), "a wrong legacy signature", attempt
        )
        found.append((attempt, endpoint))
    return found


def webhooks_of(scenario):
    """The test events and copies that were stored, by the webhook-id of each delivery that they have."""
    return {
        delivery["webhook_id"]: one
        for one in scenario.addressed
        for run_id in one.run_ids
        for delivery in scenario.world.listed(f"/v1/runs/{run_id}/deliveries")
    }


def erasings_of(scenario, target):
    return [one.call for one in scenario.erasings if one.target is target]


class DeliveryChecks:
    def __init__(self, scenario):
        self.scenario, self.world = scenario, scenario.world
        self.reached = Counter()

    def check(self):
        scenario, world = self.scenario, self.world
        wake_at = world.next_wake_at()
        require(
            (wake_at or FOR_EVER) > world.now() + FAR_MS // 2, "P1: work is left after the bound", wake_at
        )
        require(not world.observed.overran, "P7: an invocation ran into its timeout")
        self.received = receivers_of(scenario)
        self.tries = grouped((attempt for attempt, _ in self.received), lambda one: one.webhook_id)
        events = {marker: event for event in scenario.events for marker in event.markers}
        contents = {one.marker: one for one in scenario.contents}
        webhooks = webhooks_of(scenario)
        for attempt, endpoint in self.received:
            is_known = partial(knew_of, attempt=attempt)
            if attempt.webhook_id in webhooks:
                self._addressed_attempt(attempt, endpoint, webhooks[attempt.webhook_id], is_known)
            elif "reminder" in attempt.body:
                self._reminder_attempt(attempt, endpoint, contents[attempt.body["data"]], is_known)
            else:
                require(data_of(attempt) in events, "sent, but nobody asked", attempt)
                self._event_attempt(attempt, endpoint, events[attempt.body["data"]], is_known)
            require(not is_gone(endpoint, is_known), "sent to the deleted", attempt)
            require(
                attempt.url in possible(endpoint.urls, attempt.at, is_known), "sent to an old URL", attempt
            )
            recorded_at = world.observed.recorded.get(attempt.webhook_id, FOR_EVER)
            require(attempt.at <= recorded_at, "P4: an acceptance was resent", attempt)
        for same in grouped(self.received, lambda pair: pair[0].webhook_id).values():
            require(len({(attempt.raw, endpoint) for attempt, endpoint in same}) == 1, "P3", same)
        for event in scenario.published():
            self._run(event)
        for addressed in scenario.addressed:
            for run_id in addressed.run_ids:
                self._addressed_run(addressed, run_id)
        for name, its_contents in grouped(scenario.contents, lambda one: one.reminder).items():
            self._reminder(name, its_contents)
        self._redrives()
        self._notices()
        return self.reached

    def _event_attempt(self, attempt, endpoint, event, is_known):
        require(
            is_in_scope(endpoint, event), "P10: an event reached another tenant", attempt, endpoint, event
        )
        require(
            may_take(endpoint, event, attempt.at, is_known),
            "P10: sent to someone who does not follow it",
            attempt,
            endpoint,
        )
        require(not has_happened(event.ending, is_known), "P6: started after its end", attempt)
        require(attempt.at >= event.due_at, "P6: sent early", attempt)
        require(not event.call or attempt.body["data"] == event.request["data"], "other content", attempt)
        self.reached["a broadcast reached a tenant"] += bool(event.request["broadcast"] and endpoint.tenant)
        self.reached["sent to a shared URL"] += attempt.host == "shared.test"

    def _addressed_attempt(self, attempt, endpoint, addressed, is_known):
        require(endpoint is addressed.to, "P10: a test or a copy reached another subscriber", attempt)
        require(not has_happened(addressed.ending, is_known), "P6: started after its end", attempt)
        erasing = erasings_of(self.scenario, addressed.root)
        require(not has_happened(erasing, is_known), "P11: a copy of an erased body was sent", attempt)

    def _reminder_attempt(self, attempt, endpoint, content, is_known):
        require(endpoint is content.to, "P10: a reminder reached another subscriber", attempt, content)
        erasing = [
            one.call
            for one in self.scenario.erasings
            if one.target == content.reminder and one.call.began >= content.call.ended
        ]
        require(not has_happened(erasing, is_known), "P6: started after its end", attempt)
        self.reached["a tenant's reminder was sent to a URL"] += bool(endpoint.tenant and not endpoint.token)

    def _run(self, event):
        world, path = self.world, f"/v1/runs/{event.id}"
        run, listed = world.api("GET", path).ok(), world.listed(f"{path}/deliveries")
        counts, audience = dict(run["counts"]), {one["subscriber"]: one for one in listed}
        require(run["state"] == "finished", "P1: a run never finished", run)
        require(len(audience) == len(listed) == counts.pop("total"), "P2: counts do not add up", run)
        require(+Counter(counts) == Counter(one["state"] for one in listed), "P2: counts differ", run, listed)
        require(run["tenant"] == event.request["tenant"], "P10: a run of another tenant", run)
        ending = event.ending + (event.tenant.erasing if event.tenant else [])
        # A scheduled run is planned when it is due, or else when it is cancelled.
        since = max(event.began, min([event.due_at, *(call.began for call in ending)]))
        until = world.observed.plannings[event.id].at
        joined = {}
        for endpoint in (one for one in self.scenario.made_endpoints() if is_in_scope(one, event)):
            if endpoint.made.began <= until and may_take(endpoint, event, until, before(since)):
                joined.setdefault(endpoint.id, []).append(endpoint)
            if must_take(endpoint, event, since, until) and not may_be_gone(endpoint, until):
                require(endpoint.id in audience, "P1: a subscriber was left out", endpoint, event)
                is_by_follow = not may_have_topic(endpoint, run["topic"], until, before(since))
                self.reached["reached by a follow"] += is_by_follow
        for name, delivery in audience.items():
            require(name in joined, "P10: in an audience that it never joined", name, event)
            causes = {
                "cancelled": may_have_happened(ending),
                "cohort": event.request["cohort"],
                "unsubscribed": delivery["reason"] == "unsubscribed"
                and self._left(joined[name], event, delivery),
            }
            self._outcome(delivery, joined[name], causes)

    def _addressed_run(self, addressed, run_id):
        """It is owed whatever its subscriber follows, and even if its original is cancelled."""
        world, path, tenant = self.world, f"/v1/runs/{run_id}", addressed.tenant
        run, listed = world.api("GET", path).ok(), world.listed(f"{path}/deliveries")
        require(run["state"] == "finished", "P1: a run never finished", run)
        require(run["tenant"] == (tenant and tenant.id), "P10: a run of another tenant", run)
        audience = [one["subscriber"] for one in listed]
        require(audience == [addressed.to.id], "P1: a test or a copy has another audience", addressed, listed)
        require(+Counter(run["counts"]) == {"total": 1, listed[0]["state"]: 1}, "P2: counts differ", run)
        ending = addressed.ending + erasings_of(self.scenario, addressed.root)
        is_ended = may_have_happened(ending + (tenant.erasing if tenant else []))
        self._outcome(listed[0], [addressed.to], {"cancelled": is_ended})
        outcome = listed[0]["reason"] if listed[0]["state"] == "skipped" else listed[0]["state"]
        self.reached[f"{'a test event' if addressed.is_test else 'a copy'}: {outcome}"] += 1

    def _left(self, endpoints, event, delivery):
        skipped_at = max(one.at for one in self.world.observed.records[delivery["webhook_id"]])
        was_followed = any((event.request["topic"], event.request["key"]) in one.follows for one in endpoints)
        self.reached["unfollowed before a retry"] += was_followed and delivery["attempts"] > 0
        return not all(must_take(one, event, event.began, skipped_at) for one in endpoints)

    def _reminder(self, name, contents):
        found = self.world.api("GET", f"/v1/reminders/{name}")
        if found.status == 404:
            require(not any(one.call.is_acknowledged for one in contents), "P1: a reminder is gone", name)
            return
        reminder = found.ok()
        last = possible([Change(one.call, one) for one in contents], FOR_EVER, before(FOR_EVER))
        last = [one for one in last if reminder["data"] in (None, one.marker)]
        require(last, "a PUT was undone", reminder)
        if reminder["state"] != "pending" or instant(reminder["due_at"]) < self.world.now():
            endpoints = [one.to for one in last]
            is_cancelled = may_have_happened(self.scenario.cancellings[name])
            causes = {"cancelled": is_cancelled or any(may_be_gone(one, FOR_EVER) for one in endpoints)}
            self._outcome(reminder, endpoints, causes)

    def _outcome(self, delivery, endpoints, causes):
        state, tries = delivery["state"], self.tries[delivery["webhook_id"]]
        was_recorded = delivery["webhook_id"] in self.world.observed.recorded
        require(
            was_recorded == (state == "accepted"), "P4: an acceptance was undone, or never stored", delivery
        )
        causes = causes | {
            "deleted": any(may_be_gone(one, FOR_EVER) for one in endpoints),
            "disabled": any(one.answer.status == 410 and to in endpoints for one, to in self.received),
        }
        has_cause = {
            "accepted": any(map(heard, tries)),
            "failed": not all(map(heard, tries)),
            "unknown": any(one.has_intent for one in self.world.observed.records[delivery["webhook_id"]]),
            "skipped": causes.get(delivery["reason"]),
        }
        require(has_cause.get(state), "P1: not delivered", delivery, endpoints)

    def _redrives(self):
        """Only tenants' keys redrive runs and reminders in these seeds."""
        for records in list(self.world.observed.records.values()):
            for record in (one for one in records if one.is_redrive):
                tenants = [
                    one.tenant for one in self.scenario.endpoints if one.id in (record.subscriber, None)
                ]
                asking = [
                    one
                    for one in self.scenario.redrivings
                    if one.target in (record.source, record.subscriber)
                    and one.tenant in (None, *tenants)
                    and may_have_happened([one.call], record.at)
                ]
                require(asking, "P10: redriven, but not by its own tenant", record)
                self.reached["redriven by a tenant"] += any(one.tenant for one in asking)

    def _notices(self):
        for attempt in (one for one in self.scenario.receivers.tries if one.is_notice):
            require(attempt.subscriber == FOLLOWER, "P10: a notice reached a tenant", attempt)
            data = attempt.body["data"]
            is_of_deletion = attempt.body["type"] == "subscriber.deleted"
            self.reached["a notice told of a customer's deletion"] += is_of_deletion
            for name in data["subscribers"]:
                # An attempt that died before it was sent is reported too, and has no receiver's account.
                failed = [to for one, to in self.received if to.id == name and one.at <= attempt.at]
                named = [one for one in self.scenario.endpoints if one.id in (name, None)]
                candidates = failed if failed and data.get("state") != "unknown" else named
                if is_of_deletion:
                    candidates = [one for one in named if may_have_happened(one.deleting, attempt.at)]
                tenants = [one.tenant and one.tenant.id for one in candidates]
                require(data["tenant"] in tenants, "P10: a notice names the wrong tenant", data, tenants)
                self.reached["a notice named a tenant"] += data["tenant"] is not None
