"""A list costs what its page does, a read takes each item once, and a batch is stored side by side."""

import itertools
from collections import Counter

import pytest

from hookledger.model.times import DAY, MINUTE, SECOND
from tests.kit.receivers import Answer
from tests.kit.tenants import key, tenant
from tests.reminders.series import HOURLY, put_series
from tests.shapes import reminders
from tests.shapes.platform import SteadyPlatform
from tests.shapes.receivers import OK

PAGE = 5
MINUTELY = {"unit": "minute"}


def store(world, prefix, count, subscriber, due_in_ms, **fields):
    item = {"subscriber": subscriber, "due_at": world.in_(due_in_ms), "type": "t", "data": {}, **fields}
    ids = [f"{prefix}-{subscriber}-{number}" for number in range(count)]
    results = world.api("POST", "/v1/reminders/batch", {"reminders": [item | {"id": one} for one in ids]})
    assert {one["status"] for one in results.ok()["items"]} == {201}
    return ids


def with_many_of_each_kind(count):
    """Two tenants' subscribers and one of no tenant have them. The few that match come after the many."""
    world = SteadyPlatform()
    world.receivers.rule = lambda _, name: Answer(400) if name.startswith("failed") else OK
    for name in ("acme", "bolt"):
        tenant(world, name)
        world.subscribe(name, tenant=name)
    world.subscribe("quiet", tenant="acme")
    world.subscribe("own")
    for subscriber in ("acme", "bolt", "own"):
        for repeat in (None, HOURLY):
            for one in store(world, f"cancelled{bool(repeat)}", count, subscriber, SECOND, repeat=repeat):
                world.api("DELETE", f"/v1/reminders/{one}").ok()
            store(world, f"later{bool(repeat)}", count, subscriber, DAY, repeat=repeat)
        store(world, "accepted", 2, subscriber, 2 * SECOND)
        store(world, "ended", 2, subscriber, 3 * SECOND, repeat=HOURLY | {"count": 1})
        store(world, "failed", 1, subscriber, 4 * SECOND, guarantee="at_most_once")
        store(world, "running", 2, subscriber, SECOND, repeat={"every": 48, "unit": "hour"})
    store(world, "minutely", 1, "quiet", 5 * SECOND, repeat=MINUTELY)
    world.advance(count * MINUTE + MINUTE // 2)
    return world


def first_page(world, path, bearer, query):
    """How many items it has, and the read units until it is full or the list ends."""
    world.usage.reset()
    found, query = 0, query | {"limit": PAGE}
    while found < PAGE and query.get("cursor", "") is not None:
        page = world.api("GET", path, **bearer, **query).ok()
        found, query["cursor"] = found + len(page["items"]), page["next_cursor"]
    return found, world.usage.read_units


def costs_of_lists(world):
    filters = {
        "state": [None, "pending", "accepted", "failed", "skipped", "unknown"],
        "subscriber": [None, "acme", "quiet", "own"],
        "tenant": [None, "acme"],
        "due_before": [None, world.in_(-DAY), world.in_(3 * DAY)],
    }
    costs = {}
    for who, bearer in (("stack", {}), ("tenant", {"bearer": key(world, tenant="acme")})):
        for places in itertools.product(*(range(len(values)) for values in filters.values())):
            chosen = zip(filters.items(), places, strict=True)
            query = {name: values[place] for (name, values), place in chosen if place}
            costs[who, *places] = first_page(world, "/v1/reminders", bearer, query)
        for newest_first in ("true", "false"):
            path = "/v1/reminders/minutely-quiet-0/occurrences"
            costs[who, newest_first] = first_page(world, path, bearer, {"newest_first": newest_first})
    return costs


def test_every_list_reads_the_same_among_ten_times_as_many():
    few, many = (costs_of_lists(with_many_of_each_kind(count)) for count in (8, 80))
    assert {name: found for name, (found, _) in few.items()} == {name: one for name, (one, _) in many.items()}
    assert {name: (few[name], cost) for name, cost in many.items() if cost[1] > 1.2 * few[name][1]} == {}
    assert (few["tenant", 1, 0, 0, 0][0], few["tenant", 4, 0, 0, 0][0]) == (3, 0)  # pending, and skipped


def keys_read(world, request):
    """By get or by batch, as the start of the partition key and the sort key."""
    read, send = Counter(), world.memory.send

    def counting(operation, sent):
        keys = [sent["Key"]] if operation == "get_item" else []
        if operation == "batch_get_item":
            keys = next(iter(sent["RequestItems"].values()))["Keys"]
        read.update((one["pk"]["S"], one["sk"]["S"]) for one in keys)
        if operation == "query":
            read[str(sent["ExpressionAttributeValues"]), ""] += 1
        return send(operation, sent)

    world.memory.send = counting
    request().ok()
    world.memory.send = send
    return read


@pytest.mark.parametrize("path", ["", "/r"])
def test_a_tenants_key_reads_an_ended_series_and_its_last_occurrence_once(quick_world, path):
    world = quick_world
    tenant(world, "acme")
    world.subscribe("acme", tenant="acme")
    bearer = key(world, tenant="acme")
    put_series(world, 0, MINUTELY | {"count": 2}, subscriber="acme").ok()
    world.advance(3 * MINUTE)
    read = keys_read(world, lambda: world.api("GET", f"/v1/reminders{path}", bearer=bearer))
    assert [count for (pk, _), count in read.items() if pk == "reminder#r"] == [1, 1]


def test_a_page_of_pending_occurrences_reads_their_subscriber_once(quick_world):
    world = quick_world
    world.receivers.script("a", 500)
    put_series(world, 0, MINUTELY).ok()
    world.advance(10 * MINUTE)
    read = keys_read(world, lambda: world.api("GET", "/v1/reminders/r/occurrences"))
    assert read["subscriber#a", "subscriber"] == 1


@pytest.mark.parametrize("how", ["cancel", "edit"])
def test_a_change_of_a_series_reads_nothing_twice(quick_world, how):
    world = quick_world
    first = put_series(world, 0, MINUTELY).ok()["due_at"]
    world.advance(3 * MINUTE + MINUTE // 2)

    def change():
        if how == "cancel":
            return world.api("DELETE", "/v1/reminders/r")
        return put_series(world, first, MINUTELY, data="new")

    assert set(keys_read(world, change).values()) == {1}


@pytest.mark.parametrize("kind", reminders.BATCHES)
def test_a_full_batch_takes_at_most_a_hundred_ledger_calls_in_a_row(kind):
    assert max(reminders.answering_ms(kind).values()) <= 100 * reminders.LEDGER_MS


def test_a_batch_makes_a_subscriber_only_for_the_urls_of_reminders_that_it_stores(world):
    item = {"due_at": world.in_(DAY), "type": "t", "data": {}}
    items = [
        item | {"url": "https://one.test/", "due_at": world.in_(-DAY)},
        item | {"url": "https://two.test/", "due_at": world.in_(-DAY)},
        item | {"url": "https://two.test/"},
        item | {"url": "https://two.test/"},
        item | {"url": "https://three.test/", "tenant": "nobody"},
    ]
    items = [one | {"id": f"r{number}"} for number, one in enumerate(items)]
    results = world.api("POST", "/v1/reminders/batch", {"reminders": items}).ok()["items"]
    assert [one["status"] for one in results] == [422, 422, 201, 201, 422]
    made = [one["url"] for one in world.listed("/v1/subscribers") if one["id"] != "a"]
    assert made == ["https://two.test/"]
