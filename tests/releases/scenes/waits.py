"""Deliveries that wait for an outage, a catch-up, a `Retry-After`, a rate limit, a host or a slot."""

from unittest import mock

from hookledger.engine.scheduling import scan
from hookledger.model.times import HOUR, MINUTE, SECOND
from tests.kit.receivers import REFUSED, Answer
from tests.kit.world import is_send

SETTINGS = {"chunk_size": 10, "lanes": 1}


def owe(world, name, count=2):
    """Events, a reminder and an occurrence for the one subscriber, whose topic has its name."""
    for number in range(count):
        world.emit(name, key=f"{name} {number}")
    world.remind(name, 0, subscriber=name)
    world.remind(f"{name} series", 0, subscriber=name, repeat={"unit": "hour", "every": 12, "count": 2})
    world.drain()


def go_down(world, name):
    world.add(name, name, answers=[REFUSED])
    world.emit(name, key="finds the outage")
    world.advance(2 * MINUTE)
    owe(world, name)


def work_until(world, kind):
    """Stops with a message of this kind as the next. Time passes, but the cron does not tick."""
    while (first := min(world.queue, key=lambda one: one.at)).message.kind != kind:
        world.time = max(world.time, first.at)
        world.step()
    world.time = max(world.time, first.at)


def catch_ups(world):
    for name, steps in [("caught-up", 12), ("catching-up", 2), ("woken", 1), ("recovered", 0)]:
        with world.alone():
            go_down(world, name)
            world.receivers.script(name, 200)
            work_until(world, "redrive")
            for _ in range(steps):
                world.step()
    for name, change in [("new-url", {"url": "https://new.test/new-url"}), ("enabled", {"status": "active"})]:
        with world.alone():
            go_down(world, name)
            if name == "enabled":
                world.call("POST", "/subscribers/enabled/disable")
            world.call("PUT", f"/subscribers/{name}", change)
    with world.alone():
        go_down(world, "sent-now")
        world.other_paths.append(f"/v1/redrives/{world.call('POST', '/subscribers/sent-now/redrive')['id']}")
        world.step()


def outages(world):
    with world.alone():
        go_down(world, "long-outage")
        world.advance(10 * MINUTE)
        world.emit("long-outage", key="late in the outage")
        world.emit("long-outage", key="at most once", guarantee="at_most_once")
        world.drain()
    with world.alone():
        go_down(world, "outage")


def retry_after(world):
    with world.alone():
        world.add("retry-after", "retry-after", answers=[Answer(429, retry_after="7200")])
        world.emit("retry-after", key="is told to wait")
        world.drain()
        owe(world, "retry-after")
        world.emit("retry-after", key="expires first", expires_at=world.in_(HOUR))
        world.drain()


def rate_limits(world):
    with world.alone():
        world.add("rate-limit", "rate-limit", rate_limit=0.005)
        owe(world, "rate-limit", count=3)
    with world.alone():
        world.add("new-limit", "new-limit", rate_limit=0.005)
        owe(world, "new-limit")
        world.call("PUT", "/subscribers/new-limit", {"rate_limit": 1})


def throttling_host(world):
    names = [f"shares-{number}" for number in range(6)]
    with world.alone():
        world.add("host", *names[:2], host="busy.test")
        world.add("host", *names[2:], host="busy.test", answers=[Answer(429, takes_ms=40)])
        world.emit("host")
        world.step()


def slots_of_a_run(world):
    """Two chunks retry at one host. The worker that has the only slot dies, and the other gets none."""
    names = [f"slow-{number:02d}" for number in range(20)]
    with world.alone():
        world.add("slots", *names, host="slow.test", answers=[500])
        world.emit("slots")
        world.drain()
        world.sleep(10 * SECOND)
        with world.before_effect(1, world.die, is_send):
            world.drain()


def slots_of_a_subscriber(world):
    world.add("crowded", "crowded")
    with world.alone():
        for batch in ("has the slot", "gets none"):
            fields = {"due_at": world.in_(0), "type": "t", "data": {}, "subscriber": "crowded"}
            reminders = [{"id": f"{batch} {number}", **fields} for number in range(10)]
            world.call("POST", "/reminders/batch", {"reminders": reminders})
        with world.before_effect(1, world.die, is_send):
            world.drain()


def watch_and_scan(world):
    """A tick leaves an echo and watches in flight. With pages of one item, it also leaves scans' cursors."""
    with mock.patch.object(scan, "PAGE_ITEMS", 1):
        world.backstop()


def play(world):
    world.cron = False
    for step in (
        catch_ups,
        outages,
        retry_after,
        rate_limits,
        throttling_host,
        slots_of_a_run,
        slots_of_a_subscriber,
        watch_and_scan,
    ):
        step(world)
