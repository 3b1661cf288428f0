"""Reading the keys and certificates that people paste. A message never quotes the text."""

import functools
import re
from collections.abc import Sequence

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from pyreqwest.client import ClientBuilder
from pyreqwest.exceptions import BuilderError

from hookledger.adapters.identities import with_tls
from hookledger.model.credentials import Tls
from hookledger.model.errors import Invalid
from hookledger.model.times import from_datetime, rfc3339

Key = rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey | ed25519.Ed25519PrivateKey

RSA_BITS = range(2048, 4097)  # a longer key takes seconds to check
CURVES = ("secp256r1", "secp384r1")  # we do not offer P-521 in TLS 1.2, so a server refuses such a key
_KINDS = "must be an RSA key of 2048 to 4096 bits, an EC key on P-256 or P-384, or an Ed25519 key"
_PEM = serialization.Encoding.PEM


@functools.lru_cache(maxsize=16)  # a batch often gives one key to all
def signing_key(field: str, text: str) -> str:
    """The key as it is stored."""
    stored = _text_of(_key(field, text))
    try:
        serialization.load_pem_private_key(stored.encode(), None)  # with the check that `_key` leaves out
    except ValueError:
        raise Invalid(field, "is damaged; export it again") from None
    return stored


@functools.lru_cache(maxsize=16)
def _read(given: Tls) -> tuple[Tls, list[x509.Certificate], list[x509.Certificate]]:
    roots = _certificates("tls.ca", given.ca) if given.ca else []
    tls, chain = Tls(ca=_joined(roots)), []
    if roots:
        _try_in_a_client("tls.ca", tls, "has a certificate that cannot be used as an authority")
    if given.private_key and not given.certificate:
        raise Invalid("tls.certificate", "is required with a private key")
    if given.certificate:
        chain = _certificates("tls.certificate", given.certificate)
        if not given.private_key:
            raise Invalid("tls.private_key", "is required with a certificate")
        key = _key("tls.private_key", given.private_key)
        chain.sort(key=lambda one: not _is_for(one, key))  # TLS wants the key's own first
        if not _is_for(chain[0], key):
            raise Invalid("tls.private_key", "is not the key of this certificate")
        if chain[0].version != x509.Version.v3:
            raise Invalid("tls.certificate", "is X.509 version 1; have it issued again as version 3")
        expires_at = min(from_datetime(one.not_valid_after_utc) for one in chain)
        tls = Tls(_joined(chain), _text_of(key), tls.ca, expires_at)
        _try_in_a_client("tls.certificate", tls, "cannot be used for TLS with this key; have it issued again")
    return tls, chain, roots


def tls(given: Tls, now: int) -> Tls:
    """As it is stored: the blocks alone, each in one spelling."""
    stored, chain, roots = _read(given)
    for place, certificate in enumerate(chain):
        if fault := _out_of_date(certificate, now):
            raise Invalid("tls.certificate", f"has an issuer's certificate that {fault}" if place else fault)
    # A bundle often keeps an old authority beside the one that took over.
    if roots and all(_out_of_date(one, now) for one in roots):
        raise Invalid("tls.ca", _out_of_date(roots[0], now))
    return stored


def _out_of_date(certificate: x509.Certificate, now: int) -> str:
    if now > (end := from_datetime(certificate.not_valid_after_utc)):
        return f"expired at {rfc3339(end)}"
    start = from_datetime(certificate.not_valid_before_utc)
    return f"is not valid until {rfc3339(start)}" if now < start else ""


def _certificates(field: str, text: str) -> list[x509.Certificate]:
    if "PRIVATE KEY-----" in text:
        raise Invalid(field, "holds a private key, which anyone who reads this would be shown; take it out")
    if "CERTIFICATE REQUEST-----" in text:
        raise Invalid(field, "is a signing request; give the certificate that was issued for it")
    try:
        found = x509.load_pem_x509_certificates(_tidied(text))
    except (ValueError, x509.InvalidVersion):
        found = []
    if not found or len(found) != text.count("BEGIN CERTIFICATE"):
        raise Invalid(
            field, "must be whole PEM, from -----BEGIN CERTIFICATE----- to -----END CERTIFICATE-----"
        )
    return found


def _key(field: str, text: str) -> Key:
    """The check of an RSA key's primes takes up to 400 ms. The TLS library makes a quick one of its own."""
    if "BEGIN ENCRYPTED" in text or "4,ENCRYPTED" in text:
        raise Invalid(field, "is encrypted; remove its passphrase with: openssl pkey -in KEY.pem")
    try:
        key = serialization.load_pem_private_key(_tidied(text), None, unsafe_skip_rsa_key_validation=True)
    except UnsupportedAlgorithm:
        raise Invalid(field, _KINDS) from None
    except (TypeError, ValueError):
        raise Invalid(
            field, "must be a whole private key in PEM, such as one that starts -----BEGIN PRIVATE KEY-----"
        ) from None
    if isinstance(key, rsa.RSAPrivateKey) and key.key_size in RSA_BITS:
        return key
    if isinstance(key, ec.EllipticCurvePrivateKey) and key.curve.name in CURVES:
        return key
    if isinstance(key, ed25519.Ed25519PrivateKey):
        return key
    raise Invalid(field, _KINDS)


def _tidied(text: str) -> bytes:
    """A key that was copied from JSON or an environment file has its line breaks spelled out."""
    lines = (line.strip() for line in re.split(r"\\[rn]|[^ -~]", text))
    return "\n".join(filter(None, lines)).encode()


def _is_for(certificate: x509.Certificate, key: Key) -> bool:
    try:
        return certificate.public_key() == key.public_key()
    except (ValueError, UnsupportedAlgorithm):
        return False


def _text_of(key: Key) -> str:
    return key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode()


def _joined(certificates: Sequence[x509.Certificate]) -> str | None:
    return b"".join(one.public_bytes(_PEM) for one in certificates).decode() or None


def _try_in_a_client(field: str, tls: Tls, cause: str) -> None:
    """So that nothing is stored which the sender cannot use."""
    try:
        with_tls(ClientBuilder().runtime_multithreaded(False).no_proxy(), tls).build()
    except (BuilderError, ValueError):
        raise Invalid(field, cause) from None
