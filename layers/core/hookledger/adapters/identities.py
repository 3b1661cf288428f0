"""Clients for subscribers that have a client certificate or a private CA.

A client holds its identity, its roots, its connections and the TLS sessions that it may resume. Clients are
therefore found by the whole `Tls`, key included, and two subscribers share one only if they gave the same.
"""

import asyncio
import functools
from collections import Counter
from collections.abc import Callable

from pyreqwest.client import ClientBuilder

from hookledger.adapters.pinned_clients import LastingClients, PinnedClients
from hookledger.model.credentials import Tls

REMEMBERED = 256  # between invocations. A client takes 200 KB, and 1 ms to build again.
KEEPING = 16  # in one session, as each kept connection is a descriptor
KEEP_AFTER = 4  # requests to one host. Most get one, which would leave its connection idle.


def with_tls(builder: ClientBuilder, tls: Tls) -> ClientBuilder:
    if tls.ca:
        builder = builder.add_root_certificate_pem(tls.ca.encode())
    if tls.certificate:
        builder = builder.identity_pem(f"{tls.private_key}{tls.certificate}".encode())
    return builder


def lasting_by_tls(builder: Callable[[], ClientBuilder]) -> Callable[[Tls], LastingClients]:
    return functools.lru_cache(REMEMBERED)(lambda tls: LastingClients(lambda: with_tls(builder(), tls)))


class Identities:
    """Those of one session. Used on its event loop only."""

    def __init__(
        self, builder: Callable[[], ClientBuilder], lasting: Callable[[Tls], LastingClients]
    ) -> None:
        self._builder = builder
        self._lasting = lasting
        self._requests = Counter[tuple[Tls, str, str | None]]()
        self._keeping: dict[tuple[Tls, str, str | None], PinnedClients] = {}
        self._turns = asyncio.Lock()

    async def wait_for_turn(self) -> None:
        """Hundreds of clients built in one go would hold up every reply for a second."""
        async with self._turns:
            await asyncio.sleep(0)

    def keeping(self, tls: Tls, host: str, pins: dict[str, str]) -> PinnedClients | None:
        """Clients that keep their connections, if this host is busy enough to be given them."""
        key = tls, host, pins.get(host)
        self._requests[key] += 1
        if key not in self._keeping and self._requests[key] > KEEP_AFTER and len(self._keeping) < KEEPING:
            self._keeping[key] = PinnedClients(lambda: with_tls(self._builder(), tls), _only(host, pins))
        return self._keeping.get(key)

    def lasting(self, tls: Tls, host: str, pins: dict[str, str]) -> PinnedClients:
        """One certificate may serve thousands of hosts. Then a client is built for all of `pins` at once."""
        clients = self._lasting(tls)
        is_new_to_a_shared_one = len(clients.pins) > 1 and clients.pins.get(host) != pins.get(host)
        return clients.pinned_to(pins if is_new_to_a_shared_one else _only(host, pins))

    async def close(self) -> None:
        while self._keeping:  # a client's connections end only when it is dropped
            await self._keeping.popitem()[1].close()


def _only(host: str, pins: dict[str, str]) -> dict[str, str]:
    """A host that is an address has no pin."""
    return {host: pins[host]} if host in pins else {}
