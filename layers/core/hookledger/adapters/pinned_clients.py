"""HTTP clients that connect to each host only at the address that it is pinned to."""

import threading
from collections.abc import Callable
from datetime import timedelta

from pyreqwest.client import Client, ClientBuilder

from hookledger.model.addresses import Address

HOSTS_REMEMBERED = 2000


class PinnedClients:
    """Clients that share one set of pins. How a client connects is fixed too, so each way needs its own."""

    def __init__(self, builder: Callable[[], ClientBuilder], pins: dict[str, str]) -> None:
        self.pins = pins
        self._builder = builder
        self._clients: dict[float, Client] = {}

    def client(self, connect_seconds: float) -> Client:
        if connect_seconds not in self._clients:
            builder = self._builder().connect_timeout(timedelta(seconds=connect_seconds))
            for host, address in self.pins.items():
                builder = builder.resolve(host, address, 0)
            self._clients[connect_seconds] = builder.build()
        return self._clients[connect_seconds]

    async def close(self) -> None:
        for client in self._clients.values():
            await client.close()


class LastingClients:
    """Clients that keep no connection, and so can outlast a session. Sessions on any thread may share them.

    Building a client costs more than all the rest of a small event, so each has the pins of earlier ones too.
    """

    def __init__(self, builder: Callable[[], ClientBuilder]) -> None:
        self._builder = lambda: builder().pool_max_idle_per_host(0)
        self._latest = PinnedClients(self._builder, {})
        self._lock = threading.Lock()

    @property
    def pins(self) -> dict[str, str]:
        return self._latest.pins

    def is_pinned(self, host: str, address: Address) -> bool:
        return self.pins.get(host) == str(address)

    def pinned_to(self, pins: dict[str, str]) -> PinnedClients:
        with self._lock:
            known = self._latest.pins
            if not pins.items() <= known.items():
                self._latest = PinnedClients(
                    self._builder, (known if len(known) < HOSTS_REMEMBERED else {}) | pins
                )
            return self._latest
