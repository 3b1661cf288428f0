"""What a tenant's key reads and tries: what is its own, and what is not."""

from tests.simulation.tenancy.callers import EVENT_KEYS, TOPICS
from tests.simulation.tenancy.notes import Share
from tests.simulation.tenancy.reminder_calls import REMINDERS

READS = 5  # at a time
OPERATORS_LISTS = ["/v1/tenants", "/v1/keys", "/v1/audit", "/v1/status"]


class Prying:
    def __init__(self, scenario):
        self.scenario, self.random = scenario, scenario.random

    def read(self, tenant):
        scenario, random = self.scenario, self.random
        if key := scenario.key_of(tenant):
            for _ in range(READS):
                ways = [self._list, self._list, self._subscriber, self._run, self._run, self._other]
                if chosen := random.choice(ways)(tenant):
                    path, is_trespass, query = chosen
                    scenario.peek_list(path, bearer=key, is_trespass=is_trespass, **query)

    def _list(self, tenant):
        scenario, random = self.scenario, self.random
        path, query = random.choice(
            [
                ("/v1/subscribers", {}),
                ("/v1/subscribers", {"topic": TOPICS[0]}),
                ("/v1/runs", {}),
                ("/v1/runs", {"topic": TOPICS[0], "key": EVENT_KEYS[0]}),
                ("/v1/runs", {"state": random.choice(["scheduled", "running", "finished"])}),
                ("/v1/reminders", {"state": random.choice(["pending", "accepted", "skipped"])}),
                ("/v1/reminders", {"subscriber": random.choice(scenario.made_endpoints()).id}),
            ]
        )
        named = random.choice(scenario.tenants).id if random.random() < 0.2 else None
        query |= {"limit": random.choice([2, 25])} | ({"tenant": named} if named else {})
        return path, named not in (None, tenant.id), query

    def _subscriber(self, tenant):
        if endpoint := self.scenario.any_of(self.scenario.made_endpoints()):
            part = self.random.choice(["", "/secret", "/attempts", "/attempts", "/deliveries", "/follows"])
            query = {"limit": 2} if part not in ("", "/secret") else {}
            return f"/v1/subscribers/{endpoint.id}{part}", endpoint.tenant is not tenant, query
        return None

    def _run(self, tenant):
        if event := self.scenario.any_of(self.scenario.published()):
            endpoint = self.random.choice(self.scenario.made_endpoints())
            part, query = self.random.choice(
                [
                    ("", {}),
                    ("/body", {}),
                    ("/chunks", {}),
                    ("/deliveries", {"limit": 2}),
                    ("/deliveries", {"subscriber": endpoint.id}),
                    (f"/deliveries/{endpoint.id}", {}),
                ]
            )
            is_shared = event.tenant is tenant or event.request["broadcast"]
            return f"/v1/runs/{event.id}{part}", part == "/chunks" or not is_shared, query
        return None

    def _other(self, tenant):
        other = self.random.choice(self.scenario.tenants)
        return self.random.choice(
            [
                (f"/v1/reminders/{self.random.choice(REMINDERS)}", False, {}),
                (f"/v1/reminders/{self.random.choice(REMINDERS)}", False, {}),
                (f"/v1/tenants/{other.id}", other.id != tenant.id, {}),
                (self.random.choice(OPERATORS_LISTS), True, {}),
            ]
        )

    def overreach(self, tenant):
        """A write that only the operator may make."""
        scenario = self.scenario
        own = scenario.any_of(one for one in scenario.made_endpoints() if one.tenant is tenant)
        if own and (key := scenario.key_of(tenant)):
            path, follow = f"/v1/subscribers/{own.id}", {"topic": TOPICS[2], "keys": EVENT_KEYS}
            event = {"topic": TOPICS[0], "key": "K-9", "version": 0, "type": "forged", "data": 0}
            method, path, body, query = self.random.choice(
                [
                    ("POST", f"{path}/follow", follow, {}),
                    ("PUT", path, {"keys": EVENT_KEYS}, {}),
                    ("DELETE", path, None, {"erase": "true"}),
                    ("PUT", "/v1/subscribers/chosen", {"url": "https://chosen.test/x", "topics": []}, {}),
                    ("PUT", f"/v1/tenants/{tenant.id}", {"topics": TOPICS}, {}),
                    ("POST", "/v1/keys", {"name": "forged", "role": "admin"}, {}),
                    ("POST", "/v1/events", event, {}),
                    ("POST", "/v1/pause", None, {}),
                ]
            )
            scenario.ask(method, path, body, bearer=key, is_trespass=True, about=[own], **query)

    def compare_broadcast(self, tenant):
        scenario, world = self.scenario, self.scenario.world
        event = scenario.any_of(one for one in scenario.published() if one.request["broadcast"])
        key = scenario.key_of(tenant)
        if event and key and scenario.peek(f"/v1/tenants/{tenant.id}", bearer=key):
            path = f"/v1/runs/{event.id}"
            run, shown = (
                scenario.peek(path, bearer=key),
                scenario.peek_list(f"{path}/deliveries", bearer=key, limit=3),
            )
            everyones = world.listed(f"{path}/deliveries")
            scenario.shares.append(Share(world.now(), event, tenant, run and run["counts"], shown, everyones))

    def note_topics(self):
        """Of every subscriber, as the operator reads them."""
        scenario = self.scenario
        current = {one.id: one for one in scenario.made_endpoints() if not one.is_retired}
        for found in scenario.world.listed("/v1/subscribers"):
            if endpoint := current.get(found["id"]):
                scenario.topics_seen.append((scenario.world.now(), endpoint, found["topics"]))
