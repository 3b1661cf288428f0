"""Messages may be lost, repeated, early or late. The scanner makes up for it."""

import pytest

from hookledger.model.times import DAY, MINUTE, SECOND
from tests.kit.world import names, once_each


def test_repeated_messages_and_ticks_add_no_delivery(make_world):
    world = make_world(chunk_size=5, lanes=2)
    world.copies = 3
    world.subscribe(*names(40))
    run = world.send()
    while world.step():
        world.sleep(30 * SECOND)
        world.tick()
        world.tick()
    for queued in list(world.published):
        world.work(queued.message)

    assert world.tally(run) == ("finished", {"accepted": 40})
    assert world.posts() == once_each(names(40))


def test_a_run_finishes_with_every_message_dropped(make_world):
    world = make_world(chunk_size=5, lanes=2)
    world.copies = 0
    world.subscribe(*names(40))
    world.receivers.script("s00003", 500, 200)
    run = world.send()
    world.advance(15 * MINUTE)

    assert world.tally(run) == ("finished", {"accepted": 40})
    assert world.posts() == once_each(names(40)) | {"s00003": 2}
    kinds = [queued.message.kind for queued in world.sqs.published]
    assert sorted(kinds) == [*["backlog"] * 2, *["chunk"] * 8, "run"]  # a retry, and the catch-up after it


def test_a_wake_index_that_shows_an_item_twice_does_not_stop_the_tick(world):
    world.subscribe("a")
    world.copies = 0
    run = world.send()

    def doubled(name, apply, request):
        answer = apply()
        return {"Items": answer["Items"] * 2} if (request or {}).get("IndexName") == "wake" else answer

    with world.watching(doubled):
        world.advance(5 * MINUTE)
    assert world.tally(run) == ("finished", {"accepted": 1})


def test_rescues_back_off_so_that_a_backlog_breeds_few_messages(world):
    world.subscribe("a")
    world.send()
    for _ in range(180):  # three hours in which no worker gets to run
        world.sleep(MINUTE)
        world.tick()
    assert len(world.sqs.published) == 7  # after 1, 3, 7, 15, 31, 63 and 123 minutes


@pytest.mark.parametrize("paused", [False, True])
def test_the_worker_of_an_idle_stack_is_invoked_once_a_day(make_world, paused):
    world = make_world(queue="sqs")
    if paused:
        world.api("POST", "/v1/pause").ok()
    for _ in range(15 * 6 + 1):
        world.backstop()
        world.drain()
        world.sleep(DAY // 6)
    assert [kind for kind, _ in world.invocations] == ["probe"] * 15
