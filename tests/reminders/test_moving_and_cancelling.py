"""A reminder obeys a move, a cancel and a revival."""

import itertools
import json

import pytest

from hookledger.model.reminder import ReminderSummary
from hookledger.model.times import DAY, HOUR, MINUTE
from tests.kit.calls import fired, standing
from tests.kit.world import is_commit, is_send


@pytest.mark.parametrize("guarantee", ["at_least_once", "at_most_once"])
@pytest.mark.parametrize("change", ["cancel", "replace"])
def test_a_change_at_any_point_stops_the_old_delivery_or_answers_too_late(make_world, change, guarantee):
    answers = []
    for point in itertools.count(1):
        world = make_world()
        world.subscribe("a")
        world.remind("r", 2 * HOUR, data="old", guarantee=guarantee)

        def act(world=world):
            if change == "cancel":
                return world.api("DELETE", "/v1/reminders/r").ok()
            return world.remind("r", DAY, data="new")

        with world.before_effect(point, act) as results:
            world.advance(3 * HOUR)
        if not results:
            break
        world.settle()
        sent = [post.body["data"] for post in world.receivers.posts]
        answers.append(results[0]["too_late"])
        assert sent.count("old") == results[0]["too_late"], point
        assert sent.count("new") == (change == "replace"), point
        assert standing(world) == (("accepted", None) if sent else ("skipped", "cancelled")), point
        assert [one["state"] for one in world.listed("/v1/reminders")] == [standing(world)[0]]
    assert answers == sorted(answers)
    assert set(answers) == {False, True}


def test_a_cancel_stops_the_retries_of_a_started_reminder(world):
    world.receivers.script("a", 500)
    world.remind("r", 0)
    world.drain()
    for _ in range(2):
        answer = world.api("DELETE", "/v1/reminders/r").ok()
        assert (answer["too_late"], answer["state"], answer["reason"]) == (True, "skipped", "cancelled")
    world.settle()
    assert (fired(world), standing(world)) == (["r"], ("skipped", "cancelled"))


def test_a_cancelled_reminder_is_revived_by_the_same_content_unless_it_arrived(world):
    body = {"due_at": world.in_(MINUTE)}
    first = world.remind("r", 0, **body)
    assert world.api("DELETE", "/v1/reminders/r").ok()["too_late"] is False
    revived = world.remind("r", 0, **body)
    assert (revived["state"], revived["cancelled"]) == ("pending", False)
    assert revived["webhook_id"] != first["webhook_id"]
    world.advance(2 * MINUTE)
    assert world.api("DELETE", "/v1/reminders/r").ok()["state"] == "accepted"
    world.remind("r", 0, **body)
    world.settle()
    assert fired(world) == ["r"]


def test_moving_a_reminder_earlier_or_later_leaves_its_old_messages_harmless(world):
    world.remind("later", MINUTE)
    world.remind("later", 30 * DAY)
    world.remind("earlier", 30 * DAY)
    world.remind("earlier", MINUTE)
    world.advance(29 * DAY)
    assert fired(world) == ["earlier"]
    world.advance(2 * DAY)
    assert fired(world) == ["earlier", "later"]


def test_a_redrive_keeps_the_webhook_id_and_counts_on(make_world):
    world = make_world(retry_schedule=[1])
    world.subscribe("a")
    world.receivers.script("a", 500, 500, 500, 200)
    world.remind("r", 0)
    world.advance(HOUR)
    assert [one["id"] for one in world.listed("/v1/reminders", state="failed")] == ["r"]
    world.api("POST", "/v1/reminders/r/redrive").ok()
    world.advance(HOUR)
    history = [(entry["kind"], entry["attempt"]) for entry in world.reminder("r")["history"]]
    assert history == [("retry", 1), ("failed", 2), ("reopened", None), ("retry", 3), ("accepted", 4)]
    assert len({post.webhook_id for post in world.receivers.posts}) == 1


def test_a_cancel_and_a_revival_during_an_at_most_once_attempt_send_no_second(world):
    body = {"due_at": world.in_(0), "type": "t", "data": 1, "subscriber": "a", "guarantee": "at_most_once"}

    def put():
        return world.api("PUT", "/v1/reminders/r", body).status

    put()
    with world.before_effect(
        1, lambda: (world.api("DELETE", "/v1/reminders/r"), put())[1], is_send
    ) as statuses:
        world.drain()
    assert [*statuses, put()] == [429, 200]
    world.settle()
    assert (fired(world), standing(world)) == (["r"], ("accepted", None))


def test_a_cancelled_reminder_that_is_unknown_is_sent_again_only_by_a_redrive_of_that(world):
    body = {"due_at": world.in_(0), "guarantee": "at_most_once"}
    world.receivers.script("a", 502, 200)
    world.remind("r", 0, **body)
    world.drain()
    world.api("DELETE", "/v1/reminders/r").ok()
    assert world.remind("r", 0, **body)["state"] == "unknown"
    assert world.api("POST", "/v1/reminders/r/redrive").status == 409
    world.api("POST", "/v1/reminders/r/redrive", {"states": ["unknown"]}).ok()
    world.drain()
    assert (fired(world), standing(world)) == (["r", "r"], ("accepted", None))


def test_a_move_keeps_the_data_and_the_distance_to_the_expiry(world):
    body = json.dumps(
        {
            "due_at": world.in_(DAY),
            "expires_at": world.in_(DAY + HOUR),
            "type": "t",
            "subscriber": "a",
            "data": None,
        }
    )
    world.api("PUT", "/v1/reminders/r", body.replace("null", "[ 12345678901234567890.10 ]").encode()).ok()
    moved = world.api("POST", "/v1/reminders/r/move", {"due_at": world.in_(9 * DAY)}).ok()
    assert (moved["expires_at"], moved["too_late"]) == (world.in_(9 * DAY + HOUR), False)
    world.advance(8 * DAY)
    assert fired(world) == []
    world.advance(2 * DAY)
    assert [post.raw.decode() for post in world.receivers.posts] == [world.reminder("r")["body"]]
    assert world.reminder("r")["body"].endswith("[ 12345678901234567890.10 ]}")
    world.api("DELETE", "/v1/subscribers/a").ok()
    world.subscribe("a")
    assert world.api("POST", "/v1/reminders/r/move", {"due_at": world.in_(DAY)}).status == 409


def test_a_cancel_that_races_with_the_commit_leaves_the_reminder_in_the_list_of_its_state(world):
    world.remind("r", 0)
    with world.before_effect(1, world.die, is_commit):
        world.step()
    claimed = world.ledger.reminders.get("r")

    def commit():
        return world.ledger.reminders.commit_if_current(claimed, ReminderSummary("accepted"), None, ())

    with world.before_effect(1, commit, lambda name, _: name == "update_item") as committed:
        world.api("DELETE", "/v1/reminders/r").ok()
    assert committed[0]
    assert [one["id"] for one in world.listed("/v1/reminders", state="accepted")] == ["r"]
