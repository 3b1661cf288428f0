"""The seeds with a subscriber that polls."""

import pytest

from tests.kit.polling_mutations import POLLING_COMPLAINTS
from tests.simulation.run import has_polling
from tests.simulation.test_simulation import is_caught, reached_by

REACHED = [
    "accepted",
    "unknown",
    "skipped",
    "offered again",
    "acknowledged late",
    "in order",
    "moved to a URL",
]


def test_no_poll_breaks_a_promise_and_each_end_is_reached():
    reached = reached_by(filter(has_polling, range(300, 1400)))
    assert [one for one in REACHED if not reached[f"polling: {one}"]] == []


@pytest.mark.parametrize(("mutation", "complaint"), POLLING_COMPLAINTS.items())
def test_the_right_check_catches_broken_polling(mutation, complaint):
    assert is_caught(mutation, complaint, filter(has_polling, range(5000)))
