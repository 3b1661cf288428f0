"""Other senders' own libraries accept what arrives on a socket, and refuse it once it is changed."""

import pytest
import stripe
from gidgethub import ValidationFailure
from gidgethub.sansio import validate_event
from msgspec import Raw
from shopify_app import ShopifyApp
from standardwebhooks import Webhook

from hookledger.local.server import HttpResponse, serving
from tests.kit.processes import dev

DATA = '{ "id":"evt_1", "object": "event",\n "total": 9.90, "name": "Zoë \\u00e9 🚚"}'.encode()
SECRETS = ["whsec_" + "Ab1" * 10 + "Zz", " pässwörd 鍵 🔑\n", "x", "k" * 1024]


def by_stripe(headers, body, secret):
    try:
        return stripe.Webhook.construct_event(body, headers["stripe-signature"], secret).id == "evt_1"
    except stripe.SignatureVerificationError:
        return False


def by_github(headers, body, secret):
    try:
        validate_event(body, signature=headers["x-hub-signature-256"], secret=secret)
    except ValidationFailure:
        return False
    return True


def by_github_without_its_prefix(headers, body, secret):
    return by_github({"x-hub-signature-256": f"sha256={headers['x-signature']}"}, body, secret)


def by_shopify(headers, body, secret):
    request = {"method": "POST", "url": "/", "headers": dict(headers), "body": body.decode()}
    return ShopifyApp("an app", secret).verify_webhook_req(request).ok


@pytest.fixture(scope="module")
def deliver():
    """Gives the request that a new subscriber with this signature receives, and its standard secret."""
    received = []
    with serving(lambda request: received.append(request) or HttpResponse(200)) as url, dev() as stack:

        def deliver(signature):
            client, topic = stack.client, f"topic{len(received)}"
            made = client.create_subscriber(url=url, topics=[topic], body="data", legacy_signature=signature)
            run = client.publish(topic, "k", 1, "invoice.paid", Raw(DATA))
            assert client.wait(run.id, timeout=60, interval=0.02).counts.accepted == 1
            return received[-1], made.secret

        yield deliver


@pytest.mark.parametrize("secret", SECRETS, ids=["like ours", "not ASCII", "shortest", "longest"])
@pytest.mark.parametrize(
    ("scheme", "header", "is_genuine"),
    [
        ("timestamped", "Stripe-Signature", by_stripe),
        ("sha256=hex", "X-Hub-Signature-256", by_github),
        ("hex", "X-Signature", by_github_without_its_prefix),
        ("base64", "X-Shopify-Hmac-SHA256", by_shopify),
    ],
)
def test_another_senders_library_and_the_standard_one_both_verify_it(
    deliver, scheme, header, is_genuine, secret
):
    request, standard_secret = deliver({"header": header, "scheme": scheme, "secret": secret})
    assert (request.body, request.headers["content-type"]) == (DATA, "application/json")
    assert is_genuine(request.headers, request.body, secret)
    assert not is_genuine(request.headers, request.body + b" ", secret)
    assert not is_genuine(request.headers, request.body, secret + "!")
    assert Webhook(standard_secret).verify(request.body, request.headers)["total"] == 9.9
