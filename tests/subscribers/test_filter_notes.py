"""A small event reads only the partitions that can hold anyone, and misses nobody by that."""

import contextlib
import itertools
from collections import Counter

import pytest

from hookledger.ledger import origin
from hookledger.local.lambdas import Killed
from hookledger.model.memberships import Subject
from hookledger.model.times import MINUTE
from tests.kit import dynamo
from tests.kit.calls import NEW, put
from tests.kit.mutations import broken
from tests.kit.tenants import erase, follow, in_table, tenant
from tests.kit.world import names
from tests.shapes.storage import TABLE

CALL_MS = 20
FILTERS = {
    "key": {"keys": ["SHP-1"]},
    "type": {"event_types": ["shipment.updated"]},
    "wildcard": {"event_types": ["shipment.*"]},
    "many keys": {"keys": ["SHP-1", *names(60)]},
}


def read(world, keys, until_ms=MINUTE):
    """Gives the audiences, and the round trips that they took."""
    subjects, found = [Subject("shipments", key, "shipment.updated") for key in keys], []

    def call():
        began = world.time
        audiences = world.ledger.audiences.if_small(subjects, most=10, until=began + until_ms)
        found.append((audiences, (world.time - began) / CALL_MS))

    world.ledger_ms = CALL_MS
    world.usage.reset()
    world.spawn(call)
    world.wait_for(lambda: found, most_ms=MINUTE)
    return found[0]


@pytest.mark.parametrize(
    ("others", "units", "round_trips"),
    [
        ([], 1, 1),
        (["key"], 2, 2),
        (["type"], 2, 2),
        (["wildcard"], 2, 2),
        (["key", "type", "wildcard"], 4, 2),
    ],
    ids=str,
)
def test_an_event_reads_one_partition_and_one_for_each_kind_of_filter(
    make_platform, others, units, round_trips
):
    world = make_platform()
    world.subscribe("all")
    world.subscribe("elsewhere", topics=["orders"], keys=["SHP-1"])
    for name in others:
        world.subscribe(name, **FILTERS[name])
    (members,), took = read(world, ["SHP-1"])
    assert (list(members), world.usage.read_units, took) == (["all", *others], units, round_trips)


def test_notes_take_no_place_among_the_ten(make_platform):
    world = make_platform()
    world.subscribe(*names(10))
    for number, fields in enumerate([{"keys": ["x"]}, {"event_types": ["x", "x.*"]}]):
        world.subscribe(f"other{number}", **fields)
    assert [list(one) for one in read(world, ["SHP-1"])[0]] == [names(10)]
    assert len(world.listed("/v1/subscribers", topic="shipments", limit=4)) == 12
    world.subscribe("eleventh")
    assert read(world, ["SHP-1"]) == ([None], 1)


@pytest.mark.parametrize(("count", "most_round_trips"), [(100, 7), (500, 32)])
@pytest.mark.parametrize("way", ["keys", "follows"])
def test_a_batch_reads_each_key_once_and_side_by_side(make_platform, way, count, most_round_trips):
    world = make_platform()
    for name in names(count):
        world.subscribe(name, **({"keys": [name]} if way == "keys" else {"topics": []}))
        if way == "follows":
            follow(world, name, name)
    audiences, took = read(world, names(count))
    assert [list(one) for one in audiences] == [[name] for name in names(count)]
    assert took <= most_round_trips
    reads = Counter({key: units for (_, key), units in world.usage.reads_by_partition.items()})
    assert reads.pop("topic#shipments") == (1 if count == 100 else 2)  # as 500 take longer than one lingers
    assert set(reads.values()) == {1}


def test_what_is_not_reached_in_time_is_left_to_the_planner(make_platform):
    world = make_platform()
    world.subscribe("a", keys=names(100))
    audiences, _ = read(world, names(100), until_ms=2 * CALL_MS)
    assert [list(one) for one in audiences[:32]] == [["a"]] * 32
    assert audiences[32:] == [None] * 68


def test_an_import_writes_a_note_once(make_platform):
    world = make_platform()
    world.subscribe(*names(1500), **FILTERS["key"])
    follow(world, "s00000", *names(100))
    assert world.usage.writes_by_partition[TABLE, "topic#shipments"] == 1


def die_at_each_point(make_world, way):
    for point in itertools.count(1):
        world = make_world()
        world.subscribe("a", topics=[])
        with world.before_effect(point, world.die) as died, contextlib.suppress(Killed):
            follow(world, "a", "SHP-1") if way == "follow" else put(world, NEW | FILTERS[way]).ok()
        follows = world.api("GET", "/v1/subscribers/a").ok()["topics"] or world.listed(
            "/v1/subscribers/a/follows"
        )
        assert list(world.deliveries(world.send())) == ["a"] * bool(follows), point
        if not died:
            break


@pytest.mark.parametrize("way", [*FILTERS, "follow"])
def test_a_topics_first_filter_is_found_wherever_its_request_died(make_world, way):
    die_at_each_point(make_world, way)


@pytest.mark.parametrize(
    ("mutation", "way"), [("a filter's note comes last", "key"), ("a follow has no note", "follow")]
)
def test_a_death_shows_a_note_that_is_not_first(make_world, mutation, way):
    with broken(mutation), pytest.raises(AssertionError):
        die_at_each_point(make_world, way)


def test_an_earlier_release_that_has_only_ticked_may_still_store_a_filter_with_no_note(make_world):
    world, other = make_world(), make_world()
    tick = {"pk": {"S": origin.TICKS}, "sk": {"S": "backstop"}, "seen_at": {"N": "1"}, "fmt": {"N": "2"}}
    dynamo.send("put_item", {"TableName": world.table, "Item": tick})
    world.backstop()
    world.subscribe("new")
    other.subscribe("old", **FILTERS["key"])
    for item in other.items():
        if item["pk"]["S"].startswith(("subscriber#", "topic#shipments\x1f")):
            dynamo.send("put_item", {"TableName": world.table, "Item": item})
    assert list(world.deliveries(world.send())) == ["new", "old"]


def test_a_tenants_notes_are_erased_with_it(world):
    tenant(world, "acme")
    world.subscribe("a", tenant="acme", **FILTERS["type"])
    follow(world, "a", "K", topic="orders")
    scope = f"for#{world.ledger.tenants.get('acme').uid}#"
    assert in_table(world, [scope])
    erase(world, "/v1/tenants/acme")
    assert not in_table(world, [scope])
