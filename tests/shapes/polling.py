"""How fast one subscriber can poll, and what polling costs."""

import functools
import json

from hookledger.model.times import HOUR, MINUTE, SECOND
from tests.kit.polling import POLL, ack, poll, poller
from tests.shapes.metered import MeteredPlatform
from tests.shapes.rows import Measure, Row, duration, figure

ROUND_TRIP_MS, IDLE_MS = 20, 200  # the poller's, for each call and after an empty poll
RATE = 500


class Poller:
    """One program, which acknowledges each page before it asks for the next."""

    def __init__(self, world, limit, count):
        self.world, self.limit, self.count = world, limit, count
        self.accepted_at, self.bodies = [], []

    def _call(self, route, body):
        while True:
            self.world.sleep(ROUND_TRIP_MS)
            answer = self.world.api("POST", f"/v1/subscribers/p/{route}", body)
            if answer.status not in (429, 503):
                return answer.ok()

    def run(self):
        while len(self.bodies) < self.count:
            if not (offers := self._call("poll", {"limit": self.limit})["items"]):
                self.world.sleep(IDLE_MS)
                continue
            self._call("ack", {"webhook_ids": [one["webhook_id"] for one in offers]})
            self.accepted_at += [self.world.time] * len(offers)
            self.bodies += [json.loads(one["body"]) for one in offers]

    def finish(self):
        self.world.wait_for(lambda: len(self.bodies) >= self.count, most_ms=HOUR, step_ms=SECOND)

    def wrong(self):
        """How many came twice, never, or out of order."""
        latest, wrong = {}, abs(self.count - len(self.bodies))
        for body in self.bodies:
            wrong += body["version"] != latest.get(body["key"], 0) + 1
            latest[body["key"]] = body["version"]
        return wrong


def _events(world, count, keys):
    ids = world.new_ids(keys)
    return [world.new_event(ids[number % keys], version=number // keys + 1) for number in range(count)]


def _throttled(**fields):
    world = MeteredPlatform()
    poller(world, **fields)
    world.warm_up()
    world.throttle()
    return world


def stream(rate, limit, seconds=60, *, ordered=False):
    world, count = _throttled(ordered=ordered), rate * seconds
    events, program, began = (
        _events(world, count, 1000 if ordered else count),
        Poller(world, limit, count),
        world.time,
    )
    world.spawn(program.run)
    for number, one in enumerate(events):
        world.spawn(functools.partial(world.send, **one), number * SECOND // rate)
    program.finish()
    behind_ms = program.accepted_at[-1] - began - seconds * SECOND
    yield Row(
        f"Polling {limit} at a time, while {rate} events a second are published for {seconds} s"
        + ", `ordered` over 1,000 keys" * ordered,
        "it keeps up",
        f"the last was acknowledged {duration(behind_ms)} after it was published; {program.wrong()} wrong",
        behind_ms < 3 * SECOND and not program.wrong(),
    )


def backlog(limit, count=30_000):
    world = _throttled()
    world.publish_all(_events(world, count, count), gap_ms=SECOND, batch=500)
    world.advance(5 * MINUTE)
    program, began = Poller(world, limit, count), world.time
    world.spawn(program.run)
    program.finish()
    rate = count * SECOND / (program.accepted_at[-1] - began)
    yield Row(
        f"Polling {limit} at a time, with {count:,} waiting",
        f"{RATE} a second",
        f"{rate:,.0f} a second; {program.wrong()} wrong",
        rate >= RATE and not program.wrong(),
    )


def empty():
    world = MeteredPlatform()
    poller(world)
    world.publish_all(_events(world, 1000, 1000), gap_ms=SECOND, batch=500)
    world.advance(MINUTE)

    def units():
        world.usage.reset()
        assert poll(world) == []
        return world.usage.read_units + world.usage.write_units

    offers = poll(world, limit=500), poll(world, limit=500)
    while_on_offer = units()
    for page in offers:
        ack(world, page)
    yield Measure(
        "An empty poll",
        "at most 3 read units",
        f"{figure(drained := units())}; {figure(while_on_offer)} while 1,000 are unacknowledged",
        max(drained, while_on_offer) <= 3,
    )


def _units(world, deliveries):
    usage = world.usage
    return f"{usage.write_units / deliveries:.1f} write and {usage.read_units / deliveries:.1f} read units"


def one_subscriber(count=5000):
    world = MeteredPlatform()
    poller(world)
    world.warm_up()
    world.usage.reset()
    program = Poller(world, 100, count)
    world.spawn(program.run)
    world.publish_all(_events(world, count, count), gap_ms=5)
    program.finish()
    world.advance(2 * HOUR)
    yield Measure(
        "A polled delivery, with its publish, for one subscriber", "none", _units(world, count), None
    )


def many_subscribers(count=10_000):
    world = MeteredPlatform()
    ids = world.new_ids(count)
    world.subscribe(*ids, url=None, destination=POLL)
    world.warm_up()
    world.usage.reset()
    (run,) = world.publish_all([world.new_event()], gap_ms=0)
    world.advance(30 * SECOND)
    for number, name in enumerate(ids):
        world.spawn(lambda name=name: ack(world, poll(world, name), name), 2 * number)
    world.advance(2 * HOUR)
    units = _units(world, count)
    assert world.tally(run) == ("finished", {"accepted": count})
    yield Measure(f"The same in one run for {count:,} subscribers, which each poll once", "none", units, None)
