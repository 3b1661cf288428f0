"""What is done to one reminder during a seed."""

from dataclasses import replace

from hookledger.model.times import MINUTE, SECOND, rfc3339
from tests.simulation.notes import Call, Sent, is_redrivable

FAR_MS = 70 * MINUTE
AHEAD_MS = [0, 0, 2 * SECOND, 90 * SECOND, FAR_MS]


class ReminderCalls:
    def __init__(self, scenario, name):
        self.scenario, self.name, self.random = scenario, name, scenario.random
        self.path, self.versions = f"/v1/reminders/{name}", scenario.reminders[name]

    def act(self):
        if not self.versions:
            self.put()
        for _ in range(self.random.randint(0, 3)):
            self.scenario.wait()
            if self.versions[-1].ended_by:
                acts = [self.put, self.move, self.revive, self.revive, self.revive]
            else:
                acts = [
                    self.put,
                    self.move,
                    self.put_and_move,
                    self.cancel,
                    self.cancel,
                    self.cancel,
                    self.redrive,
                ]
            self.random.choice(acts)()

    def put(self):
        sent = self.new_content(AHEAD_MS)
        self.add(sent, self._put(sent.request))

    def move(self):
        last = self.versions[-1]
        due_at = self.scenario.world.now() + self.random.choice(AHEAD_MS)
        sent = _moved(last, due_at + (due_at == last.due_at))
        self.add(sent, self._move(sent.due_at))

    def put_and_move(self):
        """Whichever comes second, the content is the PUT's. Both are far off, so only the winner is sent."""
        sent = self.new_content([FAR_MS])
        moved = _moved(sent, sent.due_at + MINUTE)
        put, move = self.scenario.at_once(lambda: self._put(sent.request), lambda: self._move(moved.due_at))
        if not self.versions[-1].ended_by:  # by one of the two, which is the only one that knows too_late
            began, ended = min(put.began, move.began), max(put.ended, move.ended)
            self.versions[-1].ended_by = Call(began, ended, 200, {}, 1)
        stored = self.scenario.call("GET", self.path)
        self.scenario.read_back.append((sent.request, stored.answer))
        self.add(
            *((moved, move) if stored.answer["webhook_id"] == move.answer["webhook_id"] else (sent, put))
        )

    def revive(self):
        last = self.versions[-1]
        call = self._put(last.request)
        if call.answer["webhook_id"] != last.call.answer["webhook_id"]:
            self.add(Sent(last.request, last.due_at, last.expires_at, call), call)

    def cancel(self):
        self.versions[-1].ended_by = self.scenario.call("DELETE", self.path)

    def redrive(self):
        scenario, live = self.scenario, self.versions[-1]
        states, seen = scenario.states(), scenario.call("GET", self.path)
        call = scenario.call("POST", f"{self.path}/redrive", {"states": states})
        scenario.redrives.append((call, states, live, None))
        owed = call.status == 200 and seen.status == 200 and is_redrivable(seen.answer, states)
        live.redrives.append((call, states, {self.name: seen.answer} if owed else {}))

    def new_content(self, ahead_ms):
        due_at, expires_at, terms = self.scenario.terms(ahead_ms)
        number = len(self.versions)
        request = {
            "due_at": rfc3339(due_at),
            "type": f"t{number}",
            "data": number,
            "allow_past": True,
            **terms,
        }
        request["url"] = f"https://{self.name}{number % 2}.test/{self.name}"
        return Sent(request, due_at, expires_at, None)

    def _put(self, request):
        call = self.scenario.put("reminders", self.name, request)
        if "webhook_id" not in call.answer:  # a batch's result does not have it
            call.answer["webhook_id"] = self.scenario.call("GET", self.path).answer["webhook_id"]
        return call

    def _move(self, due_at):
        return self.scenario.call(
            "POST", f"{self.path}/move", {"due_at": rfc3339(due_at), "allow_past": True}
        )

    def add(self, sent, call):
        if self.versions and not self.versions[-1].ended_by:
            self.versions[-1].ended_by = call
        self.versions.append(replace(sent, call=call))


def act_after_one_batch(scenario, names):
    """The reminders then share a message, and so wait for each other in one worker."""
    callers = [ReminderCalls(scenario, name) for name in names]
    contents = [_moved(one.new_content([0]), scenario.world.now() + 2 * SECOND) for one in callers]
    items = [sent.request | {"id": name} for name, sent in zip(names, contents, strict=True)]
    call = scenario.call("POST", "/v1/reminders/batch", {"reminders": items})
    for caller, sent in zip(callers, contents, strict=True):
        caller.add(sent, replace(call, answer=scenario.call("GET", caller.path).answer))
        scenario.world.spawn(caller.act)


def put_together(scenario, subscriber, names, guarantee):
    """Reminders for one subscriber that are due in the same second, and so share a message."""
    due_at = scenario.world.now() + 2 * SECOND
    shared = {"due_at": rfc3339(due_at), "subscriber": subscriber, "guarantee": guarantee, "allow_past": True}
    requests = {name: shared | {"type": "renewal.due", "data": name} for name in names}
    items = [request | {"id": name} for name, request in requests.items()]
    call = scenario.call("POST", "/v1/reminders/batch", {"reminders": items})
    for name, request in requests.items():
        stored = scenario.call("GET", f"/v1/reminders/{name}").answer
        scenario.reminders[name].append(Sent(request, due_at, None, replace(call, answer=stored)))


def _moved(sent, due_at):
    expires_at = sent.expires_at and sent.expires_at - sent.due_at + due_at
    times = {"due_at": rfc3339(due_at), "expires_at": expires_at and rfc3339(expires_at)}
    return Sent(sent.request | times, due_at, expires_at, None)
