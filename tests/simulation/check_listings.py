"""Lists by state against reading by id, and each subscriber's attempts against what its receiver saw."""

from collections import Counter

from hookledger.model.times import DAY
from tests.simulation.judging import grouped, instant, require, takes

KEPT_MS = 7 * DAY  # TTL may delete an attempt, or its run, after this


def check_states(scenario):
    reached, stalled = Counter(), scenario.world.observed.faults["stall"] > 0
    for lists in scenario.lists:
        for query, listed in lists.of_runs:
            expected = [run for run in lists.runs.values() if _matches(run, query)]
            expected.sort(key=lambda run: (instant(run["created_at"]), run["id"]), reverse=True)
            ids = [[run["id"] for run in runs] for runs in (listed, expected)]
            require(listed == expected, "a list of runs disagrees with the runs", query, *ids)
            reached[f"runs listed: {query['state']}"] += len(listed)
            reached["runs listed in a pause"] += len(listed) * lists.is_paused
        if lists.of_reminders:
            reached += _reminders(lists, stalled)
    return reached


def _matches(found, query):
    return all(found[field] == value for field, value in query.items())


def _reminders(lists, stalled):
    """A list has each as of its last commit, so its state can trail while a worker or a redrive is at it."""
    (whose, its_own), *by_state = lists.of_reminders
    expected = [one for one in lists.reminders.values() if _matches(one, whose)]
    expected.sort(key=lambda one: (instant(one["due_at"]), one["id"]))
    require(
        [one["id"] for one in its_own] == [one["id"] for one in expected],
        "a list of reminders leaves one out, or is out of order",
        its_own,
        expected,
    )
    for one, by_id in zip(its_own, expected, strict=True):
        may_trail = stalled or one["id"] in lists.unsettled
        require(may_trail or one["state"] == by_id["state"], "a reminder is listed as it was", one, by_id)
    for query, listed in by_state:
        of_state = [one for one in its_own if _matches(one, query)]
        require(listed == of_state, "a list of reminders disagrees with the reminders", query, listed)
    return Counter(f"reminders listed: {one['state']}" for one in its_own)


def check_logs(scenario):
    reached = Counter()
    answered = grouped((one for one in scenario.receivers.tries if one.stored), lambda one: one.subscriber)
    for log in scenario.logs:
        name, owner = log.subscriber["id"], log.subscriber["url"].split("/")[-2]
        recorded = [one for one in answered[name] if one.stored.number < log.records_stored]
        reached += _log(log, [one for one in recorded if one.owner == owner])
        reached["log: an earlier owner's pack"] += any(
            o.stored.is_packed and o.owner != owner for o in recorded
        )
    return reached


def _log(log, tries):
    times = [instant(entry["at"]) for entry in log.entries]
    require(times == sorted(times, reverse=True), "a log is out of order", log)
    unlisted = list(tries)
    # An attempt that was interrupted has an entry too, but no reply.
    for entry in (entry for entry in log.entries if entry["duration_ms"] is not None):
        attempt = next((one for one in unlisted if _tells_of(entry, one)), None)
        require(attempt, "a log has an attempt twice, wrongly, or of another subscriber", entry, tries)
        names_it = all(entry[field] == attempt.body.get(field) for field in ("key", "version", "reminder"))
        require(names_it or log.at - attempt.at > KEPT_MS, "a log names another event", entry, attempt)
        unlisted = [one for one in unlisted if one is not attempt]
    # Only a stalled worker records a second acceptance of one delivery, and either may stand for both.
    accepted = {entry["webhook_id"] for entry in log.entries if entry["kind"] == "accepted"}
    for one in unlisted:
        is_told = one.stored.kind == "accepted" and one.webhook_id in accepted
        require(is_told or log.at - one.at > KEPT_MS, "missing from its subscriber's log", one, log)
    packed = [one for one in tries if one.stored.is_packed]
    return Counter(
        {
            "log: packed": len(packed),
            "log: packed, and has left": sum(not takes(log.subscriber, one.body) for one in packed),
        }
    )


def _tells_of(entry, attempt):
    """An attempt that has an intent is timed from before that was written."""
    reply, stored, at = attempt.reply, attempt.stored, instant(entry["at"])
    return (
        (entry["webhook_id"], entry["kind"]) == (attempt.webhook_id, stored.kind)
        and at == (stored.attempt_at if stored.has_intent else attempt.at)
        and all(entry[field] == getattr(reply, field) for field in ("status", "duration_ms", "excerpt"))
    )
