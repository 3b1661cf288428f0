"""Die at the first effect, then at the second, and so on to the last. Only latency may change."""

import contextlib
import itertools

import pytest

from hookledger.local.lambdas import Killed
from hookledger.model.times import HOUR
from tests.kit.world import names


def fan_out(world, guarantee):
    """Two lanes of chunks, with a retry, a failure and its redrive."""
    world.receivers.script("s00001", 429, 200)
    world.receivers.script("s00003", 429, 429, 429, 200)
    until_answered(lambda: world.subscribe(*names(3)))
    until_answered(lambda: world.subscribe(*names(5)[3:], keys=["SHP-1"]))
    run = until_answered(lambda: world.send(guarantee=guarantee))
    world.advance(HOUR)
    until_answered(lambda: world.api("POST", f"/v1/runs/{run}/redrive").ok())
    world.advance(HOUR)
    return lambda: (world.deliveries(run), world.tally(run)[0] == "finished"), names(5)


def reminder(world, guarantee):
    """Beyond the horizon, so that a tick has to admit it, and with a retry."""
    world.receivers.script("a", 429, 200)
    body = {"due_at": world.in_(2 * HOUR), "guarantee": guarantee}
    until_answered(lambda: world.subscribe("a"))
    until_answered(lambda: world.remind("r", 0, **body))
    world.advance(2 * HOUR - 1)
    assert world.receivers.posts == []
    world.advance(HOUR)
    return lambda: ({"a": world.reminder("r")}, True), ["a"]


def until_answered(call):
    while True:
        with contextlib.suppress(Killed):
            return call()


@pytest.mark.parametrize("guarantee", ["at_least_once", "at_most_once"])
@pytest.mark.parametrize("scenario", [fan_out, reminder])
@pytest.mark.parametrize("when", ["before", "after"])
def test_a_death_at_each_effect_in_turn(make_world, scenario, guarantee, when):
    gaps = 0
    for point in itertools.count(1):
        world, effects, recorded = make_world(chunk_size=2, lanes=2, retry_schedule=[5, 5]), [], {}

        def watcher(name, apply, request, world=world, effects=effects, recorded=recorded, point=point):
            effects.append(name)
            if (len(effects), when) == (point, "before"):
                raise Killed
            answer = apply()
            for write in request["RequestItems"][world.table] if name == "batch_write_item" else ():
                item = write["PutRequest"]["Item"] if "PutRequest" in write else write["DeleteRequest"]["Key"]
                subscriber, _, kind = item["sk"]["S"].partition("\x1f")
                if kind == "accepted":
                    recorded.setdefault(subscriber, len(world.receivers.to(subscriber)))
            if (len(effects), when) == (point, "after"):
                raise Killed
            return answer

        with world.watching(watcher):
            account, audience = scenario(world, guarantee)
        deliveries, finished = account()
        assert (list(deliveries), finished, world.next_wake_at()) == (audience, True, None), point
        for name, delivery in deliveries.items():
            posts = world.receivers.to(name)
            taken = sum(post.answer.status == 200 for post in posts)
            assert len({(post.webhook_id, post.raw) for post in posts}) <= 1, point
            if delivery["state"] == "accepted":
                assert taken >= 1, point
                assert recorded[name] == len(posts), point
            else:
                assert (guarantee, delivery["state"]) == ("at_most_once", "unknown"), point
            assert taken <= (1 if guarantee == "at_most_once" else 2), point
            gaps += taken > 1 or delivery["state"] == "unknown"
        if len(effects) < point:
            break
    print(f"{point - 1} effects")
    assert gaps, "no death fell between a send and its record"
