"""A worker keeps to its time and to its caps on requests in flight."""

from hookledger.model.times import SECOND
from tests.kit.receivers import Answer
from tests.kit.world import names, once_each


def test_a_chunk_that_runs_out_of_time_carries_on_in_later_invocations(make_world):
    world = make_world(in_flight_per_host=10)
    world.subscribe(*names(100), host="slow.test")
    for subscriber in names(100):
        world.receivers.script(subscriber, Answer(200, takes_ms=14 * SECOND))
    run = world.send()
    world.drain()

    assert world.posts() == once_each(names(100))
    assert {delivery["attempts"] for delivery in world.deliveries(run).values()} == {1}
    passes = [elapsed for kind, elapsed in world.invocations if kind == "chunk"]
    assert len(passes) == 4
    assert max(passes) <= 50 * SECOND
    assert world.receivers.most_in_flight == 10


def test_requests_in_flight_are_capped_in_all(make_world):
    world = make_world(in_flight=30)
    world.subscribe(*names(100))
    world.send()
    world.drain()
    assert (world.receivers.most_in_flight, len(world.receivers.posts)) == (30, 100)
