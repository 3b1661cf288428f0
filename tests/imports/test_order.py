"""A subscriber's `ordered` is read as any other flag is."""

import json

import pytest

from tests.kit.commands import importing


@pytest.fixture
def run(world, tmp_path):
    with importing(world, tmp_path) as run:
        yield lambda text, name="rows.csv": run("subscribers import", text, name)


def is_ordered(world):
    return world.api("GET", "/v1/subscribers/a").ok()["ordered"]


def table(cell, heading="Ordered"):
    return f"id;url;topics;{heading}\na;https://a.test/a;t;{cell}\n"


@pytest.mark.parametrize(
    ("on", "off"), [("yes", "no"), ("TRUE", "FALSE"), (" Y ", "n"), ("1", "0"), ("t", "f")]
)
def test_it_is_set_kept_by_a_blank_cell_and_cleared(world, run, on, off):
    seen = []
    for cell in ("", on, "", "NULL", off):
        run(table(cell)).ok()
        seen.append(is_ordered(world))
    assert seen == [False, True, True, True, False]


@pytest.mark.parametrize("heading", ["ordered", "Ordered?", "isOrdered", "In order"])
def test_its_heading_is_read_as_people_write_it(world, run, heading):
    run(table("yes", heading)).ok()
    assert is_ordered(world)


def test_it_is_read_from_json(world, run):
    run(json.dumps([{"id": "a", "url": "https://a.test/a", "topics": ["t"], "ordered": True}]), "a.json").ok()
    assert is_ordered(world)


@pytest.mark.parametrize(
    ("heading", "cell", "cause"),
    [
        ("Ordered", "maybe", "must be one of true"),
        ("Ordered", "2", "must be one of true"),
        ("FIFO", "yes", "=ordered"),
        ("Order", "1", "Order"),
    ],
)
def test_what_might_mean_order_is_refused_and_never_left_out(world, run, heading, cell, cause):
    ran = run(table(cell, heading))
    assert (ran.code > 0, cause in ran.out + ran.err) == (True, True), ran.out + ran.err
    assert world.listed("/v1/subscribers") == []
