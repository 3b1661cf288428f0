"""A subscriber's redrive finds all that it missed."""

from hookledger.model.times import HOUR, MINUTE
from tests.kit.calls import ACCEPTED, subscriber


def test_a_410_disables_and_what_was_missed_since_a_time_is_redriven(world):
    world.subscribe("a", "b")
    world.receivers.script("a", 410, 200)
    too_old = world.send(version=0)
    world.advance(HOUR)
    assert (subscriber(world, "a"), world.outcomes(too_old)["a"]) == (
        ("disabled", "gone"),
        ("failed", "http_410"),
    )

    body = {"since": world.in_(0), "states": ["failed", "skipped"]}
    runs = [world.send(version=version) for version in range(1, 131)]
    world.remind("r", MINUTE)
    world.advance(HOUR)
    assert world.outcomes(runs[0])["a"] == ("skipped", "disabled")
    assert world.api("POST", "/v1/subscribers/a/redrive", body).status == 409
    world.api("POST", "/v1/subscribers/a/enable").ok()
    world.advance(10 * MINUTE)  # enabling has a catch-up of its own
    world.invocations.clear()
    world.api("POST", "/v1/subscribers/a/redrive", body).ok()
    world.settle()

    assert {world.outcomes(run)["a"] for run in runs} == {ACCEPTED}
    assert (world.reminder("r")["state"], world.outcomes(too_old)["a"][0]) == ("accepted", "failed")
    assert world.posts() == {"a": 132, "b": 131}
    assert [kind for kind, _ in world.invocations].count("redrive") == 2  # both pages, and the second look


def test_a_subscribers_redrive_finds_a_record_that_no_index_shows_yet(make_world):
    world = make_world(retry_schedule=[])
    world.subscribe("a")
    world.receivers.script("a", 500, 200)
    since = world.in_(0)
    run = world.send()
    world.drain()
    world.api("POST", "/v1/subscribers/a/redrive", {"since": since}).ok()
    with world.watching(
        lambda name, apply, request: {"Items": []} if "IndexName" in (request or {}) else apply()
    ):
        world.drain()
    assert world.outcomes(run) == {"a": ACCEPTED}


def test_a_redrive_that_a_scan_took_before_its_write_was_repeated_is_still_answered(world):
    def repeat_after_a_scan(name, apply, request):
        if name == "put_item":
            apply()
            world.sleep(61_000)
            world.tick()
        return apply()

    world.subscribe("a")
    with world.watching(repeat_after_a_scan):
        redrive = world.api("POST", "/v1/subscribers/a/redrive", {}).ok()
    world.drain()
    assert world.api("GET", f"/v1/redrives/{redrive['id']}").ok()["state"] == "finished"
