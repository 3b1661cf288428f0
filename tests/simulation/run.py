"""One seed, from start to verdict."""

import contextlib
import logging
from collections import Counter

from tests.kit.mutations import broken
from tests.simulation.checker import Checker
from tests.simulation.scenario import Scenario


def simulate(seed):
    """Raises if a promise is broken. Gives the faults, outcomes and routes reached, and every attempt."""
    logging.disable(logging.CRITICAL)
    scenario = Scenario(seed)
    try:
        scenario.play()
        reached = Checker(scenario).check() + scenario.world.observed.faults + scenario.routes
        return reached + Counter(attempts=len(scenario.receivers.tries)), scenario.receivers.tries
    finally:
        scenario.world.close()
        logging.disable(logging.NOTSET)


def verdict(mutation, seed):
    with broken(mutation) if mutation else contextlib.nullcontext():
        try:
            return seed, None, simulate(seed)[0]
        except Exception as error:
            return seed, f"{type(error).__name__}: {error}", Counter()
