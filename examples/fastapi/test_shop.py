import pytest
from fastapi.testclient import TestClient
from shop import app

from hookledger import ApiError, Client


@pytest.fixture
def shop(hookledger, monkeypatch):
    """The shop, with the customer acme, who has one endpoint."""
    own = hookledger.client.put_subscriber("shop", url="https://shop.example.com/hooks", topics=[])
    monkeypatch.setenv("SHOP_SECRET", own.secret)
    with TestClient(app, follow_redirects=False) as shop:
        hookledger.forward("shop", lambda hook: shop.post("/hooks", content=hook.body, headers=hook.headers))
        shop.put("/customers/acme")
        hookledger.client.put_subscriber(
            "erp", url="https://acme.example.com/in", topics=["orders"], tenant="acme"
        )
        yield shop


def test_an_order_reaches_its_own_customer(shop, hookledger):
    shop.put("/customers/globex")
    shop.post("/customers/globex/orders", json={"id": "6", "total": 80})
    shop.post("/customers/acme/orders", json={"id": "7", "total": 120})

    (webhook,) = hookledger.delivered()
    assert webhook.url == "https://acme.example.com/in"
    assert webhook.json["data"] == {"id": "7", "total": 120}


def test_an_order_outlasts_an_outage(shop, hookledger):
    hookledger.fail("erp", 503, times=2)
    shop.post("/customers/acme/orders", json={"id": "7", "total": 120})

    hookledger.advance(hours=1)
    assert [attempt.status for attempt in hookledger.attempts("erp")] == [503, 503, 200]


def test_a_trial_ends_after_21_days(shop, hookledger):
    hookledger.advance(days=20)
    assert shop.get("/customers/acme/plan").json() == "trial"

    hookledger.advance(days=1)
    assert shop.get("/customers/acme/plan").json() == "free"


def test_a_portal_link_shows_the_customers_endpoints_for_15_minutes(shop, hookledger):
    page, _, key = shop.get("/customers/acme/webhooks").headers["location"].partition("#key=")
    assert page == f"{hookledger.url}/portal/"

    with Client(api_key=key) as portal:
        assert [endpoint.id for endpoint in portal.subscribers()] == ["erp"]
        hookledger.advance(minutes=15)
        with pytest.raises(ApiError, match="401"):
            portal.whoami()
