"""A subscriber's list of attempts."""

from hookledger.model.times import HOUR
from tests.kit.receivers import Answer


def test_the_attempt_log_has_runs_and_reminders_newest_first(world):
    world.subscribe("a")
    world.receivers.script("a", Answer(503, takes_ms=70), 200)
    run = world.send()
    world.advance(HOUR)
    since = world.in_(0)
    world.remind("r", 0)
    world.drain()
    log = world.listed("/v1/subscribers/a/attempts", limit=1)
    assert [(one["run"], one["reminder"], one["status"], one["duration_ms"]) for one in log] == [
        (None, "r", 200, 20),
        (run, None, 200, 20),
        (run, None, 503, 70),
    ]
    assert [one["key"] for one in log] == [None, "SHP-1", "SHP-1"]
    assert [one["webhook_id"] for one in reversed(log)] == [post.webhook_id for post in world.receivers.posts]
    assert world.listed("/v1/subscribers/a/attempts", since=since, limit=1) == log[:1]
