"""Reading costs the same at ten times the data."""

import pytest

from tests.shapes import owed


@pytest.mark.parametrize("read", owed.FLAT.values(), ids=lambda read: read.__name__)
def test_it_takes_the_same_read_units_at_ten_times_the_data(read):
    few, many = read(200), read(2000)
    assert owed.is_flat(few, many), (few.read_units, many.read_units)


def test_a_backlog_of_over_a_thousand_is_counted_whole_and_cheaply():
    (row,) = owed.backlog_count(1200)
    assert row.met, row


def test_packed_attempts_are_read_side_by_side():
    (row,) = owed.packed_attempts()
    assert row.met, row
