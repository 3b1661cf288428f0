"""Resolve, vet, pin: a request can only be made on a client that has its host pinned to a vetted address.

pyreqwest has no connect hook and would resolve an unpinned name itself. Its pins are fixed when a client
is built, which takes about 1 ms, so names that resolve at about the same time share one client.
"""

import asyncio
import functools
from collections.abc import Callable
from ipaddress import ip_address

from pyreqwest.client import Client, ClientBuilder

from hookledger.adapters.lookups import Found, Lookups, Resolver
from hookledger.adapters.pinned_clients import LastingClients, PinnedClients
from hookledger.adapters.urls import Target
from hookledger.model.addresses import Address, Guard

GATHER_SECONDS = 0.05  # the longest that a resolved name waits for slower ones


class Clients:
    """Those for one set of pins. Each is built when it is first needed."""

    def __init__(
        self, builder: Callable[[], ClientBuilder], lasting: LastingClients, pins: dict[str, str]
    ) -> None:
        self.pins = pins
        self.keeping = PinnedClients(builder, pins)
        self._lasting = functools.cache(lambda: lasting.pinned_to(pins))

    def client(self, connect_seconds: float, *, reuse_connections: bool) -> Client:
        return (self.keeping if reuse_connections else self._lasting()).client(connect_seconds)


class Pins:
    """The names and clients of one session. Used on its event loop only."""

    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        guard: Guard,
        resolver: Resolver,
        builder: Callable[[], ClientBuilder],
        lasting: LastingClients,
    ) -> None:
        self._loop = loop
        self._guard = guard
        self._lookups = Lookups(resolver, loop)
        self._builder = builder
        self._lasting = lasting
        self._addresses: dict[tuple[str, bool], asyncio.Future[list[Address] | OSError]] = {}
        self._clients: dict[tuple[str, Address] | None, asyncio.Future[Clients]] = {}
        self._unbuilt: list[tuple[str, Address] | None] = []
        self._resolving = 0
        self._timer: asyncio.TimerHandle | None = None
        self._built: list[Clients] = []

    def addresses(self, target: Target) -> asyncio.Future[list[Address] | OSError]:
        """Those that the guard permits. IPv4 comes first, as Lambda has no IPv6 outside a VPC."""
        key = target.host, target.https
        if key not in self._addresses:
            self._addresses[key] = self._loop.create_future()
            self._resolving += 1
            if target.literal:
                self._loop.call_soon(self._resolved, target, [str(target.literal)])
            else:
                self._lookups.start(target.host, functools.partial(self._resolved, target))
        return self._addresses[key]

    def _resolved(self, target: Target, found: Found) -> None:
        addresses = self._addresses[target.host, target.https]
        try:
            addresses.set_result(self._vet(target, found))
        except OSError as error:
            addresses.set_result(error)
        except Exception as error:
            addresses.set_exception(error)
        self._resolving -= 1
        if not self._resolving:
            self._build()

    def _vet(self, target: Target, found: Found) -> list[Address]:
        if isinstance(found, Exception):
            raise found
        addresses = map(ip_address, dict.fromkeys(found))
        permitted = [one for one in addresses if self._guard.permits(one, https=target.https)]
        # Name servers shuffle their answers, and another first address would need another client.
        permitted.sort(key=lambda one: (one.version, not self._lasting.is_pinned(target.host, one)))
        if permitted:
            self.clients(target, permitted[0])
        return permitted

    def clients(self, target: Target, address: Address) -> asyncio.Future[Clients]:
        pin = None if target.literal else (target.host, address)
        if pin not in self._clients:
            self._clients[pin] = self._loop.create_future()
            self._unbuilt.append(pin)
            self._timer = self._timer or self._loop.call_later(GATHER_SECONDS, self._build)
        return self._clients[pin]

    def _build(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        while self._unbuilt:
            # A client holds one address for each host.
            pins = list({pin and pin[0]: pin for pin in self._unbuilt}.values())
            clients = Clients(
                self._builder, self._lasting, {host: str(at) for host, at in filter(None, pins)}
            )
            self._built.append(clients)
            for pin in pins:
                self._clients[pin].set_result(clients)
            self._unbuilt = [pin for pin in self._unbuilt if not self._clients[pin].done()]

    async def close(self) -> None:
        self._lookups.close()
        if self._timer:
            self._timer.cancel()
        for clients in self._built:
            await clients.keeping.close()
