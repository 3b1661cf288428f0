"""hookledger disables a subscriber that is gone or keeps failing, and no other."""

from hookledger.model.times import DAY, HOUR, SECOND
from tests.kit.calls import subscriber
from tests.kit.world import is_send


def test_five_days_of_nothing_but_failures_disables_and_one_success_resets_that(make_world):
    world = make_world(retry_schedule=[])
    world.subscribe("dead", "flaky")
    world.receivers.script("dead", 500)
    world.receivers.script("flaky", 500, 500, 500, 200, 500)
    for day in range(6):
        assert subscriber(world, "dead") == ("active", None)
        world.send(version=day)
        world.advance(DAY + SECOND)
    assert (subscriber(world, "dead"), subscriber(world, "flaky")) == (
        ("disabled", "failing"),
        ("active", None),
    )

    world.api("POST", "/v1/subscribers/dead/enable").ok()
    world.send(version=6)
    world.drain()
    assert subscriber(world, "dead") == ("active", None)


def test_a_success_whose_worker_died_or_two_stray_failures_disable_nobody(make_world):
    world = make_world(retry_schedule=[])
    world.subscribe("recovered")
    world.receivers.script("recovered", 500, 200, 500)
    world.send(version=0)
    world.advance(HOUR)
    world.send(version=1)
    with world.before_effect(1, world.die, lambda name, _: name == "put_item"):  # before it clears the mark
        world.drain()
    world.subscribe("unlucky", keys=["SHP-2"])
    world.receivers.script("unlucky", 500)
    for version, key in enumerate(["SHP-2", "SHP-1", "SHP-1", "SHP-1", "SHP-1"], 2):
        world.send(version=version, key=key)
    world.advance(6 * DAY)
    world.send(version=9, key="SHP-2")
    world.drain()
    assert subscriber(world, "recovered") == subscriber(world, "unlucky") == ("active", None)


def test_a_410_from_an_old_url_does_not_disable_the_new_one(world):
    world.subscribe("a")
    world.receivers.script("a", 410)
    world.send()
    with world.before_effect(
        1, lambda: world.api("PUT", "/v1/subscribers/a", {"url": "https://new.test/"}), is_send
    ):
        world.drain()
    assert subscriber(world, "a") == ("active", None)
