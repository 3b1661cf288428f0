"""Each list of runs is compared with what reading each run says."""

import itertools
from datetime import datetime
from random import Random

import pytest

from hookledger.ledger import joining
from hookledger.model.times import DAY, HOUR, MINUTE, SECOND
from tests.kit.world import is_send, names


def assert_lists_agree(world, ids):
    runs = sorted(
        map(world.run, ids),
        key=lambda run: (datetime.fromisoformat(run["created_at"]), run["id"]),
        reverse=True,
    )
    for topic, key, state in itertools.product(
        [None, "small", "wide"], [None, "K1"], [None, "scheduled", "running", "finished"]
    ):
        query = {name: value for name, value in {"topic": topic, "key": key, "state": state}.items() if value}
        expected = [run for run in runs if query.items() <= run.items()]
        assert world.listed("/v1/runs", limit=3, **query) == expected, query
    return {run["state"] for run in runs}


@pytest.mark.parametrize("seed", range(3))
def test_the_filters_agree_with_each_run_at_every_stage(make_world, seed):
    world, random, ids = make_world(chunk_size=5, lanes=2, retry_schedule=[600]), Random(seed), []
    world.subscribe("a", topics=["small"])
    world.subscribe(*names(16), topics=["wide"])
    for name in ("a", "s00007"):
        world.receivers.script(name, *(random.choice([200, 500]) for _ in range(200)))

    def publish():
        for _ in range(4):
            topic, key = random.choice(["small", "wide", "unfollowed"]), f"K{random.randrange(2)}"
            deliver_at = random.choice([None, None, world.in_(MINUTE), world.in_(2 * HOUR)])
            ids.append(world.send(topic=topic, key=key, version=len(ids), deliver_at=deliver_at))
            world.sleep(random.randrange(2))

    def die_sending():
        publish()
        with world.before_effect(1, world.die, is_send):
            world.drain()

    def pause():
        world.api("POST", "/v1/pause").ok()
        publish()
        world.advance(3 * HOUR)

    stages = [
        publish,
        world.step,
        publish,
        world.drain,
        lambda: world.sleep(61 * SECOND),
        die_sending,
        lambda: world.api("POST", f"/v1/runs/{ids[-1]}/cancel").ok(),
        lambda: world.advance(3 * MINUTE),
        pause,
        lambda: world.api("POST", "/v1/resume").ok(),
        lambda: world.advance(HOUR),
        lambda: (world.api("POST", "/v1/subscribers/s00007/redrive", {}).ok(), world.step()),
        lambda: world.api("POST", f"/v1/runs/{ids[0]}/redrive", {}),
        lambda: world.advance(DAY),
    ]
    seen = set()
    for stage in stages:
        stage()
        seen |= assert_lists_agree(world, ids)
    assert seen == {"scheduled", "running", "finished"}
    assert world.listed("/v1/runs", state="running") == []


def test_a_page_that_would_read_too_much_is_short_and_the_next_goes_on(make_world, monkeypatch):
    monkeypatch.setattr(joining, "MOST_KEYS_READ", 30)
    world = make_world(chunk_size=1)  # so that the runs have chunks apart from them
    world.subscribe("a", "b")
    finished = world.send(version=0)
    world.drain()
    world.receivers.script("a", 500)
    for version in range(1, 200):
        world.send(version=version)
        world.drain()
    first = world.api("GET", "/v1/runs", state="finished", limit=1).ok()
    assert (first["items"], first["next_cursor"] is None) == ([], False)
    assert [run["id"] for run in world.listed("/v1/runs", state="finished", limit=1)] == [finished]
