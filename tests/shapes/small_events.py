"""How soon a small event is sent, and how soon a batch of them is answered."""

import functools

from hookledger.model.times import HOUR, MINUTE, SECOND
from tests.kit.tenants import key, tenant
from tests.shapes.metered import MeteredPlatform
from tests.shapes.rows import Measure, duration, figure

SLOW_LEDGER_MS = 20


class TimedPlatform(MeteredPlatform):
    def __init__(self):
        super().__init__()
        self.calls_at, self.messages_for_work = [], 0

    def publish(self, message, delay_seconds):
        self.messages_for_work += message.kind not in ("watch", "echo")
        super().publish(message, delay_seconds)

    def dynamodb(self, operation, request):
        self.calls_at.append(self.time)
        return super().dynamodb(operation, request)


def until_post(owner=None):
    """The time from the request to the POST, and the ledger calls in a row. Those side by side count once."""
    world, bearer = TimedPlatform(), {}
    if owner:
        tenant(world, owner)
        bearer = {"bearer": key(world, role="publish")}
    world.new_subscribers(1, tenant=owner)
    world.warm_up()
    world.calls_at, began = [], world.time
    world.spawn(lambda: world.api("POST", "/v1/events", world.new_event(tenant=owner), **bearer).ok())
    world.advance(MINUTE)
    (post,) = world.receivers.posts
    return post.at - began, len({at for at in world.calls_at if at < post.at})


def latency():
    took_ms, calls = until_post()
    yield Measure(
        "From the API's request to its POST",
        "0.15 s; 8 ledger calls in a row",
        f"{duration(took_ms)}; {calls}",
        took_ms <= 150 and calls <= 8,
    )
    took_ms, calls = until_post("acme")
    yield Measure(
        "The same for a tenant, with a stored key", "0.15 s", f"{duration(took_ms)}; {calls}", took_ms <= 150
    )


def scheduled_cost(ahead_ms, count=200):
    """Write units and messages for each, less those of the ticks and the watch, which are fixed."""
    world = TimedPlatform()
    audience = world.new_subscribers(1)
    events = [world.new_event(deliver_at=world.in_(ahead_ms + number * SECOND)) for number in range(count)]
    bill = world.measure(events, lambda _: audience, wait_ms=ahead_ms + HOUR)
    units = sum(
        n for (_, name), n in bill.usage.writes_by_partition.items() if not name.startswith("system#")
    )
    return units / count, world.messages_for_work / count, bill.faults


def scheduled():
    for name, ahead_ms in (("ten minutes", 10 * MINUTE), ("three hours", 3 * HOUR)):
        units, messages, faults = scheduled_cost(ahead_ms)
        yield Measure(
            f"Such an event that is scheduled {name} ahead",
            "16 write units and one message",
            f"{figure(units)} and {figure(messages)}{faults}",
            units <= 16 and messages <= 1 and not faults,
        )


BATCHES = {
    "for one subscriber": (1, lambda world, _: world.new_event()),
    "for ten subscribers": (10, lambda world, _: world.new_event()),
    "that nobody follows": (0, lambda world, _: world.new_event()),
    "for 50 tenants": (0, lambda world, number: world.new_event(tenant=f"t{number % 50}")),
    "that are versions of one key": (1, lambda world, number: world.new_event("K", version=number)),
    "that are five versions of each key": (1, lambda world, n: world.new_event(f"K{n // 5}", version=n % 5)),
    "for 20 subscribers": (20, lambda world, _: world.new_event()),
    "that are scheduled": (1, lambda world, n: world.new_event(deliver_at=world.in_(MINUTE + n * SECOND))),
}


def answer_ms(name, count=500, *, repeated=False):
    world, (subscribers, new_event), took = MeteredPlatform(), BATCHES[name], []
    world.new_subscribers(subscribers)
    for number in range(50 if "tenants" in name else 0):
        tenant(world, f"t{number}")
        world.new_subscribers(1, tenant=f"t{number}", event_types=["shipment.*"])
    world.warm_up()
    world.ledger_ms = SLOW_LEDGER_MS
    events = [new_event(world, number) for number in range(count)]

    def publish(status):
        began, results = world.time, world.api("POST", "/v1/events/batch", {"events": events}).ok()["items"]
        assert {one["status"] for one in results} == {status}
        took.append(world.time - began)

    for status in (202, 200) if repeated else (202,):
        world.spawn(functools.partial(publish, status))
        world.advance(30 * SECOND)
    return took[-1]


def batches():
    took = {name: answer_ms(name) for name in BATCHES} | {
        "that are repeats": answer_ms("for one subscriber", repeated=True)
    }
    for name, span_ms in took.items():
        yield Measure(
            f"Answering a batch of 500 events {name}, at {SLOW_LEDGER_MS} ms a ledger call",
            "2 s",
            duration(span_ms),
            span_ms <= 2 * SECOND,
        )
