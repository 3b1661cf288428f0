"""Planning finds everyone who follows an event."""

from hookledger.local import dynamodb
from tests.kit.calls import memberships_in
from tests.kit.planning import one_page_a_step
from tests.kit.world import names, once_each


def test_the_audience_is_the_topic_and_the_keys_followers_who_take_the_type(make_world):
    world = make_world(chunk_size=2)
    world.subscribe("a", "c", "e")
    world.subscribe("b", "d", keys=["SHP-1", "SHP-2"])
    world.subscribe("typed", event_types=["shipment.updated"])
    world.subscribe("off", status="disabled")
    world.subscribe("other-key", keys=["SHP-2"])
    world.subscribe("other-type", event_types=["shipment.lost"])
    world.subscribe("other-type-by-key", keys=["SHP-1"], event_types=["shipment.lost"])
    world.subscribe("other-topic", topics=["invoices"])
    run = world.send()
    world.drain()

    accepted = dict.fromkeys(["a", "b", "c", "d", "e", "typed"], ("accepted", None))
    assert world.outcomes(run) == accepted | {"off": ("skipped", "disabled")}
    assert list(world.outcomes(run)) == ["a", "b", "c", "d", "e", "off", "typed"]


def test_planning_pages_through_a_sparse_merged_audience(make_world):
    world = make_world(chunk_size=2)
    everyone = names(330)
    world.subscribe(*everyone[:100], keys=["SHP-1"], event_types=["other"])
    world.subscribe(*everyone[100:200:2])
    world.subscribe(*everyone[101:200:2], event_types=["shipment.*"])
    world.subscribe(*everyone[200:], keys=["SHP-1"])
    run = world.send()
    with one_page_a_step():
        world.drain()

    assert world.posts() == once_each(everyone[100:])
    assert world.tally(run) == ("finished", {"accepted": 230})
    assert [kind for kind, _ in world.invocations].count("run") > 5


def test_a_subscriber_follows_what_it_last_asked_for(world):
    world.subscribe("a", keys=[f"SHP-{n}" for n in range(300)])
    for version, (change, reached) in enumerate(
        [
            ({}, 1),
            ({"keys": ["SHP-9"]}, 0),
            ({"keys": None}, 1),
            ({"keys": ["SHP-1"]}, 1),
            ({"topics": []}, 0),
        ]
    ):
        world.api("PUT", "/v1/subscribers/a", change).ok()
        run = world.send(version=version)
        world.drain()
        assert world.run(run)["counts"]["total"] == reached, change
    assert memberships_in(world) == []


def test_an_event_that_nobody_follows_finishes_empty(world):
    run = world.send()
    world.drain()
    assert world.tally(run) == ("finished", {})


def test_the_planners_and_scanners_queries_are_those_that_the_local_stack_speeds_up(make_world):
    world = make_world(chunk_size=1)
    world.subscribe(*names(30))
    world.send()
    world.drain()
    world.tick()
    world.ledger.wake.next_wake_at()
    queries = [
        request
        for name, request in world.requests
        if name == "query" and ("topic#" in str(request) or "wake#" in str(request))
    ]
    assert {query["KeyConditionExpression"] for query in queries} == set(dynamodb.KEY_CONDITIONS)
