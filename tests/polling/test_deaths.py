"""A poll, an acknowledgement or a worker dies at each effect in turn. Only latency may change."""

import contextlib
import itertools
from collections import Counter

import pytest

from hookledger.local.lambdas import Killed
from hookledger.model.times import SECOND
from tests.guarantees.test_backlog_crashes import entries, publish
from tests.guarantees.test_crash_sweep import Death
from tests.kit.polling import poller, versions

LEASE_SECONDS, ROUNDS, ROUND_MS = 20, 16, 25 * SECOND


def call(world, route, body):
    """None if it died, or found the backlog held by one that had."""
    with contextlib.suppress(Killed):
        answer = world.api("POST", f"/v1/subscribers/p/{route}", body)
        return None if answer.status == 429 else answer.ok()


def take_everything(world):
    """It leaves its first offer of the other key unacknowledged. Gives what it was offered, and told."""
    offered, told_accepted = [], set()
    for _ in range(ROUNDS):
        offers = (call(world, "poll", {"lease_seconds": LEASE_SECONDS}) or {"items": []})["items"]
        assert told_accepted.isdisjoint(one["webhook_id"] for one in offers), "offered after its acceptance"
        ids = [one["webhook_id"] for one in offers if "SHP-2" not in one["body"] or "SHP-2" in str(offered)]
        offered += offers
        told_accepted.update((call(world, "ack", {"webhook_ids": ids}) or {"accepted": []})["accepted"])
        if not entries(world):
            break
        world.advance(ROUND_MS)
    return offered, told_accepted


def sweep(make_world, guarantee):
    for point in itertools.count(1):
        world = make_world()
        poller(world, ordered=True)
        runs = publish(world, 2, 1, guarantee=guarantee) + publish(world, 1, key="SHP-2", guarantee=guarantee)
        world.drain()
        with world.watching(death := Death(world, point, "after")):
            offered, told_accepted = take_everything(world)
        world.advance(5 * ROUND_MS)

        times = Counter(one["webhook_id"] for one in offered)
        for run in runs:
            delivery = world.deliveries(run)["p"]
            state, webhook_id = delivery["state"], delivery["webhook_id"]
            assert world.tally(run) == ("finished", {state: 1}), (death.moment, "miscounted")
            assert state == "accepted" or webhook_id not in told_accepted, (death.moment, "lost")
            assert state != "accepted" or times[webhook_id], (death.moment, "accepted unseen")
            if guarantee == "at_least_once":
                assert state == "accepted", death.moment
            else:
                assert state in ("accepted", "unknown"), death.moment
                assert times[webhook_id] <= 1, (death.moment, "offered twice")
            history = world.api("GET", f"/v1/runs/{run}/deliveries/p").ok()["history"]
            lapses = [one["attempt"] for one in history if one["reason"] == "unacknowledged"]
            assert len(lapses) == len(set(lapses)), (death.moment, "a lapse is recorded twice")
        order = [version for key, version in versions(offered) if key == "SHP-1"]
        assert order == sorted(order), (death.moment, "out of order")
        assert (entries(world), world.next_wake_at()) == ([], None), (death.moment, "work is left")
        is_all_accepted = all(world.tally(run)[1] == {"accepted": 1} for run in runs)
        assert not is_all_accepted or world.listed("/v1/subscribers/p/deliveries") == [], death.moment
        if death.effects < point:
            break
    return point


@pytest.mark.parametrize("guarantee", ["at_least_once", "at_most_once"])
def test_a_death_after_each_effect_of_polling(make_world, guarantee):
    assert sweep(make_world, guarantee) > 100
