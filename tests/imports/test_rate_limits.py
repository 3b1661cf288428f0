"""A rate limit is read as it was meant, or refused by name."""

import json

import pytest

from tests.kit.commands import importing

ROW = {"id": "a", "url": "https://a.test/a", "topics": ["t"]}


@pytest.fixture
def run(world, tmp_path):
    with importing(world, tmp_path) as run:
        yield lambda text, name="rows.csv", flags="": run(f"subscribers import {flags}", text, name)


def limits(world):
    return [one["rate_limit"] for one in world.listed("/v1/subscribers")]


def table(cell, heading="Rate limit"):
    return f"id;url;topics;{heading}\na;https://a.test/a;t;{cell}\n"


WRITTEN = {
    5: ["5", "5.0", "5,00", "+5", "5/s", "5 per second", "5 req/sec", "5 RPS", "300/min", "18 000 an hour"],
    0.125: ["0.125", "0,125", ".125", "1.25E-01", "1,25E-01"],
    1000: ["1000", "1 000", "1\u202f000", "1'000", "1,000.00", "1.000,00"],
    None: ["", "NULL", "none", "Unlimited"],
}


@pytest.mark.parametrize(("cell", "rate"), [(cell, rate) for rate in WRITTEN for cell in WRITTEN[rate]])
def test_a_rate_is_read_as_people_write_it(world, run, cell, rate):
    run(table(cell)).ok()
    assert limits(world) == [rate]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("1,000", "write 1000 or 1"),
        ("1.500", "write 1500 or 1.5"),
        ("1.125/min", "write 1125 or 1.1250"),
        ("0", "no limit or no requests"),
        ("1001", "1000"),
        *((cell, "requests a second") for cell in ["5/m", "1/2", "5%", "-1", "nan", "inf", "1e999", "yes"]),
    ],
)
def test_an_ambiguous_or_impossible_rate_is_refused_by_name(world, run, cell, cause):
    ran = run(table(cell))
    assert (ran.code, ran.err.startswith("line 2: rate_limit:"), cause in ran.err) == (1, True, True), ran.err
    assert limits(world) == []


def test_a_blank_keeps_the_limit_and_none_clears_it(world, run):
    found = [run(table(cell)).ok() and limits(world) for cell in ("5", "", "none")]
    assert found == [[5], [5], [None]]


@pytest.mark.parametrize(
    ("members", "expected"),
    [
        ({"rate_limit": 1.125}, [1.125]),
        ({"rate_limit": "0,5"}, [0.5]),
        ({"rateLimit": 20}, [20]),
        ({"rateLimit": None, "throttleRate": 20}, [20]),
        ({"rateLimit": 20, "throttleRate": 20}, [20]),
        ({"rateLimit": 20, "throttleRate": 10}, []),
        ({"rate_limit": True}, []),
        ({"rate_limit": {"count": 5, "duration": 60}}, []),
    ],
    ids=str,
)
def test_json_has_numbers_and_svix_has_two_names(world, run, members, expected):
    ran = run(json.dumps([ROW | members]), "rows.json")
    assert (limits(world), "rate_limit:" in ran.err) == (expected, not expected)


@pytest.mark.parametrize(
    "heading", ["Rate limit per minute", "rate_limit_duration", "Throttle", "max_rate", "RPM"]
)
def test_a_column_that_may_be_a_limit_in_another_unit_is_not_left_out(world, run, heading):
    ran = run(table("60", heading))
    assert (ran.code, "may mean rate_limit, which is in requests a second" in ran.err) == (2, True)
    run(table("60", heading), flags=f"--ignore-column '{heading}'").ok()
    assert limits(world) == [None]


def test_an_unquoted_decimal_comma_is_not_read_as_two_cells(world, run):
    header = "id,url,topics,rate_limit,notes\n"
    assert "cut in two" in run(header + 'a,https://a.test/a,"t",2,5,\n').err
    run(header + 'a,https://a.test/a,t,"2,5",\n').ok()
    assert limits(world) == [2.5]
