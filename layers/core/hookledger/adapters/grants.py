"""Asking a token server for an access token (RFC 6749, 4.4), and saying why none came."""

import re
from typing import Any
from urllib.parse import urlencode

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from hookledger.adapters.connections import Connections
from hookledger.adapters.replies import Outcome, unsent
from hookledger.model.attempt import Request
from hookledger.model.credentials import OAuth2, Token
from hookledger.model.masking import without
from hookledger.model.times import DAY, MINUTE, SECOND
from hookledger.views import MASK

ANSWER_BYTES = 64 * 1024
TOKEN_CHARS = 16_000  # it is stored on its subscriber, and few servers take a longer header
UNSTATED_LIFE_MS, LONGEST_LIFE_MS = 10 * MINUTE, DAY
EARLY_MS = MINUTE  # before a token expires, or a quarter of a shorter life

_HEADERS = {"content-type": "application/x-www-form-urlencoded", "accept": "application/json"}
_HEADER_VALUE = re.compile(r"[!-~]+")
_JWT_BEARER = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
# By the error that the reply names. Its own words go in the excerpt, which an erasure removes.
_ADVICE = {
    "invalid_scope": "check the scope",
    "unauthorized_client|unsupported_grant_type": "allow this client the client credentials grant",
    "invalid_client": "check the client id, its secret or key, and the method",
    "invalid_target|access_denied": "check the audience, and that this client may use it",
}


class _Answer(Struct):
    access_token: str
    expires_in: Any = None


async def ask(connections: Connections, request: Request, oauth2: OAuth2, deadline: float) -> Token | Outcome:
    """It goes the way of `request`, the webhook that needs it: by the same guard, and with the same `tls`."""
    form = {"grant_type": "client_credentials", "scope": oauth2.scope, "audience": oauth2.audience}
    headers, proof = _HEADERS, []
    if oauth2.private_key:
        from hookledger.adapters.assertions import assertion

        proof = [assertion(oauth2, oauth2.private_key)]
        form |= {"client_id": oauth2.client_id, "client_assertion_type": _JWT_BEARER}
        form["client_assertion"] = proof[0]
    elif oauth2.method == "post":
        form |= {"client_id": oauth2.client_id, "client_secret": oauth2.client_secret}
    else:
        headers = headers | {"authorization": f"Basic {oauth2.basic}"}
    body = urlencode({name: value for name, value in form.items() if value}).encode()
    # On a new connection, as nothing would repeat it after a stale one.
    asking = replace(
        request,
        url=oauth2.token_url,
        headers=headers,
        body=body,
        at_most_once=True,
        answer_bytes=ANSWER_BYTES,
    )
    outcome = await connections.attempt_by(asking, deadline)
    return _token(outcome.answer, request.at) if outcome.accepted else _refusal(outcome, proof)


async def vet(connections: Connections, request: Request, oauth2: OAuth2, began: float) -> Outcome:
    outcome = await connections.attempt(replace(request, url=oauth2.token_url), began)
    return _refusal(outcome, []) if outcome.failure else outcome


def broken_off() -> Outcome:
    return unsent("oauth2", "the request for a token was broken off")


def too_slow() -> Outcome:
    return unsent("oauth2", "the token server did not answer in time")


def _token(answer: bytes, asked_at: int) -> Token | Outcome:
    """The body is never quoted, as it may hold a token."""
    if len(answer) > ANSWER_BYTES:
        return unsent("oauth2", f"the token server's answer is over {ANSWER_BYTES // 1024} KB")
    try:
        given = msgspec.json.decode(answer.decode("utf-8-sig", "replace"), type=_Answer)
    except (msgspec.DecodeError, RecursionError):
        return unsent(
            "oauth2", "the token server's answer is not JSON with an access_token; check the token URL"
        )
    if len(given.access_token) > TOKEN_CHARS:
        return unsent("oauth2", f"the token server gave a token of over {TOKEN_CHARS:,} characters")
    if not _HEADER_VALUE.fullmatch(given.access_token):
        return unsent("oauth2", "the token server gave a token that cannot be sent in a header")
    life_ms = _life_ms(given.expires_in)
    early_ms = min(EARLY_MS, life_ms // 4)
    return Token(given.access_token, renew_at=asked_at + life_ms - early_ms, leeway_ms=early_ms // 2)


def _life_ms(expires_in: Any) -> int:
    try:
        seconds = msgspec.convert(expires_in, float, strict=False)  # some servers give it as text
    except msgspec.ValidationError:
        return UNSTATED_LIFE_MS
    return int(min(seconds * SECOND, LONGEST_LIFE_MS)) if seconds >= 1 else UNSTATED_LIFE_MS


def _refusal(outcome: Outcome, proof: list[str]) -> Outcome:
    """It has no status, or the token server's 410 would disable the subscriber."""
    if outcome.failure == "timeout":
        return too_slow()
    if outcome.failure in ("forbidden_address", "invalid_url"):
        return unsent("oauth2", f"the token URL is not allowed: {outcome.error}")
    if outcome.status is None:
        return unsent("oauth2", f"the token server could not be reached: {outcome.error}")
    excerpt, error = outcome.excerpt or "", f"the token server answered {outcome.status}"
    if advice := next((text for pattern, text in _ADVICE.items() if re.search(pattern, excerpt)), None):
        error += f"; {advice}"
    elif outcome.status < 400:
        error += "; redirects are not followed, so give the URL that it leads to"
    return replace(
        unsent("oauth2", error),
        excerpt=without(excerpt, proof, MASK) or None,
        retry_after=outcome.retry_after,
    )
