"""Seeds in which an operator cancels, redrives and replays by filters, and the checks of those jobs."""

from collections import Counter
from dataclasses import dataclass

from hookledger.model.times import HOUR, MINUTE, SECOND, rfc3339
from tests.kit.receivers import Answer
from tests.simulation.changes import BOUND_MS
from tests.simulation.judging import grouped, instant, require
from tests.simulation.notes import Call
from tests.simulation.platform import Platform
from tests.simulation.scenario import FAULTY_MS, Scenario
from tests.simulation.tempers import MOODS, Moody

STOPS_WITHIN_MS = 5 * SECOND
TYPES = ["good", "bad"]


@dataclass
class Published:
    request: dict
    call: Call


@dataclass
class Started:
    request: dict
    call: Call
    cancelled_by: Call | None = None


class Jobs(Scenario):
    def __init__(self, seed):
        super().__init__(seed)
        random = self.random
        world = Platform(
            seed, retry_schedule=random.choice([[], [40, 200]]), chunk_size=random.choice([1, 2, 500])
        )
        world.index_lag_ms = 15 * SECOND  # what a cancel waits for
        self.stage(world, lambda: Moody(random, random.choice(MOODS)))
        self.receivers.tempers["new"] = lambda now, body: Answer()
        self.outage_ms = random.choice([0, 0, 2 * HOUR])
        self.began, self.jobs = world.now(), []
        self.receivers.tempers["d"] = lambda now, body: Answer(500 if now < self.began + MINUTE else 200)

    def play(self):
        world, random = self.world, self.random
        for name in "abcd":
            fields = {"rate_limit": 0.2} if random.random() < 0.3 else {}
            self._subscribe(name, **fields)
        for version in range(random.randint(3, 10)):
            world.spawn(lambda version=version: self._publish(version), random.randint(0, MINUTE))
        world.spawn(self._operate, random.randint(0, 2 * MINUTE))
        if random.random() < 0.2:
            world.spawn(self.pause_briefly, random.randint(0, 2 * MINUTE))
        world.run_until(world.now() + FAULTY_MS)
        self.end_faults()
        world.run_until(world.now() + BOUND_MS)

    def pause_briefly(self):
        self.call("POST", "/v1/pause")
        self.wait()
        self.call("POST", "/v1/resume")

    def _subscribe(self, name, **fields):
        body = {"url": f"https://{name}.test/{name}", "topics": ["shipments"], **fields}
        return self.world.api("PUT", f"/v1/subscribers/{name}", body).ok()

    def _publish(self, version):
        request = {"topic": "shipments", "key": "K", "version": version, "data": version}
        request["type"] = self.random.choice(TYPES)
        if self.random.random() < 0.3:
            request["deliver_at"] = rfc3339(self.world.now() + self.random.randint(SECOND, 4 * MINUTE))
        call = self.call("POST", "/v1/events", request)
        self.runs[call.answer["id"]] = Published(request, call)

    def _operate(self):
        random = self.random
        for action in random.sample(["cancel", "redrive", "replay"], random.randint(1, 3)):
            if action == "cancel":
                self._start("cancel", type="bad")
            elif action == "redrive":
                self._start("redrive", **random.choice([{}, {"type": "good"}, {"subscriber": "a"}]))
            else:
                body = {"url": "https://new.test/new", "topics": ["shipments"]}
                self.call("PUT", "/v1/subscribers/new", body)
                replays = [lambda: self._start("replay", subscriber="new", type="good") for _ in range(2)]
                self.at_once(*replays[: random.randint(1, 2)])
                # What has failed, which a redrive takes too.
                self._start("replay", subscriber="d", type="good")
            self.wait()

    def _start(self, action, **fields):
        request = {"action": action, "since": rfc3339(self.began), **fields}
        headers = {"idempotency-key": str(self.random.random())}
        started = Started(request, self.call("POST", "/v1/jobs", request, headers=headers))
        if started.call.status == 409:  # a 410 has disabled its subscriber
            return
        self.jobs.append(started)
        if self.random.random() < 0.2:
            self.world.sleep(self.random.randint(0, 10 * SECOND))
            started.cancelled_by = self.call("POST", f"/v1/jobs/{started.call.answer['id']}/cancel")


def check_jobs(scenario):
    world, reached = scenario.world, Counter()
    require(world.idle, "P1: work is left after the bound", world.next_wake_at())
    require(not world.observed.overran, "P7: an invocation ran into its timeout")
    require(not world.ledger.system.switch().cancelling, "P14: a job's filter outlasted it")
    ended = {one["id"]: one for one in world.listed("/v1/jobs")}
    require(
        set(ended) == {one.call.answer["id"] for one in scenario.jobs}, "P14: one request, two jobs", ended
    )
    for job in ended.values():
        require(job["state"] != "running" and job["count"] == job["done"], "P14: a job never ended", job)
        reached[f"a job to {job['action']}: {job['state']}"] += job["count"] > 0
    runs = {run_id: world.run(run_id) for run_id in scenario.runs}
    for run in runs.values():
        require(run["state"] == "finished", "P1: a run never finished", run)
    by_action = grouped(scenario.jobs, lambda one: one.request["action"])
    _check_cancel(scenario, by_action["cancel"], ended, runs)
    copies = [one for one in world.listed("/v1/runs") if one["copy_of"]]
    _check_redrive(scenario, by_action["redrive"], runs, copies)
    _check_replays(scenario, by_action["replay"], ended, runs, copies)
    _check_not_sent_after_a_copy(scenario, copies)
    return reached


def _has_stalled(scenario):
    """A worker that has stalled outlives its lease, as none can in Lambda."""
    return scenario.world.observed.faults["stall"] > 0


def _has_lagged(scenario):
    """A list that lags can lack a run whose state has just changed. A cancel must stop it all the same."""
    return scenario.world.observed.faults["index lag"] > 0


def _had_failed(scenario, run_id):
    """Whether a redrive may have reopened it."""
    records = (one for stored in scenario.world.observed.records.values() for one in stored)
    has_redrive = any(one.request["action"] == "redrive" for one in scenario.jobs)
    return has_redrive and any(one.source == run_id and one.kind == "failed" for one in records)


def _check_cancel(scenario, started, ended, runs):
    cancelled = [run for run in runs.values() if run["cancelled"]]
    until = instant(started[0].call.answer["until"]) if started else 0
    for run in cancelled:
        is_taken = run["type"] == "bad" and instant(run["created_at"]) < until
        require(is_taken, "P14: cancelled, though it does not match", run)
    for one in (one for one in started if not one.cancelled_by):
        count = ended[one.call.answer["id"]]["count"]
        # A publish that had begun may be stored after the sweep has passed, and still be stopped.
        # So may a run that had nothing pending then, if a redrive reopens it.
        known = [
            run
            for run in cancelled
            if scenario.runs[run["id"]].call.ended < one.call.began and not _had_failed(scenario, run["id"])
        ]
        fewest = 0 if _has_lagged(scenario) else len(known)
        require(fewest <= count <= len(cancelled), "P14: a cancel's count is wrong", count, cancelled)
        bad = {
            sent.request["version"]
            for sent in scenario.runs.values()
            if sent.request["type"] == "bad" and sent.call.ended < one.call.began
        }
        # A run with nothing pending is not cancelled, so a later redrive may send it.
        redriven = any(other.request["action"] == "redrive" for other in scenario.jobs)
        bad &= {run["version"] for run in cancelled} if redriven else bad
        for attempt in (attempt for attempt in scenario.receivers.tries if attempt.body["version"] in bad):
            is_late = attempt.at > one.call.ended + STOPS_WITHIN_MS
            require(not is_late or _has_stalled(scenario), "P14: sent after a job was to cancel it", attempt)


def _check_redrive(scenario, started, runs, copies):
    copied = {(one["copy_of"], one["addressee"]) for one in copies}
    for run_id, run in runs.items():
        for name in "abcd":
            delivery = scenario.world.api("GET", f"/v1/runs/{run_id}/deliveries/{name}").ok()
            history = delivery["history"]
            reopened = sum(entry["kind"] == "reopened" for entry in history)
            taking = [
                one
                for one in started
                if one.request.get("type", run["type"]) == run["type"]
                and one.request.get("subscriber", name) == name
            ]
            is_replaced = delivery["reason"] == "superseded"
            require(not is_replaced or (run_id, name) in copied, "P14: gave way to no copy", run_id, name)
            require(reopened <= len(taking), "P14: redriven twice, or by no job", run_id, name, history)
            for one in (one for one in taking if not one.cancelled_by and not run["cancelled"]):
                had_failed = any(
                    stored.kind == "failed" and stored.at < one.call.began
                    for records in scenario.world.observed.records.values()
                    for stored in records
                    if (stored.source, stored.subscriber) == (run_id, name)
                )
                is_excused = delivery["state"] == "accepted" or delivery["subscriber_status"] == "disabled"
                is_excused |= (run_id, name) in copied
                require(
                    reopened or is_excused or not had_failed or _has_lagged(scenario),
                    "P14: not redriven",
                    run_id,
                    name,
                    history,
                )


def _check_replays(scenario, started, ended, runs, copies):
    tries = grouped(
        (one for one in scenario.receivers.tries if one.subscriber == "new"), lambda a: a.body["version"]
    )
    counted = sum(ended[one.call.answer["id"]]["count"] for one in started)
    require(counted == len(copies), "P14: a replay's count is wrong", counted, copies)
    for run_id, run in runs.items():
        ids = {one.webhook_id for one in tries[run["version"]]}
        own = scenario.world.api("GET", f"/v1/runs/{run_id}/deliveries/new")
        has_failed = own.status == 200 and own.json["state"] != "accepted"
        made = [one for one in copies if one["copy_of"] == run_id]
        has_failed |= any(one["counts"]["failed"] for one in made if one["addressee"] == "new")
        is_once = len(ids) <= 1 or has_failed
        require(is_once, "P14: replayed, though it was sent already", run, ids)
        require(not made or run["type"] == "good", "P14: replayed, though it does not match", run)
        sent = scenario.runs[run_id]
        is_owed = run["type"] == "good" and any(
            not one.cancelled_by and max(sent.call.ended, instant(run["due_at"])) < one.call.began
            for one in started
            if one.request["subscriber"] == "new"
        )
        require(ids or not is_owed or _has_lagged(scenario), "P14: not replayed", run)


def _check_not_sent_after_a_copy(scenario, copies):
    world = scenario.world
    records = [one for stored in world.observed.records.values() for one in stored if one.kind == "accepted"]
    accepted_at = {one.source: one.at for one in records}
    for copy in (one for one in copies if one["id"] in accepted_at):
        first = world.api("GET", f"/v1/runs/{copy['copy_of']}/deliveries/{copy['addressee']}")
        for attempt in scenario.receivers.tries:
            is_first = first.status == 200 and attempt.webhook_id == first.json["webhook_id"]
            is_late = is_first and attempt.at > accepted_at[copy["id"]] + SECOND
            require(not is_late or _has_stalled(scenario), "P14: sent after its copy was accepted", attempt)
