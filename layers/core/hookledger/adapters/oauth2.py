"""Attempts that carry an access token: when a token is reused, and when a new one is asked for.

A session starts from the token that is stored on the subscriber. It puts a newer one on its replies, and the
engine stores that, so one token serves every worker.
"""

import asyncio
import time
from collections import defaultdict
from dataclasses import dataclass

from msgspec.structs import replace

from hookledger.adapters import grants
from hookledger.adapters.connections import Connections, by
from hookledger.adapters.replies import Outcome
from hookledger.model.attempt import Request
from hookledger.model.credentials import OAuth2, Token
from hookledger.model.masking import without
from hookledger.model.times import MINUTE
from hookledger.views import MASK

EARLY_MS = MINUTE  # or a quarter of a shorter life
KEPT_MS = MINUTE  # or a receiver that answers 401 to everything would cost a token for each delivery


@dataclass(slots=True)
class _Held:
    token: Token | None = None
    renewal: asyncio.Future[Token | Outcome] | None = None  # all who need a token wait for the one request


class WithToken:
    """Used on the session's event loop only."""

    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._held: dict[tuple[object, ...], _Held] = defaultdict(_Held)

    async def attempt(self, request: Request, began: float) -> Outcome:
        subscriber = request.subscriber
        assert subscriber is not None
        assert subscriber.oauth2 is not None
        if request.body is None:
            outcome = await self._connections.attempt(request, began)
            if outcome.failure:
                return outcome
            return await grants.vet(self._connections, request, subscriber.oauth2, began)
        held = self._held[subscriber.uid, subscriber.route]
        if subscriber.token and subscriber.token.is_newer_than(held.token):
            held.token = subscriber.token
        outcome, used = await self._send(request, subscriber.oauth2, held, began)
        # A 401 says that the receiver did not act, so this is safe under at_most_once too.
        if outcome.status == 401 and used and held.token and request.at >= held.token.kept_until:
            if held.token.serial == used.serial:
                held.token = Token("", renew_at=0, serial=used.serial + 1)
            outcome, _ = await self._send(request, subscriber.oauth2, held, began)
            if outcome.status == 401 and request.at >= held.token.kept_until:
                held.token = replace(held.token, kept_until=request.at + KEPT_MS)
        is_news = held.token and held.token.is_newer_than(subscriber.token)
        return replace(outcome, token=held.token) if is_news else outcome

    async def _send(
        self, request: Request, oauth2: OAuth2, held: _Held, began: float
    ) -> tuple[Outcome, Token | None]:
        token: Token | Outcome
        if held.token and request.at < held.token.renew_at:
            token = held.token
        else:
            # Half of what is left, so that a slow token server is not taken for a slow receiver.
            deadline = (time.monotonic() + self._connections.deadline(began)) / 2
            held.renewal = held.renewal or asyncio.ensure_future(self._renew(request, oauth2, held, deadline))
            try:
                token = await by(self._connections.deadline(began), held.renewal)
            except TimeoutError:
                token = grants.too_slow()
        if isinstance(token, Outcome):
            return token, None
        headers = request.headers | {"authorization": f"Bearer {token.value}"}
        outcome = await self._connections.attempt(replace(request, headers=headers), began)
        if outcome.excerpt:
            outcome = replace(outcome, excerpt=without(outcome.excerpt, [token.value], MASK))
        return outcome, token

    async def _renew(self, request: Request, oauth2: OAuth2, held: _Held, deadline: float) -> Token | Outcome:
        try:
            grant = await grants.ask(self._connections, request, oauth2, deadline)
        finally:
            held.renewal = None
        if isinstance(grant, Outcome):
            return grant
        renew_at = request.at + grant.life_ms - min(EARLY_MS, grant.life_ms // 4)
        held.token = Token(grant.token, renew_at, serial=held.token.serial + 1 if held.token else 1)
        return held.token
