"""The stream on the platforms of the shapes and the simulation, where shards are polled side by side."""

import functools

from hookledger.model.feed import WINDOW_MS
from hookledger.model.times import HOUR, MINUTE, SECOND
from tests.kit.feed import MemoryBucket
from tests.kit.world import event, names
from tests.simulation.platform import Platform


def test_each_shard_is_read_once_in_a_window_whatever_the_traffic_and_is_billed(make_platform):
    def used(events):
        world = make_platform()
        world.subscribe("a")
        feed = world.start_feed(MemoryBucket())
        for number in range(events):
            world.send(key=str(number))
        world.advance(WINDOW_MS - SECOND)
        assert feed.bucket.rows() == []
        world.advance(5 * SECOND)
        assert len(feed.bucket.rows()) == events
        assert world.usage.invocations["export"] == world.usage.invocations["feed"]
        return world.usage.invocations["feed"], world.usage.feed_ms

    (few, few_ms), (many, many_ms) = used(20), used(200)
    assert (few, many, 0 < few_ms < many_ms) == (4, 4, True)


def test_through_deaths_and_repeats_the_export_has_every_attempt_of_the_logs(make_platform):
    world = make_platform(Platform, seed=1)
    world.subscribe(*names(12))
    feed = world.start_feed(MemoryBucket())
    world.chances = {"death": 0.02, "lost response": 0.02, "throttle": 0.02}
    for number in range(20):
        world.spawn(
            functools.partial(world.api, "POST", "/v1/events", event(version=number)), number * MINUTE
        )
    world.run_until(world.time + 3 * HOUR)

    logged = [one for name in names(12) for one in world.listed(f"/v1/subscribers/{name}/attempts")]
    exported = {row["id"]: row["webhook_id"] for row in feed.bucket.rows()}
    assert sorted(exported.values()) == sorted(one["webhook_id"] for one in logged)
    assert (len(logged), world.observed.faults["repeated batch"] > 0) == (240, True)
