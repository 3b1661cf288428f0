"""Races that seeds with tenants reach only seldom, each tried at the point where it matters."""

import pytest

from hookledger.model.times import HOUR, MINUTE, SECOND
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


@pytest.mark.parametrize("path", ["/v1/keys", "/v1/tenants/acme/portal-link"])
def test_a_slow_revocation_does_not_bring_back_a_key_that_its_tenants_erasure_removed(world, path):
    def is_keys_write(name, request):
        return name in ("put_item", "batch_write_item") and "api-key#" in str(request)

    world.api("PUT", "/v1/tenants/acme", {}).ok()
    body = {"name": "Ann's laptop", "role": "read", "tenant": "acme"} if path == "/v1/keys" else {}
    key = world.api("POST", path, body).ok()["id"]
    erasure = world.api("DELETE", "/v1/tenants/acme").ok()["id"]
    world.advance(world.settings.outwait_ms - 5 * SECOND)
    with world.before_effect(1, lambda: world.advance(10 * SECOND), is_keys_write) as advanced:
        revocation = world.api("DELETE", f"/v1/keys/{key}")
    assert advanced
    assert world.api("GET", f"/v1/erasures/{erasure}").ok()["state"] == "finished"
    assert f"api-key#{key}" not in str(world.items())
    assert revocation.status == 404


def test_a_copy_that_waits_in_a_workers_line_is_not_sent_once_its_original_is_erased(make_world):
    world = make_world(in_flight=1)
    world.subscribe("a")
    run = world.send()
    world.drain()
    world.receivers.script("a", Answer(takes_ms=4 * SECOND))
    world.copies = 0  # so that a scan gives them all to one worker
    copies = [world.api("POST", f"/v1/runs/{run}/deliveries/a/resend").ok()["id"] for _ in range(3)]

    def erase():
        return world.api("DELETE", f"/v1/runs/{run}/body").ok()

    with world.before_effect(1, erase, lambda name, _: name == "send"):
        world.advance(HOUR)
    outcomes = sorted(world.outcomes(one)["a"] for one in copies)
    assert outcomes == [("accepted", None), ("skipped", "cancelled"), ("skipped", "cancelled")]
