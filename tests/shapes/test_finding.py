"""A search reads keys and not items, and neither a trace nor a description costs an event anything."""

import pytest

from tests.shapes import finding, owed


@pytest.fixture(scope="module", params=[1, 5], ids=["small runs' own acceptances", "records"])
def worlds(request):
    return [finding.with_log(count, request.param) for count in (100, 1000)]


def test_a_webhook_id_and_an_outcome_are_sought_by_index_keys(worlds):
    def failures(world):
        return finding.search(world, "/v1/attempts", tenant="acme", outcome="failed")

    for read in (finding.oldest_webhook, failures):
        few, many = map(read, worlds)
        assert many.read_units - few.read_units <= 900 / 30


def test_a_page_of_a_tenants_attempts_costs_the_same_at_ten_times_the_log(worlds):
    def without_its_runs(world):
        """Each is read once, and how many a page has is up to the traffic."""
        page = owed.cost(world, "/v1/attempts", tenant="acme", limit=owed.PAGE)
        return page._replace(read_units=page.read_units - len({one["run"] for one in page.answer["items"]}))

    few, many = map(without_its_runs, worlds)
    assert owed.is_flat(few, many), (few.read_units, many.read_units)


def test_a_trace_a_description_and_metadata_add_no_unit_to_an_event():
    for row in finding.traced_and_described():
        assert row.met, row
