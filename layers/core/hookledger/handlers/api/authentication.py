"""Checks the caller's key. Every request under /v1 passes through here before it is routed."""

from hookledger.handlers.http import LambdaEvent
from hookledger.handlers.services import Services
from hookledger.model.errors import Unauthorized
from hookledger.model.signing import is_among


def authenticate(services: Services, event: LambdaEvent) -> None:
    """The installation has one API key, and it may do everything. A wrong key costs no ledger read."""
    scheme, _, key = (event.get("headers") or {}).get("authorization", "").partition(" ")
    is_bearer = scheme.lower() == "bearer"
    if not (is_bearer and services.check_against_keys("api", lambda keys: is_among(key.strip(), keys))):
        raise Unauthorized("authorization", "must be Bearer and the API key")
