"""The outstanding list, the list filters and a subscriber's redrive, against the API's other answers."""

from collections import Counter

from tests.simulation.judging import instant, require, takes
from tests.simulation.scenario import FOLLOWER
from tests.simulation.survey import STATES

SHARED_FIELDS = [
    "subscriber",
    "state",
    "reason",
    "attempts",
    "waiting_for",
    "run",
    "reminder",
]


def check_lists(scenario):
    reached = Counter()
    for survey in scenario.surveys:
        for name in survey.subscribers:
            reached += _outstanding(scenario, survey, name)
        for query, listed in survey.filtered:
            reached += _filter(survey, query, listed)
        reached += _dry_runs(scenario, survey)
    for followed in scenario.followed:
        reached += _redrive(scenario, followed)
    return reached


def _outstanding(scenario, survey, name):
    listed = survey.outstanding[name, None]
    ids = [one["webhook_id"] for one in listed]
    require(len(ids) == len(set(ids)), "listed as outstanding twice", listed)
    for one in listed:
        own = survey.deliveries.get(one["webhook_id"])
        require(one["subscriber"] == name and one["state"] != "accepted", "not outstanding", name, one)
        agrees = own and all(one[field] == own[field] for field in SHARED_FIELDS)
        # Before its first attempt a reminder gives its due time, where a delivery gives none.
        times = {it["next_attempt_at"] or one["due_at"] for it in (one, own) if it}
        if one["subscriber_status"] == "disabled":
            require(one["next_attempt_at"] is None, "a disabled subscriber is promised an attempt", one)
        else:
            agrees = agrees and len(times) == 1
        require(agrees, "the outstanding list disagrees with the delivery", one, own)

    # Until the next worker comes, one that died may have left a delivery out, or under its old state.
    def is_settled(delivery):
        return survey.is_idle or (delivery["run"] or delivery["reminder"]) not in survey.unsettled

    for own in survey.deliveries.values():
        is_retrying = (
            own["state"] == "pending" and own["next_attempt_at"] and (own["attempts"] or own["reason"])
        )
        is_owed = own["subscriber"] == name and (own["state"] in ("failed", "unknown") or is_retrying)
        if is_owed and is_settled(own) and _is_its_own(scenario, name, own):
            is_listed = own["webhook_id"] in ids or _has_a_late_intent(scenario, own)
            require(is_listed, "missing from the outstanding list", own)
    for state in (state for state in STATES if (name, state) in survey.outstanding):
        filtered, expected = survey.outstanding[name, state], [one for one in listed if one["state"] == state]
        require(
            filtered == [one for one in expected if one in filtered],
            "listed under another state",
            state,
            filtered,
        )
        for one in filter(is_settled, expected):
            require(one in filtered, "missing from the outstanding list of its state", one)
    return Counter(f"outstanding: {one['waiting_for'] or one['state']}" for one in listed)


def _has_a_late_intent(scenario, delivery):
    """A stalled worker stored it after its own lease, when another had skipped the delivery."""
    world = scenario.world
    *earlier, last = world.observed.records[delivery["webhook_id"]]
    is_late = last.kind == "intent" and last.at - last.attempt_at > world.settings.lease_ms
    return is_late and any(one.kind == "skipped" for one in earlier)


def _is_its_own(scenario, name, delivery):
    """What an earlier owner of the id missed is not this subscriber's."""
    lives = scenario.lives[name]
    owners = {one.owner for one in scenario.receivers.tries if one.webhook_id == delivery["webhook_id"]}
    return len(lives) == 1 or owners == {lives[-1].owner}


def _dry_runs(scenario, survey):
    require(survey.dry_run_writes == 0, "a dry run wrote to the ledger")
    failed = [one for one in survey.deliveries.values() if one["state"] == "failed"]
    reached = Counter()
    for whose, count in survey.dry_runs.items() if survey.is_idle else ():
        its_own = [one for one in failed if whose in (one["subscriber"], one["run"])]
        to_send = [one for one in its_own if _would_be_sent(scenario, survey, one)]
        require(count == len(to_send), "a dry run miscounts", whose, count, its_own)
        reached["a dry run left out a failure"] += len(its_own) - count
    return reached


def _would_be_sent(scenario, survey, delivery):
    source, name = delivery["source"], delivery["subscriber"]
    ends_at = min(instant(source[end]) for end in ("expires_at", "closes_at") if source[end])
    if source["cancelled"] or survey.at >= ends_at or name not in survey.subscribers:
        return False
    if delivery["reminder"]:
        return survey.subscribers[name]["status"] == "active" and _is_its_own(scenario, name, delivery)
    is_superseded = any(
        (one["subscriber"], one["state"], one["subscriber_status"]) == (name, "accepted", "active")
        and all(one["source"][field] == source[field] for field in ("topic", "key"))
        and one["source"]["supersede"]
        and one["source"]["version"] > source["version"]
        for one in survey.deliveries.values()
        if one["run"]
    )
    is_followed = takes(survey.subscribers[name], source)
    return delivery["subscriber_status"] == "active" and is_followed and not is_superseded


def _filter(survey, query, listed):
    expected = [
        name
        for name, one in sorted(survey.subscribers.items())
        if all(
            value in one["topics"] if field == "topic" else one[field] == value
            for field, value in query.items()
        )
    ]
    found = [name for name in listed if name != FOLLOWER]
    require(found == expected, "a filter disagrees with the subscribers", query, found, survey.subscribers)
    return Counter(f"filter: {query[field]}" for field in ("status", "health") if field in query)


def _redrive(scenario, followed):
    answers = [call.answer for call in (followed.call, *followed.answers)]
    last, finished_at = answers[-1], followed.answers[-1].ended
    require(last["state"] == "finished", "a subscriber's redrive never finished", last)
    for answer in answers:
        counts = dict(answer["counts"])
        require(
            answer["count"] == counts.pop("total") == sum(counts.values()),
            "a redrive's counts do not add up",
            answer,
        )
    ended = [answer["count"] - answer["counts"]["pending"] for answer in answers]
    require(ended == sorted(ended), "a redrive's outcomes fell", answers)
    its_records = [
        records
        for records in scenario.world.observed.records.values()
        if records and records[0].subscriber == followed.subscriber
    ]
    # Each delivery that it selects is one that was not yet accepted, and it is counted as it stood later.
    open_ones = [
        r for r in its_records if not any(s.kind == "accepted" and s.at < followed.call.began for s in r)
    ]
    # A redrive does not count what it cannot send, and a 410 may have disabled the subscriber meanwhile.
    own = (one for one in scenario.receivers.tries if one.subscriber == followed.subscriber)
    owed = 0 if any(one.answer.status == 410 and one.at <= finished_at for one in own) else followed.owed
    require(owed <= last["count"] <= len(open_ones), "a redrive miscounts", followed, len(open_ones))
    for state in ("accepted", "failed", "unknown"):
        reaching = [r for r in open_ones if any(s.kind == state and s.at <= finished_at for s in r)]
        reaching += [r for r in open_ones if state == "unknown" and any(s.kind == "intent" for s in r)]
        require(last["counts"][state] <= len(reaching), "a redrive's counts are made up", state, last)
    return Counter({"redrive followed": last["count"] > 0, "redrive of failed followed": followed.owed > 0})
