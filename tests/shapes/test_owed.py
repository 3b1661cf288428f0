"""Reading costs the same at ten times the data."""

import pytest

from hookledger.ledger import deliveries
from hookledger.model.times import MINUTE
from tests.kit.receivers import Answer
from tests.shapes import owed


@pytest.mark.parametrize("read", owed.FLAT.values(), ids=lambda read: read.__name__)
def test_it_takes_the_same_read_units_at_ten_times_the_data(read):
    few, many = read(200), read(2000)
    assert owed.is_flat(few, many), (few.read_units, many.read_units)


def test_a_backlog_of_over_a_thousand_is_counted_whole_and_cheaply():
    (row,) = owed.backlog_count(1200)
    assert row.met, row


def test_the_pending_list_passes_over_fourteen_failed_deliveries_for_a_read_unit():
    few, many = (
        owed.cost(owed.with_failures(count), "/v1/subscribers/a/deliveries", state="pending")
        for count in (200, 2000)
    )
    assert [one["key"] for one in many.answer["items"]] == ["waits"]
    assert many.answer["next_cursor"] is None
    assert many.read_units - few.read_units <= 1800 / 14


def test_the_pending_list_goes_on_after_a_page_of_failed_deliveries(monkeypatch):
    monkeypatch.setattr(deliveries, "MARKERS_SIFTED", 110)
    world = owed.with_failures(250)
    listed = world.listed("/v1/subscribers/a/deliveries", state="pending", limit=7)
    assert [one["key"] for one in listed] == ["waits"]


def test_many_failed_deliveries_join_the_pending_list_once_they_are_redriven():
    world = owed.with_failures(150)
    world.receivers.rule = lambda *_: Answer(429, retry_after="3600")
    world.api("POST", "/v1/subscribers/a/redrive", {}).ok()
    world.advance(MINUTE)
    lists = {
        one: len(list(world.listed("/v1/subscribers/a/deliveries", state=one)))
        for one in ("pending", "failed")
    }
    counts = world.api("GET", "/v1/subscribers/a/backlog").ok()["counts"]
    assert lists == {one: counts[one] for one in lists}
    assert lists["pending"] > 100


def test_a_page_of_packed_attempts_costs_the_same_at_ten_times_the_runs():
    few, many = (
        owed.cost(owed.with_packs(count), "/v1/subscribers/a/attempts", limit=20) for count in (25, 250)
    )
    assert owed.is_flat(few, many), (few.read_units, many.read_units)


def test_packed_attempts_are_read_side_by_side():
    (row,) = owed.packed_attempts()
    assert row.met, row
