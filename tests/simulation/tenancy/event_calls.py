"""How events are published in a seed with tenants, and what is then done to their runs."""

import itertools
from collections import defaultdict
from functools import partial

from hookledger.model.times import MINUTE, SECOND, rfc3339
from tests.simulation.judging import require
from tests.simulation.tenancy.callers import EVENT_KEYS, TOPICS
from tests.simulation.tenancy.endpoint_calls import EVERY_STATE
from tests.simulation.tenancy.notes import Event, Redriving

AHEAD_MS = [0] * 8 + [40 * SECOND, 70 * MINUTE]


class EventCalls:
    def __init__(self, scenario):
        self.scenario, self.random = scenario, scenario.random
        # Each tenant counts its own, so two of them publish the same topic, key and version.
        self._versions = defaultdict(itertools.count)

    def publish(self, tenant, *, broadcast=False, topic=None, key=None, has_rival=False, is_due=False):
        """With a rival, it returns at the first acknowledgement, and the other request may still be going."""
        scenario, random, now = self.scenario, self.random, self.scenario.world.now()
        topic = topic or random.choice([TOPICS[0], *TOPICS])
        key, due_at = key or random.choice(EVENT_KEYS), now + (0 if is_due else random.choice(AHEAD_MS))
        request = {
            "topic": topic,
            "key": key,
            "version": next(self._versions[tenant, topic, key]),
            "type": "thing.changed",
            "deliver_at": rfc3339(due_at),
            "guarantee": random.choice(["at_least_once"] * 4 + ["at_most_once"]),
            "tenant": tenant and tenant.id,
            "broadcast": broadcast,
            "cohort": {"percent": 50} if broadcast and random.random() < 0.25 else None,
        }
        event = Event(request, tenant, due_at, [scenario.marker() for _ in range(1 + has_rival)], now)
        scenario.events.append(event)
        if has_rival and random.random() < 0.5:
            scenario.world.held_up.add(event.markers[1])
        calls = []
        for marker in event.markers:
            scenario.world.spawn(partial(self._post, event, marker, calls))
        while event.call is None and len(calls) < len(event.markers):
            scenario.world.sleep(200)
        return event

    def _post(self, event, marker, calls):
        call = self.scenario.ask("POST", "/v1/events", event.request | {"data": marker}, about=[event.tenant])
        calls.append(call)
        refused = sum(one.status == 409 for one in calls)
        require(refused < len(event.markers), "P10: an event clashed with another tenant's", event)
        if call.is_acknowledged:
            require(event.call is None, "of two contents for one event, both were taken", event)
            event.call, event.request = call, event.request | {"data": marker}

    def cancel(self, event):
        event.ending.append(self.scenario.ask("POST", f"/v1/runs/{event.id}/cancel"))

    def widen(self, event):
        self.scenario.ask("PUT", f"/v1/runs/{event.id}/cohort", {"percent": 100})

    def erase(self, event):
        event.ending.append(self.scenario.erase("run", event, f"/v1/runs/{event.id}/body"))

    def redrive(self, event, tenant=None):
        """With a tenant's key, which may name others' subscribers."""
        scenario = self.scenario
        tenant = tenant or self.random.choice([event.tenant, None]) or scenario.any_of(scenario.tenants)
        if key := tenant and scenario.key_of(tenant):
            everyone = sorted({one.id for one in scenario.endpoints if one.id})
            body = {"states": EVERY_STATE, "subscribers": self.random.choice([None, None, everyone])}
            is_trespass = event.tenant is not tenant and not event.request["broadcast"]
            call = scenario.ask(
                "POST", f"/v1/runs/{event.id}/redrive", body, bearer=key, is_trespass=is_trespass
            )
            scenario.redrivings.append(Redriving(call, tenant, event.id))
