"""Attempts that carry an access token.

An attempt takes the newer of the subscriber's stored token and this process's. If that is not the stored one,
it goes on the reply, and the engine stores it. One token therefore serves every worker.
"""

import asyncio
import time

from msgspec.structs import replace

from hookledger.adapters import grants
from hookledger.adapters.connections import Connections, by
from hookledger.adapters.replies import Outcome
from hookledger.adapters.tokens import Holder, Holders
from hookledger.model.attempt import Request
from hookledger.model.credentials import OAuth2, Token
from hookledger.model.masking import without
from hookledger.views import MASK


class WithToken:
    """Used on the session's event loop only."""

    def __init__(self, connections: Connections, holders: Holders) -> None:
        self._connections = connections
        self._holders = holders
        self._renewals: set[asyncio.Task[Token | Outcome]] = set()

    async def attempt(self, request: Request, began: float) -> Outcome:
        subscriber = request.subscriber
        assert subscriber is not None
        assert subscriber.oauth2 is not None
        if request.body is None:
            outcome = await self._connections.attempt(request, began)
            if outcome.failure:
                return outcome
            return await grants.vet(self._connections, request, subscriber.oauth2, began)
        holder = self._holders.of(subscriber)
        holder.take_if_newer(subscriber.token)
        outcome, used = await self._send(request, subscriber.oauth2, holder, began)
        # A 401 says that the receiver did not act, so this is safe under at_most_once too.
        if outcome.status == 401 and used and holder.drop(used, request.at):
            outcome, _ = await self._send(request, subscriber.oauth2, holder, began)
            if outcome.status == 401:
                holder.keep(request.at)
        token = holder.token
        return replace(outcome, token=token) if token and token.is_newer_than(subscriber.token) else outcome

    async def _send(
        self, request: Request, oauth2: OAuth2, holder: Holder, began: float
    ) -> tuple[Outcome, Token | None]:
        token = await self._token(request, oauth2, holder, self._connections.deadline(began))
        if isinstance(token, Outcome):
            return token, None
        headers = request.headers | {"authorization": f"Bearer {token.value}"}
        outcome = await self._connections.attempt(replace(request, headers=headers), began)
        if outcome.excerpt:
            outcome = replace(outcome, excerpt=without(outcome.excerpt, [token.value], MASK))
        return outcome, token

    async def _token(
        self, request: Request, oauth2: OAuth2, holder: Holder, deadline: float
    ) -> Token | Outcome:
        def begin_renewal() -> None:
            # Half of what is left, so that a slow token server is not taken for a slow receiver.
            halfway = (time.monotonic() + deadline) / 2
            task = asyncio.create_task(grants.ask(self._connections, request, oauth2, halfway))
            self._renewals.add(task)
            task.add_done_callback(end_renewal)

        def end_renewal(task: asyncio.Task[Token | Outcome]) -> None:
            """Even if this session is closing, as another may be waiting."""
            self._renewals.discard(task)
            holder.renewed(grants.broken_off() if task.cancelled() or task.exception() else task.result())

        found = holder.get(request.at, begin_renewal)
        try:
            return found if isinstance(found, Token) else await by(deadline, asyncio.wrap_future(found))
        except TimeoutError:
            return grants.too_slow()
