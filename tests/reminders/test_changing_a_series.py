"""Replacing, moving, cancelling, reviving and erasing act on the whole series."""

import pytest

from hookledger.model.times import DAY, HOUR, MINUTE
from tests.kit.calls import backlog, refusal, standing
from tests.kit.receivers import Answer
from tests.kit.world import is_send
from tests.reminders.series import DAILY, HOURLY, is_issue, numbers, occurrences, outage, outcomes, put_series


@pytest.fixture
def first(world):
    """The time of the first of a daily series, of which three have been sent."""
    due_at = put_series(world, HOUR, data="old").ok()["due_at"]
    world.advance(2 * DAY + 2 * HOUR)
    assert numbers(world) == [1, 2, 3]
    world.receivers.posts.clear()
    return due_at


def sent(world):
    return [(post.body["occurrence"], post.body["data"]) for post in world.receivers.posts]


def cancel(world, **query):
    return world.api("DELETE", "/v1/reminders/r", **query).ok()


def test_the_same_put_changes_nothing_and_new_data_goes_on_from_where_the_series_was(world, first):
    before = world.reminder("r")
    assert put_series(world, first, data="old").status == 200
    assert world.reminder("r") == before
    assert put_series(world, first, data="new").ok()["too_late"] is False
    world.advance(DAY)
    assert sent(world) == [(4, "new")]


def test_a_new_rule_begins_now_and_a_lower_count_ends_the_series(world, first):
    put_series(world, first, HOURLY, data="old").ok()
    world.advance(HOUR + MINUTE)
    assert sent(world) == [(4, "old"), (5, "old")]
    ended = put_series(world, first, HOURLY | {"count": 2}, data="old").ok()
    world.advance(DAY)
    assert (ended["state"], ended["upcoming"], len(sent(world))) == ("accepted", [], 2)


def test_an_edit_loses_neither_what_is_being_retried_nor_what_an_outage_has_left(world, first):
    world.receivers.script("a", 500)
    world.advance(DAY)
    outage(world, 1)
    world.receivers.posts.clear()
    world.receivers.script("a", 200)
    assert put_series(world, first, data="new").ok()["too_late"] is True
    world.advance(2 * HOUR)
    assert sorted(sent(world)) == [(4, "old"), (5, "new")]


def test_a_receiver_that_answers_each_occurrence_with_new_data_gets_each_once(world):
    due_at = put_series(world, MINUTE, HOURLY, data=0).ok()["due_at"]
    for number in range(1, 4):
        with world.before_effect(1, lambda n=number: put_series(world, due_at, HOURLY, data=n).ok(), is_send):
            world.advance(HOUR)
    assert sent(world) == [(1, 0), (2, 1), (3, 2)]


def test_a_move_keeps_the_count_and_the_numbers_go_on(world, first):
    put_series(world, first, DAILY | {"count": 5}, data="old").ok()
    move = {"due_at": world.in_(MINUTE)}
    moved = world.api("POST", "/v1/reminders/r/move", move).ok()
    assert (moved["too_late"], moved["repeat"]["count"], moved["upcoming"][0]) == (False, 5, move["due_at"])
    for span_ms in (2 * MINUTE, 5 * DAY):
        world.advance(span_ms)
        world.api("POST", "/v1/reminders/r/move", move).ok()  # a repeat
    assert numbers(world) == [4, 5]
    assert [one["occurrence"] for one in occurrences(world)] == [1, 2, 3, 4, 5]


def test_a_cancel_between_two_occurrences_is_in_time_and_a_revival_leaves_out_what_it_missed(world, first):
    assert [(one["too_late"], one["state"], one["upcoming"]) for one in (cancel(world), cancel(world))] == [
        (False, "skipped", [])
    ] * 2
    world.advance(5 * DAY)
    assert (sent(world), world.next_wake_at()) == ([], None)
    assert refusal(world.api("POST", "/v1/reminders/r/redrive", {})) == (409, "id")
    put_series(world, first, data="old").ok()
    world.advance(DAY)
    assert sent(world) == [(4, "old")]


def change(world, how, first):
    if how == "move":
        return world.api("POST", "/v1/reminders/r/move", {"due_at": world.in_(30 * DAY)}).ok()
    if how == "single":
        return world.remind("r", 30 * DAY)
    return cancel(world, erase=str(how == "erase").lower())


@pytest.mark.parametrize("how", ["cancel", "erase", "single"])
def test_an_old_occurrence_that_is_being_retried_makes_it_too_late_and_gets_no_more_retries(quick_world, how):
    world = quick_world
    world.receivers.answer = lambda _, request: Answer(500 if b'"occurrence":1,' in request.body else 200)
    first = put_series(world, MINUTE, {"unit": "minute", "count": 200}).ok()["due_at"]
    world.advance(150 * MINUTE + MINUTE // 2)
    assert backlog(world) == {"pending": 1}
    assert change(world, how, first)["too_late"] is True
    assert (outcomes(world)[0], backlog(world)) == ((1, "skipped", "cancelled"), {})
    assert [one["occurrence"] for one in world.listed("/v1/reminders", state="pending")] in ([], [None])
    world.receivers.posts.clear()
    world.settle()
    assert world.receivers.to("a") == []


@pytest.mark.parametrize("how", ["cancel", "move", "edit"])
def test_a_change_before_any_effect_of_an_occurrence_tells_the_truth(make_world, how):
    answers = set()
    for number in range(1, 1000):
        world = make_world()
        world.subscribe("a")
        first = put_series(world, MINUTE, data="old").ok()["due_at"]

        def act(world=world, first=first):
            answer = put_series(world, first, data="new").ok() if how == "edit" else change(world, how, first)
            return answer["too_late"], len(world.receivers.posts)

        with world.before_effect(number, act) as acted:
            world.advance(MINUTE + MINUTE // 2)
        if not acted:
            break
        world.advance(HOUR)
        ((too_late, sent_before),) = acted
        answers.add(too_late)
        assert too_late or (1, "old") not in sent(world)[sent_before:]
        assert numbers(world) == [1] or (how == "cancel" and numbers(world) == [])
    assert answers == ({True} if how == "move" else {True, False})  # a time that is due is not moved


def test_cancelling_a_series_that_has_ended_is_too_late_and_the_same_put_does_not_revive_it(world):
    first = put_series(world, MINUTE, DAILY | {"count": 1}).ok()["due_at"]
    world.advance(HOUR)
    assert cancel(world)["too_late"] is True
    put_series(world, first, DAILY | {"count": 1}).ok()
    world.advance(2 * DAY)
    assert (numbers(world), standing(world)) == ([1], ("accepted", None))


def test_a_repeated_import_neither_revives_a_series_nor_sends_its_past_again(world):
    row = {"id": "r", "due_at": world.in_(-DAY // 2), "type": "t", "data": {}, "subscriber": "a"}
    batch = {
        "keep_cancelled": True,
        "reminders": [row | {"repeat": {"every": 6, "unit": "hour"}, "allow_past": True}],
    }
    changed = []
    for step in (lambda: world.advance(HOUR), lambda: cancel(world), lambda: world.advance(DAY)):
        changed.append(world.api("POST", "/v1/reminders/batch", batch).ok()["items"][0]["changed"])
        step()
    assert (changed, numbers(world)) == ([True, False, False], [1, 2, 3])


def test_a_past_time_is_not_sent_again_by_turning_a_series_into_a_single_reminder_or_back(world, first):
    assert refusal(put_series(world, first, None)) == (422, "due_at")
    single = world.remind("s", 0)["due_at"]
    world.advance(2 * DAY)
    assert refusal(put_series(world, single, name="s")) == (422, "due_at")


def test_an_occurrence_whose_issue_an_edit_interrupted_still_makes_a_cancel_too_late(world):
    first = put_series(world, 0).ok()["due_at"]
    world.advance(DAY - MINUTE)
    later_in_the_day = {"cron": "0 23 * * *"}
    with world.before_effect(1, lambda: put_series(world, first, later_in_the_day).ok(), is_issue) as edits:
        world.sleep(MINUTE)
        world.tick()
        while not edits:
            assert world.step()
    with world.before_effect(1, lambda: cancel(world), is_send) as answers:
        world.drain()
    assert (numbers(world), answers[0]["too_late"]) == ([1, 2], True)


@pytest.mark.parametrize("between", ["cancel", "import"])
def test_a_repeated_import_does_not_undo_the_move_of_a_series_that_has_sent_something(world, between):
    row = {"id": "r", "due_at": world.in_(-DAY // 2), "type": "t", "subscriber": "a", "allow_past": True}

    def put(data):
        rows = [row | {"repeat": {"every": 6, "unit": "hour"}, "data": data}]
        batch = {"keep_cancelled": True, "reminders": rows}
        return world.api("POST", "/v1/reminders/batch", batch).ok()["items"][0]["changed"]

    put("cancel")
    world.advance(HOUR)
    assert cancel(world) if between == "cancel" else put("import")
    change(world, "move", None)
    changed = put(between)
    world.advance(HOUR)
    assert (changed, numbers(world)) == (False, [1, 2, 3])


def test_a_plan_of_twelve_that_is_taken_over_in_its_tenth_period_has_two_left(world):
    put_series(world, -9 * DAY - 12 * HOUR, DAILY | {"count": 12}, skip_past=True).ok()
    world.advance(20 * DAY)
    assert (numbers(world), standing(world)) == ([11, 12], ("accepted", None))
    ended = put_series(world, -5 * DAY, DAILY | {"count": 3}, name="s", skip_past=True)
    assert refusal(ended) == (422, "repeat")


def test_a_faster_rule_does_not_make_an_outage_owe_more_and_a_lower_count_ends_what_it_owes(world, first):
    outage(world, 3)
    assert put_series(world, first, {"unit": "minute"}, data="old").ok()["overdue"] == 4  # and this minute's
    put_series(world, first, DAILY | {"count": 5}, data="old").ok()
    world.advance(HOUR)
    assert numbers(world) == [4, 5]


@pytest.mark.parametrize("is_redriven", [True, False])
def test_an_old_occurrence_that_is_being_redriven_makes_a_cancel_too_late(make_world, is_redriven):
    world = make_world(retry_schedule=[])
    world.subscribe("a")
    world.receivers.script("a", 200, 500, 200)
    put_series(world, 0).ok()
    world.advance(4 * DAY + HOUR)
    if is_redriven:
        world.api("POST", "/v1/reminders/r/occurrences/2/redrive", {}).ok()
    assert cancel(world)["too_late"] is is_redriven
