"""Reads lists and logs at one instant, in small pages. No time passes, and no fault strikes."""

import json

from tests.simulation.decoding import key_of, small_run
from tests.simulation.notes import Lists, Log, Reading

RUN_STATES = ["scheduled", "running", "finished"]
REMINDER_STATES = ["pending", "accepted", "failed", "skipped", "unknown"]


def read_lists(scenario):
    """What exists is taken from the table, so that a list cannot hide it."""
    world, random = scenario.world, scenario.random
    items = world.items()
    runs, reminders, unsettled = {}, {}, _left_to_an_owner(items)
    for item in sorted((i for i in items if "work_ref" in i), key=lambda i: i["work_ref"]["S"]):
        kind, _, name = item["work_ref"]["S"].partition(":")
        kind = "run" if small_run(item) else kind
        if kind in ("run", "reminder") and (found := world.api("GET", f"/v1/{kind}s/{name}")).status == 200:
            (runs if kind == "run" else reminders)[name] = found.json
            unsettled |= {name} if "lease_token" in item or "orders" in item else set()

    def listed(path, queries):
        return [(query, world.listed(path, limit=random.choice([2, 25]), **query)) for query in queries]

    of_runs = [{"state": state} for state in RUN_STATES]
    if runs:
        one = random.choice(list(runs.values()))
        fields = random.choice([["topic"], ["key"], ["topic", "key"]])
        of_runs.append({field: one[field] for field in ["state", *fields]})
    of_reminders = []
    if reminders:
        subscriber = random.choice(list(reminders.values()))["subscriber"]
        of_reminders = [{"subscriber": subscriber}]
        of_reminders += [{"subscriber": subscriber, "state": state} for state in REMINDER_STATES]
    scenario.lists.append(
        Lists(
            is_paused=world.ledger.system.paused_at() is not None,
            runs=runs,
            reminders=reminders,
            unsettled=unsettled,
            of_runs=listed("/v1/runs", of_runs),
            of_reminders=listed("/v1/reminders", of_reminders),
        )
    )


def _left_to_an_owner(items):
    """The reminders whose backlog is leased, or has yet to hear of a change to them."""
    leased, found = {key_of(item)[0] for item in items if "lease_token" in item}, set()
    for item in items:
        family, _, uid = key_of(item)[0].partition("#")
        if family == "entries":
            line, _, mailing, *_ = json.loads(item["doc"]["S"])
            if line == "changed" or f"backlog#{uid}" in leased:
                found.add(mailing["reminder"])
    return found


def read_health(scenario, name):
    world = scenario.world
    scenario.healths.append(Reading(world.now(), world.api("GET", f"/v1/subscribers/{name}").ok()))


def read_logs(scenario, names):
    world = scenario.world
    for name in names:
        if (found := world.api("GET", f"/v1/subscribers/{name}")).status == 200:
            limit = scenario.random.choice([1, 2, 3, 50])
            entries = world.listed(f"/v1/subscribers/{name}/attempts", limit=limit)
            failed = world.listed("/v1/attempts", subscriber=name, outcome="failed")
            oldest = entries and world.listed(
                "/v1/deliveries", subscriber=name, webhook_id=entries[-1]["webhook_id"]
            )
            scenario.logs.append(
                Log(world.now(), world.observed.records_stored, found.json, entries, failed, oldest)
            )
