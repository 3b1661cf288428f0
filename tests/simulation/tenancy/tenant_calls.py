"""What is done to tenants and keys during a seed."""

from hookledger.engine.erasure.erasure_tasks import PAGE_ITEMS
from hookledger.model.times import HOUR, SECOND
from tests.simulation.tenancy.callers import TOPICS
from tests.simulation.tenancy.notes import Change, Key, Tenant


class TenantCalls:
    def __init__(self, scenario):
        self.scenario, self.random = scenario, scenario.random

    def create(self, tenant_id, room):
        """`room` is how many subscribers it may have."""
        tenant = Tenant(id=tenant_id)
        topics = self.random.choice([TOPICS[:1], TOPICS[:2], TOPICS[:2]])
        self._put(tenant, {"name": self.scenario.marker(), "topics": topics, "max_subscribers": room})
        self.scenario.tenants.append(tenant)
        self.make_key(tenant, "operate")
        return tenant

    def change(self, tenant):
        random = self.random
        topics = {"topics": random.sample(TOPICS, random.randint(0, 2))}
        others = [{"name": self.scenario.marker()}, {"max_subscribers": random.randint(0, 4)}]
        self._put(tenant, random.choice([topics, topics, *others]))

    def grant(self, tenant, topics):
        self._put(tenant, {"topics": topics})

    def limit(self, tenant, room):
        self._put(tenant, {"max_subscribers": room})

    def _put(self, tenant, body):
        call = self.scenario.ask("PUT", f"/v1/tenants/{tenant.id}", body, about=[tenant.puts])
        noted = {"name": tenant.names, "topics": tenant.grants, "max_subscribers": tenant.limits}
        for field, value in body.items():
            noted[field].append(Change(call, value))

    def enlarge(self, tenant):
        """With as many idle subscribers as one request deletes, whose ids come before all others."""
        idle = {"url": "https://idle.test/idle", "topics": [], "tenant": tenant.id}
        items = [idle | {"id": f"a-{tenant.id}-{number:03d}"} for number in range(PAGE_ITEMS)]
        self.scenario.world.api("POST", "/v1/subscribers/batch", {"subscribers": items}).ok()

    def erase(self, tenant):
        tenant.puts.is_retired = True
        tenant.erasing.append(
            self.scenario.erase("tenant", tenant, f"/v1/tenants/{tenant.id}", about=[tenant])
        )

    def make_again(self, tenant):
        """Once its erasure has finished. None if another caller has done so."""
        scenario, world = self.scenario, self.scenario.world
        asked = [call.answer["id"] for call in tenant.erasing if call.is_acknowledged]
        until = world.now() + HOUR
        while asked and asked[0] not in world.finished_at and world.now() < until:
            world.sleep(10 * SECOND)
        if not asked or scenario.ask("GET", f"/v1/erasures/{asked[0]}").answer["state"] != "finished":
            return None
        if tenant.is_retired:
            return None
        scenario.retire(tenant)
        scenario.situations["tenant made again"] += 1
        return self.create(tenant.id, room=2)

    def make_key(self, tenant, role=None):
        """It is not sent again, as each request that is carried out makes a key."""
        role = role or self.random.choice(["read", "operate"])
        body = {"name": self.scenario.marker(), "role": role, "tenant": tenant and tenant.id}
        call = self.scenario.ask("POST", "/v1/keys", body, about=[tenant], once=True)
        self.scenario.keys.append(Key(body["name"], role, tenant, call))
        return self.scenario.keys[-1]

    def revoke_key(self, tenant):
        scenario = self.scenario
        if key := scenario.key_of(tenant):
            key.revoking.append(scenario.ask("DELETE", f"/v1/keys/{key.id}"))
            scenario.peek("/v1/subscribers", bearer=key)
            self.make_key(tenant, "operate")
