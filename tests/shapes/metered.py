"""Healthy traffic of realistic sizes, and all that it uses."""

import base64
import contextlib
import copy
import functools
import uuid
from collections import Counter
from random import Random

import msgspec

from hookledger.model.times import HOUR, MINUTE, SECOND
from tests.kit.receivers import Answer, _Session
from tests.kit.world import event
from tests.shapes.bill import Bill
from tests.shapes.platform import SteadyPlatform
from tests.shapes.receivers import RuledReceivers

DATA_BYTES = 500
EXCERPT = '{"ok":true}'
REPLY_MS = 50, 150


class _SessionWithExcerpts(_Session):
    def collect(self, count, timeout_ms):
        replies = super().collect(count, timeout_ms)
        return [msgspec.structs.replace(one, excerpt=EXCERPT) if one.status else one for one in replies]


class _ReceiversWithExcerpts(RuledReceivers):
    def session(self):
        return contextlib.nullcontext(_SessionWithExcerpts(self))


class MeteredPlatform(SteadyPlatform):
    """Ids, data and reply times are random, so that an engine which compresses gains no more than in life."""

    def __init__(self, **settings):
        super().__init__(**settings)
        self._traffic, self._replies = Random("traffic"), Random("replies")
        self.receivers = _ReceiversWithExcerpts(self)
        self.receivers.rule = lambda subscriber, name: self.reply(200)
        self._api_ms = 0

    def reply(self, status):
        return Answer(status, self._replies.randint(*REPLY_MS))

    def new_ids(self, count):
        return [str(uuid.UUID(int=self._traffic.getrandbits(128), version=4)) for _ in range(count)]

    def new_subscribers(self, count, **fields):
        ids = self.new_ids(count)
        self.subscribe(*ids, **fields)
        return ids

    def new_data(self):
        text = base64.b64encode(self._traffic.randbytes(DATA_BYTES)).decode()
        return {"note": text[: DATA_BYTES - len('{"note":""}')]}

    def new_event(self, key=None, **fields):
        return event(key=key or self.new_ids(1)[0], data=self.new_data(), **fields)

    def api(self, *arguments, **options):
        began = self.time
        response = super().api(*arguments, **options)
        self._api_ms += self.time - began
        return response

    def warm_up(self):
        """Ticks, as a deployment does all the time, and lets the work that a tick starts come to its end."""
        for _ in range(2):
            self.advance(MINUTE)
            self.tick()
        self.advance(5 * SECOND)

    def publish_all(self, events, *, gap_ms, batch=None):
        """Makes a request every `gap_ms`, and waits for the last. Gives the ids of the runs."""
        runs = []

        def one(body):
            runs.append(self.api("POST", "/v1/events", body).ok()["id"])

        def many(bodies):
            response = self.api("POST", "/v1/events/batch", {"events": bodies})
            results = response.ok()["items"]
            assert [(result["status"], result["error"]) for result in results] == [(202, None)] * len(bodies)
            runs.extend(result["id"] for result in results)

        for number, start in enumerate(range(0, len(events), batch or 1)):
            request = (many, events[start : start + batch]) if batch else (one, events[start])
            self.spawn(functools.partial(*request), number * gap_ms)
        self.wait_for(lambda: len(runs) == len(events), most_ms=HOUR, step_ms=SECOND)
        return runs

    def measure(self, events, audience, *, gap_ms=20, batch=None, wait_ms=HOUR):
        """Publishes the events. `audience(event)` gives the subscribers who should get one.

        A tick with nothing to wake is not run, so its fixed cost is left out. Any other is counted in full.
        """
        self.warm_up()
        self.usage.reset()
        self.receivers.posts.clear()
        self._api_ms, held = 0, self.memory.storage.billed_bytes()
        runs = self.publish_all(events, gap_ms=gap_ms, batch=batch)
        self.advance(wait_ms)  # so that work which was put off is counted too
        usage, api_ms, added = copy.deepcopy(self.usage), self._api_ms, self.memory.storage.billed_bytes()
        added.subtract(held)
        owed = Counter((one, body["key"], body["version"]) for body in events for one in audience(body))
        return Bill(
            events=len(events),
            deliveries=owed.total(),
            usage=usage,
            api_ms=api_ms,
            added_bytes=added,
            faults=self.faults(owed, runs),
        )

    def faults(self, owed, runs):
        """Nothing, if each webhook that was owed arrived once, and the API tells the same."""
        bodies = ((post.subscriber, post.body) for post in self.receivers.posts)
        got = Counter((subscriber, body["key"], body["version"]) for subscriber, body in bodies)
        views = [self.run(run) for run in runs]
        counts = {
            "did not arrive": (owed - got).total(),
            "arrived that were not owed": (got - owed).total(),
            "runs did not finish": sum(view["state"] != "finished" for view in views),
            "acceptances are miscounted": abs(owed.total() - sum(v["counts"]["accepted"] for v in views)),
        }
        return "".join(f"; {count:,} {fault}" for fault, count in counts.items() if count)
