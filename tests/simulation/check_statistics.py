"""Statistics against the records that reached the table, and against each subscriber's list of attempts."""

import json
from collections import Counter

from hookledger.model.statistics import KEPT_MS
from hookledger.model.times import MINUTE, rfc3339
from tests.kit.statistics import counts, stats
from tests.kit.world import START
from tests.simulation.decoding import key_of
from tests.simulation.judging import require


def check_statistics(scenario):
    """It comes last, as it lets time pass."""
    world = scenario.world
    if scenario.outage_ms > KEPT_MS["minute"]:
        return Counter()  # a minute may have been closed before its tallier ran
    world.run_until(world.now() + 3 * MINUTE)
    stored = _stored(world)
    world.run_until(world.now() + 2 * MINUTE)
    total = counts(stats(world, since=rfc3339(START), step="day")["total"])
    if _stored(world) != stored:
        return Counter()  # a series goes on for ever
    require(total == stored, "statistics disagree with the records", total, stored)
    reached = Counter({"statistics: attempts": total["attempts"]})
    if world.now() - START < world.settings.retention_ms:
        reached += _of_subscribers(world)
    return reached


def _stored(world):
    """An erasure writes a record again, and a stalled worker can store a second acceptance."""
    items = {key_of(one["dynamodb"]["Keys"]): one["dynamodb"]["NewImage"] for one in world.feed.records}
    docs = (
        json.loads(item["doc"]["S"])
        for key, item in items.items()
        if key[0].startswith("records#") and "doc" in item
    )
    failures = [doc for doc in docs if doc["kind"] != "accepted"]
    accepted = len(world.observed.recorded)
    return {
        "attempts": accepted + len(failures),
        "accepted": accepted,
        "failed": sum(doc["kind"] == "failed" for doc in failures),
        "reasons": dict(Counter(doc["reason"] for doc in failures)),
    }


def _of_subscribers(world):
    reached, failing = Counter(), {}
    for name in (one["id"] for one in world.listed("/v1/subscribers")[:20]):
        attempts = world.listed(f"/v1/subscribers/{name}/attempts")
        accepted = {one["webhook_id"] for one in attempts if one["kind"] == "accepted"}
        reasons = Counter(one["reason"] for one in attempts if one["kind"] != "accepted")
        total = stats(world, subscriber=name, since=rfc3339(START), step="day")["total"]
        agrees = (total["accepted"], total["reasons"]) == (len(accepted), reasons)
        require(agrees, "a subscriber's statistics disagree with its attempts", name, total, attempts)
        failing[name] = dict(reasons)
        reached["statistics: subscribers"] += 1
    worst = world.api("GET", "/v1/stats/worst", since=rfc3339(START), limit=100).ok()["items"]
    listed = {one["subscriber"]: one["reasons"] for one in worst}
    agrees = all(listed.get(name, {}) == reasons for name, reasons in failing.items())
    require(agrees, "the worst disagree with their attempts", worst, failing)
    return reached
