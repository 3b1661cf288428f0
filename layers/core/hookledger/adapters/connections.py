"""One attempt's way to its receiver: which address it goes to, and on which connection."""

import asyncio
import math
import time
from dataclasses import dataclass
from typing import TypeVar

from hookledger.adapters import urls
from hookledger.adapters.pins import Pins
from hookledger.adapters.replies import Outcome, post, unsent
from hookledger.model.addresses import Address, Guard
from hookledger.model.outcome import Request

T = TypeVar("T")

ADDRESSES_TRIED = 8
# Time to connect is given in tenths of the attempt timeout, as each other span needs a client of its own.
STEPS = 10
# While a name has other addresses, each gets one step (1.5 s of 15), and the search gets three.
SEARCH_STEPS = 3


@dataclass(slots=True)
class _Host:
    """What this session has learned about one host and port."""

    address: Address | None = None  # the last that took a connection
    slow_to_connect: bool = False
    has_replied: bool = False  # and so may have a connection that is kept open
    drops_connections: bool = False


class Connections:
    """Used on the session's event loop only."""

    def __init__(self, pins: Pins, guard: Guard, timeout_seconds: float) -> None:
        self._pins = pins
        self._guard = guard
        self._timeout_seconds = timeout_seconds
        self._step_seconds = timeout_seconds / STEPS
        self._hosts: dict[tuple[str, int | None], _Host] = {}

    async def attempt(self, request: Request, began: float) -> Outcome:
        deadline = began + self._timeout_seconds
        try:
            target = urls.parse(request.url)
            addresses = await _by(deadline, self._pins.addresses(target))
        except urls.BadUrl as error:
            return unsent("invalid_url", str(error))
        except TimeoutError:
            return unsent("dns", "the name did not resolve in time")
        if isinstance(addresses, OSError):
            return unsent("dns", addresses.strerror or "the name did not resolve")
        if not addresses:
            return unsent("forbidden_address", urls.refusal(self._guard, https=target.https))
        if request.body is None:
            return Outcome(sent=False)
        host = self._hosts.setdefault((target.host, target.url.port_or_known_default), _Host())
        if len(addresses) == 1:
            return await self._send(request, target, host, addresses[0], deadline)
        return await self._search(request, target, host, addresses[:ADDRESSES_TRIED], deadline)

    async def _search(
        self, request: Request, target: urls.Target, host: _Host, addresses: list[Address], deadline: float
    ) -> Outcome:
        """A silent address must not use up the time that the receiver needs for its answer."""
        search_ends = time.monotonic() + SEARCH_STEPS * self._step_seconds
        failures: dict[Address, Outcome] = {}
        for address in sorted(addresses, key=lambda one: one != host.address):
            is_known_to_be_slow = address == host.address and host.slow_to_connect
            outcome = await self._send(
                request, target, host, address, deadline, hurry=not is_known_to_be_slow
            )
            if outcome.failure != "connect":
                host.address, host.slow_to_connect = address, is_known_to_be_slow
                return outcome
            failures[address] = outcome
            if time.monotonic() >= search_ends:
                break
        # None was quick. The time that is left goes to the next one or, if all were tried, to a slow one.
        untried = [one for one in addresses if one not in failures]
        for address in (untried + [one for one in failures if failures[one].timed_out])[:1]:
            outcome = await self._send(request, target, host, address, deadline)
            if outcome.failure != "connect":
                host.address, host.slow_to_connect = address, True
                return outcome
        # The first address's error: a later one may say no more than that we have no IPv6.
        return next(failures[one] for one in addresses if one in failures)

    async def _send(
        self,
        request: Request,
        target: urls.Target,
        host: _Host,
        address: Address,
        deadline: float,
        *,
        hurry: bool = False,
    ) -> Outcome:
        """A server may close a kept connection unannounced, and we cannot tell whether it read the request.

        So what must go at most once always has a new connection. Anything else is sent again on a new one,
        as browsers do.
        """
        try:
            clients = await _by(deadline, self._pins.clients(target, address))
        except TimeoutError:
            return unsent("connect", "no time was left to connect")

        async def once(*, reuse_connections: bool) -> Outcome:
            # Connecting gives up before the deadline does, so that we know that nothing was sent.
            steps_left = math.ceil((deadline - time.monotonic()) / self._step_seconds - 1.5)
            if steps_left < 1:
                return unsent("connect", "no time was left to connect")
            connect_seconds = (1 if hurry else steps_left) * self._step_seconds
            client = clients.client(connect_seconds, reuse_connections=reuse_connections)
            return await post(
                client, target.url, request.headers, request.body or b"", deadline - time.monotonic()
            )

        reuse = not request.at_most_once and not host.drops_connections
        outcome = await once(reuse_connections=reuse)
        if outcome.hung_up and reuse and host.has_replied:
            host.drops_connections = True
            again = await once(reuse_connections=False)
            return again if again.sent else outcome
        host.has_replied |= outcome.status is not None
        return outcome


async def _by(deadline: float, shared: asyncio.Future[T]) -> T:
    if shared.done():
        return shared.result()
    async with asyncio.timeout_at(deadline):
        return await asyncio.shield(shared)
