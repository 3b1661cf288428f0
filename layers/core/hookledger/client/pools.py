"""Connections, kept apart by the process and the event loop that made them.

Two processes that read one socket get each other's answers. So a forked child starts with no pool, and never
touches the one that it inherited, not even to close it: a thread that is gone may hold its lock, and closing
it would take the parent's sockets out of the event loop that the two share.
"""

import asyncio
import contextlib
import encodings.idna  # noqa: F401  (or a first request imports it, and a fork just then leaves it locked)
import functools
import os
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from typing import Any, Generic, NamedTuple, TypeVar

import httpx

from hookledger.client.threads import Threads

T = TypeVar("T")

REQUESTS_AT_ONCE = 100
# By default, httpx closes each connection after one request while it has more than 20.
_LIMITS = httpx.Limits(max_connections=REQUESTS_AT_ONCE, max_keepalive_connections=REQUESTS_AT_ONCE)

_forks: list[None] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _forks.append(None))


def _this_process() -> tuple[int, int]:
    """A process can be given the id of a dead ancestor, and a server written in C may run no fork hooks."""
    return os.getpid(), len(_forks)


class _PerProcess(Generic[T]):
    """It takes no lock, as a child could inherit that held."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._made = {_this_process(): make()}

    def get(self) -> T:
        found = self._made.get(_this_process())
        return self._made.setdefault(_this_process(), self._make()) if found is None else found

    def take(self) -> T | None:
        return self._made.pop(_this_process(), None)


class Pool(NamedTuple):
    http: httpx.Client
    threads: Threads


class Pools:
    def __init__(self, options: dict[str, Any]) -> None:
        self._pool = _PerProcess(lambda: Pool(httpx.Client(**options, limits=_LIMITS), Threads()))

    def here(self) -> Pool:
        return self._pool.get()

    def close_here(self) -> None:
        if pool := self._pool.take():
            pool.http.close()
            pool.threads.close()


class AsyncPool:
    """Each turn has an httpx client to itself, and so one connection.

    For every request, httpx's own pool does work that grows with the square of its connections. And a call
    that waits here, and whose turn never comes, is known to be unsent.
    """

    def __init__(self, make: Callable[[], httpx.AsyncClient]) -> None:
        self._make = make
        self._turns = asyncio.Semaphore(REQUESTS_AT_ONCE)
        self._made: list[httpx.AsyncClient] = []
        self._idle: list[httpx.AsyncClient] = []
        self.is_closed = False
        self.life = self._life()

    @contextlib.asynccontextmanager
    async def turn(self) -> AsyncIterator[httpx.AsyncClient]:
        async with self._turns:
            if self.is_closed:
                raise httpx.PoolTimeout("the client was closed")
            if not self._idle:
                self._made.append(self._make())
                self._idle.append(self._made[-1])
            http = self._idle.pop()
            try:
                yield http
            finally:
                self._idle.append(http)

    async def _life(self) -> AsyncGenerator[None, None]:
        """An event loop closes its generators before it ends, and so closes its connections while it can."""
        owner = _this_process()
        try:
            yield
        finally:
            self.is_closed = True
            if owner == _this_process():
                for http in self._made:
                    await http.aclose()


class AsyncPools:
    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        # Loading the certificates is slow, and `async_to_sync` makes an event loop for each call.
        self._tls = _PerProcess[ssl.SSLContext](
            lambda: httpx.create_ssl_context(trust_env=options["trust_env"])
        )
        self._pools = _PerProcess[dict[asyncio.AbstractEventLoop, AsyncPool]](dict)

    async def here(self) -> AsyncPool:
        pools, loop = self._pools.get(), asyncio.get_running_loop()
        pool = pools.get(loop)
        if pool is None or pool.is_closed:
            for other in list(pools):
                if other.is_closed():
                    pools.pop(other, None)
            make = functools.partial(httpx.AsyncClient, **self._options, verify=self._tls.get())
            pool = pools[loop] = AsyncPool(make)
            await anext(pool.life)
        return pool

    async def close_here(self) -> None:
        if pool := self._pools.get().pop(asyncio.get_running_loop(), None):
            await pool.life.aclose()
