"""Reminders fire once and on time, at any distance and in any number."""

import itertools

import pytest

from hookledger.model.times import DAY, HOUR, MINUTE, SECOND
from tests.kit.calls import fired, standing
from tests.kit.world import names


def test_at_the_longest_horizon_a_week_is_enqueued_and_more_waits_and_each_fires_once(make_world):
    world = make_world(horizon_seconds=604_800)
    world.subscribe("a")
    spans = {"week": 604_800 * SECOND, "week+1s": 604_801 * SECOND, "21d": 21 * DAY, "400d": 400 * DAY}
    due = {name: world.now() + span for name, span in spans.items()}
    for name, span in spans.items():
        assert world.remind(name, span)["state"] == "pending"
    world.tick()
    assert [(q.message.ids, q.delay_seconds) for q in world.published] == [(("week",), 604_800)]

    world.advance(401 * DAY)
    assert fired(world) == list(spans)
    assert all(0 <= post.at - due[post.body["reminder"]] < SECOND for post in world.receivers.posts)
    assert (len(world.published), world.sqs.published) == (4, [])


def test_a_reminder_has_its_own_body_and_fires_between_ticks(world):
    due_at = world.in_(3 * HOUR + 17_250)
    world.remind("r", 3 * HOUR + 17_250, data={"plan": "gold"})
    world.advance(3 * HOUR + 17_249)
    assert (fired(world), standing(world)) == ([], ("pending", None))
    world.advance(SECOND)
    (post,) = world.receivers.posts
    assert post.body == {
        "type": "renewal.due",
        "timestamp": due_at,
        "reminder": "r",
        "data": {"plan": "gold"},
    }
    assert (world.reminder("r")["webhook_id"], world.reminder("r")["data"]) == (
        post.webhook_id,
        {"plan": "gold"},
    )


def test_a_message_a_moment_early_waits_and_one_much_earlier_is_dropped(world):
    world.remind("r", 10 * SECOND)
    (queued,) = world.published
    world.work(queued.message)
    assert (fired(world), len(world.published)) == ([], 1)
    world.sleep(9 * SECOND)
    world.work(queued.message)
    assert [post.at for post in world.receivers.posts] == [queued.at]


def test_scanning_twice_publishing_twice_and_delivering_twice_give_one_post(world):
    world.copies = 2
    body = {"due_at": world.in_(2 * HOUR)}
    assert world.remind("r", 0, **body) == world.remind("r", 0, **body)
    world.sleep(HOUR)
    world.tick()
    world.sleep(30 * SECOND)
    world.tick()
    assert len(world.published) == 1
    world.settle()
    assert world.remind("r", 0, **body)["state"] == "accepted"
    world.settle()
    assert fired(world) == ["r"]


def test_scans_that_overlap_at_any_point_give_one_message(make_world):
    for point in itertools.count(1):
        world = make_world()
        world.subscribe("a")
        world.remind("r", 2 * HOUR)
        world.sleep(HOUR)
        with world.before_effect(point, lambda w=world: (w.sleep(30 * SECOND), w.tick())) as overlapped:
            world.tick()
        world.settle()
        assert (len(world.published), world.sqs.published, fired(world)) == (1, [], ["r"]), point
        if not overlapped:
            break
    assert point > 12


@pytest.mark.parametrize("outage_ms", [2 * MINUTE, 3 * DAY])
def test_the_first_tick_after_a_paused_cron_recovers_everything(make_world, outage_ms):
    world = make_world(horizon_seconds=10)
    world.subscribe("a")
    for number in range(1, 41):
        world.remind(f"r{number}", 11 * SECOND + (outage_ms - 11 * SECOND) * number // 41)
    run = world.send(deliver_at=world.in_(outage_ms // 2))
    world.cron = False
    world.advance(outage_ms)
    assert world.receivers.posts == []

    world.tick()
    world.drain()
    assert len(world.listed("/v1/reminders", state="accepted")) == 40
    assert world.tally(run) == ("finished", {"accepted": 1})
    assert len(world.receivers.posts) == 41


def test_a_slow_ledger_splits_a_group_and_still_delivers_it(world):
    batch = [
        {"id": name, "due_at": world.in_(0), "type": "t", "data": 1, "subscriber": "a"} for name in names(100)
    ]
    world.api("POST", "/v1/reminders/batch", {"reminders": batch}).ok()
    world.ledger_ms = 300
    world.drain()
    assert sorted(fired(world)) == names(100)
    assert max(elapsed for _, elapsed in world.invocations) <= 60 * SECOND


def test_20000_reminders_due_in_one_second_share_messages_and_all_arrive(world):
    ids, due_at = names(20_000), world.in_(2 * DAY)
    for start in range(0, len(ids), 500):
        batch = [
            {"id": i, "due_at": due_at, "type": "t", "data": 1, "subscriber": "a"}
            for i in ids[start : start + 500]
        ]
        world.api("POST", "/v1/reminders/batch", {"reminders": batch}).ok()
    world.ledger_ms = 5
    world.advance(2 * DAY - MINUTE)
    world.ledger_ms = 0  # the workers run in turn here, so their time would add up as it does not in Lambda
    world.advance(HOUR)

    assert sorted(fired(world)) == ids
    assert len(world.published) + len(world.sqs.published) < 300
    assert max(len(queued.message.ids) for queued in world.published) == 100
    assert max(elapsed for _, elapsed in world.invocations) < 5 * SECOND
