"""Who is in a run: all who followed its event while it was published and planned, and none who never did."""

from collections import Counter

from tests.simulation.judging import require, takes

FOR_EVER = 2**62


def check_audience(scenario, run_id, audience):
    sent, reached = scenario.runs[run_id], Counter()
    # A scheduled run is planned when it is due, or else when it is cancelled.
    since = min(max(sent.call.began, sent.due_at), sent.ended_by.began if sent.ended_by else FOR_EVER)
    planning = scenario.world.observed.plannings[run_id]
    for name, lives in scenario.lives.items():
        held = [_filters_between(life, since, planning.at) for life in lives]
        answers = [[takes(one, sent.request) for one in filters] for filters in held]
        followed_throughout = any(
            all(taken) and _existed_throughout(life, since, planning.at)
            for life, taken in zip(lives, answers, strict=True)
        )
        facts = name, run_id, held
        require(name in audience or not followed_throughout, "P1: a subscriber was left out", *facts)
        require(
            name not in audience or any(map(any, answers)), "P2: in an audience that it never joined", *facts
        )
        reached["switched while planned"] += followed_throughout and any(len(one) > 1 for one in held)
    if not audience:
        reached["nobody follows"] += 1
    elif len(audience) <= min(10, scenario.world.settings.chunk_size):
        reached[f"small run planned by {'the API' if planning.by_api else 'a worker'}"] += 1
    reached["several wide chunks"] += scenario.world.settings.chunk_size > 10 and len(audience) > 22
    return reached


def _filters_between(life, since, until):
    """Every one that it can have had at some time in the span."""
    successors = [call for call, _ in life.filters[1:]] + [life.deleted]
    return [
        filters
        for (call, filters), successor in zip(life.filters, successors, strict=True)
        if call.began <= until and not (successor and successor.ended < since)
    ]


def _existed_throughout(life, since, until):
    return life.filters[0][0].ended < since and not (life.deleted and life.deleted.began <= until)
