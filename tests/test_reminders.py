"""Reminders fire once, on time, at any distance, and obey a move or a cancel."""

import itertools
import json

import pytest

from hookledger.engine import scan
from hookledger.model.times import DAY, HOUR, MINUTE, SECOND
from tests.kit.receivers import Answer
from tests.kit.world import is_send, names


@pytest.fixture
def world(world):
    world.subscribe("a")
    return world


def fired(world):
    return [post.body["reminder"] for post in world.receivers.posts]


def standing(world, reminder_id="r"):
    reminder = world.reminder(reminder_id)
    return reminder["state"], reminder["reason"]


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
    assert (len(world.published), world.invoked) == (4, [])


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
        assert (len(world.published), world.invoked, fired(world)) == (1, [], ["r"]), point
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


def test_a_bare_url_stands_for_one_subscriber_that_follows_nothing(world):
    made = [world.remind(name, 0, subscriber=None, url="https://h.test/bare")["subscriber"] for name in "xy"]
    run = world.send()
    world.drain()
    assert made[0] == made[1]
    assert world.api("GET", f"/v1/subscribers/{made[0]}/secret").ok()["secret"].startswith("whsec_")
    assert (world.posts(), list(world.deliveries(run))) == ({"bare": 2, "a": 1}, ["a"])


def test_a_reminder_does_not_go_to_a_new_owner_of_the_id_unless_it_is_put_again(world):
    body = {"due_at": world.in_(HOUR)}
    world.remind("left", 0, **body)
    world.remind("again", 0, **body)
    world.api("DELETE", "/v1/subscribers/a").ok()
    world.subscribe("a")
    world.remind("again", 0, **body)
    world.settle()
    assert (fired(world), standing(world, "left")) == (["again"], ("skipped", "deleted"))


@pytest.mark.parametrize(
    ("due_at", "zone", "expected"),
    [
        ("2031-07-01T09:00", "Europe/Berlin", "2031-07-01T07:00:00Z"),
        ("2031-01-01 09:00:00", "Europe/Berlin", "2031-01-01T08:00:00Z"),
        ("2031-10-26T02:30:00+01:00", "Europe/Berlin", "2031-10-26T01:30:00Z"),
        ("2031-01-01t09:00:00.0001z", None, "2031-01-01T09:00:00.001000Z"),
    ],
)
def test_times_are_read_in_their_zone_and_never_rounded_down(world, due_at, zone, expected):
    assert world.remind("r", 0, due_at=due_at, timezone=zone)["due_at"] == expected


def test_a_time_long_past_is_sent_only_with_allow_past(world):
    world.remind("recent", -59 * MINUTE)
    world.remind("ancient", -400 * DAY, allow_past=True)
    world.drain()
    assert sorted(fired(world)) == ["ancient", "recent"]


def test_late_work_is_sent_unless_it_has_expired_and_a_redrive_overrules_that(world):
    world.remind("patient", 2 * HOUR)
    world.remind("r", 2 * HOUR, expires_at=world.in_(3 * HOUR))
    world.sleep(3 * DAY)
    world.advance(MINUTE)
    assert (fired(world), standing(world)) == (["patient"], ("skipped", "expired"))
    assert world.api("POST", "/v1/reminders/r/redrive").ok()["state"] == "skipped"
    assert world.api("POST", "/v1/reminders/r/redrive", {"states": ["skipped"]}).ok()["state"] == "pending"
    world.drain()
    assert fired(world) == ["patient", "r"]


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


def test_a_reminder_in_flight_under_at_most_once_is_pending_and_not_unknown(world):
    world.receivers.script("a", Answer(200, takes_ms=SECOND))
    world.remind("r", 0, guarantee="at_most_once")
    with world.before_effect(1, lambda: standing(world), is_send) as seen:
        world.drain()
    assert seen == [("pending", None)]


def test_reminders_are_listed_soonest_first_and_filtered(world):
    world.subscribe("b")
    for day in range(9, 0, -1):
        world.remind(f"r{day}", day * DAY, subscriber="ab"[day % 2])
    world.api("DELETE", "/v1/reminders/r4").ok()
    world.advance(2 * DAY + SECOND)

    def listed(**query):
        return "".join(one["id"][1] for one in world.listed("/v1/reminders", limit=2, **query))

    assert listed() == "123456789"
    assert (listed(state="accepted"), listed(state="skipped"), listed(state="pending")) == (
        "12",
        "4",
        "356789",
    )
    assert listed(subscriber="a", state="pending") == "68"
    assert listed(due_before=world.in_(3 * DAY)) == "12345"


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
    assert len(world.published) + len(world.invoked) < 300
    assert max(len(queued.message.ids) for queued in world.published) == 100
    assert max(elapsed for _, elapsed in world.invocations) < 5 * SECOND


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


def test_a_url_reminder_put_again_makes_its_deleted_subscriber_again(world):
    body = {"due_at": world.in_(MINUTE), "subscriber": None, "url": "https://h.test/bare"}
    world.api("DELETE", f"/v1/subscribers/{world.remind('r', 0, **body)['subscriber']}").ok()
    world.remind("r", 0, **body)
    world.advance(HOUR)
    assert fired(world) == ["r"]


def test_with_infrai_down_one_tick_gets_past_more_than_a_page_of_work_that_is_not_due(world, monkeypatch):
    monkeypatch.setattr(scan, "PAGE_ITEMS", 2)
    world.queue_down = True
    for name in names(60):
        world.remind(name, HOUR + MINUTE)
    world.sleep(2 * MINUTE)
    world.remind("due", 0)
    world.backstop()
    world.drain()
    assert fired(world) == ["due"]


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


@pytest.mark.parametrize("zone", ["UTC", "GMT", "Etc/UTC", "Iceland"])
def test_utc_and_the_old_names_of_places_are_still_zones(world, zone):
    assert world.remind("r", 0, due_at="2031-07-21T09:00", timezone=zone)["due_at"] == "2031-07-21T09:00:00Z"
