"""The signed JWT by which a client proves itself to a token server (RFC 7523)."""

import time
import uuid

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from hookledger.model.credentials import OAuth2

VALID_SECONDS = 300


def assertion(oauth2: OAuth2, private_key: str) -> str:
    # It was checked when it was saved, which takes up to 400 ms.
    key = serialization.load_pem_private_key(private_key.encode(), None, unsafe_skip_rsa_key_validation=True)
    if isinstance(key, ec.EllipticCurvePrivateKey):
        algorithm = f"ES{key.curve.key_size}"
    else:
        assert isinstance(key, rsa.RSAPrivateKey | ed25519.Ed25519PrivateKey)
        algorithm = "RS256" if isinstance(key, rsa.RSAPrivateKey) else "EdDSA"
    now = int(time.time())
    claims = {
        "iss": oauth2.client_id,
        "sub": oauth2.client_id,
        "aud": oauth2.token_url,
        "jti": str(uuid.uuid4()),
        "iat": now,
        "exp": now + VALID_SECONDS,
    }
    return jwt.encode(claims, key, algorithm, {"kid": oauth2.key_id} if oauth2.key_id else None)
