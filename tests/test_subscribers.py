"""Making and changing subscribers: nothing of theirs reaches a host that it was not meant for."""

import pytest
from standardwebhooks import Webhook

from hookledger.model.times import DAY, HOUR, SECOND, to_datetime

TOKEN = {"Authorization": "Bearer for-the-old-host"}
CREATE_ONLY = {"if-none-match": "*"}
NEW = {"url": "https://a.test/a", "topics": ["shipments"]}


def put(world, body, name="a", **options):
    return world.api("PUT", f"/v1/subscribers/{name}", body, **options)


def refusal(response):
    return response.status, response.json["errors"][0]["field"]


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


TYPES = ["order", "order.paid", "order.item.added", "orders.paid", "invoice.paid"]


@pytest.mark.parametrize("keys", [None, ["SHP-1"]])
@pytest.mark.parametrize(
    ("event_types", "taken"),
    [
        (["*"], TYPES),
        (["order.*"], ["order.paid", "order.item.added"]),
        (["order.item.*", "invoice.paid"], ["order.item.added", "invoice.paid"]),
    ],
)
def test_a_star_in_event_types_takes_all_or_a_prefix(world, keys, event_types, taken):
    world.subscribe("a", keys=keys, event_types=event_types)
    for version, event_type in enumerate(TYPES):
        world.send(version=version, type=event_type)
        world.drain()
    assert [post.body["type"] for post in world.receivers.posts] == taken


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("topics", star) for star in ["*", "acme.*"]),
        *(("keys", star) for star in ["*", "SHP-*"]),
        *(("event_types", star) for star in ["order*", "*.paid", "a.*.b", "**", "*.*"]),
    ],
)
def test_a_star_that_would_match_nothing_is_refused(world, field, value):
    assert (refusal(put(world, NEW | {field: [value]})), world.items()) == ((422, f"{field}.0"), [])


def rotate(world, overlap_ms, **body):
    body["overlap_seconds"] = overlap_ms // SECOND
    return world.api("POST", "/v1/subscribers/a/rotate-secret", body)


def signing(world, secrets):
    """Those of the secrets that sign a webhook sent now. It must have no other signature."""
    world.send(version=len(world.receivers.posts))
    world.drain()
    post = world.receivers.posts[-1]
    at = to_datetime(int(post.headers["webhook-timestamp"]) * SECOND)
    signatures = post.headers["webhook-signature"].split(" ")
    found = [
        one for one in secrets if Webhook(one).sign(post.webhook_id, at, post.raw.decode()) in signatures
    ]
    assert len(found) == len(signatures)
    return found


def test_each_previous_secret_signs_until_its_own_overlap_ends(world):
    first = world.subscribe("a")["a"]
    second = rotate(world, 3 * HOUR).ok()["secret"]
    rotated = rotate(world, HOUR).ok()
    secrets = [first, second, rotated["secret"]]
    assert rotated["previous_expires_at"] == world.in_(3 * HOUR)
    assert signing(world, secrets) == secrets
    world.advance(HOUR)
    assert signing(world, secrets) == [first, rotated["secret"]]
    world.advance(2 * HOUR)
    assert signing(world, secrets) == [rotated["secret"]]


@pytest.mark.parametrize("keeps_the_secret", [False, True])
def test_an_overlap_of_0_ends_every_overlap(world, keeps_the_secret):
    secrets = [world.subscribe("a")["a"], *(rotate(world, DAY).ok()["secret"] for _ in range(2))]
    last = rotate(world, 0, secret=secrets[-1] if keeps_the_secret else None).ok()
    assert (signing(world, {*secrets, last["secret"]}), last["previous_expires_at"]) == (
        [last["secret"]],
        None,
    )


def test_a_rotation_past_the_limit_is_refused_and_pushes_out_no_secret(world):
    secrets = [world.subscribe("a")["a"], *(rotate(world, DAY).ok()["secret"] for _ in range(10))]
    assert refusal(rotate(world, DAY)) == (409, "overlap_seconds")
    rotate(world, DAY, secret=secrets[0]).ok()  # going back to one of them adds none
    assert signing(world, secrets) == secrets
    world.advance(DAY)
    rotate(world, DAY).ok()
