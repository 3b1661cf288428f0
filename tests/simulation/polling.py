"""Seeds in which several programs poll for one subscriber and acknowledge some of it, and their checks."""

import itertools
import json
import math
from collections import Counter
from dataclasses import dataclass

from hookledger.model.times import HOUR, MINUTE, SECOND, rfc3339
from tests.kit.polling import POLL
from tests.kit.receivers import Answer
from tests.simulation.judging import grouped, instant, require
from tests.simulation.notes import Call
from tests.simulation.platform import Platform
from tests.simulation.scenario import FAULTY_MS, Scenario

STEADY_MS = 30 * MINUTE  # after the faults, for which one poller acknowledges everything
QUIET_MS = 5 * HOUR


@dataclass
class Published:
    request: dict
    call: Call
    cancelled_by: Call | None = None


@dataclass(frozen=True)
class Seen:
    webhook_id: str
    data: str
    call: Call
    since: int
    until: int


class Polling(Scenario):
    def __init__(self, seed):
        super().__init__(seed)
        random = self.random
        world = Platform(seed, chunk_size=random.choice([1, 500]), retry_schedule=[])
        share = random.choice([0, 0.25, 1])
        world.chances = {fault: chance * share for fault, chance in world.chances.items() if share}
        self.stage(world, lambda: lambda now, body: Answer())
        self.has_faults = bool(world.chances)
        self.is_ordered = random.random() < 0.5
        self.outage_ms = random.choice([0, 0, 0, 2 * HOUR])
        self.seen, self.acks, self.guarantees = [], [], {}  # the last is by each one's data
        self.empty_polls = []
        self.moved = None  # the call that gave it a URL

    def play(self):
        world, random = self.world, self.random
        body = {"destination": POLL, "topics": ["shipments"], "ordered": self.is_ordered}
        world.api("PUT", "/v1/subscribers/p", body).ok()
        world.subscribe(*"ab"[: random.randint(0, 2)])
        ends_at = world.now() + 5 * MINUTE
        actors = [lambda key=key: self._publish(key) for key in "KL"] + [self._remind]
        actors += [lambda: self._poll_carelessly(ends_at)] * random.randint(1, 3)
        for actor in actors:
            world.spawn(actor, random.randint(0, 3 * SECOND))
        if random.random() < 0.3:
            world.spawn(self._pause, random.randint(0, MINUTE))
        world.run_until(world.now() + FAULTY_MS)
        self.end_faults()
        world.spawn(self._move_to_a_url if random.random() < 0.25 else self._poll_steadily, 15 * MINUTE)
        world.run_until(world.now() + STEADY_MS + QUIET_MS)

    def _terms(self, data):
        self.guarantees[data] = self.random.choice(["at_least_once", "at_least_once", "at_most_once"])
        return {"type": "t", "data": data, "guarantee": self.guarantees[data]}

    def _publish(self, key):
        random = self.random
        for version in range(1, random.randint(2, 6)):
            request = {"topic": "shipments", "key": key, "version": version, **self._terms(f"{key}{version}")}
            request["supersede"] = random.random() < 0.15
            published = Published(request, self.call("POST", "/v1/events", request))
            self.runs[published.call.answer["id"]] = published
            self.world.sleep(random.choice([0, SECOND, 10 * SECOND]))
            if random.random() < 0.15:
                published.cancelled_by = self.call("POST", f"/v1/runs/{published.call.answer['id']}/cancel")

    def _remind(self):
        due_at = rfc3339(self.world.now() + self.random.randint(0, MINUTE))
        self.call("PUT", "/v1/reminders/r", {"due_at": due_at, "subscriber": "p", **self._terms("r")})

    def _pause(self):
        self.pauses.append(self.call("POST", "/v1/pause"))
        self.wait()
        self.resumes.append(self.call("POST", "/v1/resume"))

    def _poll(self, limit, lease_seconds):
        call = self.call("POST", "/v1/subscribers/p/poll", {"limit": limit, "lease_seconds": lease_seconds})
        offers = call.answer.get("items", [])
        require(len(offers) <= limit, "P15: a poll gave more than its limit", call)
        if not offers:
            self.empty_polls.append(call)
        for offer in offers:
            until, data = instant(call.answer["lease_ends_at"]), json.loads(offer["body"])["data"]
            self.seen.append(Seen(offer["webhook_id"], data, call, until - lease_seconds * SECOND, until))
        return [offer["webhook_id"] for offer in offers]

    def _ack(self, ids):
        if ids:
            self.acks.append((ids, self.call("POST", "/v1/subscribers/p/ack", {"webhook_ids": ids})))

    def _poll_carelessly(self, ends_at):
        world, random = self.world, self.random
        while world.now() < ends_at:
            ids = self._poll(random.choice([1, 2, 100]), random.choice([2, 20, 90]))
            world.sleep(random.choice([0, 0, SECOND, 30 * SECOND]))
            self._ack([one for one in ids if random.random() < 0.7])
            world.sleep(random.choice([0, 2 * SECOND, 15 * SECOND]))

    def _poll_steadily(self):
        ends_at = self.world.now() + STEADY_MS
        while self.world.now() < ends_at:
            self._ack(ids := self._poll(100, 60))
            self.world.sleep(0 if ids else 2 * MINUTE)

    def _move_to_a_url(self):
        self.moved = self.call("PUT", "/v1/subscribers/p", {"url": "https://p.test/p"})

    def envelope_of(self, data):
        raise AssertionError("nobody here takes the data alone")


def check_polling(scenario):
    world, reached = scenario.world, Counter()
    require(not world.observed.overran, "P7: an invocation ran into its timeout")
    deliveries = {"r": world.reminder("r")}
    of_runs = {run_id: world.deliveries(run_id) for run_id in scenario.runs}
    deliveries |= {one.request["data"]: of_runs[run_id]["p"] for run_id, one in scenario.runs.items()}
    posts = [one for one in scenario.receivers.tries if one.subscriber not in ("a", "b")]
    for post in posts:
        require(scenario.moved and post.at > scenario.moved.began, "P15: a poller was sent to", post)
        is_prompt = post.at < scenario.moved.ended + 5 * MINUTE
        require(is_prompt, "P15: it did not follow its subscriber to a URL", post)
        reached["polling: moved to a URL"] += 1
    for data, delivery in deliveries.items():
        reached += _check_delivery(scenario, data, delivery, posts)
    require(world.idle, "P1: work is left after the bound", world.next_wake_at())
    for run_id, found in of_runs.items():
        counted = ("finished", Counter(one["state"] for one in found.values()))
        require(world.tally(run_id) == counted, "P1: a run is unfinished or miscounted", run_id, found)
    _check_what_stops_offers(scenario)
    if not (scenario.has_faults or scenario.is_ordered or scenario.pauses):
        _check_empty_polls(scenario, deliveries)
    if scenario.is_ordered and not _has_stalled(scenario):
        reached += _check_order(scenario, deliveries)
    return reached


def _has_stalled(scenario):
    """A call that has stalled outlives its lease on the backlog, as none can in Lambda."""
    return scenario.world.observed.faults["stall"] > 0


def _check_delivery(scenario, data, delivery, posts):
    webhook_id, state, reason = delivery["webhook_id"], delivery["state"], delivery["reason"]
    seen = sorted((one for one in scenario.seen if one.data == data), key=lambda one: one.since)
    require({one.webhook_id for one in seen} <= {webhook_id}, "P3: its webhook-id changed", data, seen)
    sent = [one for one in posts if one.webhook_id == webhook_id]
    told = [call for _, call in scenario.acks if webhook_id in call.answer["accepted"]]
    named = [call for ids, call in scenario.acks if webhook_id in ids]
    require(state == "accepted" or not told, "P15: an acknowledgement was lost", delivery)
    require(state != "accepted" or named or sent, "P15: accepted, but never acknowledged", delivery)
    is_once = scenario.guarantees[data] == "at_most_once"
    may_end_so = (
        state == "accepted" or reason in ("cancelled", "superseded") or (is_once and state == "unknown")
    )
    require(may_end_so, "P15: it ended unaccepted, for no reason", delivery)
    require(not is_once or len(seen) + len(sent) <= 1, "P15: offered twice under at_most_once", seen, sent)
    if not _has_stalled(scenario):
        for earlier, later in itertools.pairwise(seen):
            require(earlier.until <= later.since, "P15: offered again within its lease", earlier, later)
        for one, call in itertools.product(seen, told):
            require(one.since <= call.ended, "P15: offered after its acknowledgement", one, call)
        for one, call in itertools.product(seen, named):
            is_in_time = one.call.ended <= call.began and call.ended < one.until
            require(state == "accepted" or not is_in_time, "P15: an acknowledgement was lost", one, call)
    return Counter(
        {
            f"polling: {state}": 1,
            "polling: offered again": len(seen) > 1,
            "polling: acknowledged late": any(all(one.until < call.began for one in seen) for call in told),
        }
    )


def _check_what_stops_offers(scenario):
    cancels = {one.request["data"]: one.cancelled_by for one in scenario.runs.values() if one.cancelled_by}
    for one in scenario.seen:
        is_after_cancel = one.data in cancels and one.call.began > cancels[one.data].ended
        require(not is_after_cancel, "P15: offered after a cancel", one)
        for pause, resume in zip(scenario.pauses, scenario.resumes, strict=True):
            require(
                not pause.ended < one.call.began <= one.call.ended < resume.began,
                "P15: offered in a pause",
                one,
            )


def _check_empty_polls(scenario, deliveries):
    """Without faults, a delivery is in its backlog a few seconds after its hand-over is recorded."""
    # Such a key's versions can wait for each other.
    superseding = {one.request["key"] for one in scenario.runs.values() if one.request["supersede"]}
    for data, delivery in (one for one in deliveries.items() if one[0][0] not in superseding):
        stored = scenario.world.observed.records[delivery["webhook_id"]]
        since = min((one.at + 3 * SECOND for one in stored if one.kind == "handed_over"), default=math.inf)
        until = min((one.since for one in scenario.seen if one.data == data), default=0)
        for call in scenario.empty_polls:
            is_missed = since < call.began and call.ended < until
            require(not is_missed, "P15: an empty poll, though a webhook was waiting", data, call)


def _check_order(scenario, deliveries):
    """Each key's versions were published one after another."""
    records, reached = scenario.world.observed.records, Counter()
    for key, versions in grouped(sorted(set(deliveries) - {"r"}), lambda data: data[0]).items():
        for lower, higher in itertools.combinations(versions, 2):
            stored = records[deliveries[lower]["webhook_id"]]
            ends = [one.at for one in stored if one.kind in ("accepted", "unknown", "skipped")]
            cancel = next(one.cancelled_by for one in scenario.runs.values() if one.request["data"] == lower)
            ended_at = min([*ends, cancel.began] if cancel else ends)
            for one in (one for one in scenario.seen if one.data == higher):
                require(
                    ended_at <= one.since, "P13: offered before a lower version had ended", key, lower, one
                )
                reached["polling: in order"] += 1
    return reached
