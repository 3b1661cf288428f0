"""Races that seeds with tenants reach only seldom, each tried at the point where it matters."""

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
