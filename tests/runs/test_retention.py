"""What happens to a run as TTL deletes it."""

from random import Random

import pytest

from hookledger.model.times import DAY, MINUTE, SECOND
from tests.kit import dynamo
from tests.kit.calls import redrive
from tests.kit.world import event, names, once_each


def expire_some(world, random):
    """TTL: any of the items whose time has passed, in any order."""
    for item in world.items():
        if int(item.get("purge_s", {"N": "1" * 20})["N"]) * SECOND <= world.now() and random.random() < 0.5:
            dynamo.delete(world.table, item)


@pytest.mark.parametrize("late_ms", [0, 7 * DAY - MINUTE, 7 * DAY + MINUTE])
@pytest.mark.parametrize("seed", range(5))
def test_r10_no_redrive_resends_an_acceptance_as_ttl_starts_deleting(make_world, seed, late_ms):
    world = make_world(retention_days=2, retry_schedule=[], chunk_size=3)
    world.subscribe(*names(6), "a")
    world.receivers.script("s00000", 500, 200)
    run = world.send()
    world.remind("r", 0)
    world.advance(2 * DAY - MINUTE)
    redrive(world, run)
    world.api("POST", "/v1/reminders/r/redrive").ok()
    world.step()  # the order reaches the chunk, and then everything stops until after the close
    world.sleep(MINUTE + late_ms)
    expire_some(world, Random(seed))
    assert world.api("POST", f"/v1/runs/{run}/redrive").status in (404, 409)
    world.settle()

    assert world.posts() == once_each(names(6)) | {"a": 2}
    assert world.next_wake_at() is None
    if not late_ms:
        assert world.outcomes(run)["s00000"] == ("skipped", "expired")


@pytest.mark.parametrize("seed", range(5))
def test_an_identity_published_again_after_its_retention_is_a_whole_new_run(make_world, seed):
    world = make_world(retention_days=4, chunk_size=2)
    world.subscribe(*names(6))
    run = world.send()
    world.advance(12 * DAY)
    expire_some(world, Random(seed))
    assert (world.api("GET", f"/v1/runs/{run}").status, world.listed("/v1/runs")) == (404, [])
    assert world.api("POST", "/v1/events", event()).status == 202
    world.drain()
    assert world.tally(run) == ("finished", {"accepted": 6})
    assert set(world.posts().values()) == {2}
