"""One seed, from start to verdict."""

import contextlib
import logging
from collections import Counter

from tests.kit.mutations import broken
from tests.simulation.backlogs import PLOTS, Backlogs
from tests.simulation.changes import Changes
from tests.simulation.check_lists import check_lists
from tests.simulation.check_notices import NoticeChecks
from tests.simulation.check_pace import check_pace
from tests.simulation.check_retries import RetryChecks
from tests.simulation.checker import Checker

BACKLOG_EVERY = 7


def backlog_seeds(seeds):
    return [seed for seed in seeds if seed % BACKLOG_EVERY == BACKLOG_EVERY - 1]


def scenario_of(seed):
    """The plots take turns, so that a few hundred seeds have each of them several times."""
    if backlog_seeds([seed]):
        return Backlogs(seed, PLOTS[seed // BACKLOG_EVERY % len(PLOTS)])
    return Changes(seed)


def judge(scenario):
    world, checker = scenario.world, Checker(scenario)
    scenario.receivers.find_outcomes()
    reached = checker.check() + check_pace(scenario) + check_lists(scenario)
    reached += RetryChecks(scenario, checker.outcomes).check()
    if scenario.has_follower:
        reached += NoticeChecks(scenario, checker.outcomes).check()
    reached["slot taken"] += world.observed.writes["slots"]
    reached["slot missed"] += world.counts["SlotsMissed"]
    reached["attempts"] += len(scenario.receivers.tries)
    return reached + world.observed.faults + scenario.routes + scenario.situations


def simulate(seed):
    """Raises if a promise is broken. Gives the faults, outcomes and routes reached, and every attempt."""
    logging.disable(logging.CRITICAL)
    scenario = scenario_of(seed)
    try:
        scenario.play()
        return judge(scenario), scenario.receivers.tries
    finally:
        scenario.world.close()
        logging.disable(logging.NOTSET)


def verdict(mutation, seed):
    with broken(mutation) if mutation else contextlib.nullcontext():
        try:
            return seed, None, simulate(seed)[0]
        except Exception as error:
            return seed, f"{type(error).__name__}: {error}", Counter()
