"""What statistics say, and what they should say, going by the subscribers' lists of attempts."""

from collections import Counter, defaultdict
from datetime import datetime


def stats(world, **query):
    return world.api("GET", "/v1/stats", **query).ok()


def worst(world, **query):
    items = world.api("GET", "/v1/stats/worst", **query).ok()["items"]
    return [(one["subscriber"] or one["tenant"], one["failed_attempts"]) for one in items]


def counts(figures):
    return {name: figures[name] for name in ("attempts", "accepted", "failed", "reasons")}


def counted(world, step="minute", **query):
    """By the start of each step that has an attempt."""
    items = stats(world, step=step, **query)["items"]
    return {datetime.fromisoformat(one["at"]): counts(one) for one in items if one["attempts"]}


def logged(world, subscribers, step="minute"):
    """The same, from these subscribers' lists."""
    finer = ("microsecond", "second", "minute", "hour")[: 2 + ("minute", "hour", "day").index(step)]
    by_step = defaultdict(list)
    for subscriber in subscribers:
        for one in world.listed(f"/v1/subscribers/{subscriber}/attempts"):
            by_step[datetime.fromisoformat(one["at"]).replace(**dict.fromkeys(finer, 0))].append(one)
    return {
        at: {
            "attempts": len(attempts),
            "accepted": sum(one["kind"] == "accepted" for one in attempts),
            "failed": sum(one["kind"] == "failed" for one in attempts),
            "reasons": dict(Counter(one["reason"] for one in attempts if one["kind"] != "accepted")),
        }
        for at, attempts in by_step.items()
    }
