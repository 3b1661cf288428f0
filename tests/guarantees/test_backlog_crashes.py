"""The crash sweep for backlogs. Each scenario is set up unharmed, and dies at each effect of what follows.

All must end within `BOUND_MS`, which is long before a second retry or an expiry could mend anything.
"""

import itertools
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from hookledger.model.times import MINUTE
from tests.guarantees.test_crash_sweep import Death, accepted_in_log, check, until_answered
from tests.kit.backlog_mutations import SHOWN_BY_A_DEATH
from tests.kit.mutations import broken
from tests.kit.receivers import REFUSED, Answer
from tests.kit.world import event
from tests.simulation.decoding import key_of

BOUND_MS = 20 * MINUTE
SOON, LATE = [5, 7200], [7200]  # retry schedules
GUARANTEES = ["at_least_once", "at_most_once"]
ARRIVES = None  # it is accepted, unless a death leaves it `unknown` under `at_most_once`
CANCELLED, DELETED = ("skipped", "cancelled"), ("skipped", "deleted")


@dataclass
class Scene:
    world: object
    ends: dict  # by run: how its delivery to the subscriber "a" must end
    act: Callable = lambda: None  # it is repeated until it is answered


def publish(world, *versions, **fields):
    events = [event(version=version, **fields) for version in versions]
    return [one["id"] for one in world.api("POST", "/v1/events/batch", {"events": events}).ok()["items"]]


def hand_over(make_world, guarantee):
    """Two versions for an ordered subscriber, in one message."""
    world = make_world(retry_schedule=SOON)
    world.subscribe("a", ordered=True)
    return Scene(world, dict.fromkeys(publish(world, 1, 2, guarantee=guarantee), ARRIVES))


def hand_over_of_a_retry(make_world, guarantee):
    world = make_world(retry_schedule=SOON)
    world.subscribe("a")
    world.receivers.script("a", REFUSED, 200)
    return Scene(world, dict.fromkeys(publish(world, 1, guarantee=guarantee), ARRIVES))


def owners_turn(make_world, guarantee):
    """Three versions wait beside another key, and the lowest needs a retry."""
    world = make_world(retry_schedule=SOON)
    world.subscribe("a", ordered=True)
    world.receivers.script("a", REFUSED, 200)
    runs = publish(world, 2, 1, 3, guarantee=guarantee)
    world.step()
    world.sleep(1)
    runs += publish(world, 1, key="SHP-2", guarantee=guarantee)
    world.work(world.queue.pop().message)
    assert (len(entries(world)), world.receivers.posts) == (4, [])
    return Scene(world, dict.fromkeys(runs, ARRIVES))


def version_that_is_not_planned(make_world, guarantee):
    """The lower one is of a wide run, whose message comes after the higher one's backlog has looked."""
    world = make_world(retry_schedule=SOON, chunk_size=1)
    world.subscribe("a", ordered=True)
    world.subscribe("b", event_types=["shipment.recalled"])
    runs = publish(world, 1, type="shipment.recalled", guarantee=guarantee)
    planning = world.queue.pop()
    runs += publish(world, 2, guarantee=guarantee)
    world.drain()
    world.queue.append(planning)
    assert world.deliveries(runs[1])["a"]["waiting_for_version"] == 1
    return Scene(world, dict.fromkeys(runs, ARRIVES))


def supersede(make_world, guarantee):
    """The older version waits in the backlog for its retry when the newer one is accepted."""
    world = make_world(retry_schedule=LATE)
    world.subscribe("a", rate_limit=10)
    world.receivers.script("a", REFUSED, 200)
    (older,) = publish(world, 1)
    world.drain()
    (newer,) = publish(world, 2, supersede=True, guarantee=guarantee)
    return Scene(world, {older: ("skipped", "superseded"), newer: ARRIVES})


def held_up(make_world, guarantee):
    """Version 1 waits for a retry, and version 2 for that."""
    world = make_world(retry_schedule=LATE)
    world.subscribe("a", ordered=True)
    world.receivers.script("a", REFUSED, 200)
    first, second = publish(world, 1, 2, guarantee=guarantee)
    world.advance(MINUTE)
    assert world.deliveries(second)["a"]["waiting_for_version"] == 1
    return world, first, second


def calling_off(method, path):
    def scenario(make_world, guarantee):
        world, first, second = held_up(make_world, guarantee)
        ends = {first: CANCELLED, second: ARRIVES}
        return Scene(world, ends, lambda: world.api(method, f"/v1/runs/{first}/{path}").ok())

    return scenario


def skip_of_one_behind(make_world, guarantee):
    world, first, second = held_up(make_world, guarantee)
    (third,) = publish(world, 3, guarantee=guarantee)
    world.advance(MINUTE)

    def act():
        for run in (second, first):
            world.api("POST", f"/v1/runs/{run}/deliveries/a/skip").ok()

    return Scene(world, {first: CANCELLED, second: CANCELLED, third: ARRIVES}, act)


def skip_of_a_failure(make_world, guarantee):
    world = make_world(retry_schedule=[])
    world.subscribe("a", ordered=True)
    world.receivers.script("a", Answer(400))
    (run,) = publish(world, 1, guarantee=guarantee)
    world.advance(MINUTE)
    return Scene(world, {run: CANCELLED}, lambda: world.api("POST", f"/v1/runs/{run}/deliveries/a/skip").ok())


def erasure_of_the_subscriber(make_world, guarantee):
    """Nothing is sent, and each delivery ends when its turn comes."""
    world = make_world(retry_schedule=[300])
    world.subscribe("a", ordered=True)
    world.receivers.script("a", REFUSED, 200)
    runs = publish(world, 1, 2, guarantee=guarantee)
    world.advance(MINUTE)
    erase = lambda: world.api("DELETE", "/v1/subscribers/a", erase="true").ok()  # noqa: E731
    return Scene(world, dict.fromkeys(runs, DELETED), erase)


SENDING = {
    "hand-over": hand_over,
    "hand-over of a retry": hand_over_of_a_retry,
    "owner's turn": owners_turn,
}
OTHERS = {
    "version that is not planned": version_that_is_not_planned,
    "supersede": supersede,
    "skip": calling_off("POST", "deliveries/a/skip"),
    "skip of one behind": skip_of_one_behind,
    "skip of a failure": skip_of_a_failure,
    "cancel": calling_off("POST", "cancel"),
    "erasure of a body": calling_off("DELETE", "body"),
    "erasure of the subscriber": erasure_of_the_subscriber,
}


def entries(world):
    return [key_of(item) for item in world.items() if key_of(item)[0].startswith("entries#")]


def sweep(make_world, scenario, guarantee, when):
    """Gives how many deaths fell between a send and its record."""
    gaps = 0
    for point in itertools.count(1):
        scene = scenario(make_world, guarantee)
        world, posts_before = scene.world, len(scene.world.receivers.posts)
        with world.watching(death := Death(world, point, when)):
            until_answered(scene.act)
            world.advance(BOUND_MS)
        assert world.next_wake_at() is None, (death.moment, "work is left")
        assert entries(world) == [], (death.moment, "an entry is left")
        for run, end in scene.ends.items():
            gaps += check_run(death, run, end, guarantee, posts_before)
        check_order(death)
        if death.effects < point:
            break
    print(f"{point - 1} effects")
    return gaps


def check_run(death, run, end, guarantee, posts_before):
    world = death.world
    deliveries = world.deliveries(run)
    states = Counter(one["state"] for one in deliveries.values())
    assert world.tally(run) == ("finished", states), (death.moment, "miscounted")
    delivery = deliveries["a"]
    if end is ARRIVES:
        return check(death, delivery, accepted_in_log(world, "a"), guarantee)
    assert (delivery["state"], delivery["reason"]) == end, death.moment
    sent = {post.webhook_id for post in world.receivers.posts[posts_before:]}
    assert delivery["webhook_id"] not in sent, (death.moment, "sent though called off")
    return False


def check_order(death):
    for key in ("SHP-1", "SHP-2"):
        versions = [post.body["version"] for post in death.world.receivers.to("a") if post.body["key"] == key]
        assert versions == sorted(versions), (death.moment, "out of order")


@pytest.mark.parametrize("guarantee", GUARANTEES)
@pytest.mark.parametrize("scenario", SENDING)
@pytest.mark.parametrize("when", ["before", "after"])
def test_a_death_at_each_effect_of_sending_from_a_backlog(make_world, scenario, guarantee, when):
    assert sweep(make_world, SENDING[scenario], guarantee, when), (
        "no death fell between a send and its record"
    )


@pytest.mark.parametrize("scenario", OTHERS)
@pytest.mark.parametrize("when", ["before", "after"])
def test_a_death_at_each_effect_of_ending_a_wait_in_a_backlog(make_world, scenario, when):
    gaps = sweep(make_world, OTHERS[scenario], "at_least_once", when)
    assert bool(gaps) == (scenario not in ("skip of a failure", "erasure of the subscriber"))


@pytest.mark.parametrize(("mutation", "shown_by"), SHOWN_BY_A_DEATH.items())
def test_the_sweep_catches_what_only_a_death_shows(make_world, mutation, shown_by):
    scenario, complaint = shown_by
    with broken(mutation), pytest.raises(AssertionError, match=complaint):
        sweep(make_world, (SENDING | OTHERS)[scenario], "at_least_once", "after")
