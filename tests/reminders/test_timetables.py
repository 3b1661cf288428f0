"""The times that a rule gives, and the rules that are refused."""

import itertools
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hookledger.model import timetable
from hookledger.model.times import DAY, HOUR, MINUTE, from_datetime
from hookledger.model.timetable import Repeat, Timetable
from tests.kit.calls import refusal
from tests.reminders.series import BERLIN, DAILY, HOURLY, put_series

MONTHLY, YEARLY = {"unit": "month"}, {"unit": "year"}


@pytest.mark.parametrize(
    ("due_at", "repeat", "expected"),
    [
        ("2040-01-31T09:00", MONTHLY, "01-31T08:00 02-29T08:00 03-31T07:00 04-30T07:00 05-31T07:00"),
        (
            "2040-08-31T09:00",
            {"every": 6, **MONTHLY},
            "08-31T07:00 02-28T08:00 08-31T07:00 02-28T08:00 08-31T07:00",
        ),
        ("2040-02-29T09:00", YEARLY, "02-29T08:00 02-28T08:00 02-28T08:00 02-28T08:00 02-29T08:00"),
        ("2040-03-14T09:00", {"every": 2, "unit": "week", "count": 2}, "03-14T08:00 03-28T07:00"),
        # Berlin skips from 02:00 to 03:00 on 25 March 2040, and has that hour twice on 28 October.
        ("2040-03-24T02:30", DAILY | {"count": 3}, "03-24T01:30 03-25T01:00 03-26T00:30"),
        ("2040-10-27T02:30", DAILY | {"count": 3}, "10-27T00:30 10-28T00:30 10-29T01:30"),
        ("2040-03-25T01:30", {"cron": "*/30 * * * *", "count": 3}, "03-25T00:30 03-25T01:00 03-25T01:30"),
        ("2040-10-28T01:30", {"cron": "30 * * * *", "count": 3}, "10-27T23:30 10-28T00:30 10-28T02:30"),
        ("2040-10-28T01:30", HOURLY | {"count": 3}, "10-27T23:30 10-28T00:30 10-28T01:30"),
        # 6 January 2040 is a Friday.
        (
            "2040-01-05T12:00",
            {"cron": " 0 9  * * mon-FRI"},
            "01-05T11:00 01-06T08:00 01-09T08:00 01-10T08:00 01-11T08:00",
        ),
        ("2040-01-31T09:00", {"cron": "0 9 L * *", "count": 2}, "01-31T08:00 02-29T08:00"),
        ("2040-01-01T09:00", DAILY | {"until": "2040-01-02T09:00"}, "01-01T08:00 01-02T08:00"),
    ],
)
def test_the_upcoming_times_in_utc(world, due_at, repeat, expected):
    upcoming = put_series(world, due_at, repeat).ok()["upcoming"]
    assert " ".join(one[5:16] for one in upcoming) == expected
    assert world.reminder("r")["upcoming"] == upcoming


@pytest.mark.parametrize(
    ("fields", "field", "cause"),
    [
        ({"repeat": {"cron": "0 9 30 2 *"}}, "repeat.cron", "never fires"),
        ({"repeat": {"cron": "0 9 */20 * 1#2"}}, "repeat.cron", "never fires"),
        ({"repeat": DAILY | {"until": "2020-01-01T00:00Z"}}, "repeat", "never fires"),
        ({"repeat": DAILY | {"until": "1970-01-01T00:00Z"}}, "repeat", "never fires"),
        ({"repeat": DAILY | {"count": 0}}, "repeat.count", "1"),
        ({"repeat": {"every": 0, "unit": "day"}}, "repeat.every", "1"),
        ({"repeat": {"every": 1001, "unit": "day"}}, "repeat.every", "1000"),
        ({"repeat": {"unit": "second"}}, "repeat.unit", "minute"),
        ({"repeat": {"cron": "* * * * * *"}}, "repeat.cron", "five fields"),
        ({"repeat": {"cron": "@daily"}}, "repeat.cron", "five fields"),
        ({"repeat": {"cron": "0 25 * * *"}}, "repeat.cron", "hour"),
        ({"repeat": {"cron": "0 9 * * \u00b2L"}}, "repeat.cron", "day-of-week"),
        ({"repeat": {"cron": "0 9 * * *"}, "timezone": None}, "timezone", "required"),
        ({"repeat": {"cron": "0 9 * * *", "unit": "day"}}, "repeat", "either"),
        ({"repeat": {"cron": "0 9 * * *", "every": 2}}, "repeat", "either"),
        ({"repeat": {}}, "repeat", "either"),
        ({"timezone": None}, "timezone", "required"),
        ({"due_at": "2020-01-01T09:00Z"}, "due_at", "skip_past"),
        ({"due_at": "2020-01-01T09:00Z", "allow_past": True}, "due_at", "over 1,000"),
    ],
)
def test_a_rule_is_refused_with_its_cause(world, fields, field, cause):
    response = put_series(world, **{"due_at": DAY} | fields)
    assert refusal(response) == (422, field)
    assert cause in response.json["errors"][0]["cause"]


def test_minutes_and_hours_need_no_zone_and_a_rule_is_read_back_as_it_can_be_put(world):
    saved = put_series(world, DAY, {"every": 90, "unit": "minute", "count": 2}, timezone=None).ok()
    assert saved["repeat"] == {"every": 90, "unit": "minute", "count": 2}
    again = put_series(world, saved["due_at"], saved["repeat"], timezone=None)
    assert (again.status, again.json) == (200, saved)


@pytest.mark.parametrize("past", ["skip_past", "allow_past"])
def test_a_series_that_began_in_the_past_is_not_counted_far_into_the_future(world, monkeypatch, past):
    counted, instant = [], timetable._instant
    monkeypatch.setattr(timetable, "_instant", lambda *given: counted.append(given) or instant(*given))
    put_series(world, -40 * DAY, {"cron": "0 9 1 * *"}, **{past: True}).ok()
    assert len(counted) < 20


def test_a_series_ends_quietly_before_the_calendar_does(world):
    assert len(put_series(world, DAY, {"every": 1000, "unit": "year"}).ok()["upcoming"]) == 5
    first_at = from_datetime(datetime(2040, 1, 1, tzinfo=UTC))
    assert len(list(Timetable(Repeat(1000, "year"), first_at, BERLIN).times(0))) == 6


RULES = st.one_of(
    st.builds(Repeat, st.integers(1, 3), st.sampled_from(["minute", "hour", "day", "week", "month", "year"])),
    st.builds(Repeat, cron=st.sampled_from(["*/20 * * * *", "30 2 * * *", "0 0 * * 0", "15 0,2 L * *"])),
)
# Lord Howe's clocks change by half an hour, Santiago's at midnight, and Samoa left out 30 December 2011.
CHANGES = {
    BERLIN: ["2011-03-27T01:00Z", "2011-10-30T01:00Z"],
    "Australia/Lord_Howe": ["2011-04-02T15:00Z", "2011-10-01T15:30Z"],
    "America/Santiago": ["2011-05-08T03:00Z", "2011-08-21T04:00Z"],
    "Pacific/Apia": ["2011-12-30T10:00Z"],
}


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    RULES,
    st.sampled_from([(z, c) for z in CHANGES for c in CHANGES[z]]),
    st.integers(0, 3),
    st.integers(-8, 8),
)
def test_going_on_from_any_time_gives_the_same_times_as_counting_from_the_first(rule, place, days, quarters):
    zone, change = place
    first_at = from_datetime(datetime.fromisoformat(change)) - days * DAY + quarters * HOUR // 4
    table = Timetable(rule, first_at, zone)
    whole = list(itertools.islice(table.times(0), 40))
    assert all(later - earlier >= MINUTE for earlier, later in itertools.pairwise(whole))
    for earlier, later in itertools.pairwise(whole):
        assert {next(table.times(at)) for at in (earlier + 1, (earlier + later) // 2, later)} == {later}
