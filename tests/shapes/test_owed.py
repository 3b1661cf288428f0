"""Reading costs the same at ten times the data."""

import pytest

from hookledger.ledger import audit, deliveries
from hookledger.model import limits
from hookledger.model.times import MINUTE
from tests.kit.receivers import Answer
from tests.kit.world import names
from tests.shapes import owed
from tests.shapes.platform import SteadyPlatform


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


def with_batches(count):
    """Six changes to one subscriber each follow this many full batches."""
    world = SteadyPlatform()
    for number in range(count):
        world.subscribe(*[f"{number}-{one}" for one in names(limits.BATCH_ITEMS)])
    for one in names(6):
        world.subscribe(one)
    return world


def test_the_audit_log_reads_no_batch_beyond_its_page_but_the_first_of_each_shard():
    for count in (4, 40):
        found = owed.cost(with_batches(count), "/v1/audit", limit=20)
        assert len(found.answer["items"]) == 20
        assert found.read_units <= 2 * audit.SHARDS + 6  # a batch takes two units


@pytest.mark.parametrize("expected", [1, 3, 20, 500])
def test_the_audit_log_gives_every_entry_however_few_were_expected(expected):
    world = SteadyPlatform()
    sizes = [1, 30, 1, 1, 4, 2] * 6
    for number, size in enumerate(sizes):
        world.subscribe(*[f"{number}-{one}" for one in names(size)])
    entries = [entry for _, entry in world.ledger.audit.newest("", expected)]
    assert [len(entry.targets) for entry in reversed(entries)] == sizes
    listed = [one["target"] for one in world.listed("/v1/audit", limit=expected)]
    assert listed == [target for entry in entries for target in entry.targets]
