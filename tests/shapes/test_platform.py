"""The platform's limits, and the arithmetic by which shapes are judged."""

from hookledger.handlers import worker
from hookledger.model.message import Message
from hookledger.model.times import HOUR, SECOND
from tests.kit.receivers import HANGS, Answer, Post
from tests.shapes.receivers import largest_excess, peak_in_flight


def test_workers_are_capped_and_killed_at_their_timeout_and_old_events_are_dropped(
    make_platform, monkeypatch
):
    world, began_at = make_platform(workers=2), []

    def never_ends(*_):
        began_at.append(world.time)
        world.sleep(HOUR)

    monkeypatch.setattr(worker, "handle", never_ends)
    for _ in range(20):
        world.publish(Message("run", ("id",)), 0)
    world.advance(HOUR)
    assert [(at - began_at[0]) // SECOND for at in began_at] == sorted([0, 60, 120, 180, 240, 300] * 2)
    assert world.usage.timeouts["worker"] == 12
    assert world.usage.worker_ms == 12 * 60 * SECOND


def test_a_request_is_in_flight_until_its_answer_or_its_timeout():
    def peak(*requests):
        return peak_in_flight([Post(at, "a", "", {}, b"", answer) for at, answer in requests], timeout_ms=50)

    assert peak((0, Answer(200, 10)), (10, HANGS), (60, HANGS)) == 1
    assert peak((0, Answer(200, 11)), (10, HANGS), (10, HANGS), (59, HANGS)) == 3


def test_the_largest_excess_is_over_every_window():
    steady = list(range(0, 10 * SECOND, 200))
    assert largest_excess(steady, rate=5) == 1
    assert largest_excess([0] * 4 + steady, rate=5) == 5
    assert largest_excess([0, *[HOUR + 900] * 5, *[HOUR + 1000] * 5], rate=5) == 9.5
