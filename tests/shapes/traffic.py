"""The calls to the API that shapes are made of."""

import functools

from hookledger.model import limits
from hookledger.model.times import rfc3339

DATA = {"status": "delivered", "pad": "x" * 800}


def publish_steadily(world, prefix, count, gap_ms, **fields):
    """Starts a flow of events, the first of them now. Gives the time at which each key is published."""
    published_at = {}
    for number in range(count):
        key = f"{prefix}{number}"
        world.spawn(functools.partial(world.send, key=key, **fields), number * gap_ms)
        published_at[key] = world.time + number * gap_ms
    return published_at


def store_reminders(world, due_times, subscribers):
    """One for each time, dealt out among the subscribers. Gives their ids."""
    reminders = [
        {
            "id": f"r{number}",
            "due_at": rfc3339(due_at),
            "type": "renewal.due",
            "data": {},
            "subscriber": subscribers[number % len(subscribers)],
        }
        for number, due_at in enumerate(due_times)
    ]
    for start in range(0, len(reminders), limits.BATCH_ITEMS):
        batch = {"reminders": reminders[start : start + limits.BATCH_ITEMS]}
        results = world.api("POST", "/v1/reminders/batch", batch).ok()["items"]
        assert [result["error"] for result in results if result["error"]] == []
    return [reminder["id"] for reminder in reminders]


def is_finished(world, run):
    return world.run(run)["state"] == "finished"


def has_pending_reminders(world):
    page = world.api("GET", "/v1/reminders", state="pending", limit=1).ok()
    return bool(page["items"] or page["next_cursor"])
