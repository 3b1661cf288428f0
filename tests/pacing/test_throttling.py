"""A receiver that accepts at its own pace is never dead-lettered. One that accepts nothing still is."""

from collections import Counter

import pytest

from hookledger.model.times import DAY, HOUR, MINUTE, SECOND
from tests.kit.receivers import Answer
from tests.kit.world import names
from tests.shapes.receivers import OK
from tests.shapes.traffic import is_finished, publish_steadily, store_reminders

REFUSAL = Answer(429, 20, "1")


def taking(world, per_second, only=lambda subscriber: True):
    taken = Counter()

    def rule(subscriber, name):
        if not only(subscriber):
            return OK
        taken[world.time // SECOND] += 1
        return Answer(200, 50) if taken[world.time // SECOND] <= per_second else REFUSAL

    world.receivers.rule = rule


@pytest.mark.parametrize("schedule", [[], [0.2, 0.2], [5, 300]], ids=str)
def test_a_run_behind_one_throttled_host_all_arrives_near_its_pace(make_platform, schedule):
    world = make_platform(retry_schedule=schedule)
    world.subscribe(*names(600), host="one.test")
    taking(world, 20)
    began, run = world.time, world.send()
    world.wait_for(lambda: is_finished(world, run), most_ms=HOUR)
    assert world.tally(run) == ("finished", {"accepted": 600})
    assert max(world.receivers.accepted_at.values()) - began <= 2 * 30 * SECOND
    assert len(world.receivers.posts) <= 2 * 600


@pytest.mark.parametrize("schedule", [[], [0.2, 0.2]], ids=str)
def test_a_stream_to_one_throttled_subscriber_all_arrives(make_platform, schedule):
    world = make_platform(retry_schedule=schedule)
    world.subscribe("a")
    taking(world, 5)
    events = publish_steadily(world, "K", 100, gap_ms=10)
    world.advance(HOUR)
    assert world.receivers.has_accepted("a", events)


def test_reminders_for_many_subscribers_of_one_throttled_host_all_arrive(make_platform):
    world = make_platform(retry_schedule=[1, 1])
    world.subscribe(*names(400), host="one.test")
    taking(world, 20)
    store_reminders(world, [world.time] * 400, names(400))
    world.advance(HOUR)
    assert len(world.receivers.accepted_at) == 400


def test_two_subscribers_that_share_a_quota_both_get_it(make_platform):
    world = make_platform(retry_schedule=[])
    world.subscribe("a", "b", host="one.test")
    taking(world, 1)
    run = world.send()
    world.advance(MINUTE)
    assert world.tally(run) == ("finished", {"accepted": 2})


def test_one_that_never_accepts_still_fails_though_its_host_accepts_for_others(make_platform):
    world = make_platform(retry_schedule=[5, 5])
    world.subscribe("never", "b", "c", host="one.test")
    world.receivers.rule = lambda subscriber, _: REFUSAL if subscriber == "never" else OK
    run = world.send()
    publish_steadily(world, "K", 60, SECOND, topic="other")
    world.api("PUT", "/v1/subscribers/b", {"topics": ["shipments", "other"]}).ok()
    world.advance(MINUTE)
    # Its second 429 is excused, as the host accepted the same run for the others.
    assert (world.outcomes(run)["never"], world.posts()["never"]) == (("failed", "http_429"), 4)


def test_a_whole_host_that_never_accepts_fails_each_with_the_schedules_attempts(make_platform):
    world = make_platform(retry_schedule=[5, 5])
    world.subscribe(*names(200), host="one.test")
    world.receivers.rule = lambda *_: REFUSAL
    run = world.send()
    world.wait_for(lambda: is_finished(world, run), most_ms=DAY)
    assert (world.tally(run)[1], set(world.posts().values())) == ({"failed": 200}, {3})


def test_two_throttled_urls_do_not_slow_their_host(make_platform):
    world = make_platform()
    world.subscribe(*names(500), host="one.test")
    world.receivers.rule = lambda name, _: Answer(429, 20, "3600") if name in names(2) else OK
    world.send()
    world.advance(3 * SECOND)
    assert len(world.receivers.accepted_at) == 498


def test_a_throttled_host_does_not_hold_up_the_rest_of_a_wide_run(make_platform):
    world = make_platform(chunk_size=100, lanes=2)
    world.subscribe(*names(1000), host="one.test")
    world.subscribe("zzz", host="other.test")
    taking(world, 5, only=lambda subscriber: subscriber != "zzz")
    world.send()
    world.advance(15 * SECOND)
    assert world.posts()["zzz"] == 1


def test_a_receiver_with_an_hourly_quota_and_no_retry_after_gets_everything(make_platform):
    world, taken = make_platform(retry_schedule=[5, 60, 300, 1800, 7200]), Counter()
    world.subscribe("a")

    def rule(subscriber, name):
        taken[world.time // HOUR] += 1
        return OK if taken[world.time // HOUR] <= 10 else Answer(429)

    world.receivers.rule = rule
    events = publish_steadily(world, "K", 60, SECOND)
    world.advance(2 * DAY)
    assert world.receivers.has_accepted("a", events)


def test_three_throttled_urls_in_a_row_pause_their_host_only_for_a_second(make_platform):
    world = make_platform()
    world.subscribe(*names(500), host="one.test")
    world.receivers.rule = lambda name, _: Answer(429, 20, "3600") if name in names(3) else OK
    world.send()
    world.advance(10 * SECOND)
    assert len(world.receivers.accepted_at) == 497
