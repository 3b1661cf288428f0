"""Holds each series to its timetable, and each occurrence to the promises of a reminder."""

import itertools
from collections import Counter

from hookledger.model.times import MINUTE, SECOND
from tests.kit.tenants import in_table
from tests.simulation.judging import grouped, heard, instant, knew_of, require


def check_series(scenario):
    world, reached = scenario.world, Counter()
    require(world.idle, "P1: work is left after the bound", world.next_wake_at())
    require(not world.observed.overran, "P7: an invocation ran into its timeout")
    for name, told in scenario.told.items():
        listed = world.listed(f"/v1/reminders/{name}/occurrences")
        tries = grouped(
            (a for a in scenario.receivers.tries if a.body["reminder"] == name), lambda a: a.webhook_id
        )
        require(set(tries) <= {one["webhook_id"] for one in listed}, "sent, but not listed", name)
        require(len({one["due_at"] for one in listed}) == len(listed), "a time was issued twice", listed)
        by_stretch = grouped(listed, lambda one, told=told: _stretch_of(told, one))
        for number, stretch in enumerate(told.stretches):
            _check_times(stretch, by_stretch[number], reached)
            for occurrence in by_stretch[number]:
                _check_attempts(scenario, told, stretch, occurrence, tries[occurrence["webhook_id"]])
                _check_outcome(scenario, stretch, occurrence, tries[occurrence["webhook_id"]])
                reached[f"occurrence: {_outcome(occurrence)}"] += 1
        if told.erasure:
            state = world.api("GET", f"/v1/erasures/{told.erasure}").ok()["state"]
            # A worker that has stalled outlives the erasure's wait, as none can in Lambda.
            left = not world.observed.faults["stall"] and in_table(world, [f"<{name} "])
            require(state == "finished" and not left, "P11: a series was not erased", name)
            reached["series erased"] += 1
        reached["series edited"] += len(told.data) > 1
    return reached


def _stretch_of(told, occurrence):
    due_at = instant(occurrence["due_at"])
    fitting = [
        number
        for number, one in enumerate(told.stretches)
        if (due_at - one.first_at) % MINUTE == 0
        and due_at >= (one.call.began if one.is_revival else one.first_at)
    ]
    require(fitting, "an occurrence is off its timetable", occurrence)
    return fitting[-1]


def _check_times(stretch, occurrences, reached):
    places = [(one["occurrence"], instant(one["due_at"])) for one in occurrences]
    for (number, at), following in itertools.pairwise(places):
        require(following == (number + 1, at + MINUTE), "an occurrence was left out", places)
    if places and stretch.is_revival:
        require(
            places[0][1] <= max(stretch.first_at, stretch.call.ended + MINUTE),
            "an occurrence was left out",
            stretch,
            places,
        )
        reached["series revived"] += 1
    elif places:
        require(places[0] == (1, stretch.first_at), "an occurrence was left out", stretch, places)
    last, end = places[-1][0] if places else 0, stretch.ended_by
    require(
        last <= stretch.count and (end or last == stretch.count), "not as many as its count", stretch, places
    )
    if end:
        require(all(at <= end.ended for _, at in places), "issued after its end", stretch, places)
        reached[f"series too_late {end.answer['too_late']}"] += 1


def _check_attempts(scenario, told, stretch, occurrence, tries):
    due_at, end = instant(occurrence["due_at"]), stretch.ended_by
    successors = [call for call, _ in told.data[1:]] + [None]
    # Whatever was put last before it fell due, or later. A move or a revival can make it fall due late.
    since = max(due_at, stretch.call.began)
    current = [
        data
        for (_, data), after in zip(told.data, successors, strict=True)
        if not after or after.ended >= since
    ]
    was_warned = not end or end.answer["too_late"] or any(one.began <= end.ended for one in told.redrives)
    require(
        was_warned or occurrence["reason"] != "cancelled", "P6: too_late was false, with one under way", end
    )
    require(len({attempt.raw for attempt in tries}) <= 1, "P3", tries)
    for attempt in tries:
        body = attempt.body
        said = (instant(body["timestamp"]), body["occurrence"])
        require(
            said == (due_at, occurrence["occurrence"]) and body["data"] in current, "other content", attempt
        )
        require(attempt.at >= due_at, "P6: sent early", attempt)
        is_in_time = not occurrence["expires_at"] or attempt.at < instant(occurrence["expires_at"])
        require(is_in_time or told.redrives, "sent after it expired", attempt)
        decided_at = attempt.invoked_at if scenario.world.observed.faults["stall"] else attempt.at
        recorded_at = scenario.world.observed.recorded.get(attempt.webhook_id)
        require(recorded_at is None or decided_at <= recorded_at, "P4: an acceptance was resent", attempt)
        if end:
            require(not knew_of(end.ended, attempt), "P6: started after its end", attempt)
            require(was_warned or decided_at <= end.ended, "P6: sent though called off in time", attempt, end)
    if told.request["guarantee"] == "at_most_once":
        taken = [one for one in tries if one.answer.arrives and one.answer.status not in (400, 410, 429)]
        require(len(taken) <= 1, "P5: a duplicate under at_most_once", tries)


def _check_outcome(scenario, stretch, occurrence, tries):
    is_gone = any(attempt.answer.status == 410 for attempt in scenario.receivers.tries)
    expires_at = occurrence["expires_at"] and instant(occurrence["expires_at"])
    has_cause = {
        "accepted": any(map(heard, tries)),
        "failed": any(not heard(attempt) for attempt in tries),
        "unknown": occurrence["guarantee"] == "at_most_once",
        "cancelled": stretch.ended_by,
        "disabled": is_gone,
        "expired": expires_at == instant(occurrence["due_at"]) + 100 * SECOND,
    }
    require(has_cause.get(_outcome(occurrence)), "P1: not delivered", occurrence)


def _outcome(occurrence):
    return occurrence["reason"] if occurrence["state"] == "skipped" else occurrence["state"]
