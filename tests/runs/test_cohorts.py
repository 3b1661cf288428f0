"""Shadow runs, and cohorts that widen."""

import itertools

from hookledger.model.times import MINUTE
from tests.kit.world import names, once_each


def widen(world, run, **cohort):
    return world.api("PUT", f"/v1/runs/{run}/cohort", cohort)


def test_a_shadow_run_sends_nothing_and_neither_blocks_nor_supersedes_the_real_one(world):
    world.subscribe("a")
    world.subscribe("off", status="disabled")
    shadow = world.send(shadow=True, supersede=True, guarantee="at_most_once")
    world.settle()
    assert world.outcomes(shadow) == {"a": ("skipped", "shadow"), "off": ("skipped", "disabled")}
    assert world.api("POST", f"/v1/runs/{shadow}/redrive", {"states": ["skipped"]}).status == 409
    assert (world.posts(), world.listed("/v1/subscribers/a/attempts")) == ({}, [])
    assert world.send(data="other") != shadow
    world.drain()
    assert world.posts() == {"a": 1}


def test_a_cohort_widens_on_the_same_run_and_resends_to_nobody(make_world):
    world = make_world(chunk_size=40)
    world.subscribe(*names(200))
    run, reached = world.send(cohort={"subscribers": ["s00007", "stranger"]}), []
    for cohort in [
        {"subscribers": ["s00007", "stranger", "s00199"]},
        {"percent": 10},
        {"percent": 50},
        {"percent": 100},
    ]:
        world.advance(MINUTE)
        reached.append(len(world.posts()))
        assert world.tally(run) == ("finished", {"accepted": reached[-1], "skipped": 200 - reached[-1]})
        widen(world, run, **cohort).ok()
    world.advance(MINUTE)
    assert reached[:2] == [1, 2]
    assert 10 < reached[2] < 35
    assert 80 < reached[3] < 120
    assert world.posts() == once_each(names(200))


def test_a_percentage_picks_the_same_subscribers_in_every_run_and_never_narrows(world):
    world.subscribe(*names(50))
    runs = [world.send(key=key, cohort={"percent": 30}) for key in "xy"]
    world.drain()
    assert set(world.posts().values()) == {2}
    assert widen(world, runs[0], percent=29).status == 409
    assert [widen(world, runs[0], subscribers=named).status for named in (["a"], ["b"])] == [200, 409]


def test_widening_at_any_point_reaches_everyone_once(make_world):
    for point in itertools.count(1):
        world = make_world(chunk_size=1, lanes=1)
        world.subscribe("a", "b", "c")
        run = world.send(cohort={"subscribers": ["b"]})
        with world.before_effect(point, lambda w=world, run=run: widen(w, run, percent=100).ok()) as widened:
            world.drain()
        if not widened:
            break
        world.advance(MINUTE)
        assert (world.posts(), world.tally(run)) == (once_each("abc"), ("finished", {"accepted": 3})), point
