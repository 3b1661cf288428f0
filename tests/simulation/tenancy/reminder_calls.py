"""What is done to reminders during a seed with tenants. Their few ids pass from tenant to tenant."""

from hookledger.model.times import DAY, MINUTE, SECOND, rfc3339
from tests.simulation.judging import require
from tests.simulation.tenancy.endpoint_calls import EVERY_STATE
from tests.simulation.tenancy.notes import Change, Content, Endpoint, Redriving

REMINDERS = ["rem0", "rem1"]
FAR_MS = 400 * DAY  # the seed ends before it is due
AHEAD_MS = [0, 0, 0, 2 * SECOND, 90 * SECOND, 70 * MINUTE, FAR_MS]


class ReminderCalls:
    def __init__(self, scenario):
        self.scenario, self.random = scenario, scenario.random
        self._by_url = {}  # by tenant

    def put(self, name, endpoint, *, is_due=False):
        due = {"due_at": rfc3339(self.scenario.world.now())} if is_due else {}
        self._put(name, endpoint, {"subscriber": endpoint.id} | due)

    def put_to_url(self, name, tenant):
        """Each tenant has a subscriber of its own for the URL, which they may all share."""
        scenario = self.scenario
        if tenant not in self._by_url:
            url = f"https://reminders.test/{self.random.choice(['shared', 'shared', scenario.marker()])}"
            self._by_url[tenant] = Endpoint(id=None, tenant=tenant), url
            scenario.endpoints.append(self._by_url[tenant][0])
        endpoint, url = self._by_url[tenant]
        call = self._put(name, endpoint, {"url": url, "tenant": tenant and tenant.id})
        is_anothers = call.status == 409 and call.answer["errors"][0]["field"] == "tenant"
        require(not is_anothers, "P10: two tenants share a subscriber", url)
        endpoint.urls.append(Change(call, url))
        if call.is_acknowledged:
            endpoint.id = call.answer["subscriber"]
            if found := scenario.peek(f"/v1/subscribers/{endpoint.id}/secret"):
                endpoint.secrets.append(Change(call, found["secret"]))

    def _put(self, name, endpoint, fields):
        scenario, tenant = self.scenario, endpoint.tenant
        body = {"type": "renewal.due", "data": scenario.marker(), **self._time(), **fields}
        call = scenario.ask("PUT", f"/v1/reminders/{name}", body, about=[endpoint, tenant])
        if call.status == 422 and scenario.world.observed.faults["repeated write"]:
            # If an erasure comes between a write and its repeat, the request cannot tell that it was stored.
            call.unanswered += body["data"] in scenario.world.first_written
        scenario.contents.append(Content(name, body["data"], endpoint, call))
        if call.is_acknowledged:
            require(
                call.answer["tenant"] == (tenant and tenant.id), "P10: a reminder of another tenant", call
            )
        return call

    def _time(self):
        return {"due_at": rfc3339(self.scenario.world.now() + self.random.choice(AHEAD_MS))}

    def move(self, name):
        self.scenario.ask("POST", f"/v1/reminders/{name}/move", self._time() | {"allow_past": True})

    def cancel(self, name):
        self.scenario.cancellings[name].append(self.scenario.ask("DELETE", f"/v1/reminders/{name}"))

    def erase(self, name):
        call = self.scenario.erase("reminder", name, f"/v1/reminders/{name}", erase="true")
        self.scenario.cancellings[name].append(call)

    def redrive(self, name):
        scenario = self.scenario
        tenant = scenario.any_of(scenario.tenants)
        if key := tenant and scenario.key_of(tenant):
            call = scenario.ask("POST", f"/v1/reminders/{name}/redrive", {"states": EVERY_STATE}, bearer=key)
            scenario.redrivings.append(Redriving(call, tenant, name))
