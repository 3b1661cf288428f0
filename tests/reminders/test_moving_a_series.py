"""A change to a series changes its later times. None is sent twice, and none that is owed is dropped."""

import pytest

from hookledger.model.times import DAY, HOUR, MINUTE
from tests.kit.calls import refusal, standing
from tests.kit.receivers import Answer
from tests.reminders.series import DAILY, HOURLY, numbers, on_the_wall, outage, outcomes, put_series

MONTHLY, PLAN = {"unit": "month"}, DAILY | {"count": 3}
NEW_YORK, AUCKLAND = "America/New_York", "Pacific/Auckland"


def move(world, due_at, **fields):
    due_at = world.in_(due_at) if isinstance(due_at, int) else due_at
    return world.api("POST", "/v1/reminders/r/move", {"due_at": due_at, **fields})


def sent_at(world, zone="Europe/Berlin"):
    return [on_the_wall(post.body["timestamp"], zone)[5:] for post in world.receivers.posts]


def upcoming(answer, zone="Europe/Berlin"):
    return [on_the_wall(one, zone)[5:] for one in answer.ok()["upcoming"]]


CHANGES = {
    "move": lambda world, first: move(world, 10 * DAY),
    "put": lambda world, first: put_series(world, 10 * DAY, PLAN),
    "subscriber": lambda world, first: (
        world.subscribe("b") and put_series(world, first, PLAN, subscriber="b")
    ),
}


@pytest.mark.parametrize("how", CHANGES)
def test_an_occurrence_that_is_being_retried_keeps_its_retries(world, how):
    world.receivers.script("a", 500, 500, 200)
    first = put_series(world, 0, PLAN).ok()["due_at"]
    world.advance(MINUTE)
    assert CHANGES[how](world, first).ok()["too_late"] is True
    world.advance(20 * DAY)
    assert outcomes(world) == [(number, "accepted", None) for number in (1, 2, 3)]
    assert len({post.webhook_id for post in world.receivers.posts}) == 3


@pytest.mark.parametrize("how", CHANGES)
@pytest.mark.parametrize("state", ["failed", "skipped"])
def test_an_occurrence_that_was_not_accepted_can_still_be_read_and_redriven(make_world, how, state):
    world = make_world(retry_schedule=[])
    world.subscribe("a", status="disabled" if state == "skipped" else "active")
    world.receivers.script("a", *([500] if state == "failed" else []), 200)
    first = put_series(world, 0, PLAN).ok()["due_at"]
    world.advance(MINUTE)
    CHANGES[how](world, first).ok()
    world.api("POST", "/v1/subscribers/a/enable").ok()
    assert world.api("GET", "/v1/reminders/r/occurrences/1").ok()["state"] == state
    assert world.api("POST", "/v1/reminders/r/redrive", {"states": [state]}).ok()["count"] == 1
    world.advance(MINUTE)
    assert outcomes(world) == [(1, "accepted", None)]


@pytest.mark.parametrize("how", ["single", "revival", "anew"])
def test_an_occurrence_that_is_listed_as_failed_can_be_read_whatever_has_become_of_its_series(
    make_world, how
):
    world = make_world(retry_schedule=[])
    world.subscribe("a")
    world.receivers.script("a", 500)
    first = put_series(world, 0, PLAN).ok()["due_at"]
    world.advance(MINUTE)
    world.api("DELETE", "/v1/reminders/r").ok()
    put_series(world, first if how == "revival" else DAY, None if how == "single" else PLAN).ok()
    assert [one["occurrence"] for one in world.listed("/v1/reminders", state="failed")] == [1]
    assert world.api("GET", "/v1/reminders/r/occurrences/1").ok()["state"] == "failed"


def test_a_plan_of_three_delivers_three_whenever_it_is_moved_as_it_fires(make_world):
    for number in range(1, 1000):
        world = make_world()
        world.subscribe("a")
        put_series(world, 0, PLAN).ok()
        with world.before_effect(number, lambda world=world: move(world, HOUR).ok()) as moved:
            world.drain()
        if not moved:
            break
        world.advance(3 * DAY)
        assert (numbers(world), sent_at(world)) == ([1, 2, 3], ["03-17 18:47", "03-17 19:47", "03-18 19:47"])
    assert 8 < number < 999


def test_what_a_pause_holds_back_is_sent_after_any_number_of_moves(world):
    put_series(world, MINUTE, HOURLY | {"count": 5}).ok()
    world.api("POST", "/v1/pause").ok()
    world.advance(HOUR + 2 * MINUTE)
    assert move(world, 10 * MINUTE).ok()["overdue"] == 2
    world.advance(11 * MINUTE)
    moved = move(world, DAY).ok()
    assert (moved["overdue"], moved["too_late"]) == (3, True)
    world.api("POST", "/v1/resume").ok()
    world.advance(2 * DAY)
    assert sent_at(world) == ["03-17 18:48", "03-17 19:48", "03-17 19:59", "03-18 20:00", "03-18 21:00"]


def test_a_series_that_owes_over_a_thousand_can_be_edited_but_not_moved(quick_world):
    world = quick_world
    first = put_series(world, MINUTE, {"unit": "minute"}).ok()["due_at"]
    outage(world, 1)
    assert refusal(move(world, DAY)) == (422, "repeat")
    assert put_series(world, first, {"unit": "minute"}, data="new").ok()["issued"] == 0


@pytest.mark.parametrize("repeat", [DAILY, {"cron": "0 9 * * *"}], ids=["daily", "cron"])
@pytest.mark.parametrize("flags", [{}, {"allow_past": True}, {"skip_past": True}], ids=str)
@pytest.mark.parametrize(
    ("was", "zone"), [("Europe/Berlin", NEW_YORK), (NEW_YORK, "Europe/Berlin"), (NEW_YORK, AUCKLAND)]
)
def test_a_correction_of_the_zone_leaves_one_occurrence_for_each_day(quick_world, repeat, flags, was, zone):
    world = quick_world
    put_series(world, "2030-03-18T09:00", repeat | {"count": 7}, timezone=was).ok()
    world.advance(4 * DAY + 16 * HOUR)  # between nine in Berlin and nine in New York
    before = sent_at(world, was)
    put_series(world, "2030-03-18T09:00", repeat | {"count": 7}, timezone=zone, **flags).ok()
    world.advance(10 * DAY)
    assert [*before, *sent_at(world, zone)[len(before) :]] == [f"03-{day} 09:00" for day in range(18, 25)]
    assert numbers(world) == list(range(1, 8))


@pytest.mark.parametrize(
    ("was", "corrected", "expected"),
    [
        ("03-18T09:00", "03-18T17:00", ["03-18 09:00", "04-18 09:00", "05-18 17:00"]),
        ("03-18T09:00", "03-28T09:00", ["03-18 09:00", "04-18 09:00", "05-28 09:00"]),
        ("03-28T09:00", "03-18T09:00", ["03-28 09:00", "04-18 09:00", "05-18 09:00"]),
    ],
)
def test_a_correction_of_a_start_that_has_passed_leaves_one_occurrence_for_each_month(
    world, was, corrected, expected
):
    put_series(world, f"2030-{was}", MONTHLY).ok()
    world.advance(34 * DAY)
    put_series(world, f"2030-{corrected}", MONTHLY).ok()
    world.advance(41 * DAY)
    assert sent_at(world) == expected


@pytest.mark.parametrize("flags", [{}, {"allow_past": True}, {"skip_past": True}], ids=str)
@pytest.mark.parametrize("moved_to", ["04-10", "04-25"])
@pytest.mark.parametrize("days", [3, 10, 18, 45])
def test_the_first_put_again_after_a_move_leaves_one_occurrence_for_each_month(
    quick_world, moved_to, days, flags
):
    world, plan = quick_world, MONTHLY | {"count": 5}
    put_series(world, "2030-03-18T09:00", plan).ok()
    world.advance(18 * DAY)
    move(world, f"2030-{moved_to}T09:00", timezone="Europe/Berlin").ok()
    world.advance(days * DAY)
    put_series(world, "2030-03-18T09:00", plan, data="new", **flags).ok()
    world.advance(200 * DAY)
    assert [one[:2] for one in sent_at(world)] == ["03", "04", "05", "06", "07"]


@pytest.mark.parametrize("count", [1, 3])
def test_a_correction_just_after_an_occurrence_does_not_send_it_again(world, count):
    put_series(world, "2030-03-17T19:00", MONTHLY | {"count": count}).ok()
    world.advance(HOUR)
    corrected = put_series(world, "2030-03-17T19:30", MONTHLY | {"count": count})
    assert upcoming(corrected) == ["04-17 19:30", "05-17 19:30"][: count - 1]


@pytest.mark.parametrize(
    ("cron", "was", "zone", "hours", "total"),
    [
        ("0 */12 1 4 *", "Europe/Berlin", "Asia/Tokyo", 1, 2),
        ("0 9,12 18 3 *", NEW_YORK, "Europe/Berlin", 20, 2),
    ],
)
def test_a_cron_series_that_moves_east_drops_no_time(world, cron, was, zone, hours, total):
    put_series(world, None, {"cron": cron}, timezone=was).ok()
    world.advance(hours * HOUR)
    put_series(world, None, {"cron": cron}, timezone=zone).ok()
    world.advance(30 * DAY)
    assert len({post.body["timestamp"] for post in world.receivers.posts}) == total


@pytest.mark.parametrize("repeat", [DAILY, {"cron": "0 0 * * *"}], ids=["daily", "cron"])
def test_two_corrections_of_the_zone_in_a_row_send_no_day_twice(world, repeat):
    put_series(world, "2030-03-19T00:00", repeat, timezone=AUCKLAND).ok()
    world.advance(3 * DAY)
    for zone in ("Europe/Berlin", NEW_YORK):
        corrected = put_series(world, "2030-03-19T00:00", repeat, timezone=zone)
    assert (sent_at(world, AUCKLAND)[-1], upcoming(corrected, NEW_YORK)[0]) == ("03-21 00:00", "03-22 00:00")


def test_another_zone_for_the_same_instant_drops_no_day(world):
    first = put_series(world, "2030-04-02T02:00").ok()["due_at"]
    world.advance(18 * DAY)
    before = world.reminder("r")["upcoming"]
    assert put_series(world, first, timezone=NEW_YORK).ok()["upcoming"] == before


def test_an_edit_keeps_the_move_of_a_cron_series_that_was_put_with_no_due_at(world):
    put_series(world, None, {"cron": "@daily"}).ok()
    moved = upcoming(move(world, 30 * DAY))
    assert upcoming(put_series(world, None, {"cron": "@daily"}, data="new")) == moved


@pytest.mark.parametrize("wait_ms", [0, HOUR])
def test_a_series_is_over_once_its_subscriber_is_deleted_whether_or_not_a_worker_has_seen_that(
    world, wait_ms
):
    put_series(world, 0, PLAN).ok()
    world.advance(HOUR)
    world.api("DELETE", "/v1/subscribers/a").ok()
    if wait_ms:
        world.advance(wait_ms)
    world.subscribe("a")
    assert len(upcoming(put_series(world, 5 * DAY, PLAN))) == 3


def test_the_anchor_outlasts_a_cancel_and_another_interval(world):
    put_series(world, "2031-01-31T09:00", MONTHLY).ok()
    world.api("DELETE", "/v1/reminders/r").ok()
    assert upcoming(put_series(world, "2031-02-28T09:00", MONTHLY))[1] == "03-31 09:00"
    assert upcoming(put_series(world, "2031-02-28T09:00", MONTHLY | {"every": 2}))[1] == "04-30 09:00"


def test_a_finished_plan_is_neither_moved_nor_corrected_into_more_but_another_can_follow_it(world):
    world.receivers.answer = lambda _, request: Answer(500 if b'"data":"old"' in request.body else 200)
    put_series(world, "2030-03-18T09:00", HOURLY | {"count": 3}, data="old").ok()
    world.advance(DAY)
    assert refusal(move(world, DAY)) == (409, "id")
    corrected = put_series(world, "2030-03-18T09:00", HOURLY | {"count": 3}, timezone=NEW_YORK, data="old")
    assert upcoming(corrected) == []
    put_series(world, DAY, HOURLY | {"count": 2}).ok()
    world.receivers.answer = lambda *_: Answer(200)
    world.advance(3 * DAY)
    assert outcomes(world) == [(number, "accepted", None) for number in (1, 2, 3, 1, 2)]


def test_a_cancelled_plan_is_moved_with_what_is_left_of_it(world):
    put_series(world, 0, PLAN).ok()
    world.advance(MINUTE)
    world.api("DELETE", "/v1/reminders/r").ok()
    move(world, 0).ok()
    world.advance(5 * DAY)
    assert numbers(world) == [1, 2, 3]


@pytest.mark.parametrize(
    ("first", "repeat", "to", "expected"),
    [
        ("2031-01-31T09:00", MONTHLY, "2031-02-28T14:00", ["02-28 14:00", "03-31 14:00", "04-30 14:00"]),
        ("2031-01-31T09:00", MONTHLY, "2031-04-30T09:00", ["04-30 09:00", "05-31 09:00", "06-30 09:00"]),
        ("2031-03-31T09:00", MONTHLY, "2031-02-28T09:00", ["02-28 09:00", "03-31 09:00", "04-30 09:00"]),
        ("2031-01-31T09:00", MONTHLY, "2031-02-27T09:00", ["02-27 09:00", "03-27 09:00", "04-27 09:00"]),
        ("2031-01-31T09:00", MONTHLY, "2031-03-28T09:00", ["03-28 09:00", "04-28 09:00", "05-28 09:00"]),
        (
            "2032-02-29T09:00",
            {"unit": "year"},
            "2035-02-28T10:00",
            ["02-28 10:00", "02-29 10:00", "02-28 10:00"],
        ),
        ("2031-03-28T02:30", DAILY, "2031-03-30T03:00", ["03-30 03:00", "03-31 02:30", "04-01 02:30"]),
    ],
)
def test_a_move_to_one_of_its_own_days_keeps_its_anchor(world, first, repeat, to, expected):
    put_series(world, first, repeat).ok()
    assert upcoming(move(world, to, timezone="Europe/Berlin"))[:3] == expected
    assert upcoming(put_series(world, to, repeat, data="edited"))[:3] == expected


def test_a_dry_run_says_how_many_past_times_would_be_sent_and_moves_nothing(world):
    before = put_series(world, DAY).ok()
    assert refusal(move(world, -29 * DAY)) == (422, "due_at")
    assert move(world, -29 * DAY, allow_past=True, dry_run=True).ok()["overdue"] == 30
    assert world.reminder("r")["upcoming"] == before["upcoming"]


@pytest.mark.parametrize("repeat", [DAILY, None], ids=["series", "single"])
def test_it_says_at_once_that_nothing_will_be_sent_to_a_deleted_subscriber(world, repeat):
    put_series(world, 300 * DAY, repeat).ok()
    world.api("DELETE", "/v1/subscribers/a").ok()
    assert (standing(world), world.reminder("r")["upcoming"]) == (("skipped", "deleted"), [])
    assert world.listed("/v1/reminders", state="pending") == []
    world.advance(10 * MINUTE)
    assert [one["reason"] for one in world.listed("/v1/reminders", state="skipped")] == ["deleted"]
    world.subscribe("a")
    assert standing(world) == ("skipped", "deleted")
    put_series(world, world.reminder("r")["due_at"], repeat).ok()
    assert standing(world) == ("pending", None)
