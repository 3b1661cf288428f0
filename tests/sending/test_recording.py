"""Outcomes reach the ledger, however it behaves."""

import pytest
from botocore.exceptions import ClientError

from hookledger.model.times import SECOND
from tests.kit import dynamo
from tests.kit.receivers import HANGS, Answer
from tests.kit.world import names, once_each


def test_no_attempt_starts_while_the_ledger_refuses_records(make_world):
    world = make_world(in_flight=25)
    world.subscribe(*names(100))
    run = world.send()
    recovers_at = world.now() + 20 * SECOND

    def throttled(name, apply, request):
        if name == "batch_write_item" and world.now() < recovers_at:
            raise dynamo.error("ThrottlingException")
        return apply()

    with world.watching(throttled):
        world.drain()
    assert sum(post.at < recovers_at for post in world.receivers.posts) == 25
    assert world.tally(run) == ("finished", {"accepted": 100})
    assert world.posts() == once_each(names(100))


def test_a_ledger_error_in_mid_pass_does_not_lose_the_replies_in_flight(make_world):
    world = make_world(chunk_size=1, lanes=1)
    world.subscribe("a", "b")
    world.receivers.script("a", Answer(200, takes_ms=3 * SECOND))
    world.send()
    world.step()

    def refuse():
        raise dynamo.error("InternalServerError")

    at_the_hand_on = world.before_effect(2, refuse, lambda name, _: name == "update_item")
    with at_the_hand_on, pytest.raises(ClientError):
        world.drain()
    world.settle()
    assert world.posts() == once_each("ab")


def test_a_chunk_of_newly_failing_subscribers_delays_no_record_and_ends_in_time(world):
    world.subscribe(*names(500))
    for name in names(499):
        world.receivers.script(name, HANGS)
    world.send()
    world.step()
    world.ledger_ms, world.requests = 70, []
    world.step()
    operations = [operation for operation, _ in world.requests]
    assert "batch_write_item" not in operations[operations.index("put_item") :]
    assert world.invocations[-1][1] < 56 * SECOND


@pytest.mark.parametrize("count", [10, 40], ids=["items of their own", "packs"])
def test_each_outcome_is_in_the_ledger_within_200_ms_of_its_reply(world, count):
    world.subscribe(*names(count))
    for number, name in enumerate(names(count)):
        world.receivers.script(name, Answer(takes_ms=10 + 150 * number))
    run, recorded_at = world.send(), {}
    world.ledger_ms = 5

    def note_who_is_recorded(name, apply, request):
        answer, now = apply(), world.time
        if name == "batch_write_item":
            for subscriber in world.deliveries(run, state="accepted"):
                recorded_at.setdefault(subscriber, now)
            world.time = now  # looking takes no time
        return answer

    with world.watching(note_who_is_recorded):
        world.drain()
    lags = [recorded_at[post.subscriber] - post.at - post.answer.takes_ms for post in world.receivers.posts]
    assert len(lags) == count
    assert max(lags) <= 200
