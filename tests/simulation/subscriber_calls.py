"""What is done to one subscriber during a seed."""

import base64

from hookledger.model.times import SECOND, rfc3339
from tests.simulation.notes import Life

STILL_FOLLOWING = [{}, {"keys": ["SHP-1"]}, {"keys": ["SHP-1", "SHP-2"]}, {"event_types": ["shipment.*"]}]
LEAVING = [{"topics": []}, {"keys": ["SHP-2"]}, {"event_types": ["order.*"]}]
FOR_EVER = 2**62


class SubscriberCalls:
    def __init__(self, scenario, name, *, topics=("shipments",), shared_host=None):
        self.scenario, self.name, self.random = scenario, name, scenario.random
        self.path, self.lives = f"/v1/subscribers/{name}", scenario.lives[name]
        self.everything = {"topics": list(topics), "keys": None, "event_types": None}
        self.shared_host = shared_host

    def act(self):
        acts = [self.remake, self.disable, self.follow, self.leave, self.leave, self.move, self.redrive]
        for _ in range(self.random.randint(0, 3)):
            self.scenario.wait()
            self.random.choice([*acts, self.rotate, self.rotate_and_move])()

    def create(self):
        life = Life(f"{self.name}{len(self.lives)}", self.everything["topics"])
        self.lives.append(life)
        address, secret = self._address(life), self._secret()
        body = self.everything | self.random.choice(STILL_FOLLOWING) | address | {"secret": secret}
        call = self.scenario.call("PUT", self.path, body, headers={"if-none-match": "*"})
        assert call.status == 201 or call.tries > 1, call
        life.urls.append((call, address["url"]))
        life.follows.append((call, True))
        life.enabled.append((call, True))
        life.secrets.append((call, [(secret, FOR_EVER, FOR_EVER)]))

    def remake(self):
        self.lives[-1].deleted = self.scenario.call("DELETE", self.path)
        self.scenario.wait()
        self.create()

    def disable(self):
        self.lives[-1].enabled.append((self.scenario.call("POST", f"{self.path}/disable"), False))
        self.scenario.wait()
        self.lives[-1].enabled.append((self.scenario.call("POST", f"{self.path}/enable"), True))

    def follow(self):
        self.lives[-1].follows.append(
            (self._put(self.everything | self.random.choice(STILL_FOLLOWING)), True)
        )

    def leave(self):
        self.lives[-1].follows.append((self._put(self.random.choice(LEAVING)), False))
        if self.random.random() < 0.5:
            self.scenario.wait()
            self.follow()
            self.redrive()

    def move(self):
        """To another host, at first forgetting that the old host's token is stored."""
        address = self._address(self.lives[-1])
        call = self._put({"url": address["url"]}, refusable=True)
        self.lives[-1].urls.append((call if call.status == 200 else self._put(address), address["url"]))

    def limit(self, per_second):
        self.lives[-1].rate_limits.append((self._put({"rate_limit": per_second}), per_second))

    def rotate(self):
        secrets, secret = self.lives[-1].secrets, self._secret()
        overlap = self.random.choice([0, 10, 3600, 3600])
        call = self.scenario.call(
            "POST", f"{self.path}/rotate-secret", {"secret": secret, "overlap_seconds": overlap}
        )
        (outgoing, _, _), *older = secrets[-1][1]
        previous = [(outgoing, call.began + overlap * SECOND, call.ended + overlap * SECOND), *older]
        secrets.append((call, [(secret, FOR_EVER, FOR_EVER), *(previous if overlap else ())]))

    def rotate_and_move(self):
        self.scenario.at_once(self.rotate, self.move)

    def redrive(self):
        scenario, states = self.scenario, self.scenario.states()
        owed = {run_id: scenario.redrivable(run_id, states, [self.name]) for run_id in list(scenario.runs)}
        call = scenario.call("POST", f"{self.path}/redrive", {"since": rfc3339(0), "states": states})
        scenario.redrives.append((call, states, None, [self.name]))
        for run_id, deliveries in owed.items():
            # What an earlier owner of the id missed is not this subscriber's.
            if call.status == 200 and len(self.lives) == 1:
                scenario.runs[run_id].redrives.append(
                    (call, [s for s in states if s != "unknown"], deliveries)
                )

    def _put(self, body, refusable=False):
        return self.scenario.put("subscribers", self.name, body, refusable=refusable)

    def _address(self, life):
        host = f"{self.shared_host or life.owner}.host{len(life.urls)}.test"
        return {"url": f"https://{host}/{life.owner}/{self.name}", "headers": {"X-Token": host}}

    def _secret(self):
        return "whsec_" + base64.b64encode(self.random.randbytes(24)).decode()
