"""While a receiver is down, its backlog tries one delivery at a time. When it is back, it is caught up."""

import contextlib
import itertools

import pytest

from hookledger.model.times import DAY, HOUR, MINUTE, SECOND
from tests.kit.calls import ACCEPTED, redrive
from tests.kit.receivers import HANGS, REFUSED, Answer
from tests.kit.world import Killed, event, names
from tests.shapes.receivers import OK, name_in
from tests.shapes.traffic import publish_steadily

ABSENT = {"hangs": HANGS, "502": Answer(502), "503": Answer(503), "504": Answer(504)}


def send_for_a_while(world, count, gap_ms):
    runs = []
    for _ in range(count):
        runs.append(world.send(key=f"K{world.time}"))
        world.advance(gap_ms)
    return runs


@pytest.mark.parametrize("answer", ABSENT.values(), ids=ABSENT)
def test_an_outage_gets_a_request_every_18_seconds_and_its_backlog_follows_the_first_success(
    make_platform, answer
):
    world = make_platform()
    world.subscribe("a")
    began, back_at = world.time, world.time + 20 * MINUTE
    world.receivers.rule = lambda *_: answer if world.time < back_at else OK
    events = publish_steadily(world, "K", 270, 5 * SECOND)
    world.advance(22 * MINUTE + 30 * SECOND)
    tried_at = [post.at for post in world.receivers.posts if began + 6 * MINUTE < post.at < back_at]
    gaps = [later - earlier for earlier, later in itertools.pairwise([*tried_at, back_at])]
    assert 18 * SECOND <= min(gaps[:-1]) <= max(gaps) <= 20 * SECOND
    assert world.receivers.has_accepted("a", events)


@pytest.mark.parametrize("status", [400, 404, 500])
def test_a_failure_that_may_be_about_one_payload_holds_nothing(world, status):
    world.subscribe("a")
    world.receivers.script("a", status)
    runs = send_for_a_while(world, 20, 3 * SECOND)
    assert [world.deliveries(run)["a"]["waiting_for"] for run in runs] == [None] * 20
    assert world.api("GET", "/v1/subscribers/a").ok()["health"] == "failing"


def test_slow_successes_among_failures_are_no_outage(make_platform):
    world = make_platform()
    world.subscribe("a")
    turns = itertools.count()
    world.receivers.rule = lambda *_: Answer(502) if next(turns) % 10 == 9 else Answer(200, 10 * SECOND)
    published_at = publish_steadily(world, "K", 300, 200)
    world.advance(2 * MINUTE)
    first = {name_in(post.raw): post.at for post in reversed(world.receivers.posts)}
    later = [key for key, at in published_at.items() if at > min(published_at.values()) + 30 * SECOND]
    waits = sorted(first[key] - published_at[key] for key in later)
    assert waits[len(waits) // 2] < SECOND
    assert waits[-1] < 12 * SECOND  # one reply, while an owner ends its turn


def test_a_waiting_delivery_has_no_attempt_and_says_why(world):
    world.subscribe("a")
    world.receivers.script("a", REFUSED)
    *_, run = send_for_a_while(world, 50, 2 * SECOND)
    delivery = world.api("GET", f"/v1/runs/{run}/deliveries/a").ok()
    assert (delivery["waiting_for"], delivery["attempts"], delivery["history"]) == ("outage", 0, [])
    assert world.run(run)["reasons"] == [{"state": "pending", "reason": "outage", "count": 1}]


def test_a_backlog_arrives_though_nothing_more_is_published(world):
    world.subscribe("a")
    world.receivers.script("a", 503)
    runs = send_for_a_while(world, 30, 2 * SECOND)
    world.receivers.script("a", 200)
    world.advance(3 * MINUTE)
    assert [world.outcomes(run)["a"] for run in runs] == [ACCEPTED] * 30


def test_a_few_deliveries_to_a_receiver_that_stays_down_each_get_the_whole_schedule(world):
    world.subscribe("a")
    world.receivers.script("a", 503)
    runs = [world.send(version=version) for version in range(3)]
    world.settle()
    deliveries = [world.deliveries(run)["a"] for run in runs]
    assert [(one["state"], one["attempts"]) for one in deliveries] == [("failed", 10)] * 3


def test_a_backlog_of_a_receiver_that_never_returns_is_never_failed_untried(world):
    world.subscribe("a")
    world.receivers.script("a", 503)
    runs = send_for_a_while(world, 40, SECOND)
    world.advance(8 * DAY)
    deliveries = [world.deliveries(run)["a"] for run in runs]
    assert {one["state"] for one in deliveries} <= {"failed", "skipped"}
    assert {one["attempts"] for one in deliveries if one["state"] == "failed"} <= {10}
    assert world.next_wake_at() is None


def test_a_recovery_brings_a_retry_forward_once_for_each_step_and_leaves_the_schedule(make_world):
    world = make_world(retry_schedule=[3600])
    world.subscribe("a")
    world.receivers.script("a", 500)
    run = world.send(key="refused")
    world.drain()
    scheduled_at = world.deliveries(run)["a"]["next_attempt_at"]
    for number in range(5):
        world.advance(5 * MINUTE)
        world.receivers.script("a", 200, 500)
        world.send(key=f"fine {number}")
        world.advance(2 * MINUTE)
    delivery = world.deliveries(run)["a"]
    assert (delivery["attempts"], delivery["next_attempt_at"]) == (2, scheduled_at)


def test_a_redrive_during_the_outage_goes_at_once_and_does_not_spend_the_catch_up(make_world):
    world = make_world(retry_schedule=[5, 7200])
    world.subscribe("a")
    world.receivers.script("a", 503)
    run = world.send()
    send_for_a_while(world, 40, 10 * SECOND)
    assert world.api("GET", "/v1/subscribers/a").ok()["held_for"] == "outage"
    before, asked_at = world.deliveries(run)["a"]["attempts"], world.time
    redrive(world, run, states=["pending"])
    world.drain()
    assert world.deliveries(run)["a"]["attempts"] == before + 1
    assert [post.at for post in world.receivers.posts if post.body["key"] == "SHP-1"][-1] == asked_at
    world.advance(10 * MINUTE)
    world.receivers.script("a", 200)
    world.send(version=2)
    world.advance(25 * SECOND)
    assert world.outcomes(run) == {"a": ACCEPTED}


def test_a_dead_hosts_subscribers_get_no_timer_and_no_catch_up_of_their_own(world):
    world.subscribe(*names(70), host="dead.test")
    for name in names(70):
        world.receivers.script(name, 503, 503, 503, 200)
    run = world.send()
    world.advance(HOUR)
    assert world.tally(run) == ("finished", {"accepted": 70})
    assert {kind for kind, _ in world.invocations} == {"run", "chunk"}
    assert len(world.invocations) == 5


def test_the_catch_up_is_not_lost_wherever_a_worker_dies(make_world):
    for point in itertools.count(1):
        world = make_world(retry_schedule=[7200])
        world.subscribe("a")
        world.receivers.script("a", 500, 500, 200)
        backlog = [world.send(version=version) for version in range(2)]
        world.advance(10 * MINUTE)
        world.send(version=2)
        with world.before_effect(point, world.die) as died:
            world.drain()
        world.advance(10 * MINUTE)
        assert [world.outcomes(run)["a"] for run in backlog] == [ACCEPTED] * 2, point
        if not died:
            break


def test_a_dead_subscriber_does_not_make_each_version_wake_the_older_ones(make_world):
    invocations = []
    for supersede in (False, True):
        world = make_world()
        world.subscribe("dead", "b")
        world.receivers.script("dead", 500)
        for version in range(10):
            world.send(version=version, supersede=supersede)
            world.advance(10 * SECOND)
        invocations.append(len(world.invocations))
    assert invocations[0] == invocations[1]


def test_enabling_during_the_outage_does_not_spend_the_catch_up_either(make_world):
    world = make_world(retry_schedule=[7200])
    world.subscribe("a")
    world.receivers.script("a", 500)
    run = world.send()
    world.advance(MINUTE)
    for action in ("disable", "enable"):
        world.api("POST", f"/v1/subscribers/a/{action}").ok()
    world.advance(10 * MINUTE)
    world.receivers.script("a", 200)
    world.send(version=2)
    world.advance(5 * SECOND)
    assert (world.outcomes(run), world.deliveries(run)["a"]["attempts"]) == ({"a": ACCEPTED}, 3)


@pytest.mark.parametrize(
    "call", [("POST", "/v1/subscribers/a/enable"), ("PUT", "/v1/subscribers/a", {"status": "active"})]
)
def test_enabling_catches_up_once_wherever_its_first_try_died(make_world, call):
    for number in itertools.count(1):
        world = make_world(retry_schedule=[7200, 7200])
        world.subscribe("a")
        world.receivers.script("a", 500)
        world.send()
        world.advance(MINUTE)
        world.api("POST", "/v1/subscribers/a/disable").ok()
        with world.before_effect(number, world.die) as died, contextlib.suppress(Killed):
            world.api(*call)
        for _ in range(2):
            world.api(*call).ok()
            world.advance(10 * MINUTE)
        assert world.posts() == {"a": 2}, number
        if not died:
            break


@pytest.mark.parametrize("back_after_ms", [65 * SECOND, 30 * MINUTE], ids=["within the lease", "later"])
def test_a_failure_leads_to_a_catch_up_wherever_its_worker_died(make_world, back_after_ms):
    for number in itertools.count(1):
        world = make_world(retry_schedule=[7200, 7200])
        world.subscribe("a")
        world.receivers.script("a", 500)
        run = world.api("POST", "/v1/events", event()).ok()["id"]
        with world.before_effect(number, world.die) as died, contextlib.suppress(Killed):
            world.drain()
        while not world.posts():
            world.advance(SECOND)
        world.advance(back_after_ms)
        world.receivers.script("a", 200)
        world.send(version=2)
        world.advance(5 * MINUTE)
        assert world.outcomes(run) == {"a": ACCEPTED}, number
        if not died:
            break


def test_an_excused_429_on_an_early_attempt_does_not_shorten_the_schedule(make_world):
    world = make_world(retry_schedule=[7200])
    world.subscribe("a")
    world.receivers.script("a", 500, 200, 429, 500)
    run = world.send()
    world.advance(10 * MINUTE)
    world.send(version=2)
    world.advance(HOUR)
    delivery = world.deliveries(run)["a"]
    assert (delivery["state"], delivery["attempts"]) == ("pending", 3)


def test_events_that_come_just_after_a_failure_do_not_wait_for_its_retry(world):
    world.subscribe("a")
    world.receivers.script("a", 504)
    world.send(key="refused")
    world.advance(HOUR)
    world.send(key="the test")
    world.advance(SECOND)
    world.receivers.script("a", 200)
    world.api(
        "POST", f"/v1/runs/{world.listed('/v1/runs')[0]['id']}/cancel"
    ).ok()  # so no retry finds the recovery
    runs = send_for_a_while(world, 5, SECOND)
    world.advance(MINUTE)
    assert [world.outcomes(run)["a"] for run in runs] == [ACCEPTED] * 5


def test_a_host_that_recovers_is_caught_up_chunk_by_chunk_and_not_subscriber_by_subscriber(make_world):
    world = make_world(retry_schedule=[7200])
    world.subscribe(*names(70), host="one.test")
    for name in names(70):
        world.receivers.script(name, 500, 500, 200)
    backlog = [world.send(version=version) for version in range(2)]
    world.advance(10 * MINUTE)
    world.invocations.clear()
    world.send(version=2)
    world.advance(MINUTE)
    assert [world.tally(run) for run in backlog] == [("finished", {"accepted": 70})] * 2
    assert [kind for kind, _ in world.invocations] == ["run", "chunk", "chunk", "chunk"]


def test_a_catch_up_that_disabling_has_ended_begins_again_with_enabling(make_world):
    world = make_world(retry_schedule=[7200])
    world.subscribe("a")
    world.receivers.script("a", 500, 200)
    run = world.send()
    world.advance(10 * MINUTE)
    for action in ("disable", "enable", "disable"):
        world.api("POST", f"/v1/subscribers/a/{action}").ok()
    world.advance(5 * MINUTE)
    world.api("POST", "/v1/subscribers/a/enable").ok()
    world.advance(5 * MINUTE)
    assert world.outcomes(run) == {"a": ACCEPTED}
