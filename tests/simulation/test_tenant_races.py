"""Races that seeds with tenants reach only seldom, each tried at the point where it matters."""

from hookledger.model.times import HOUR, MINUTE
from tests.kit.receivers import Answer

NEW = {"url": "https://a.test/a", "tenant": "acme"}


def is_transaction(name, request):
    return name == "transact_write_items"


def test_an_erased_tenants_subscribers_are_gone_when_it_is_acknowledged_though_one_was_changing(world):
    world.api("PUT", "/v1/tenants/acme", {}).ok()
    world.subscribe("a", "b", tenant="acme")
    with world.before_effect(1, lambda: world.api("POST", "/v1/subscribers/a/disable").ok(), is_transaction):
        world.api("DELETE", "/v1/tenants/acme").ok()
    assert world.listed("/v1/subscribers") == []


def test_default_topics_leave_out_one_that_is_withdrawn_meanwhile(world):
    def withdraw():
        world.api("PUT", "/v1/tenants/acme", {"topics": ["orders"]}).ok()

    world.api("PUT", "/v1/tenants/acme", {"topics": ["orders", "invoices"]}).ok()
    with world.before_effect(1, withdraw, is_transaction):
        assert world.api("POST", "/v1/subscribers", NEW).ok()["topics"] == ["orders"]


def test_a_late_notice_does_not_take_an_erased_subscriber_for_one_with_no_tenant(make_world):
    def is_fact(name, request):
        return name == "batch_write_item" and "deliveries.failed" in str(request)

    world = make_world(retry_schedule=[])
    world.api("PUT", "/v1/tenants/acme", {}).ok()
    world.subscribe("n", topics=["hookledger"])
    world.subscribe("a", "b", tenant="acme")
    world.receivers.script("a", 500)
    world.receivers.script("b", 500)
    world.send(broadcast=True)
    with world.before_effect(1, world.die, is_fact):
        world.drain()
    world.cron = False  # so that the erasure finishes before the chunk has another worker
    erasure = world.api("DELETE", "/v1/subscribers/a", erase="true").ok()
    world.advance(5 * MINUTE)
    assert world.api("GET", f"/v1/erasures/{erasure['id']}").ok()["state"] == "finished"
    world.cron = True
    world.advance(HOUR)
    told = [post.body["data"] for post in world.receivers.to("n")]
    assert [(one["subscribers"], one["tenant"]) for one in told] == [(["b"], "acme")]


def test_a_reminders_erasure_takes_its_earlier_replies_though_its_subscriber_was_erased_first(world):
    world.subscribe("a", "b")
    world.receivers.script("a", Answer(excerpt="the first data"))
    for name in ("a", "b"):
        world.remind("r", 0, subscriber=name)
        world.drain()
    world.api("DELETE", "/v1/subscribers/b", erase="true").ok()
    world.advance(HOUR)
    assert "the first data" in str(world.items())
    world.api("DELETE", "/v1/reminders/r", erase="true").ok()
    world.advance(HOUR)
    assert "the first data" not in str(world.items())
