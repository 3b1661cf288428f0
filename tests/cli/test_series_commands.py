"""Putting, reading and importing recurring reminders."""

import json
import re

import pytest

from hookledger.model.times import HOUR, MINUTE

PUT = "reminders put r --subscriber a --type t --due-at 2090-01-31T09:00 --timezone Europe/Berlin"
MONTHLY = {"every": 1, "unit": "month"}


@pytest.fixture
def world(world):
    world.subscribe("a")
    return world


def test_a_series_is_put_shown_and_listed_with_its_rule(cli):
    shown = cli(f"{PUT} --every monthly --count 12").ok()
    assert ("every month, 12 times" in shown, shown.count("2090-0")) == (True, 6)
    assert (
        "cron 0 9 * * 1-5, until 2090-12-31T23"
        in cli(f"{PUT} --cron '0 9 * * 1-5' --until 2091-01-01T00:00").ok()
    )
    assert "cron 0 9 * * 1-5" in cli("reminders list").ok()
    wrong = [
        "--every 1m",
        "--every biweekly",
        "--count 3",
        "--every day --cron '0 9 * * *'",
        "--every '0 days'",
    ]
    assert [cli(f"{PUT} {one}").code for one in wrong] == [2] * 5


def test_a_failed_occurrence_is_listed_shown_and_redriven(world, cli):
    world.receivers.script("a", 400, 200)
    cli(f"reminders put r --subscriber a --type t --due-at {world.in_(0)} --every hour --at-most-once").ok()
    world.advance(HOUR + MINUTE)
    assert re.findall("accepted|failed", cli("reminders occurrences r").ok()) == ["accepted", "failed"]
    assert "r #1" in cli("reminders list --state failed").ok()
    assert "r #1" in cli("subscribers deliveries a").out
    assert "http_400" in cli("reminders show r --occurrence 1").ok()
    cli("reminders redrive r --occurrence 1").ok()
    world.drain()
    assert cli("reminders show r --occurrence 1 --json").json["state"] == "accepted"
    assert cli("reminders cancel r").code == 0


def imported(cli, tmp_path, columns, options=""):
    row = {"id": "r", "subscriber": "a", "type": "t", "due_at": "2090-01-31 09:00"} | columns
    quoted = [
        ",".join('"{}"'.format(cell.replace('"', '""')) for cell in line) for line in (row, row.values())
    ]
    (tmp_path / "r.csv").write_text("\n".join(quoted))
    return cli(f"reminders import {tmp_path}/r.csv --timezone Europe/Berlin {options}")


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"repeat": " Monthly "}, MONTHLY),
        ({"repeat": "every 2 weeks", "count": "4.0"}, {"every": 2, "unit": "week", "count": 4}),
        ({"repeat": json.dumps(MONTHLY)}, MONTHLY),
        ({"repeat": "0 9 * * 1,3"}, {"cron": "0 9 * * 1,3"}),
        ({"Every": "1", "Unit": "Months", "Cron": "", "Count": "NULL"}, MONTHLY),
        (
            {"repeat.every": "month", "repeat_until": "31.12.2090 09:00"},
            MONTHLY | {"until": "2090-12-31T08:00:00Z"},
        ),
        ({"repeat": "never", "count": "n/a"}, None),
        ({"repeat": ""}, None),
    ],
)
def test_a_rule_is_imported_as_people_write_it(world, cli, tmp_path, columns, expected):
    imported(cli, tmp_path, columns).ok()
    assert world.reminder("r")["repeat"] == expected
    assert imported(cli, tmp_path, columns, "--json").json["unchanged"] == 1


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"repeat": "biweekly"}, "must be an interval"),
        ({"repeat": "TRUE"}, "must be an interval"),
        ({"repeat": "daily", "unit": "week"}, "two columns"),
        ({"repeat": "daily", "count": "many"}, "whole number"),
        ({"every": "2"}, "give either unit"),
        ({"until": "2091-01-01 09:00"}, "expires_at"),
        ({"frequency": "daily"}, "may mean repeat"),
    ],
)
def test_a_rule_that_is_unclear_is_refused_with_its_cause(world, cli, tmp_path, columns, cause):
    ran = imported(cli, tmp_path, columns)
    assert (ran.code != 0, cause in ran.out + ran.err, world.listed("/v1/reminders")) == (True, True, [])


def test_an_old_subscription_is_imported_from_json_without_its_past(world, cli, tmp_path):
    row = {"id": "r", "subscriber": "a", "type": "t", "due_at": "2001-01-31T09:00Z", "repeat": MONTHLY}
    (tmp_path / "r.json").write_text(json.dumps([row]))
    command = f"reminders import {tmp_path}/r.json --timezone UTC"
    assert "skip_past" in cli(command).out + cli(command).err
    cli(f"{command} --skip-past").ok()
    world.advance(HOUR)
    assert (world.posts(), world.reminder("r")["repeat"]) == ({}, MONTHLY)
