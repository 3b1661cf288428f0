"""Resolve, vet, pin: a request can only be made on a client that has its host pinned to a vetted address.

pyreqwest has no connect hook and would resolve an unpinned name itself. Its pins are fixed when a client
is built, which takes some 4 ms, so names that resolve at about the same time share one client.
"""

import asyncio
import socket
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from ipaddress import ip_address

from pyreqwest.client import Client, ClientBuilder

from hookledger.adapters.urls import Target
from hookledger.model.addresses import Address, Guard

Resolver = Callable[[str], Sequence[str]]

GATHER_SECONDS = 0.05  # the longest that a resolved name waits for slower ones
# A lookup cannot be interrupted, so there is a thread for each host of a chunk: slow names never queue
# in front of quick ones. Threads start only when needed.
_lookups = ThreadPoolExecutor(512, "hookledger-dns")


def system_resolver(host: str) -> list[str]:
    return [str(info[4][0]) for info in socket.getaddrinfo(host.encode(), None, type=socket.SOCK_STREAM)]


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

    def __init__(self, guard: Guard, resolver: Resolver, builder: Callable[[], ClientBuilder]) -> None:
        self._guard = guard
        self._resolver = resolver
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
            self._addresses[key] = asyncio.ensure_future(self._look_up(target))
            self._resolving += 1
        return self._addresses[key]

    async def _look_up(self, target: Target) -> list[Address] | OSError:
        try:
            if target.literal:
                found = [target.literal]
            else:
                names = await asyncio.get_running_loop().run_in_executor(
                    _lookups, self._resolver, target.host
                )
                found = [ip_address(name) for name in dict.fromkeys(names)]
            permitted = [one for one in found if self._guard.permits(one, https=target.https)]
            permitted.sort(key=lambda address: address.version)
            if permitted:
                self.clients(target, permitted[0])
            return permitted
        except OSError as error:
            return error
        finally:
            self._resolving -= 1
            if not self._resolving:
                self._build()

    def clients(self, target: Target, address: Address) -> asyncio.Future[PinnedClients]:
        pin = None if target.literal else (target.host, address)
        if pin not in self._clients:
            loop = asyncio.get_running_loop()
            self._clients[pin] = loop.create_future()
            self._unbuilt.append(pin)
            self._timer = self._timer or loop.call_later(GATHER_SECONDS, self._build)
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
        self._unbuilt = []
        for clients in self._built:
            await clients.close()
