"""What is particular to test events and copies. `check_deliveries.py` checks whom they reach."""

from collections import Counter

from tests.simulation.judging import grouped, require
from tests.simulation.tenancy.check_deliveries import erasings_of, receivers_of, webhooks_of
from tests.simulation.tenancy.notes import data_of
from tests.simulation.tenancy.timelines import (
    FOR_EVER,
    before,
    has_happened,
    may_be_gone,
    may_have_happened,
    possible_examples,
)

PLAIN_TYPE = "webhook.test"


class AddressedChecks:
    def __init__(self, scenario):
        self.scenario, self.world = scenario, scenario.world
        self.reached = Counter()

    def check(self):
        scenario = self.scenario
        self.received, self.webhooks = receivers_of(scenario), webhooks_of(scenario)
        self.tries = grouped((attempt for attempt, _ in self.received), lambda one: one.webhook_id)
        ids = [run_id for one in scenario.addressed for run_id in one.run_ids]
        ids += [one.id for one in scenario.published()]
        require(len(set(ids)) == len(ids), "P1: a request was taken for a repeat of another", ids)
        for addressed in scenario.addressed:
            self._answers(addressed)
            for call, key in addressed.asked:
                self._refusal(addressed, call, key)
        for webhook_id, addressed in self.webhooks.items():
            (self._copy if addressed.original else self._content)(addressed, webhook_id)
            if addressed.is_test:
                self._is_tried_once(webhook_id)
            self._is_erased(addressed)
        for attempt, _ in self.received:
            is_test = attempt.webhook_id in self.webhooks and self.webhooks[attempt.webhook_id].is_test
            require(attempt.body.get("test") == (is_test or None), "wrongly marked as a test", attempt)
        self._outstanding()
        return self.reached

    def _answers(self, addressed):
        calls = [call for call, _ in addressed.asked]
        told = {(one.answer["id"], one.answer["webhook_id"]) for one in calls if one.is_acknowledged}
        is_once = len(addressed.run_ids) <= 1 and len(told) <= 1
        require(is_once, "one Idempotency-Key made two deliveries", addressed, addressed.run_ids, told)
        for _, webhook_id in told:
            require(self.webhooks.get(webhook_id) is addressed, "told another webhook-id", addressed, told)
        require(sum(one.status == 202 for one in calls) <= 1, "a repeat was answered as new", addressed)
        self.reached["an Idempotency-Key was repeated"] += any(one.status == 200 for one in calls)
        self.reached["addressed, though never answered"] += bool(addressed.run_ids) and not told

    def _refusal(self, addressed, call, key):
        """Each needs a cause. `check_keys.py` judges a 401, and what must be refused for its key."""
        endpoint, original, tenant = addressed.to, addressed.original, addressed.tenant
        is_trespass = bool(key) and key.tenant not in (None, tenant)
        is_read_only = bool(key) and key.role == "read"
        require(not call.stored or not (is_trespass or is_read_only), "P10: stored for a stranger", call, key)
        kind = "resend" if original else "test"
        if call.status in (None, 401) or call.is_acknowledged:
            return
        is_disabled = any(one.answer.status == 410 and to is endpoint for one, to in self.received)
        is_unaccepted = bool(original) and self._accepted_at(addressed) >= call.began
        ending = [*original.ending, *(tenant.erasing if tenant else [])] if original else []
        erasing = [*erasings_of(self.scenario, addressed.root), *(tenant.erasing if tenant else [])]
        causes = {
            403: is_read_only,
            404: is_trespass or is_unaccepted or may_be_gone(endpoint, call.ended),
            409: is_disabled or is_unaccepted or may_have_happened(ending, call.ended),
            410: original and may_have_happened(erasing, call.ended),
            422: addressed.type and None in self._examples(addressed, call),
        }
        require(causes.get(call.status), f"a {kind} was refused for no reason", addressed, call, key)
        self.reached[f"a {kind} got {call.status}"] += 1
        self.reached[f"another tenant's {kind} was refused"] += is_trespass

    def _examples(self, addressed, call):
        changes = self.scenario.examples.get(addressed.type, [])
        return possible_examples(changes, call.ended, before(call.began))

    def _original_delivery(self, copy):
        """None if the original has none to a subscriber with this id."""
        found = self.world.api("GET", f"/v1/runs/{copy.original.id}/deliveries/{copy.to.id}")
        return None if found.status == 404 else found.ok()

    def _accepted_at(self, copy):
        """When the original's acceptance was recorded, by this subscriber and not another with its id."""
        delivery = self._original_delivery(copy)
        webhook_id = delivery and delivery["webhook_id"]
        is_own = any(one.webhook_id == webhook_id and to is copy.to for one, to in self.received)
        return self.world.observed.recorded.get(webhook_id, FOR_EVER) if is_own else FOR_EVER

    def _copy(self, copy, webhook_id):
        stored_at = self.world.observed.plannings[copy.run_ids[0]].at
        require(self._accepted_at(copy) <= stored_at, "a copy of what was not accepted", copy)
        original, was = self._original_delivery(copy), copy.original_was
        require(webhook_id != original["webhook_id"], "a copy has its original's webhook-id", copy)
        body = self.tries[original["webhook_id"]][0].raw
        require(all(one.raw == body for one in self.tries[webhook_id]), "a copy has another body", copy)
        is_unchanged = (
            not was or was["state"] != "accepted" or _without_replies(was) == _without_replies(original)
        )
        require(
            is_unchanged and original["state"] == "accepted", "a copy changed its original", was, original
        )
        erasing = erasings_of(self.scenario, copy.root)
        for call in (call for call, _ in copy.asked if call.stored):
            require(not has_happened(erasing, before(call.began)), "P11: an erased body was resent", copy)
        self.reached["a copy of a copy"] += copy.original is not copy.root
        self.reached["a copy of a test event"] += copy.is_test
        self.reached["a tenant's copy of a broadcast"] += copy.tenant is not copy.root.tenant

    def _content(self, test, webhook_id):
        examples = [one for call, _ in test.asked if call.stored for one in self._examples(test, call)]
        for attempt in self.tries[webhook_id]:
            is_example = not test.type or data_of(attempt) in examples
            is_of_type = attempt.body["type"] == (test.type or PLAIN_TYPE)
            require(is_example and is_of_type, "a test event is not its type's example", test, attempt)

    def _is_tried_once(self, webhook_id):
        for record in (one for one in self.world.observed.records[webhook_id] if one.is_reply):
            later = [one for one in self.tries[webhook_id] if one.at > record.at]
            require(not later, "a test event was retried", record, later)

    def _is_erased(self, addressed):
        """A test event's body has no marker of its own, so the API is asked for it."""
        root = addressed.root
        erasing = erasings_of(self.scenario, root) + (root.tenant.erasing if root.tenant else [])
        status = self.world.api("GET", f"/v1/runs/{addressed.run_ids[0]}/body").status
        if has_happened(erasing, before(FOR_EVER)):
            require(status == 410, "P11: the body of a test or a copy is left", addressed)
        elif not may_have_happened(erasing):
            require(status == 200, "P11: what nothing erased is gone", addressed)

    def _outstanding(self):
        """A failed copy is owed as any delivery is. A test event never is, and is in no notice."""
        world = self.world
        notices = [one.body["data"] for one in self.scenario.receivers.tries if one.is_notice]
        for webhook_id, addressed in self.webhooks.items():
            run_id, name = addressed.run_ids[0], addressed.to.id
            is_reported = any(run_id in one.get("runs", []) for one in notices)
            require(not (is_reported and addressed.is_test), "a test event is in a notice", addressed)
            self.reached["a copy was in a notice"] += is_reported
            if not may_be_gone(addressed.to, FOR_EVER):
                owed = [one["webhook_id"] for one in world.listed(f"/v1/subscribers/{name}/deliveries")]
                if addressed.is_test:
                    require(webhook_id not in owed, "a test event is outstanding", addressed)
                elif world.run(run_id)["counts"]["failed"]:
                    require(webhook_id in owed, "a failed copy is not outstanding", addressed)


def _without_replies(delivery):
    """Those may have been erased since."""
    history = [(one["kind"], one["at"]) for one in delivery["history"]]
    return delivery["webhook_id"], delivery["state"], delivery["attempts"], history
