"""A cancelled run stops, and still accounts for everyone."""

import itertools

from hookledger.model.times import DAY, SECOND
from tests.kit.calls import ACCEPTED
from tests.kit.receivers import Answer
from tests.kit.world import names


def test_a_cancel_at_any_point_accounts_for_everyone_and_finishes_at_once(make_world):
    accepted = set()
    for point in itertools.count(1):
        world = make_world(chunk_size=2, lanes=1)
        world.subscribe(*names(6))
        world.receivers.script("s00000", Answer(429, retry_after="3600"))
        run = world.send()
        cancel = lambda w=world, run=run: w.api("POST", f"/v1/runs/{run}/cancel").ok()  # noqa: E731
        with world.before_effect(point, cancel) as cancelled:
            world.drain()
        if not cancelled:
            break
        world.advance(10 * SECOND)
        took = {post.subscriber for post in world.receivers.posts} - {"s00000"}
        assert world.outcomes(run) == {
            s: ACCEPTED if s in took else ("skipped", "cancelled") for s in names(6)
        }
        assert world.tally(run)[0] == "finished"
        accepted.add(len(took))
    assert accepted == {0, 1, 3, 5}


def test_a_cancelled_scheduled_run_sends_nothing_and_cannot_be_redriven(world):
    world.subscribe("a")
    run = world.send(deliver_at=world.in_(DAY))
    world.api("POST", f"/v1/runs/{run}/cancel").ok()
    world.drain()
    assert world.tally(run) == ("finished", {"skipped": 1})
    assert world.api("POST", f"/v1/runs/{run}/redrive").status == 409
    world.settle()
    assert world.receivers.posts == []
