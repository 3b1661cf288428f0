"""Erasures of each kind, one stopped at each of its tasks, and some in the middle of a task.

All that they are to remove says `erase-me`, and all that they are to leave says `keep-me`.
"""

from unittest import mock

from hookledger.engine.erasure import erasing, erasure_tasks
from hookledger.model.times import DAY, MINUTE
from tests.kit.receivers import Answer
from tests.releases.scenes.stage import is_ledger_write

SETTINGS = {}
GOES, STAYS = "erase-me", "keep-me"
# The task at which each is stopped. After a slash is a former subscriber's task, and + stands for a cursor.
FORMERS = ["formers", "formers/reminders+", "formers/records", "formers/packs", "formers/follows"]
STOPS = {
    "tenant": [
        *["", "stop+", "reminders", "reminders+", "wait", "stop_again", *FORMERS, "payloads", "payloads+"],
        *["scheduled_runs", "scheduled_runs+", "running_runs", "keys", "links", "tenant", "finished"],
    ],
    "subscriber": ["", "reminders+", "wait", *FORMERS, "finished"],
    "run": ["", "stop_again", "replies", "replies+", "copies", "finished"],
    "reminder": ["", "replies", "occurrences", "occurrences+", "finished"],
    "follows": ["", "follows", "finished"],
}


def quoting(word):
    return [Answer(excerpt=word)]


def add(world, topic, name, word, **fields):
    world.add(topic, name, host=f"{word}.test", answers=quoting(word), **fields)


def fill_subscriber(world, name, word, reminders, **fields):
    add(world, name, name, word, **fields)
    world.call("POST", f"/subscribers/{name}/follow", {"topic": "followed", "keys": [word]})
    for number in range(reminders):
        world.remind(f"{name} {number}", 5 * DAY, subscriber=name, data=word)
    world.remind(
        f"{name} series", 0, subscriber=name, data=word, repeat={"unit": "hour", "every": 99, "count": 2}
    )


def fill_tenant(world, name, word=GOES, subscribers=1, reminders=1):
    world.call("PUT", f"/tenants/{name}", {"name": word, "topics": [name]})
    fill_subscriber(world, name, word, reminders, tenant=name)
    for number in range(1, subscribers):
        add(world, name, f"{name}-{number}", word, tenant=name)
    world.emit(name, tenant=name, data=word)
    world.emit(name, version=2, tenant=name, data=word, deliver_at=world.in_(5 * DAY))
    world.call("POST", "/keys", {"name": "a key", "role": "read", "tenant": name})
    world.call("POST", f"/tenants/{name}/portal-link", {"expires_in_seconds": 86400})


def prepare(world, kind, name, stop):
    """Gives the path whose DELETE begins the erasure."""
    reminders = 4 if stop.endswith("reminders+") else 1
    if kind == "tenant":
        fill_tenant(world, name, GOES, 10 if stop in ("", "stop+") else 1, reminders)
        if stop == "scheduled_runs+":
            world.emit(name, version=3, tenant=name, data=GOES, deliver_at=world.in_(5 * DAY))
        return f"/tenants/{name}"
    if kind == "subscriber":
        fill_subscriber(world, name, GOES, reminders)
        world.call("PUT", f"/subscribers/{name}", {"topics": ["wide"]})
        return f"/subscribers/{name}"
    if kind == "follows":
        world.add("none", name)
        world.call("POST", f"/subscribers/{name}/follow", {"topic": "followed", "keys": [GOES]})
        return f"/subscribers/{name}"
    if kind == "run":
        run = world.emit("quoted", key=name, data=GOES)
        world.drain()
        world.call("POST", f"/runs/{run}/deliveries/quotes/resend")
        return f"/runs/{run}/body"
    world.remind(name, 0, subscriber="quotes", data=GOES)
    world.drain()
    repeat = {"unit": "hour", "every": 99}
    world.remind(name, -100 * 60 * MINUTE, subscriber="quotes", data=GOES, repeat=repeat, allow_past=True)
    return f"/reminders/{name}"


def place_of(progress):
    if progress.finished_at:
        return "finished"
    place = progress.former_place if progress.former else progress.place
    return ("formers/" if progress.former else "") + place.task + ("+" if place.cursor else "")


def work_until(world, stop):
    """Leaves the erasure's message in flight, and those of the work that it has cancelled."""
    while queued := next((one for one in world.queue if one.message.kind == "erasure"), None):
        if place_of(world.ledger.erasures.get(queued.message.ids[0]).progress) == stop:
            return
        world.queue.remove(queued)
        world.time = max(world.time, queued.at)
        world.work(queued.message)
    assert stop == "finished", stop


def play(world):
    world.facts |= {"erased": GOES, "kept": STAYS}
    world.add("quoted", "quotes", answers=quoting(GOES))
    fill_tenant(world, "bystander", STAYS)
    fill_tenant(world, "unmarked")
    planned = []
    for kind, stops in STOPS.items():
        for number, stop in enumerate(stops):
            planned.append((kind, stop, prepare(world, kind, f"{kind}-{number}", stop)))
    for number in range(3):
        add(world, "wide", f"packed-{number}", STAYS)
    world.advance(MINUTE)
    world.emit("wide", data=STAYS)
    world.advance(MINUTE)

    # Small pages, and one page for each worker, leave what large erasures and workers out of time leave.
    world.cron = False
    with mock.patch.object(erasing, "PAGES", 1), mock.patch.object(erasure_tasks, "PAGE_ITEMS", 4):
        for kind, stop, path in sorted(planned, key=lambda one: one[1] in ("", "stop+")):
            with world.alone():
                world.call(
                    "DELETE", path, **({"erase": "true"} if kind in ("subscriber", "reminder") else {})
                )
                work_until(world, stop)
        world.die_in("DELETE", "/tenants/unmarked", None, before=is_ledger_write("tenant#"))
