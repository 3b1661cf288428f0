"""Where a secret, a key or a token could turn up, when servers quote all that they are sent."""

import json
import logging
from urllib.parse import parse_qs, quote_plus

import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from hookledger.model.times import MINUTE
from hookledger.views import MASK
from tests.credentials.steps import AUTHORITY, deliver, go_live, last, put
from tests.kit.certificates import identity, key_pem
from tests.kit.feed import MemoryBucket
from tests.kit.oauth import CLIENT_SECRET
from tests.kit.tenants import erase, in_table, key, tenant

PRIVATE = ec.generate_private_key(ec.SECP256R1())


def proof_in(request):
    form = parse_qs(request.body.decode())
    (proof,) = form.get("client_assertion") or form.get("client_secret") or [request.headers["authorization"]]
    return proof.removeprefix("Basic ")


@pytest.mark.parametrize("fields", [{}, {"method": "post"}, {"private_key": key_pem(PRIVATE)}], ids=list)
@pytest.mark.parametrize("erased", ["/v1/subscribers/a", "/v1/tenants/acme"])
def test_none_is_shown_logged_or_exported_and_an_erasure_removes_each(world, server, caplog, fields, erased):
    caplog.set_level(logging.DEBUG, "hookledger")
    bucket, tls = MemoryBucket(), identity(AUTHORITY)
    go_live(world).start_feed(bucket)
    server.public_keys[None] = PRIVATE.public_key()
    tenant(world, "acme")
    made = put(world, tenant="acme", url=server.url(), oauth2=server.oauth2(**fields), tls=tls).ok()

    server.token_answer = lambda request: (400, {}, json.dumps({"bad": proof_in(request)}).encode())
    deliveries = [deliver(world, tenant="acme")]
    server.token_answer = None
    for status in (200, 401, 500):  # the 401 brings a second token
        server.hook_answer = lambda request, status=status: (
            status,
            {},
            request.headers["authorization"].encode(),
        )
        deliveries.append(deliver(world, tenant="acme"))
    assert [MASK in last(one)["excerpt"] for one in deliveries] == [True] * 4
    world.advance(5 * MINUTE)

    stored = world.ledger.subscribers.get("a")
    keys = [one.splitlines()[2] for one in (stored.tls.private_key, stored.oauth2.private_key) if one]
    kept = {*keys, stored.token.value, *([CLIENT_SECRET] if stored.oauth2.client_secret else [])}
    paths = ("/v1/subscribers", "/v1/subscribers/a/attempts", "/v1/subscribers/a/secret", "/v1/audit")
    logged = [repr(vars(one)) for one in caplog.records if one.name == "hookledger"]
    everything = [made, deliveries, [world.api("GET", path).ok() for path in paths], bucket.rows(), logged]
    assert all(everything)
    shown = json.dumps(everything, ensure_ascii=False)
    secrets = {
        *kept,
        *server.issued,
        quote_plus(CLIENT_SECRET),
        *(proof_in(one)[:60] for one in server.asked),
    }
    assert [one for one in secrets if one in shown] == []

    assert in_table(world, secrets) == kept
    erase(world, erased, **({"erase": "true"} if "subscribers" in erased else {}))
    assert in_table(world, secrets) == set()


def test_a_token_that_is_longer_than_the_excerpt_is_masked(world, server):
    go_live(world).subscribe("a", url=server.url(), oauth2=server.oauth2())
    server.token_answer = lambda request: (200, {}, json.dumps({"access_token": "eyJ0/+" * 200}).encode())
    assert last(deliver(world))["excerpt"] == f'{{"invalid_token": "{MASK}…'


def test_a_tenants_read_key_is_not_shown_what_a_token_url_holds(world, server):
    tenant(world, "acme")
    oauth2 = server.oauth2(token_url=server.url("/token?key=in-the-query"))
    go_live(world).subscribe("a", tenant="acme", url=server.url(), oauth2=oauth2)
    server.token_answer = lambda request: (403, {}, b"in-the-query is revoked")
    deliver(world, tenant="acme")
    for path in ("/v1/subscribers/a", "/v1/subscribers/a/attempts"):
        roles = ("operate", "read")
        answers = [world.api("GET", path, bearer=key(world, role, tenant="acme")) for role in roles]
        assert [(one.status, "in-the-query" in one.text) for one in answers] == [(200, True), (200, False)]
