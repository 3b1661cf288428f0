"""Standard Webhooks' `v2a` signatures. Import this only where one is needed, as it loads `cryptography`."""

import base64
import functools
import hashlib

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey


@functools.lru_cache(maxsize=4)
def _key_pair(key: str) -> Ed25519PrivateKey:
    """CloudFormation can generate only text, so the seed is a hash of that."""
    return Ed25519PrivateKey.from_private_bytes(hashlib.sha256(key.encode()).digest())


def public_key(key: str) -> str:
    return "whpk_" + base64.b64encode(_key_pair(key).public_key().public_bytes_raw()).decode()


def signature(key: str, endpoint_id: str, webhook_id: str, timestamp: str, body: bytes) -> str:
    digest = hashlib.sha256(f"{endpoint_id}.{webhook_id}.{timestamp}.".encode() + body).digest()
    return "v2a," + base64.b64encode(_key_pair(key).sign(digest)).decode()
