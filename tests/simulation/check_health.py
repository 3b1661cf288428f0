"""A subscriber's `health` against what its receiver answered."""

import re
from collections import Counter

from tests.simulation.judging import grouped, heard, require
from tests.simulation.notes import Reading
from tests.simulation.tempers import Outage

RECENT = 20
FEWEST_FAILURES = 5


def check_health(scenario):
    reached, readings = Counter(), list(scenario.healths)
    for survey in scenario.surveys:
        readings += [Reading(survey.at, one, survey.is_idle) for one in survey.subscribers.values()]
    for reading in readings:
        if reading.subscriber["status"] == "active" and not was_changed(scenario, reading.subscriber["id"]):
            reached += _health(scenario, reading)
    return reached


def _health(scenario, reading):
    """What a worker has learned is stored by the time that it ends."""
    subscriber = reading.subscriber
    tries = [o for o in scenario.receivers.tries if o.subscriber == subscriber["id"] and o.at < reading.at]
    health, facts = subscriber["health"], (subscriber, tries)
    if all(map(heard, tries)):
        require(health == "ok", "unwell, but it never failed", *facts)
    if not all(one.worker.went_well and one.worker.ended <= reading.at for one in tries):
        return Counter()
    if mostly_fails(tries):
        require(health != "ok", "its health is ok, but it mostly fails", *facts)
    is_back = isinstance(scenario.receivers.tempers[subscriber["id"]], Outage) and any(map(heard, tries))
    if is_back and reading.is_idle:
        require(health == "ok", "unwell, but it has recovered", *facts)
    return Counter({"mostly fails": mostly_fails(tries), "well again": is_back and reading.is_idle})


def was_changed(scenario, name):
    """Whether a caller did what starts a subscriber's health afresh."""
    lives = scenario.lives.get(name, [])
    return any(life.deleted or len(life.enabled) > 1 or len(life.urls) > 1 for life in lives)


def mostly_fails(tries):
    """Whether that is beyond doubt, however the outcomes of workers that overlap are put in order.

    A later failure of one delivery may be about its payload, and a 429 about the pace, so neither counts.
    """
    firsts = [own[0] for own in grouped(tries, lambda one: one.webhook_id).values()]
    telling = [*filter(heard, tries), *(one for one in firsts if not heard(one) and one.answer.status != 429)]
    telling.sort(key=lambda one: one.heard_at)
    recent = "".join("A" if heard(one) else "F" for one in telling)[-RECENT:]
    # One run of failures was an outage, which an acceptance ends. So do three acceptances in a row.
    has_recovered = "AAA" in recent or (
        recent.endswith("A") and not re.search("FA+F", recent[-RECENT // 2 :])
    )
    return recent.count("F") >= max(FEWEST_FAILURES, 3 * recent.count("A")) and not has_recovered
