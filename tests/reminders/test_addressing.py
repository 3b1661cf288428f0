"""A reminder goes to the subscriber or URL that it was put for."""

from hookledger.model.times import HOUR, MINUTE
from tests.kit.calls import fired, standing


def test_a_bare_url_stands_for_one_subscriber_that_follows_nothing(world):
    made = [world.remind(name, 0, subscriber=None, url="https://h.test/bare")["subscriber"] for name in "xy"]
    run = world.send()
    world.drain()
    assert made[0] == made[1]
    assert world.api("GET", f"/v1/subscribers/{made[0]}/secret").ok()["secret"].startswith("whsec_")
    assert (world.posts(), list(world.deliveries(run))) == ({"bare": 2, "a": 1}, ["a"])


def test_a_reminder_does_not_go_to_a_new_owner_of_the_id_unless_it_is_put_again(world):
    body = {"due_at": world.in_(HOUR)}
    world.remind("left", 0, **body)
    world.remind("again", 0, **body)
    world.api("DELETE", "/v1/subscribers/a").ok()
    world.subscribe("a")
    world.remind("again", 0, **body)
    world.settle()
    assert (fired(world), standing(world, "left")) == (["again"], ("skipped", "deleted"))


def test_a_url_reminder_put_again_makes_its_deleted_subscriber_again(world):
    body = {"due_at": world.in_(MINUTE), "subscriber": None, "url": "https://h.test/bare"}
    world.api("DELETE", f"/v1/subscribers/{world.remind('r', 0, **body)['subscriber']}").ok()
    world.remind("r", 0, **body)
    world.advance(HOUR)
    assert fired(world) == ["r"]
