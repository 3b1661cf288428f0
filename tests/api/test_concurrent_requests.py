"""Two requests at once: the second is put before each ledger call of the first, in turn."""

import itertools

import pytest

from hookledger.model.identity import url_subscriber_id
from hookledger.model.times import DAY, HOUR


def interleavings(make_world, prepare, first, second):
    """Gives each world after both requests, and their answers."""
    for point in itertools.count(1):
        world = make_world()
        prepare(world)
        with world.before_effect(point, lambda world=world: second(world)) as answers:
            answer = first(world)
        if not answers:
            assert point > 2
            return
        yield world, answer, answers[0]


def with_a_reminder(world):
    world.subscribe("old", "new")
    world.remind("r", DAY, subscriber="old", data="old")


def move(world):
    return world.api("POST", "/v1/reminders/r/move", {"due_at": world.in_(2 * DAY)}).ok()


def replace(world):
    return world.remind("r", 3 * DAY, subscriber="new", data="new", type="new", guarantee="at_most_once")


@pytest.mark.parametrize("order", [(move, replace), (replace, move)], ids=["move first", "PUT first"])
def test_a_move_never_brings_back_what_a_put_has_replaced(make_world, order):
    for world, *answers in interleavings(make_world, with_a_reminder, *order):
        world.settle()
        (post,) = world.receivers.posts
        assert (post.subscriber, post.body["type"], post.body["data"]) == ("new", "new", "new")
        assert post.webhook_id in [answer["webhook_id"] for answer in answers]
        assert world.reminder("r")["guarantee"] == "at_most_once"


def test_a_put_that_loses_a_race_does_not_bind_the_reminder_to_a_deleted_subscriber(make_world):
    def put(world):
        return world.remind("r", 3 * DAY, subscriber="old", data="new")

    def remake_and_put(world):
        world.api("DELETE", "/v1/subscribers/old").ok()
        world.subscribe("old")
        return put(world)

    for world, _, _ in interleavings(make_world, with_a_reminder, put, remake_and_put):
        world.settle()
        assert [post.body["data"] for post in world.receivers.posts] == ["new"]


def test_the_first_reminder_for_a_url_undoes_no_change_to_its_subscriber(make_world):
    url = "https://h.test/h"
    path = f"/v1/subscribers/{url_subscriber_id(url)}"

    def remind(world):
        return world.remind("r", HOUR, subscriber=None, url=url)

    def subscribe(world):
        return world.api("PUT", path, {"url": url, "topics": ["shipments"]}).ok()

    for world, _, _ in interleavings(make_world, lambda world: None, remind, subscribe):
        world.settle()
        assert (world.api("GET", path).ok()["topics"], world.posts()) == (["shipments"], {"h": 1})


def test_changes_to_different_fields_of_a_subscriber_all_survive(make_world):
    changes = {
        "keys": lambda world: world.api("PUT", "/v1/subscribers/a", {"keys": ["k"]}).ok(),
        "status": lambda world: world.api("POST", "/v1/subscribers/a/disable").ok(),
        "secret": lambda world: world.api("POST", "/v1/subscribers/a/rotate-secret").ok(),
    }
    for pair in itertools.permutations(changes, 2):
        requests = (changes[name] for name in pair)
        for world, *answers in interleavings(make_world, lambda world: world.subscribe("a"), *requests):
            stored = (
                world.api("GET", "/v1/subscribers/a").ok() | world.api("GET", "/v1/subscribers/a/secret").ok()
            )
            assert [stored[name] for name in pair] == [one[n] for n, one in zip(pair, answers, strict=True)]
