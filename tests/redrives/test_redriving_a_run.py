"""A run's redrive takes whom it names, at a bounded pace."""

from hookledger.model.times import HOUR, MINUTE, SECOND
from tests.kit.calls import redrive
from tests.kit.receivers import Answer
from tests.kit.world import names


def test_a_redrive_takes_whom_it_names_and_starts_the_schedule_afresh(make_world):
    world = make_world(chunk_size=2, retry_schedule=[1])
    world.subscribe("a", "b", "c", "d")
    for failing in "abc":
        world.receivers.script(failing, 500)
    run = world.send()
    world.advance(HOUR)
    for nobody in [{"subscribers": []}, {"states": []}, {"subscribers": ["d", "stranger"]}]:
        redrive(world, run, **nobody)
        world.advance(HOUR)
    assert world.posts() == {"a": 2, "b": 2, "c": 2, "d": 1}

    assert redrive(world, run, subscribers=["a", "c"])["state"] == "running"
    assert list(world.deliveries(run, state="pending")) == ["a", "c"]
    world.advance(HOUR)
    assert {name: one["attempts"] for name, one in world.deliveries(run).items()} == {
        "a": 4,
        "b": 2,
        "c": 4,
        "d": 1,
    }
    assert len({post.webhook_id for post in world.receivers.to("a")}) == 1


def test_a_wide_redrive_is_bounded_and_paced(make_world):
    world = make_world(chunk_size=1, lanes=10, retry_schedule=[])
    world.subscribe(*names(250))
    for name in names(250):
        world.receivers.script(name, Answer(500, takes_ms=0), Answer(200, takes_ms=0))
    run = world.send()
    world.drain()
    world.invocations.clear()
    began = world.now()
    redrive(world, run)
    world.advance(MINUTE)
    assert world.tally(run) == ("finished", {"accepted": 250})
    assert [kind for kind, _ in world.invocations].count("run") == 3
    assert [(post.at - began) // SECOND for post in world.receivers.posts[250:]] == [
        n // 10 for n in range(250)
    ]


def test_too_many_waiting_redrives_are_refused_and_do_not_block_a_cancel(world):
    world.subscribe("a")
    world.receivers.script("a", 500)
    run = world.send()
    world.drain()
    body = {"subscribers": [f"{n:0128d}" for n in range(1000)]}
    assert [world.api("POST", f"/v1/runs/{run}/redrive", body).status for _ in range(2)] == [200, 429]
    assert world.api("POST", f"/v1/runs/{run}/cancel").status == 200
