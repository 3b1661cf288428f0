"""What callers do in the seeds for order: to the versions of a few keys, and to those who take them."""

import functools
import itertools
import json
from dataclasses import dataclass, replace

from hookledger.model import identity
from hookledger.model.times import MINUTE, SECOND, rfc3339
from tests.kit.world import event
from tests.simulation.event_calls import EventCalls
from tests.simulation.notes import Sent
from tests.simulation.subscriber_calls import SubscriberCalls

SMALL, WIDE, UNFOLLOWED = "shipment.updated", "shipment.recalled", "shipment.weighed"
KEYS = ["SHP-1", "SHP-2", "SHP-3"]
# No two events have one version, which is how the checker tells them apart. A gap fits between any two.
VERSION_STEP = 100
GAP_VERSIONS = 26  # more than the engine reads at once


def data_in(body):
    content = json.loads(body)
    return content["data"] if body.startswith(b'{"type":') else content


@dataclass
class Glance:
    """What the API said at one instant of one key's versions, for one subscriber."""

    at: int
    subscriber: dict
    runs: list
    deliveries: dict  # by version


class OrderedSubscriberCalls(SubscriberCalls):
    def __init__(self, scenario, name, *, types, is_ordered):
        super().__init__(scenario, name, ways=[{"event_types": types}])
        self.is_ordered = is_ordered
        self.is_done = False  # so that nobody else changes the subscriber at the same time

    def begin_life(self):
        return super().begin_life() | {"ordered": self.is_ordered}

    def note_creation(self, call, body):
        super().note_creation(call, body)
        self.scenario.orderings[self.lives[-1].owner].append((call, body["ordered"]))

    def act(self):
        acts = [self.switch] * 4 + [self.redrive, self.redrive, self.erase, self.disable, self.slow_down]
        for _ in range(self.random.choice([0, 1, 1, 2])):
            self.scenario.wait()
            self.random.choice(acts)()
        self.is_done = True

    def switch(self):
        self.is_ordered = not self.is_ordered
        call = self.scenario.put("subscribers", self.name, {"ordered": self.is_ordered})
        self.scenario.orderings[self.lives[-1].owner].append((call, self.is_ordered))
        self.scenario.situations[f"ordered switched {'on' if self.is_ordered else 'off'}"] += 1

    def slow_down(self):
        self.scenario.never_paced.discard(self.name)
        self.limit(self.random.choice([0.3, 2]))

    def erase(self):
        """Its id then passes to a new subscriber, for which nothing of the old one's may wait."""
        self.scenario.erased.add(self.name)
        self.lives[-1].deleted = self.scenario.call("DELETE", self.path, query={"erase": "true"})
        self.scenario.situations["subscriber erased"] += 1
        self.scenario.wait()
        self.create()


class VersionCalls:
    def __init__(self, scenario, *, most_wide):
        self.scenario, self.random, self.events = scenario, scenario.random, EventCalls(scenario)
        random = self.random
        keys = [KEYS[0]] * random.randint(3, 4) + [KEYS[1]] * random.randint(1, 2)
        keys += [KEYS[2]] * random.choice([0, 0, 0, 2])
        random.shuffle(keys)
        wide = random.sample(range(len(keys)), random.randint(0, most_wide))
        self.plan = [
            {"version": (place + 1) * VERSION_STEP, "key": key, "type": WIDE if place in wide else SMALL}
            for place, key in enumerate(keys)
        ]
        self.supersede_share = random.choice([0, 0, 0.5, 1])
        self.published = []  # the ids of their runs

    def publish_a_gap(self):
        """Versions that nobody takes, just above the first key's lowest."""
        lowest = next(one["version"] for one in self.plan if one["key"] == KEYS[0])
        self.scenario.gap = versions = range(lowest + 1, lowest + 1 + GAP_VERSIONS)
        requests = [event(key=KEYS[0], version=one, type=UNFOLLOWED, data=one) for one in versions]
        self.scenario.world.api("POST", "/v1/events/batch", {"events": requests}).ok()
        self.scenario.situations["a long gap between versions"] += 1

    def publish_all(self):
        """Mostly each call follows the last one's answer, and the versions rise."""
        scenario, random, left = self.scenario, self.random, list(self.plan)
        for key in KEYS:
            for one, other in itertools.pairwise([n for n, one in enumerate(left) if one["key"] == key]):
                if random.random() < scenario.plot.late_share:
                    left[one], left[other] = left[other], left[one]
        longest_gap_ms = random.choice(scenario.plot.longest_gaps_ms)
        while left:
            size = random.choice(scenario.plot.batch_sizes)
            publish, left = functools.partial(self._publish, left[:size]), left[size:]
            if random.random() < 0.15:
                scenario.world.spawn(publish)
            else:
                publish()
            if not (left and self._higher_than(left[0])):
                scenario.world.sleep(random.randint(0, longest_gap_ms))

    def _higher_than(self, subject):
        """The published versions of its key."""
        requests = (one.request for one in self.scenario.runs.values())
        same = (one["version"] for one in requests if one["key"] == subject["key"])
        return [version for version in same if version > subject["version"]]

    def _wait_to_be_overtaken(self, subject):
        """A version that is late often comes just as a higher one has been sent."""
        scenario, higher = self.scenario, self._higher_than(subject)
        for _ in range(45 if higher and self.random.random() < 0.8 else 0):
            sent = (one.raw for one in scenario.receivers.tries if one.subscriber in scenario.regulars)
            if any(data_in(raw) in higher for raw in sent):
                return
            scenario.world.sleep(SECOND)

    def _publish(self, subjects):
        self._wait_to_be_overtaken(subjects[0])
        drafts = [self._draft(**one) for one in subjects]
        ids = self.events.publish_together(drafts) if drafts[1:] else [self.events.publish(drafts[0])]
        self.scenario.batches.append(ids)
        self.published += ids

    def _draft(self, version, **subject):
        random = self.random
        due_at = self.scenario.world.now() + random.choice([0] * 10 + [3 * SECOND, 40 * SECOND, 6 * MINUTE])
        expires_at = due_at + random.randint(1, MINUTE) if random.random() < 0.08 else None
        request = event(
            version=version,
            data=version,
            deliver_at=rfc3339(due_at),
            expires_at=expires_at and rfc3339(expires_at),
            supersede=random.random() < self.supersede_share,
            guarantee=random.choice(["at_least_once"] * 3 + ["at_most_once"]),
            **subject,
        )
        return Sent(request, due_at, expires_at, None)

    def act(self):
        acts = [self.skip] * 5 + [self.cancel, self.erase_body, *[self.redrive] * 4]
        for _ in range(self.random.randint(1, 3)):
            self.scenario.wait()
            if self.published:
                name = self.random.choice(self.scenario.regulars)
                act = self.random.choice(acts)
                states = ("failed", "unknown") if act == self.redrive else ("pending", "failed")
                act(self._pick(name, states), name)

    def unblock(self):
        """As in the portal: it reads which version holds a key up, and does something about that."""
        scenario, random = self.scenario, self.random
        scenario.world.sleep(random.randint(20 * SECOND, 3 * MINUTE))
        name = random.choice(scenario.regulars)
        by_version = {scenario.runs[one].request["version"]: one for one in self.published}
        for run_id in list(by_version.values()):
            found = scenario.world.api("GET", f"/v1/runs/{run_id}/deliveries/{name}")
            if found.status == 200 and found.json["waiting_for_version"] in by_version:
                act = random.choice([self.skip, self.skip, self.cancel, self.erase_body, self.switch_off])
                act(by_version[found.json["waiting_for_version"]], name)
                return

    def switch_off(self, _, name):
        caller = self.scenario.callers[name]
        if caller.is_ordered and caller.is_done:
            caller.switch()

    def _pick(self, name, states):
        """Mostly a run whose delivery is in one of these states, and often the lowest such version."""
        ids = self.random.sample(self.published, len(self.published))
        if self.random.random() < 0.5:
            ids.sort(key=lambda one: self.scenario.runs[one].request["version"])
        for run_id in ids:
            found = self.scenario.world.api("GET", f"/v1/runs/{run_id}/deliveries/{name}")
            if found.status == 200 and found.json["state"] in states:
                break
        return run_id

    def skip(self, run_id, name):
        call = self.scenario.call("POST", f"/v1/runs/{run_id}/deliveries/{name}/skip")
        self.scenario.skips.append((run_id, name, call))

    def cancel(self, run_id, _):
        self._end(run_id, self.scenario.call("POST", f"/v1/runs/{run_id}/cancel"))

    def erase_body(self, run_id, _):
        self._end(run_id, self.scenario.call("DELETE", f"/v1/runs/{run_id}/body"))
        self.scenario.situations["body erased"] += 1

    def _end(self, run_id, call):
        """Of two callers, either may have ended it, and it had ended when the first was answered."""
        sent = self.scenario.runs[run_id]
        first = sent.ended_by or call
        sent.ended_by = replace(first, began=min(first.began, call.began))

    def redrive(self, run_id, name):
        scenario, sent, states = self.scenario, self.scenario.runs[run_id], self.scenario.states()
        owed = scenario.redrivable(run_id, states, [name])
        call = scenario.call("POST", f"/v1/runs/{run_id}/redrive", states.body)
        scenario.redrives.append((call, states, sent, None))
        sent.redrives.append((call, states, owed if call.status == 200 else {}))

    def look(self):
        """No time passes during a glance, and no fault strikes."""
        scenario, world = self.scenario, self.scenario.world
        for longest_ms in (8 * SECOND, 20 * SECOND, 2 * MINUTE):
            world.sleep(self.random.randint(0, longest_ms))
            name = self.random.choice(scenario.regulars)
            if (subscriber := world.api("GET", f"/v1/subscribers/{name}")).status != 200:
                continue
            runs, deliveries = [], {}
            for version in (one["version"] for one in self.plan if one["key"] == KEYS[0]):
                path = f"/v1/runs/{identity.run_id('shipments', KEYS[0], version, shadow=False)}"
                if (run := world.api("GET", path)).status == 200:
                    runs.append(run.json)
                    if (found := world.api("GET", f"{path}/deliveries/{name}")).status == 200:
                        deliveries[version] = found.json
            scenario.glances.append(Glance(world.now(), subscriber.json, runs, deliveries))
