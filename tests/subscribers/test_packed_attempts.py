"""A wide run's acceptances are packed, and a subscriber's attempts must show them as if they were not."""

from datetime import datetime
from random import Random

import pytest

from hookledger.ledger import logs
from hookledger.model.memberships import FEW
from hookledger.model.policy import FINDABLE_MS
from hookledger.model.times import DAY, HOUR, MINUTE, SECOND, rfc3339, to_datetime
from tests.kit import dynamo
from tests.kit.calls import put
from tests.kit.receivers import Answer
from tests.kit.world import names

CROWD = names(30)
MANY_KEYS = [f"SHP-{number}" for number in range(FEW + 1)]


def attempts(world, name="a", **query):
    return world.listed(f"/v1/subscribers/{name}/attempts", **query)


def versions(world, name="a", **query):
    return [attempt["version"] for attempt in attempts(world, name, **query)]


def own_acceptances(world):
    return [
        item["sk"]["S"].partition("\x1f")[0] for item in world.items() if item["sk"]["S"].endswith("accepted")
    ]


def deliver(world, version, **fields):
    run = world.send(version=version, **fields)
    world.advance(HOUR)
    return run


@pytest.mark.parametrize("guarantee", ["at_least_once", "at_most_once"])
@pytest.mark.parametrize(
    ("follows", "is_packed"),
    [
        ({}, True),
        ({"keys": ["SHP-1"]}, True),
        ({"event_types": ["shipment.*", "shipment.updated"]}, True),
        ({"event_types": ["*"]}, True),
        ({"keys": MANY_KEYS}, False),
    ],
    ids=["topic", "key", "types", "star", "many keys"],
)
def test_an_acceptance_reads_the_same_packed_or_not(world, follows, is_packed, guarantee):
    world.subscribe(*CROWD)
    world.subscribe("a", **follows)
    world.receivers.script("a", Answer(201, takes_ms=1234))
    run = deliver(world, 1, guarantee=guarantee)

    assert own_acceptances(world) == ([] if is_packed else ["a"])
    (post,), (attempt,) = world.receivers.to("a"), attempts(world)
    (entry,) = world.api("GET", f"/v1/runs/{run}/deliveries/a").ok()["history"]
    assert entry.items() <= attempt.items()
    assert (entry["kind"], entry["attempt"], entry["status"], entry["duration_ms"]) == (
        "accepted",
        1,
        201,
        1234,
    )
    assert (attempt["run"], attempt["webhook_id"]) == (run, post.webhook_id)
    assert datetime.fromisoformat(entry["at"]) == to_datetime(post.at)


@pytest.mark.parametrize("seed", range(3))
def test_the_attempts_are_what_the_receiver_saw_newest_first_in_pages_of_any_size(
    make_world, seed, monkeypatch
):
    monkeypatch.setattr(logs, "PAGE_POINTERS", 3)
    monkeypatch.setattr(logs, "MOST_RUNS", 2)
    world, random = make_world(chunk_size=12, in_flight=2, retry_schedule=[3, 3]), Random(seed)
    world.subscribe(*CROWD, topics=["shipments", "orders"])
    world.subscribe("s00015a", topics=["shipments", "orders", "small"])
    world.receivers.script("s00015a", *(random.choice([200, 200, 500]) for _ in range(200)))
    for name in CROWD:
        world.receivers.script(name, Answer(takes_ms=random.randrange(600)))
    for version in range(30):
        world.send(topic=random.choice(["shipments", "orders", "small"]), version=version)
        if version % 5 == 0:
            world.remind(f"r{version}", 0, subscriber="s00015a")
            world.advance(random.randrange(5 * SECOND))
    world.advance(HOUR)

    posts = world.receivers.to("s00015a")[::-1]
    expected = [(to_datetime(post.at), post.webhook_id, post.answer.status) for post in posts]
    for limit in (1, 2, 7, 500):
        found = attempts(world, "s00015a", limit=limit)
        assert [
            (datetime.fromisoformat(one["at"]), one["webhook_id"], one["status"]) for one in found
        ] == expected
    for number in (0, 9, 20):
        assert len(attempts(world, "s00015a", limit=4, since=rfc3339(posts[number].at))) == number + 1


@pytest.mark.parametrize(
    "leaving",
    [{"topics": []}, {"topics": ["orders"]}, {"keys": MANY_KEYS[2:]}, {"event_types": ["x"]}],
    ids=["none", "another topic", "keys", "types"],
)
def test_they_stay_after_the_subscriber_has_left_and_come_back(world, leaving):
    world.subscribe("a", *CROWD)
    deliver(world, 1)
    put(world, leaving).ok()
    deliver(world, 2)
    assert versions(world) == [1]
    put(world, {"topics": ["shipments"], "keys": None, "event_types": None}).ok()
    deliver(world, 3)
    assert (versions(world), own_acceptances(world)) == ([3, 1], [])


def test_they_stay_after_a_change_of_filters_that_changes_nothing(world):
    world.subscribe("a", *CROWD, topics=["shipments", *names(30)])
    deliver(world, 1)
    put(world, {"event_types": ["*", "a.b"]}).ok()
    deliver(world, 2)
    assert (versions(world), own_acceptances(world)) == ([2, 1], [])


def test_one_that_leaves_as_it_is_being_sent_to_keeps_that_attempt(world):
    world.subscribe("a", *CROWD)
    world.send()
    with world.before_effect(1, lambda: put(world, {"topics": []}).ok(), lambda name, _: name == "send"):
        world.drain()
    assert versions(world) == [1]


def test_a_subscriber_that_keeps_moving_loses_none_and_its_item_stays_small(world):
    world.subscribe("a", *CROWD)
    for version in range(FEW + 20):
        put(world, {"keys": [f"K{version}"]}).ok()
        world.send(key=f"K{version}", version=version)
        world.drain()
    assert versions(world) == list(reversed(range(FEW + 20)))
    assert 0 < len(own_acceptances(world)) <= 20
    assert len(world.ledger.subscribers.get("a").spans()) <= FEW + 1

    world.sleep(100 * DAY + FINDABLE_MS)
    put(world, {"keys": None}).ok()
    assert len(world.ledger.subscribers.get("a").spans()) == 1


def test_a_later_subscriber_with_the_same_id_has_none_of_them(world):
    world.subscribe("a", *CROWD)
    world.send()
    world.drain()
    world.api("DELETE", "/v1/subscribers/a").ok()
    world.subscribe("a")
    assert attempts(world) == []


def test_reading_them_costs_nothing_for_runs_that_the_subscriber_could_not_have_been_in(world):
    def requests():
        world.requests.clear()
        assert versions(world) == [100]
        return len(world.requests)

    world.subscribe(*CROWD)
    world.subscribe("a", event_types=["wanted"])
    deliver(world, 100, type="wanted")
    few = requests()
    for version in range(5):
        deliver(world, version)
    assert requests() == few
    put(world, {"topics": []}).ok()
    world.subscribe("b", event_types=["wanted"])
    world.sleep(HOUR)
    for version in range(5, 10):
        deliver(world, version, type="wanted")
    assert requests() == few


def test_a_pack_whose_roster_has_expired_shows_nothing(world):
    world.subscribe("a", *CROWD)
    deliver(world, 1)
    for item in world.items():
        if item["sk"]["S"].endswith("roster"):
            dynamo.delete(world.table, item)
    assert attempts(world) == []


def test_a_packed_success_keeps_its_subscriber_from_being_reported(make_world):
    world = make_world(retry_schedule=[])
    world.subscribe("a", topics=["shipments", "small"])
    world.subscribe(*CROWD)
    world.receivers.script("a", Answer(takes_ms=SECOND), 503)
    world.send()
    world.step()

    def fail_meanwhile():
        world.send(topic="small", version=1)
        world.drain()

    with world.before_effect(2, fail_meanwhile, lambda name, _: name == "send"):  # after the one to `a`
        world.step()
    world.sleep(5 * MINUTE)
    world.send(topic="small", version=2)
    world.drain()
    assert (world.posts()["a"], own_acceptances(world)) == (3, [])
    assert world.counts["SubscribersFailing"] == 0
    world.sleep(5 * MINUTE)
    world.send(topic="small", version=3)
    world.drain()
    assert world.counts["SubscribersFailing"] == 1


def test_a_dead_subscriber_is_disabled_however_many_wide_runs_pass_it_by(make_world, monkeypatch):
    monkeypatch.setattr(logs, "MOST_RUNS", 2)
    world = make_world(retry_schedule=[])
    world.subscribe("a", *CROWD[:11])
    world.receivers.script("a", 500)
    for version in range(7):
        world.send(version=version)
        world.advance(DAY)
    assert world.api("GET", "/v1/subscribers/a").ok()["disabled_reason"] == "failing"


def test_a_page_that_runs_out_of_time_is_short_and_the_next_goes_on(world):
    world.subscribe("a", *CROWD[:11])
    for version in range(20):
        deliver(world, version)
    world.ledger_ms = SECOND
    assert 0 < len(world.api("GET", "/v1/subscribers/a/attempts").ok()["items"]) < 20
    assert versions(world) == list(reversed(range(20)))


def test_the_last_429_of_a_failing_subscriber_searches_no_later_packs_and_shares_a_write(make_world):
    def requests_of_the_last_attempt(later_runs):
        world = make_world(retry_schedule=[3000])
        world.subscribe(*CROWD)
        for name in CROWD[:12]:
            world.receivers.script(name, 429)
        run, due_at = world.send(), world.now() + 3000 * SECOND
        for version in range(later_runs):
            world.advance(MINUTE)
            world.send(version=2 + version, cohort={"subscribers": CROWD[12:]})
        world.advance(due_at - world.now() - SECOND)
        world.requests.clear()
        world.advance(10 * MINUTE)
        assert world.tally(run) == ("finished", {"accepted": 18, "failed": 12})
        return [name for name, request in world.requests if "records#" in str(request)]

    few = requests_of_the_last_attempt(1)
    assert requests_of_the_last_attempt(20) == few
    assert few.count("batch_write_item") == 1
