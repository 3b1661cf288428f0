"""Making and changing subscribers: nothing of theirs reaches a host that it was not meant for."""

import pytest

from hookledger.model.times import DAY, HOUR, SECOND
from tests.kit.calls import NEW, SUBSCRIBER, put, refusal
from tests.kit.receivers import Answer
from tests.kit.world import is_send

SECRET = "whsec_" + "A" * 32

TOKEN = {"Authorization": "Bearer for-the-old-host"}

CREATE_ONLY = {"if-none-match": "*"}


@pytest.mark.parametrize(
    "url", ["https://new.test/a", "https://old.test:8443/a", "https://eu.old.test/a", "http://old.test/a"]
)
def test_stored_headers_never_follow_a_url_to_another_origin(make_world, url):
    world = make_world(allowed_networks="127.0.0.0/8")
    world.subscribe("a", host="old.test", headers=TOKEN)
    assert refusal(put(world, {"url": url})) == (422, "headers")
    batch = world.api("POST", "/v1/subscribers/batch", {"subscribers": [{"id": "a", "url": url}]}).ok()
    assert batch["items"][0]["status"] == 422
    world.send()
    world.drain()
    assert [post.url for post in world.receivers.posts] == ["https://old.test/a"]


@pytest.mark.parametrize(
    ("change", "sent"),
    [
        ({"url": "https://OLD.test:443/v2/a?x=/a"}, TOKEN["Authorization"]),
        ({"url": "https://new.test/a", "headers": {"Authorization": "Bearer new"}}, "Bearer new"),
        ({"url": "https://new.test/a", "headers": {}}, None),
        ({"url": "https://new.test/a", "headers": None}, None),
    ],
)
def test_a_url_can_move_within_its_origin_or_with_headers_given(world, change, sent):
    world.subscribe("a", host="old.test", headers=TOKEN)
    put(world, change).ok()
    world.send()
    world.drain()
    (post,) = world.receivers.posts
    assert (post.url, post.headers.get("Authorization")) == (change["url"], sent)


def test_headers_that_are_stored_during_a_move_do_not_follow_it_either(world):
    world.subscribe("a", host="old.test")
    with world.before_effect(2, lambda: put(world, {"headers": TOKEN}).ok()):
        assert refusal(put(world, {"url": "https://new.test/a"})) == (422, "headers")


def test_a_create_only_put_leaves_an_existing_subscriber_alone(world):
    assert put(world, NEW, headers=CREATE_ONLY).status == 201
    for body in (NEW, NEW | {"url": "https://other.test/a"}):
        assert refusal(put(world, body, headers=CREATE_ONLY)) == (412, "id")
    assert world.api("GET", "/v1/subscribers/a").ok()["url"] == NEW["url"]


def test_of_two_create_only_puts_at_once_one_is_refused(world):
    rival = NEW | {"url": "https://rival.test/a"}
    with world.before_effect(2, lambda: put(world, rival, headers=CREATE_ONLY).status) as statuses:
        statuses.append(put(world, NEW, headers=CREATE_ONLY).status)
    assert (statuses, world.api("GET", "/v1/subscribers/a").ok()["url"]) == ([201, 412], rival["url"])


def test_a_condition_that_would_be_ignored_is_refused(world):
    reminder = {"due_at": world.in_(DAY), "type": "t", "data": {}, "url": NEW["url"]}
    responses = [
        put(world, NEW, headers={"if-none-match": '"etag"'}),
        world.api("PUT", "/v1/reminders/r", reminder, headers=CREATE_ONLY),
        world.api("POST", "/v1/subscribers/batch", {"subscribers": [NEW | {"id": "a"}]}, headers=CREATE_ONLY),
    ]
    assert refusal(put(world, NEW, headers={"if-match": "*"})) == (422, "If-Match")
    assert ([refusal(one) for one in responses], world.items()) == ([(422, "If-None-Match")] * 3, [])


def test_a_reminder_for_a_url_goes_to_that_url_whatever_is_done_to_its_subscriber(world):
    first = "https://first.test/first"
    name = world.remind("r", HOUR, subscriber=None, url=first)["subscriber"]
    elsewhere = {"url": "https://second.test/second", "topics": []}
    assert refusal(put(world, elsewhere, name)) == (409, "url")
    put(world, {"url": first, "headers": TOKEN}, name).ok()
    world.api("DELETE", f"/v1/subscribers/{name}").ok()
    assert refusal(put(world, elsewhere, name)) == (409, "url")
    world.remind("s", HOUR, subscriber=None, url=first)
    world.advance(2 * HOUR)
    assert [post.url for post in world.receivers.posts] == [first]


def test_the_url_is_read_at_send_time_and_a_reused_id_is_someone_else(world):
    world.subscribe("moved", "deleted", "reborn")
    run = world.send()
    assert world.run(run)["planned"]
    world.api("PUT", "/v1/subscribers/moved", {"url": "https://new.test/moved"}).ok()
    world.api("DELETE", "/v1/subscribers/deleted").ok()
    world.api("DELETE", "/v1/subscribers/reborn").ok()
    world.subscribe("reborn")
    world.drain()

    assert [post.url for post in world.receivers.posts] == ["https://new.test/moved"]
    gone = ("skipped", "deleted")
    assert world.outcomes(run) == {"deleted": gone, "moved": ("accepted", None), "reborn": gone}


def test_a_long_pass_sees_changes_made_while_it_runs(make_world):
    world = make_world(in_flight=1)
    world.subscribe("a", "b")
    world.receivers.script("a", Answer(200, takes_ms=6 * SECOND))
    run = world.send()
    with world.before_effect(1, lambda: world.api("DELETE", "/v1/subscribers/b"), is_send):
        world.drain()
    assert world.outcomes(run) == {"a": ("accepted", None), "b": ("skipped", "deleted")}


def test_a_secret_is_shown_at_creation_and_header_values_never(world):
    made = world.api("PUT", "/v1/subscribers/a", SUBSCRIBER | {"headers": {"Authorization": "Basic x"}})
    assert (made.status, made.json["secret"][:6]) == (201, "whsec_")
    again = world.api("PUT", "/v1/subscribers/a", {"secret": SECRET})
    assert again.status == 200
    for seen in [again.json, world.api("GET", "/v1/subscribers/a").ok(), *world.listed("/v1/subscribers")]:
        assert seen == {name: value for name, value in made.json.items() if name != "secret"}
        assert seen["headers"] == {"Authorization": "********"}
    assert world.api("GET", "/v1/subscribers/a/secret").ok()["secret"] == made.json["secret"]


def test_omitted_fields_keep_their_values_and_null_clears(world):
    world.subscribe("a", keys=["k"], event_types=["t"], status="disabled", headers={"X-A": "1"})
    kept = world.api("PUT", "/v1/subscribers/a", {"url": "https://h0.test/new"}).ok()
    assert [kept[name] for name in ("keys", "event_types", "status")] == [["k"], ["t"], "disabled"]
    cleared = world.api("PUT", "/v1/subscribers/a", {"keys": None, "headers": None}).ok()
    assert [cleared[name] for name in ("keys", "event_types", "headers")] == [None, ["t"], {}]
