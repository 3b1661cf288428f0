"""Client certificates and private authorities, against servers that demand them."""

import os
import ssl
from collections import Counter

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from hookledger.adapters import identities
from hookledger.adapters.sender import HttpSender
from hookledger.model.times import MINUTE, to_datetime
from tests.credentials.steps import AUTHORITY, deliver, fault, go_live, last, put
from tests.credentials.test_oauth2 import KEYS, publish
from tests.kit.certificates import identity, key_pem, root, server_context, serving
from tests.kit.oauth import authorizing
from tests.kit.sockets import eventually, listening, reset
from tests.kit.world import names

STRANGER = trustme.CA()


@pytest.fixture
def world(world):
    """One process serves every invocation, so that whatever it keeps could leak."""
    guard = go_live(world).receivers.guard
    world.receivers = HttpSender(guard, 15_000, lambda _: ["127.0.0.1"])
    return world


@pytest.fixture(params=["1.2", "1.3"])
def bank(request):
    with serving(context=server_context(AUTHORITY, demands=AUTHORITY, version=request.param)) as served:
        yield served


def tls_of(name="sender"):
    return identity(AUTHORITY, name) | root(AUTHORITY)


def certified(key):
    issuer = x509.load_pem_x509_certificate(AUTHORITY.cert_pem.bytes())
    name = x509.Name.from_rfc4514_string("CN=sender")
    builder = x509.CertificateBuilder(issuer.subject, name, key.public_key(), 1).not_valid_before(
        to_datetime(0)
    )
    signer = serialization.load_pem_private_key(AUTHORITY.private_key_pem.bytes(), None)
    certificate = builder.not_valid_after(to_datetime(3 * 10**12)).sign(signer, hashes.SHA256())
    text = certificate.public_bytes(serialization.Encoding.PEM).decode()
    return {"certificate": text, "private_key": key_pem(key)}


@pytest.mark.parametrize("make", KEYS.values(), ids=KEYS)
def test_every_kind_of_key_that_is_taken_can_be_presented(world, bank, make):
    world.subscribe("a", url=bank.url(), tls=certified(make()) | root(AUTHORITY))
    assert (deliver(world)["state"], bank.requests[0].client) == ("accepted", "sender")


def test_a_chain_is_presented_whatever_its_order(world, bank):
    tls = identity(AUTHORITY.create_child_ca())
    leaf, end, issuer = tls["certificate"].partition("-----END CERTIFICATE-----\n")
    world.subscribe("a", url=bank.url(), tls=tls | {"certificate": issuer + leaf + end} | root(AUTHORITY))
    assert deliver(world)["state"] == "accepted"


REFUSALS = {
    "none": (lambda: root(AUTHORITY), "demands a client certificate"),
    "a stranger's": (lambda: identity(STRANGER) | root(AUTHORITY), "refused the client certificate"),
    "no authority": (lambda: identity(AUTHORITY), "no trusted root"),
    "another authority": (lambda: identity(AUTHORITY) | root(STRANGER), "no trusted root"),
}


@pytest.mark.parametrize(("make", "said"), REFUSALS.values(), ids=REFUSALS)
def test_a_refusal_says_why_and_is_sent_once_it_is_mended(world, bank, make, said):
    world.subscribe("a", url=bank.url(), tls=make())
    attempt = last(deliver(world, guarantee="at_most_once"))
    assert (attempt["reason"], said in attempt["error"], bank.requests) == ("tls", True, []), attempt
    put(world, tls=tls_of()).ok()
    world.advance(MINUTE)
    assert len(bank.requests) == 1


def test_a_server_that_presents_the_authority_itself_is_told_so(world, tmp_path):
    """As it does with the certificate that `openssl req -x509` makes."""
    (tmp_path / "both.pem").write_bytes(AUTHORITY.private_key_pem.bytes() + AUTHORITY.cert_pem.bytes())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "both.pem")
    with serving(context=context) as served:
        world.subscribe("a", url=served.url(), tls=root(AUTHORITY))
        assert "CA:FALSE" in last(deliver(world))["error"]


def test_a_certificate_that_has_since_expired_is_named(world, bank):
    world.time = 1_600_000_000_000
    tls = identity(AUTHORITY, not_after=to_datetime(world.time + MINUTE)) | root(AUTHORITY)
    world.subscribe("a", url=bank.url(), tls=tls)
    assert "the client certificate has expired" in last(deliver(world))["error"]


def test_a_server_that_hangs_up_may_have_acted_and_the_certificate_is_only_suspected(world):
    with listening(reset, certificate=AUTHORITY.issue_cert("127.0.0.1")) as rude:
        world.subscribe("a", url=f"https://127.0.0.1:{rude.port}/", tls=tls_of())
        delivery = deliver(world, guarantee="at_most_once")
    assert (delivery["state"], "client certificate" in last(delivery)["error"]) == ("unknown", True)


@pytest.mark.parametrize("host", ["127.0.0.1", "hooks.test"])
def test_no_identity_or_authority_serves_another_subscriber_of_the_host(world, bank, host):
    settings = {"a": tls_of("a"), "b": tls_of("b"), "trusting": root(AUTHORITY), "plain": None}
    settings["doubting"] = settings["a"] | {"ca": None}
    for name, tls in settings.items():
        world.subscribe(name, url=bank.url(f"/{name}", host), tls=tls)
    publish(world, range(20))  # enough for connections to be kept
    for _ in range(3):
        deliver(world)
    assert Counter((one.path, one.client) for one in bank.requests) == {("/a", "a"): 23, ("/b", "b"): 23}


def test_a_replaced_certificate_is_not_presented_again(world, bank):
    world.subscribe("a", url=bank.url(), tls=tls_of("old"))
    deliver(world)
    put(world, tls=tls_of("new")).ok()
    deliver(world)
    put(world, tls=root(AUTHORITY)).ok()
    deliver(world)
    assert [one.client for one in bank.requests] == ["old", "new"]


def test_a_busy_subscriber_keeps_its_connections(make_world, bank):
    world = go_live(make_world(in_flight_per_host=4))
    world.subscribe("a", url=bank.url(), tls=tls_of())
    publish(world, range(60))
    world.advance(MINUTE)
    assert len(bank.requests) == 60
    assert len({one.connection for one in bank.requests}) < 30


@pytest.fixture
def built(monkeypatch):
    """The `tls` of each client that the sender builds."""
    calls, build = [], identities.with_tls
    monkeypatch.setattr(
        identities, "with_tls", lambda builder, tls: (calls.append(tls), build(builder, tls))[1]
    )
    return calls


def test_one_certificate_for_many_hosts_needs_few_clients(world, built):
    tls = tls_of()
    with serving(context=server_context(AUTHORITY, demands=AUTHORITY)) as bank:
        for name in names(60):
            world.subscribe(name, url=bank.url(host=f"{name}.hooks.test"), tls=tls)
        built.clear()
        deliver(world, "s00000")
    assert (len(bank.requests), len(built) < 20) == (60, True)


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="counts descriptors")
def test_many_identities_leave_few_clients_and_no_descriptors(world, built, monkeypatch):
    monkeypatch.setattr(identities, "REMEMBERED", 5)
    with serving(context=server_context(AUTHORITY, demands=AUTHORITY)) as bank:
        world.subscribe("first", url=bank.url(), tls=tls_of())
        deliver(world, "first")
        built.clear()
        deliver(world, "first")
        assert built == []
        before = len(os.listdir("/proc/self/fd"))
        for name in names(40):
            world.subscribe(name, url=bank.url(f"/{name}"), tls=tls_of(name))
        deliver(world, "first")
        eventually(lambda: len(os.listdir("/proc/self/fd")) <= before)
    assert {one.client for one in bank.requests if one.path == f"/{one.client}"} == set(names(40))
    assert world.receivers.lasting_clients_with.cache_info().currsize == 5


def test_the_token_server_gets_the_certificate_too_but_a_new_one_only_if_it_is_given_again(world):
    context, tls = server_context(AUTHORITY, demands=AUTHORITY), tls_of()
    with authorizing(context=context) as server:
        world.subscribe("a", url=server.url(), tls=tls)
        put(world, oauth2=server.oauth2()).ok()  # on the receiver's own origin
        assert (deliver(world)["state"], server.asked[0].client) == ("accepted", "sender")
        elsewhere = server.oauth2(token_url=server.url("/token", "login.hooks.test"))
        assert fault(put(world, oauth2=elsewhere))[0] == "tls"
        put(world, oauth2=elsewhere, tls=tls).ok()
        put(world, oauth2=elsewhere | {"scope": "hooks:read"}).ok()
        assert deliver(world)["state"] == "accepted"
