"""Planning in several steps, which otherwise takes a million subscribers."""

from unittest import mock

from hookledger.engine.runs import planning


def one_page_a_step():
    return mock.patch.object(planning, "STEP_PAGES", 1)
