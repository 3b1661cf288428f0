"""What applications, operators and subscribers do during one seed."""

import functools
from collections import Counter, defaultdict
from random import Random

from hookledger.handlers.api.app import ROUTES
from hookledger.handlers.api.routing import match
from hookledger.model.times import DAY, HOUR, MINUTE, SECOND, rfc3339
from tests.kit.receivers import HANGS, REFUSED, RESET, STALE, Answer, Receivers
from tests.kit.world import event
from tests.simulation.notes import Call, Sent, Try, is_redrivable
from tests.simulation.platform import Platform
from tests.simulation.reminder_calls import ReminderCalls, act_after_one_batch
from tests.simulation.subscriber_calls import SubscriberCalls

FAULTY_MS = 8 * MINUTE
# Once faults stop: the longest grace, the furthest reminder, and the retries and lanes behind them.
BOUND_MS = 5 * HOUR
SLOW = [Answer(takes_ms=4 * SECOND), Answer(takes_ms=12 * SECOND), Answer(500, takes_ms=8 * SECOND)]
MOODS = [
    [Answer()],
    [Answer(), Answer(takes_ms=4 * SECOND), Answer(takes_ms=12 * SECOND)],
    [Answer(), Answer(500), Answer(429, retry_after="20"), REFUSED, RESET, HANGS],
    [Answer(), Answer(500), Answer(400), Answer(400), REFUSED],
    [Answer(), Answer(), Answer(410), Answer(503)],
]


class Moody(Receivers):
    def __init__(self, world, random, moods):
        super().__init__(world)
        self.random, self.tries = random, []
        self.moods = defaultdict(lambda: random.choice(moods))

    def wait(self, span_ms):
        self.world.running.waits.append((self.world.now(), self.world.now() + span_ms))
        super().wait(span_ms)

    def answer(self, subscriber, request):
        if not request.at_most_once and self.random.random() < 0.05:
            return STALE
        answer, running = self.random.choice(self.moods[subscriber]), self.world.running
        self.tries.append(
            Try(
                at=self.world.now(),
                invoked_at=running.began,
                url=request.url,
                subscriber=subscriber,
                headers=request.headers,
                raw=request.body,
                answer=answer,
                waits=list(running.waits),
            )
        )
        return answer


def route_of(method, path):
    """The route that serves a request, as `POST /v1/runs/<id>/cancel`."""
    route, _ = match(ROUTES, path)[method]
    return f"{method} {route.path}"


class Scenario:
    def __init__(self, seed):
        self.random = random = Random(f"scenario {seed}")
        # One worker then has a line of slow receivers, so that changes come while it is sending.
        self.congested = congested = random.random() < 0.15
        self.world = Platform(
            seed,
            chunk_size=5 if congested else random.randint(1, 3),
            lanes=random.randint(1, 2),
            in_flight=1 if congested else random.choice([1, 2, 256]),
            retry_schedule=random.choice([[], [5], [5, 40]]),
            horizon_seconds=random.choice([30, 3600]),
            retention_days=1,
        )
        self.world.receivers = self.receivers = Moody(self.world, random, [SLOW] if congested else MOODS)
        self.subscribers = list("abcde"[: random.randint(2, 5)])
        self.lives, self.runs, self.reminders = defaultdict(list), {}, defaultdict(list)
        self.redrives = []  # (call, states, what it can reach, whom), of every kind
        self.pauses, self.resumes = [], []
        self.read_back = []  # (what a reminder's PUT had, what a later GET gave)
        self.routes = Counter()  # those that were called with success
        self.outage_ms = random.choice([0] * 8 + [2 * HOUR, DAY + HOUR, 8 * DAY + HOUR])

    def play(self):
        world, random = self.world, self.random
        chances, world.chances = world.chances, {}
        for name in self.subscribers:
            world.spawn(SubscriberCalls(self, name).create)
        world.run_until(world.now() + 10 * SECOND)
        world.chances = chances
        actors = [functools.partial(self._run, version) for version in range(random.randint(1, 2))]
        if self.congested:
            actors.append(functools.partial(act_after_one_batch, self, ["r", "s"]))
        else:
            actors += [ReminderCalls(self, name).act for name in ["r", "s"][: random.randint(0, 2)]]
        actors += [SubscriberCalls(self, name).act for name in random.sample(self.subscribers, 2)]
        for actor in actors:
            world.spawn(
                actor, random.choice([0, 0, random.randint(0, 5 * SECOND), random.randint(0, MINUTE)])
            )
        world.run_until(world.now() + FAULTY_MS)
        if self.outage_ms:
            world.frozen = True
            world.run_until(world.now() + self.outage_ms)
            world.frozen = False
        world.expire()
        world.chances = {}
        world.run_until(world.now() + BOUND_MS)

    def call(self, method, path, body=None, *, headers=None, refusable=False):
        world, began = self.world, self.world.now()
        tries = 0
        while True:
            tries, response = tries + 1, None
            with world.invocation(MINUTE):
                response = world.api(method, path, body, headers=headers)
            if response:
                status, answer = response.status, response.json
                if status == 200 and path.endswith("/batch"):
                    answer = max(answer["items"], key=lambda result: result["status"])
                    status = answer["status"]
                if status not in (429, 503):
                    assert status < 300 or status in (404, 409, 412) or (refusable and status == 422), answer
                    self.routes[route_of(method, path)] += status < 300
                    return Call(began, world.now(), status, answer, tries)
            world.sleep(self.random.randint(0, 2 * SECOND))

    def put(self, kind, name, body, refusable=False):
        """By itself, or as a batch of one."""
        if self.random.random() < 0.7:
            return self.call("PUT", f"/v1/{kind}/{name}", body, refusable=refusable)
        return self.call("POST", f"/v1/{kind}/batch", {kind: [body | {"id": name}]}, refusable=refusable)

    def at_once(self, *functions):
        """Runs them side by side, and gives their results."""
        results = {}
        for function in functions:
            self.world.spawn(lambda f=function: results.update({f: f()}), self.random.randint(0, 100))
        while len(results) < len(functions):
            self.world.sleep(SECOND)
        return [results[function] for function in functions]

    def wait(self):
        """Often short, so that a call lands while a worker is at it."""
        self.world.sleep(
            self.random.randint(0, self.random.choice([SECOND, 3 * SECOND, 20 * SECOND, 2 * MINUTE]))
        )

    def terms(self, ahead):
        due_at = self.world.now() + self.random.choice(ahead)
        expires_at = due_at + self.random.randint(1, 3 * MINUTE) if self.random.random() < 0.2 else None
        guarantee = self.random.choice(["at_least_once", "at_most_once"])
        return due_at, expires_at, {"guarantee": guarantee, "expires_at": expires_at and rfc3339(expires_at)}

    def states(self):
        return self.random.choice([["failed"], ["failed", "skipped"], ["failed", "skipped", "unknown"]])

    def redrivable(self, run_id, states, subscribers):
        found = {}
        for name in subscribers:
            seen = self.call("GET", f"/v1/runs/{run_id}/deliveries/{name}")
            if seen.status == 200 and is_redrivable(seen.answer, states):
                found[name] = seen.answer
        return found

    def _run(self, version):
        random = self.random
        due_at, expires_at, terms = self.terms([0, 0, 0, 40 * SECOND])
        percent = random.choice([100] * 5 + [40])
        request = event(
            version=version,
            data=version,
            deliver_at=rfc3339(due_at),
            supersede=random.random() < 0.4,
            **terms,
        )
        call = self.call(
            "POST", "/v1/events", request | ({"cohort": {"percent": percent}} if percent < 100 else {})
        )
        run_id = call.answer["id"]
        sent = self.runs[run_id] = Sent(request, due_at, expires_at, call, percent=percent)
        for _ in range(random.randint(0, 3)):
            self.wait()
            act = random.choice(["redrive"] * 5 + ["cancel", "widen", "widen", "pause"])
            if act == "cancel":
                sent.ended_by = self.call("POST", f"/v1/runs/{run_id}/cancel")
                return
            if act == "widen":
                if self.call("PUT", f"/v1/runs/{run_id}/cohort", {"percent": 100}).status == 200:
                    sent.percent = 100
            elif act == "pause":
                self.pauses.append(self.call("POST", "/v1/pause"))
                self.wait()
                self.resumes.append(self.call("POST", "/v1/resume"))
            else:
                states, named = self.states(), random.choice([None, random.sample(self.subscribers, 1)])
                for _ in range(4):  # an operator mostly redrives when something has failed
                    if owed := self.redrivable(run_id, states, named or random.sample(self.subscribers, 2)):
                        break
                    self.wait()
                call = self.call(
                    "POST", f"/v1/runs/{run_id}/redrive", {"states": states, "subscribers": named}
                )
                self.redrives.append((call, states, sent, named))
                sent.redrives.append((call, states, owed if call.status == 200 else {}))
