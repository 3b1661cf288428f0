"""The retry schedule, and `Retry-After`."""

import itertools
from email.utils import format_datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hookledger.model.retry import RetryPolicy, retry_after_ms, shared_due_at
from hookledger.model.times import DAY, HOUR, MINUTE, SECOND, to_datetime
from tests.kit.receivers import REFUSED, Answer
from tests.kit.world import names

NOW = 1_900_000_000_000


def test_a_run_that_waits_for_a_retry_is_not_overdue(world):
    world.subscribe("a")
    world.receivers.script("a", 500)
    world.send()
    world.advance(20 * MINUTE)
    assert world.api("GET", "/v1/status").ok()["oldest_overdue"] is None


def test_retries_follow_the_schedule_and_then_the_delivery_fails(world):
    world.subscribe("a", "b")
    world.receivers.script("a", 500)
    run = world.send()
    world.settle()

    posts = world.receivers.to("a")
    waits = [(later.at - earlier.at) / SECOND for earlier, later in itertools.pairwise(posts)]
    for wait, planned in zip(waits, world.settings.retry_schedule, strict=True):
        assert planned <= wait <= planned * 1.1 + 2
    assert len({(post.webhook_id, post.raw) for post in posts}) == 1
    assert len({post.headers["webhook-signature"] for post in posts}) == 10
    assert world.outcomes(run) == {"a": ("failed", "http_500"), "b": ("accepted", None)}
    assert world.deliveries(run, state="failed")["a"]["attempts"] == 10
    assert world.run(run)["reasons"] == [{"state": "failed", "reason": "http_500", "count": 1}]


@pytest.mark.parametrize(
    ("header", "wait_ms"),
    [
        ("120", 2 * MINUTE),
        ("Sun, 17 Mar 2030 19:47:00 GMT", 2 * HOUR),
        ("9999999", DAY),
        ("1", 5000),
        ("soon", 5000),
    ],
)
def test_retry_after_is_a_floor_capped_at_a_day(world, header, wait_ms):
    world.subscribe("a")
    world.receivers.script("a", Answer(429, retry_after=header), 200)
    world.send()
    world.settle()
    first, second = world.receivers.posts
    assert wait_ms <= second.at - first.at <= wait_ms + 2 * SECOND


def test_a_chunks_retries_share_one_message(world):
    world.subscribe(*names(300))
    for number, subscriber in enumerate(names(300)):
        world.receivers.script(subscriber, Answer(503, takes_ms=number), 200)
    run = world.send()
    world.settle()
    assert world.tally(run) == ("finished", {"accepted": 300})
    assert [queued.message.kind for queued in world.published] == ["chunk", "chunk"]


def test_a_waiting_delivery_says_why_and_until_when(world):
    world.subscribe("a")
    world.receivers.script("a", REFUSED)
    run = world.send()
    world.drain()
    delivery = world.deliveries(run, subscriber="a")["a"]
    assert (delivery["state"], delivery["reason"], delivery["attempts"]) == ("pending", "connect", 1)
    assert world.in_(4 * SECOND) < delivery["next_attempt_at"] < world.in_(7 * SECOND)
    assert world.tally(run) == ("running", {"pending": 1})


@given(st.lists(st.integers(0, DAY), max_size=9), st.integers(1, 10), st.floats(0, 1), st.integers(0, 10**12))
def test_a_retry_is_never_before_the_schedule_or_retry_after(schedule, failures, jitter, asked):
    at = RetryPolicy(schedule, jitter).next_attempt_at(failures, NOW, str(asked))
    assert (at is None) == (failures > len(schedule))
    if at is not None:
        planned, floor = schedule[failures - 1], min(asked * SECOND, DAY)
        assert max(planned, floor) <= at - NOW <= max(planned * 1.1 + 1, floor)


@given(
    st.one_of(
        st.text(),
        st.from_regex(r"\d{1,5000}"),
        st.from_regex(r"Sun, \d\d Mar \d{1,9} \d\d:\d\d:\d\d [+-]\d{4}"),
    )
)
def test_any_retry_after_gives_a_wait_of_at_most_a_day(header):
    assert 0 <= retry_after_ms(header, NOW) <= DAY


@given(st.integers(0, 86_400))
def test_retry_after_as_a_date_is_the_same_as_in_seconds(seconds):
    date = format_datetime(to_datetime(NOW + seconds * SECOND), usegmt=True)
    assert retry_after_ms(date, NOW) == retry_after_ms(str(seconds), NOW) == seconds * SECOND


@given(st.lists(st.integers(NOW + 1, NOW + DAY), min_size=1))
def test_sharing_a_message_delays_a_retry_by_a_tenth_of_its_wait_at_most(times):
    assert shared_due_at(times, NOW) in times
    assert shared_due_at(times, NOW) - min(times) <= max(SECOND, (min(times) - NOW) * 0.1 + 1)
