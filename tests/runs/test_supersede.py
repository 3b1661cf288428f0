"""A newer version can spare subscribers the older ones."""

from hookledger.model.times import DAY
from tests.kit.calls import ACCEPTED


def test_supersede_skips_an_older_version_only_for_those_who_accepted_the_newer(make_world):
    world = make_world(chunk_size=2, retry_schedule=[3600])
    world.subscribe("a", "b", "c", "d", "e")
    world.receivers.script("b", 500, 200)
    world.receivers.script("d", 500, 200)
    world.receivers.script("e", 500, 500, 200)
    old = world.send(version=7)
    world.drain()
    world.send(version=8, supersede=True)
    world.drain()
    skipped = ("skipped", "superseded")
    expected = {"a": ACCEPTED, "b": skipped, "c": ACCEPTED, "d": skipped, "e": ("pending", "http_500")}
    assert world.outcomes(old) == expected

    older = world.send(version=6)
    other_key = world.send(version=1, key="SHP-2")
    world.drain()
    assert world.outcomes(older) == dict.fromkeys("abcd", skipped) | {"e": ACCEPTED}
    assert world.tally(other_key) == ("finished", {"accepted": 5})


def test_without_supersede_every_version_is_delivered(world):
    world.subscribe("a")
    world.receivers.script("a", 500, 200)
    world.send(version=7)
    world.drain()
    world.send(version=8)
    world.settle()
    assert [post.body["version"] for post in world.receivers.posts] == [7, 8, 7]


def test_what_an_earlier_owner_of_an_id_accepted_supersedes_nothing(world):
    world.subscribe("a", "b")
    older = world.send(version=1, deliver_at=world.in_(DAY))
    world.send(version=2, supersede=True)
    world.drain()
    world.api("DELETE", "/v1/subscribers/a").ok()
    world.subscribe("a", host="new.test")
    world.settle()
    assert world.outcomes(older) == {"a": ("accepted", None), "b": ("skipped", "superseded")}
    assert [post.body["version"] for post in world.receivers.posts if "new.test" in post.url] == [1]
