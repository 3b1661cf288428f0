"""What `oauth2` and `tls` must be, as people really give them."""

import base64
import textwrap

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed448, rsa

from hookledger.model.times import DAY, rfc3339, to_datetime
from hookledger.views import MASK
from tests.credentials.steps import AUTHORITY, fault, lasting, put
from tests.credentials.test_tls import certified
from tests.kit.certificates import identity, key_pem, root
from tests.kit.world import START, names

GOOD = identity(AUTHORITY)
CERTIFICATE, KEY = GOOD["certificate"], GOOD["private_key"]
LOADED = serialization.load_pem_private_key(KEY.encode(), None)
OLD_FORM = serialization.PrivateFormat.TraditionalOpenSSL
OAUTH2 = {"token_url": "https://login.test/token", "client_id": "shop", "client_secret": "the secret"}


@pytest.fixture
def world(world):
    world.subscribe("a")
    return world


def damaged_rsa():
    right = rsa.generate_private_key(65537, 2048).private_numbers()
    numbers = right.p + 2, right.q, right.d, right.dmp1, right.dmq1, right.iqmp, right.public_numbers
    der = rsa.RSAPrivateNumbers(right.p, *numbers[1:]).private_key(unsafe_skip_rsa_key_validation=True)
    der = der.private_bytes(serialization.Encoding.DER, OLD_FORM, serialization.NoEncryption())
    der = der.replace(right.p.to_bytes(128), numbers[0].to_bytes(128))
    text = "\n".join(textwrap.wrap(base64.b64encode(der).decode(), 64))
    whole = certified(right.private_key(unsafe_skip_rsa_key_validation=True))
    return whole | {
        "private_key": f"-----BEGIN RSA PRIVATE KEY-----\n{text}\n-----END RSA PRIVATE KEY-----\n"
    }


def signing_request():
    builder = x509.CertificateSigningRequestBuilder(x509.Name.from_rfc4514_string("CN=sender"))
    return builder.sign(LOADED, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()


def dated(**days):
    return identity(AUTHORITY, **{name: to_datetime(START + one * DAY) for name, one in days.items()})


BAD_KEYS = {
    "junk": (lambda: "hunter2", "private key in PEM"),
    "cut": (lambda: KEY[:-60], "private key in PEM"),
    "a certificate": (lambda: CERTIFICATE, "private key in PEM"),
    "encrypted": (lambda: key_pem(LOADED, password=b"pw"), "is encrypted"),
    "encrypted in the old way": (lambda: key_pem(LOADED, OLD_FORM, b"pw"), "is encrypted"),
    "short": (lambda: key_pem(rsa.generate_private_key(65537, 1024)), "2048 to 4096"),
    "another curve": (lambda: key_pem(ec.generate_private_key(ec.SECP256K1())), "P-256"),
    "P-521": (lambda: key_pem(ec.generate_private_key(ec.SECP521R1())), "P-256 or P-384"),
    "Ed448": (lambda: key_pem(ed448.Ed448PrivateKey.generate()), "Ed25519"),
    "the mask": (lambda: MASK, "mask"),
    "oversized": (lambda: KEY + " " * 16_384, "at most 16384"),
}


@pytest.mark.parametrize(("make", "said"), BAD_KEYS.values(), ids=BAD_KEYS)
def test_a_bad_key_is_refused_with_the_cause(world, make, said):
    text = make()
    for name, rest in {"tls": GOOD, "oauth2": OAUTH2 | {"client_secret": None}}.items():
        field, cause = fault(put(world, **{name: rest | {"private_key": text}}))
        assert (field, said in cause) == (f"{name}.private_key", True), cause


def test_an_rsa_key_whose_numbers_do_not_fit_is_refused(world):
    tls = damaged_rsa()
    assert "cannot be used for TLS" in fault(put(world, tls=tls))[1]
    oauth2 = OAUTH2 | {"client_secret": None, "private_key": tls["private_key"]}
    assert fault(put(world, oauth2=oauth2)) == ("oauth2.private_key", "is damaged; export it again")


BAD_CERTIFICATES = {
    "junk": (lambda: "hunter2", "whole PEM"),
    "junk in a block": (lambda: "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----", "whole PEM"),
    "the second is cut": (lambda: CERTIFICATE + CERTIFICATE[:200], "whole PEM"),
    "with its key": (lambda: CERTIFICATE + KEY, "holds a private key"),
    "a request": (signing_request, "signing request"),
    "oversized": (lambda: CERTIFICATE * 40, "at most 16384"),
}


@pytest.mark.parametrize("name", ["certificate", "ca"])
@pytest.mark.parametrize(("make", "said"), BAD_CERTIFICATES.values(), ids=BAD_CERTIFICATES)
def test_a_bad_certificate_is_refused_with_the_cause(world, name, make, said):
    answer = put(world, tls=GOOD | {name: make()})
    assert (fault(answer)[0], said in fault(answer)[1]) == (f"tls.{name}", True), answer.text
    assert KEY.splitlines()[1] not in answer.text


BAD_TLS = {
    "no key": (lambda: {"certificate": CERTIFICATE}, "tls.private_key", "is required"),
    "no certificate": (lambda: {"private_key": KEY}, "tls.certificate", "is required"),
    "another's key": (lambda: dated() | {"private_key": KEY}, "tls.private_key", "not the key of"),
    "expired": (lambda: dated(not_after=-1), "tls.certificate", f"expired at {rfc3339(START - DAY)}"),
    "early": (lambda: dated(not_before=1), "tls.certificate", f"not valid until {rfc3339(START + DAY)}"),
    "an expired authority": (lambda: {"ca": dated(not_after=-1)["certificate"]}, "tls.ca", "expired at"),
    "an expired issuer": (
        lambda: GOOD | {"certificate": CERTIFICATE + dated(not_after=-1)["certificate"]},
        "tls.certificate",
        "an issuer's certificate that expired",
    ),
}


@pytest.mark.parametrize(("make", "field", "said"), BAD_TLS.values(), ids=BAD_TLS)
def test_parts_that_do_not_work_together_are_refused(world, make, field, said):
    found = fault(put(world, tls=make()))
    assert (found[0], said in found[1]) == (field, True), found


PASTED = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "a BOM": lambda text: "\ufeff" + text,
    "text around": lambda text: f"Bag Attributes\n  friendlyName: Zürich\n{text}\nRegards, Ann",
    "indented": lambda text: textwrap.indent(text, "    "),
    "spaces at the ends": lambda text: text.replace("\n", " \u00a0\n"),
    "on one line": lambda text: text.replace("\n", " "),
    "from JSON": lambda text: '"' + text.replace("\n", "\\n") + '"',
}


@pytest.mark.parametrize("paste", PASTED.values(), ids=PASTED)
def test_pasted_text_is_stored_as_clean_text_is(world, paste):
    tls, oauth2 = GOOD | root(AUTHORITY), OAUTH2 | {"client_secret": None, "private_key": KEY}
    put(world, tls=tls, oauth2=oauth2).ok()
    clean = world.ledger.subscribers.get("a")
    pasted = {name: paste(text) for name, text in tls.items()}
    put(world, tls=pasted, oauth2=oauth2 | {"private_key": paste(CERTIFICATE + KEY)}).ok()
    assert world.ledger.subscribers.get("a") == clean


def test_a_bundle_may_keep_an_expired_authority(world):
    bundle = dated(not_after=-1)["certificate"] + root(trustme.CA())["ca"]
    shown = put(world, tls={"ca": bundle, "certificate": " ", "private_key": ""}).ok()["tls"]
    assert shown == {"ca": bundle, "certificate": None, "private_key": None, "expires_at": None}


def test_the_expiry_is_shown_and_once_it_has_passed_stops_no_other_change(world):
    tls = lasting(world, 10)
    assert to_datetime(START + 10 * DAY).strftime("%FT%T") in put(world, tls=tls).ok()["tls"]["expires_at"]
    world.advance(11 * DAY)
    assert put(world, description="still here").ok()["tls"]["certificate"] == tls["certificate"]
    assert "expired" in fault(put(world, tls=tls))[1]


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"client_secret": None}, "oauth2"),
        ({"client_secret": " "}, "oauth2"),
        ({"private_key": KEY}, "oauth2"),
        ({"key_id": "k1"}, "oauth2"),
        ({"client_id": " "}, "oauth2.client_id"),
        ({"client_secret": MASK}, "oauth2.client_secret"),
        ({"client_secret": "two\nlines"}, "oauth2.client_secret"),
        ({"scope": "s" * 2049}, "oauth2.scope"),
        ({"method": "digest"}, "oauth2.method"),
        ({"token_url": ""}, "oauth2.token_url"),
        ({"token_url": "http://login.test/"}, "oauth2.token_url"),
        ({"token_url": "https://user:pw@login.test/"}, "oauth2.token_url"),
        ({"token_url": f"https://login.test/?key={MASK}"}, "oauth2.token_url"),
    ],
)
def test_a_bad_oauth2_is_refused_by_its_field(world, change, field):
    assert fault(put(world, oauth2=OAUTH2 | change))[0] == field


@pytest.mark.parametrize(
    ("other", "field"),
    [
        ({"headers": {"AUTHORIZATION": "Basic x"}}, "headers"),
        (
            {"legacy_signature": {"header": "Authorization", "scheme": "hex", "secret": "s"}},
            "legacy_signature.header",
        ),
    ],
)
def test_only_one_thing_may_be_the_authorization_header(world, other, field):
    put(world, oauth2=OAUTH2).ok()
    assert fault(put(world, **other))[0] == field
    put(world, oauth2=None, **other).ok()
    assert fault(put(world, oauth2=OAUTH2))[0] == "oauth2"


def test_keys_that_a_batch_has_no_time_to_check_are_to_be_sent_again(world, monkeypatch):
    from hookledger.adapters import pem

    check = pem.signing_key
    monkeypatch.setattr(pem, "signing_key", lambda *given: (world.sleep(400), check(*given))[1])
    oauth2 = OAUTH2 | {"client_secret": None, "private_key": KEY}
    items = [{"id": one, "url": "https://h.test/", "topics": [], "oauth2": oauth2} for one in names(200)]
    results = world.api("POST", "/v1/subscribers/batch", {"subscribers": items}).ok()["items"]
    assert {one["status"] for one in results} == {201, 429}
    assert world.time - START < 30_000
