"""`health` and the notices tell of a receiver that mostly fails, and not of one stray failure or payload."""

import itertools

from hookledger.model.times import DAY, HOUR, MINUTE, SECOND
from tests.kit.calls import health
from tests.kit.receivers import Answer
from tests.shapes.receivers import OK
from tests.shapes.traffic import publish_steadily


def followed(make_platform, rule):
    world = make_platform()
    world.subscribe("ops", topics=["hookledger"], host="ops.test")
    world.subscribe("a")
    world.receivers.rule = lambda subscriber, name: OK if subscriber == "ops" else rule(name)
    return world


def told(world):
    kinds = (post.body["type"] for post in world.receivers.to("ops"))
    return [kind for kind in kinds if kind.startswith("subscriber.")]


def readings(world, count, gap_ms):
    return {world.advance(gap_ms) or health(world) for _ in range(count)}


def test_one_that_fails_four_in_five_is_failing_and_is_reported_once_until_it_is_mended(make_platform):
    world = followed(make_platform, lambda name: Answer(500) if name[0] == "K" and int(name[1:]) % 5 else OK)
    publish_steadily(world, "K", 120, 10 * SECOND)
    world.advance(2 * MINUTE)
    assert readings(world, 100, 10 * SECOND) == {"failing"}
    assert [one["id"] for one in world.listed("/v1/subscribers", health="failing")] == ["a"]
    assert told(world) == ["subscriber.failing"]

    world.advance(80 * SECOND)
    publish_steadily(world, "Good", 15, 10 * SECOND)
    world.advance(10 * MINUTE)
    assert (health(world), told(world)) == ("ok", ["subscriber.failing", "subscriber.recovered"])


def test_one_that_fails_one_in_five_is_ok(make_platform):
    world = followed(make_platform, lambda name: Answer(500) if int(name[1:]) % 5 == 4 else OK)
    publish_steadily(world, "K", 120, 10 * SECOND)
    assert (readings(world, 240, 5 * SECOND), told(world)) == ({"ok"}, [])


def test_the_retries_of_one_refused_payload_say_nothing_of_a_receiver_that_has_accepted_since(make_platform):
    world = followed(make_platform, lambda name: Answer(400) if name == "refused" else OK)
    world.send(key="refused")
    world.advance(MINUTE)
    world.send(key="fine")
    assert (readings(world, 4 * DAY // HOUR, HOUR), told(world)) == ({"ok"}, [])


def test_a_receiver_that_only_sets_a_pace_is_not_failing(make_platform):
    turns = itertools.count(1)
    world = followed(make_platform, lambda _: OK if next(turns) % 4 else Answer(429))
    publish_steadily(world, "K", 200, 2 * SECOND)
    assert ("failing" in readings(world, 400, SECOND), told(world)) == (False, [])
