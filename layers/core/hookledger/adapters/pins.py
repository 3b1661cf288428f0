"""Resolve, vet, pin: a request can only be made on a client that has its host pinned to a vetted address.

pyreqwest has no connect hook and would resolve an unpinned name itself. Its pins are fixed when a client
is built, which takes some 4 ms, so names that resolve at about the same time share one client.
"""

import asyncio
import functools
from collections.abc import Callable, Sequence
from datetime import timedelta
from ipaddress import ip_address

from pyreqwest.client import Client, ClientBuilder

from hookledger.adapters.lookups import Found, Lookups, Resolver
from hookledger.adapters.urls import Target
from hookledger.model.addresses import Address, Guard

GATHER_SECONDS = 0.05  # the longest that a resolved name waits for slower ones


class PinnedClients:
    """Clients that share one set of pins. How a client connects is fixed too, so each way needs its own."""

    def __init__(self, builder: Callable[[], ClientBuilder], pins: Sequence[tuple[str, Address]]) -> None:
        self._builder = builder
        self._pins = pins
        self._clients: dict[tuple[float, bool], Client] = {}

    def client(self, connect_seconds: float, *, reuse_connections: bool) -> Client:
        way = connect_seconds, reuse_connections
        if way not in self._clients:
            builder = self._builder().connect_timeout(timedelta(seconds=connect_seconds))
            for host, address in self._pins:
                builder = builder.resolve(host, str(address), 0)
            self._clients[way] = (builder if reuse_connections else builder.pool_max_idle_per_host(0)).build()
        return self._clients[way]

    async def close(self) -> None:
        for client in self._clients.values():
            await client.close()


class Pins:
    """The names and clients of one session. Used on its event loop only."""

    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        guard: Guard,
        resolver: Resolver,
        builder: Callable[[], ClientBuilder],
    ) -> None:
        self._loop = loop
        self._guard = guard
        self._lookups = Lookups(resolver, loop)
        self._builder = builder
        self._addresses: dict[tuple[str, bool], asyncio.Future[list[Address] | OSError]] = {}
        self._clients: dict[tuple[str, Address] | None, asyncio.Future[PinnedClients]] = {}
        self._unbuilt: list[tuple[str, Address] | None] = []
        self._resolving = 0
        self._timer: asyncio.TimerHandle | None = None
        self._built: list[PinnedClients] = []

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
        permitted.sort(key=lambda address: address.version)
        if permitted:
            self.clients(target, permitted[0])
        return permitted

    def clients(self, target: Target, address: Address) -> asyncio.Future[PinnedClients]:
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
            clients = PinnedClients(self._builder, list(filter(None, pins)))
            self._built.append(clients)
            for pin in pins:
                self._clients[pin].set_result(clients)
            self._unbuilt = [pin for pin in self._unbuilt if not self._clients[pin].done()]

    async def close(self) -> None:
        self._lookups.close()
        self._unbuilt = []
        for clients in self._built:
            await clients.close()
