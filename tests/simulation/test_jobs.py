"""The seeds with jobs."""

import pytest

from tests.kit.job_mutations import JOB_COMPLAINTS
from tests.simulation.run import has_jobs
from tests.simulation.test_simulation import is_caught, reached_by


def test_no_job_breaks_a_promise_and_each_action_is_reached():
    reached = reached_by(filter(has_jobs, range(300, 900)))
    assert all(reached[f"a job to {action}: finished"] for action in ("cancel", "redrive", "replay"))


@pytest.mark.parametrize(("mutation", "complaint"), JOB_COMPLAINTS.items())
def test_the_right_check_catches_a_broken_job(mutation, complaint):
    assert is_caught(mutation, complaint, filter(has_jobs, range(5000)))
