"""A run sends a few chunks at a time, and stragglers do not hold it up."""

from hookledger.model.times import SECOND
from tests.kit.receivers import HANGS
from tests.kit.world import names


def test_lanes_open_so_many_chunks_and_each_hands_on_to_one(make_world):
    world = make_world(chunk_size=1, lanes=3)
    world.subscribe(*names(8))
    run = world.send()

    def states():
        return [chunk["state"][0] for chunk in world.listed(f"/v1/runs/{run}/chunks", limit=3)]

    world.step()
    assert states() == list("qqqddddd")
    world.step()
    assert states() == list("fqqqdddd")


def test_a_straggler_does_not_hold_its_lane(make_world):
    world = make_world(chunk_size=5, lanes=1)
    world.subscribe(*names(10))
    world.receivers.script("s00002", HANGS)
    world.send()
    world.step()
    began = world.now()
    world.step()

    assert world.now() - began >= 15 * SECOND
    successor = next(q for q in world.published if q.message.ids[0].endswith(".0000001"))
    assert successor.at - began <= 1.3 * SECOND
