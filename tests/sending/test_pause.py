"""A pause holds all sending, and loses nothing."""

from hookledger.model.times import HOUR, MINUTE
from tests.kit.world import once_each


def test_a_pause_holds_everything_and_a_resume_sends_it_without_waiting_for_a_tick(make_world):
    world = make_world(chunk_size=2, lanes=1)
    world.subscribe("a", "b", "c")
    run = world.send()
    world.step()
    world.step()
    assert world.api("POST", "/v1/pause").ok()["paused"] is True
    world.remind("r", MINUTE)
    world.remind("cancelled", MINUTE)
    world.advance(2 * HOUR)
    status = world.api("GET", "/v1/status").ok()
    assert world.posts() == once_each("ab")
    assert (status["oldest_overdue"]["run"], status["oldest_overdue"]["seconds"]) == (run, 7200)
    assert world.api("DELETE", "/v1/reminders/cancelled").ok()["too_late"] is False

    world.api("POST", "/v1/resume").ok()
    world.drain()
    assert world.posts() == {"a": 2, "b": 1, "c": 1}
    assert (world.api("GET", "/v1/status").ok()["oldest_overdue"], world.counts["Rescued"]) == (None, 0)


def test_workers_spread_their_reads_of_the_pause_and_all_see_the_same(world):
    def read():
        world.requests.clear()
        answers = {world.ledger.system.paused_at() for _ in range(100)}
        return answers, len({request["Key"]["pk"]["S"] for _, request in world.requests}), len(world.requests)

    world.tick()
    assert read() == ({None}, 8, 100)
    world.api("POST", "/v1/pause").ok()
    paused_at = world.now()
    world.sleep(MINUTE)
    world.api("POST", "/v1/pause").ok()
    assert read() == ({paused_at}, 8, 100)
    world.api("POST", "/v1/resume").ok()
    assert read() == ({None}, 8, 100)


def test_a_pause_while_the_first_tick_copies_the_switch_is_not_lost(make_world):
    for point in range(2, 10):
        world = make_world()
        with world.before_effect(
            point, lambda w=world: w.api("POST", "/v1/pause").ok(), lambda name, _: name == "put_item"
        ) as paused:
            world.tick()
        assert paused
        assert {world.ledger.system.paused_at() for _ in range(100)} == {world.now()}
