"""P10: what a tenant may receive is the operator's to grant, and its own key can only narrow that."""

import pytest

from hookledger.local.lambdas import Killed
from hookledger.model import limits
from hookledger.model.times import DAY, MINUTE
from tests.kit.calls import put, refusal
from tests.kit.tenants import follow, key, tenant
from tests.kit.world import names

URL = {"url": "https://h.test/new"}


@pytest.fixture
def bearer(world):
    return key(world, tenant="acme")


def post(world, bearer, **fields):
    return world.api("POST", "/v1/subscribers", URL | fields, bearer=bearer)


def topics(world):
    return [one["topics"] for one in world.listed("/v1/subscribers", tenant="acme")]


def test_a_tenant_has_no_topics_and_20_subscribers_by_default_and_a_field_left_out_is_kept(world):
    made = world.api("PUT", "/v1/tenants/new", {"name": "New"})
    assert (made.status, made.json["topics"], made.json["max_subscribers"]) == (201, [], 20)
    changed = world.api("PUT", "/v1/tenants/new", {"topics": ["t", "t"]})
    assert (changed.status, changed.json["name"], changed.json["topics"]) == (200, "New", ["t"])
    assert world.api("PUT", "/v1/tenants/new", {"name": None}).ok() == changed.json | {"name": None}


def test_a_tenants_key_makes_a_subscriber_with_a_chosen_id_and_the_tenants_topics(world, bearer):
    made = post(world, bearer)
    assert (made.status, made.json["tenant"], made.json["topics"]) == (201, "acme", ["shipments"])
    assert made.json["secret"].startswith("whsec_")
    world.send(tenant="acme")
    world.drain()
    assert set(world.posts()) == {"a", "new"}
    assert refusal(put(world, URL | {"topics": []}, "free", bearer=bearer)) == (404, "id")
    assert (
        refusal(post(world, bearer, tenant="bolt"))
        == refusal(post(world, bearer, tenant="x"))
        == (404, "tenant")
    )
    assert post(world, bearer, tenant=None).ok()["tenant"] == "acme"


def test_it_can_narrow_but_not_widen(world, bearer):
    put(world, {"topics": ["shipments", "given"], "keys": ["K1"]}).ok()
    for wider in ({"topics": ["shipments", "other"]}, {"keys": None}, {"keys": ["K1", "K2"]}):
        assert refusal(put(world, wider, bearer=bearer)) == (403, *wider)
    assert refusal(post(world, bearer, topics=["given"])) == (403, "topics")
    assert refusal(post(world, bearer, keys=["K1"])) == (403, "keys")
    put(world, {"topics": ["given"], "keys": ["K1"], "event_types": ["a"]}, bearer=bearer).ok()
    put(world, {"topics": ["shipments"]}, bearer=bearer).ok()
    assert refusal(put(world, {"topics": ["given"]}, bearer=bearer)) == (403, "topics")


def test_the_limit_binds_the_tenants_own_keys_even_in_a_race(world, bearer):
    tenant(world, "acme", max_subscribers=2)
    with world.before_effect(
        1, lambda: post(world, bearer).ok(), lambda name, _: name == "transact_write_items"
    ):
        assert refusal(post(world, bearer)) == (409, "tenant")
    world.subscribe("by-the-operator", tenant="acme")
    assert len(topics(world)) == 3


def test_a_topic_that_is_taken_from_a_tenant_is_taken_from_its_subscribers_and_their_retries(world, bearer):
    tenant(world, "acme", topics=["shipments", "prices"])
    post(world, bearer).ok()
    world.receivers.script("new", 500, 200)
    run = world.send(topic="prices", broadcast=True)
    world.drain()
    assert tenant(world, "acme")["topics"] == ["shipments"]
    world.send(topic="prices", broadcast=True, version=2)
    world.settle()
    assert topics(world) == [["shipments"]] * 2
    assert (list(world.outcomes(run).values()), world.posts()) == ([("skipped", "unsubscribed")], {"new": 1})


@pytest.mark.parametrize("change", ["post", "put"])
def test_a_topic_cannot_be_added_while_it_is_being_taken_away(make_world, change):
    for point in range(1, 12):
        world = make_world()
        tenant(world, "acme", topics=["prices"])
        world.subscribe("a", tenant="acme", topics=[])
        bearer = key(world, tenant="acme")
        with world.before_effect(point, lambda world=world: tenant(world, "acme", topics=[])) as happened:
            post(world, bearer) if change == "post" else put(world, {"topics": ["prices"]}, bearer=bearer)
        if not happened:
            return
        assert not any(topics(world))
    raise AssertionError("not every point was tried")


def test_a_put_that_dies_while_it_takes_a_topic_away_shows_it_until_the_next_put_finishes(make_world):
    for point in range(1, 30):
        world = make_world()
        tenant(world, "acme")
        world.subscribe("a", "b", tenant="acme")
        try:
            with world.before_effect(point, world.die):
                tenant(world, "acme", topics=[])
            return
        except Killed:
            assert world.api("GET", "/v1/tenants/acme").ok()["topics"] or not any(topics(world))
        assert tenant(world, "acme", topics=[])["topics"] == []
        assert not any(topics(world))
    raise AssertionError("not every point was tried")


@pytest.mark.parametrize(
    "fields", [{"topic": "internal"}, {"shadow": True}, {"deliver_at": "2031-01-01T00:00:00Z"}], ids=str
)
def test_its_key_cannot_read_an_event_of_its_own_that_it_is_not_to_receive_yet(world, bearer, fields):
    run = world.send(tenant="acme", **fields)
    world.advance(DAY)
    assert world.listed("/v1/runs", bearer=bearer) == []
    assert {world.api("GET", f"/v1/runs/{run}{part}", bearer=bearer).status for part in ("", "/body")} == {
        404
    }


def test_its_key_reads_an_event_that_the_operator_subscribed_it_to(world, bearer):
    put(world, {"topics": ["given"]}).ok()
    run = world.send(tenant="acme", topic="given", cohort={"subscribers": ["a", "b"]})
    world.advance(MINUTE)
    (shown,) = world.listed("/v1/runs", bearer=bearer)
    assert (shown["id"], shown["counts"]["accepted"], shown["cohort"]) == (run, 1, None)


@pytest.mark.parametrize("extra", ["topic", "follow", None])
def test_the_operators_types_and_disabling_stand_if_the_subscriber_has_more_than_its_tenant(
    world, bearer, extra
):
    put(world, {"event_types": ["order.*"], "topics": ["given" if extra == "topic" else "shipments"]}).ok()
    if extra == "follow":
        follow(world, "a", "K", topic="given")
    for within in (["order.paid"], ["order.line.*", "order.paid"], ["order.*"]):
        put(world, {"event_types": within}, bearer=bearer).ok()
    answers = [
        put(world, {"event_types": one}, bearer=bearer) for one in (None, ["*"], ["order.paid", "cost"])
    ]
    assert world.api("POST", "/v1/subscribers/a/disable", bearer=bearer).ok()["disabled_reason"] == "tenant"
    world.api("POST", "/v1/subscribers/a/enable", bearer=bearer).ok()
    world.api("POST", "/v1/subscribers/a/disable", bearer=bearer).ok()
    world.api("POST", "/v1/subscribers/a/disable").ok()
    world.api("POST", "/v1/subscribers/a/disable", bearer=bearer).ok()
    answers += [
        world.api("POST", "/v1/subscribers/a/enable", bearer=bearer),
        put(world, {"status": "active"}, bearer=bearer),
    ]
    assert {one.status for one in answers} == {403 if extra else 200}


def test_a_withdrawal_from_more_subscribers_than_one_request_can_read_goes_on_where_it_stopped(
    world, monkeypatch
):
    world.subscribe(*names(60), tenant="acme")
    monkeypatch.setattr(limits, "BATCH_ITEMS", 2)
    world.ledger_ms = 1000
    statuses = [world.api("PUT", "/v1/tenants/acme", {"topics": []}).status for _ in range(15)]
    assert (statuses[0], statuses[-1], any(topics(world))) == (429, 200, False)


@pytest.mark.parametrize("kept_by", ["cancel", "cohort"])
def test_its_key_cannot_read_an_event_of_its_own_that_was_kept_from_it(world, bearer, kept_by):
    run = world.send(tenant="acme", **({"cohort": {"subscribers": ["b"]}} if kept_by == "cohort" else {}))
    if kept_by == "cancel":
        world.api("POST", f"/v1/runs/{run}/cancel").ok()
    for _ in ("before its worker", "after"):
        assert world.api("GET", f"/v1/runs/{run}/body", bearer=bearer).status == 404
        assert world.listed("/v1/runs", bearer=bearer) == []
        world.advance(MINUTE)


def test_its_key_neither_reads_nor_revives_a_reminder_that_the_operator_cancelled(world, bearer):
    world.receivers.script("a", 500)
    world.remind("unknown", 0, guarantee="at_most_once")
    world.remind("unsent", DAY, data="<data>")
    world.drain()
    for name in ("unknown", "unsent"):
        world.api("DELETE", f"/v1/reminders/{name}").ok()
    assert "<data>" not in world.api("GET", "/v1/reminders/unsent", bearer=bearer).text
    assert (
        world.api("POST", "/v1/reminders/unknown/redrive", {"states": ["unknown"]}, bearer=bearer).status
        == 409
    )


def test_a_later_follow_takes_no_more_types_than_the_operator_set(world, bearer):
    put(world, {"event_types": ["shipment.updated"]}).ok()
    put(world, {"event_types": None}, bearer=bearer).ok()
    follow(world, "a", "K", topic="given")
    runs = [
        world.send(topic="given", key="K", version=n, type=one, broadcast=True)
        for n, one in enumerate(["shipment.updated", "cost"])
    ]
    assert [list(world.deliveries(run)) for run in runs] == [["a"], []]


@pytest.mark.parametrize(("topics", "most"), [([], 20), (["shipments"], 0)])
def test_nor_can_it_widen_where_it_could_not_make_a_subscriber_that_gets_the_same(
    world, bearer, topics, most
):
    tenant(world, "acme", max_subscribers=most)
    put(world, {"event_types": ["shipment.updated"], "topics": topics}).ok()
    assert refusal(put(world, {"event_types": None}, bearer=bearer)) == (403, "event_types")


def test_a_skip_for_another_reason_shows_nothing_that_a_cohort_kept_and_a_cancel_hides_nothing_sent(
    world, bearer
):
    world.receivers.script("a", 500)
    sent = world.send(tenant="acme")
    world.drain()
    kept = world.send(tenant="acme", version=2, cohort={"subscribers": ["b"]})
    world.api("POST", f"/v1/runs/{sent}/cancel").ok()
    world.api("DELETE", "/v1/subscribers/a", bearer=bearer).ok()
    world.advance(MINUTE)
    assert world.outcomes(kept) == {"a": ("skipped", "deleted")}
    assert [one["id"] for one in world.listed("/v1/runs", bearer=bearer)] == [sent]
