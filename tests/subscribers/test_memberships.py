"""An event finds its audience without reading those who do not take it, and while they change."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hookledger.ledger import audiences, memberships
from hookledger.local.lambdas import Killed
from hookledger.model.memberships import FEW, Subject, matching
from hookledger.model.subscriber import Subscriber
from tests.kit.calls import memberships_in, put
from tests.kit.world import event, names, once_each

OTHER_TYPES = [f"other.{number}" for number in range(FEW)]
TOPIC = {"topics": ["shipments"], "keys": None, "event_types": None}
WAYS = {
    "topic": TOPIC,
    "key": TOPIC | {"keys": ["SHP-1"]},
    "type": TOPIC | {"event_types": ["shipment.updated"]},
    "wildcard": TOPIC | {"event_types": ["shipment.*"]},
    "many types": TOPIC | {"event_types": ["shipment.updated", *OTHER_TYPES]},
}


@pytest.mark.parametrize(
    ("event_type", "takers"),
    [
        ("a", {"all", "star", "a"}),
        ("a.", {"all", "star", "a.x"}),
        ("a.b", {"all", "star", "a.x", "a.b"}),
        ("a.b.c", {"all", "star", "a.x", "a.b.x"}),
        ("a.*", {"all", "star", "a.x"}),
        ("ab.c", {"all", "star"}),
    ],
)
def test_a_type_reaches_its_own_followers_and_each_wildcard_above_it(world, event_type, takers):
    world.subscribe("all")
    world.subscribe("star", event_types=["a", "*"])
    for wanted in ("a", "a.*", "a.b", "a.b.*"):
        world.subscribe(wanted.replace("*", "x"), event_types=[wanted])
    assert set(world.deliveries(world.send(type=event_type))) == takers


@pytest.mark.parametrize("theirs", [["other"], [*OTHER_TYPES, "one more"]], ids=["few types", "many types"])
def test_those_who_take_other_types_are_not_read(make_world, theirs):
    def items_read(others):
        world, counts = make_world(), []
        world.subscribe("a", "b", "c", event_types=["shipment.updated"])
        world.subscribe(*names(others), event_types=theirs)

        def count(name, apply, request):
            answer = apply()
            counts.append(len(answer["Items"]) if name == "query" else 0)
            return answer

        with world.watching(count):
            world.send()
            world.drain()
        assert world.posts() == once_each("abc")
        return counts

    assert items_read(40) == items_read(0)


def test_subscribers_that_must_be_checked_are_planned_a_page_at_a_time(make_world, monkeypatch):
    monkeypatch.setattr(audiences, "MOST_CHECKED", 4)
    world = make_world(chunk_size=3)
    world.subscribe(*names(30)[::2], **WAYS["many types"])
    world.subscribe(*names(30)[1::2])
    world.send()
    world.drain()
    assert world.posts() == once_each(names(30))


def test_the_most_topics_and_types_can_be_swapped_for_as_many_others(world):
    for letter, topics, types in [
        ("a", 40, 100),
        ("many", 10, 100),
        ("b", 24, 1),
        ("c", 1, FEW),
        ("d", 1, FEW),
        ("e", 40, 1),
    ]:
        body = {
            "url": "https://a.test/a",
            "topics": [f"{letter}{number}" for number in range(topics)],
            "event_types": [f"{letter}{number}" for number in range(types)],
        }
        put(world, body).ok()
        assert list(world.deliveries(world.send(topic=f"{letter}0", type=f"{letter}0"))) == ["a"]
    world.api("DELETE", "/v1/subscribers/a").ok()
    assert not memberships_in(world)


@pytest.mark.parametrize("crowd", [0, 11], ids=["small", "wide"])
@pytest.mark.parametrize(("old", "new"), list(itertools.permutations(WAYS, 2)))
def test_one_who_changes_its_way_of_following_between_any_two_reads_is_found(make_world, old, new, crowd):
    for point in itertools.count(1):
        world = make_world()
        world.subscribe(*names(crowd))
        world.subscribe("a", **WAYS[old])

        def switch(world=world):
            put(world, WAYS[new]).ok()

        with world.before_effect(point, switch, is_membership_read) as switched:
            run = world.send()
            world.drain()
        assert world.deliveries(run)["a"]["state"] == "accepted", point
        if not switched:
            break
    assert point > (4 if crowd else 1 if old == "topic" else 2)


def is_membership_read(name, request):
    partition = request["ExpressionAttributeValues"].get(":pk") if name == "query" else None
    return partition is not None and partition["S"].startswith(("topic#", "type#"))


def test_a_batch_does_not_miss_one_who_changed_since_an_earlier_events_reads(world):
    world.subscribe("a", keys=["K1"])
    with world.before_effect(3, lambda: put(world, TOPIC).ok(), is_membership_read):  # the read of K1
        answer = world.api("POST", "/v1/events/batch", {"events": [event(key="K0"), event(key="K1")]}).ok()
    assert list(world.deliveries(answer["items"][1]["id"])) == ["a"]


@pytest.mark.parametrize("old", list(WAYS)[1:])
def test_a_membership_that_a_dead_request_left_behind_reaches_nobody(world, old):
    world.subscribe("a", **WAYS[old])
    world.sleep = lambda span_ms: world.die() if span_ms == memberships.LINGER_MS else None
    with pytest.raises(Killed):
        put(world, {"keys": None, "event_types": ["something else"]})
    assert world.deliveries(world.send()) == {}


def test_a_subscriber_with_thousands_of_topics_times_types_takes_few_items_and_only_its_types(world):
    world.subscribe("a", topics=names(40), event_types=names(100))
    assert (
        len([item for item in world.items() if not item["pk"]["S"].startswith(("audit#", "system#"))]) == 41
    )
    assert list(world.deliveries(world.send(topic="s00001", type="s00099"))) == ["a"]
    assert world.deliveries(world.send(topic="s00002", type="other")) == {}


@given(
    topics=st.sampled_from([1, 2, 40]),
    keys=st.sampled_from([0, 1, 24, 25]),
    types=st.sampled_from(
        [(), ("a.b",), ("a.*", "a.b"), ("*", "x"), ("a.*", *names(23)), ("a.*", *names(24))]
    ),
)
def test_an_acceptance_is_packed_only_under_a_membership_that_its_log_reads(topics, keys, types):
    follows = {"topics": tuple(names(topics)), "keys": tuple(names(keys)), "event_types": types}
    subscriber = Subscriber("a", "uid", "https://a.test/", "whsec_", 0, **follows)
    offered = matching(Subject("s00000", "s00000", "a.b"))
    read = [span.membership for span in subscriber.spans() if span.membership in offered]
    assert subscriber.packs_under(offered) in (read or [None])
