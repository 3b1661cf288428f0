"""One try of a request within a time limit, and a pause: all that differs between the two clients.

httpx limits each read and write, but not their sum, so by itself it waits for ever for an answer that drips.
"""

import asyncio
import contextlib
import os
import threading
import time
from typing import Any, Self

import httpx

from hookledger.client.errors import HookledgerError
from hookledger.client.fields import text
from hookledger.client.pools import AsyncPools, Pools


class _Address:
    def __init__(self, url: str | None, api_key: str | None) -> None:
        self.url = str(url or os.environ.get("HOOKLEDGER_URL", "")).strip()
        self._api_key = text(api_key or os.environ.get("HOOKLEDGER_API_KEY", ""), "api_key").strip()
        if not self.url.startswith(("https://", "http://")):
            raise HookledgerError("HOOKLEDGER_URL must be the API's address, starting with https://")
        if not self._api_key or not self._api_key.isascii() or not self._api_key.isprintable():
            raise HookledgerError("HOOKLEDGER_API_KEY must be the API key")

    def __reduce__(self) -> tuple[type[Self], tuple[str, str]]:
        """A pickle or a deep copy takes no connection along."""
        return type(self), (self.url, self._api_key)

    def _options(self) -> dict[str, Any]:
        return {
            "base_url": self.url,
            "headers": {"authorization": f"Bearer {self._api_key}", "content-type": "application/json"},
            "trust_env": httpx.URL(self.url).host not in ("127.0.0.1", "localhost"),  # no proxy reaches those
        }


class AsyncTransport(_Address):
    def __init__(self, url: str | None, api_key: str | None) -> None:
        super().__init__(url, api_key)
        self._pools = AsyncPools(self._options())

    async def close(self) -> None:
        await self._pools.close_here()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def send(self, seconds: float, method: str, path: str, **parts: Any) -> httpx.Response:
        pool, had_turn = await self._pools.here(), False
        try:
            async with asyncio.timeout(seconds), pool.turn() as http:
                had_turn = True
                return await http.request(method, path, timeout=_step_limits(seconds), **parts)
        except (TimeoutError, httpx.ReadTimeout, httpx.WriteTimeout):
            raise (
                _out_of_time(seconds) if had_turn else httpx.PoolTimeout("too many calls at once")
            ) from None


class Transport(_Address):
    def __init__(self, url: str | None, api_key: str | None) -> None:
        super().__init__(url, api_key)
        self._pools = Pools(self._options())

    def close(self) -> None:
        self._pools.close_here()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def send(self, seconds: float, method: str, path: str, **parts: Any) -> httpx.Response:
        """A blocked read or name lookup cannot be interrupted, so another thread makes the request."""
        http, threads = self._pools.here()
        request = http.build_request(method, path, timeout=_step_limits(seconds), **parts)
        abandoned = threading.Event()
        try:
            return threads.start(lambda: _fetch(http, request, abandoned)).result(seconds)
        except (TimeoutError, httpx.ReadTimeout, httpx.WriteTimeout):
            raise _out_of_time(seconds) from None
        finally:
            abandoned.set()


def _fetch(http: httpx.Client, request: httpx.Request, abandoned: threading.Event) -> httpx.Response:
    content = bytearray()
    with contextlib.closing(http.send(request, stream=True)) as head:
        for piece in head.iter_bytes():
            if abandoned.is_set():
                raise TimeoutError
            content += piece
    head.headers.pop("content-encoding", None)  # the pieces are decoded already
    return httpx.Response(head.status_code, headers=head.headers, content=bytes(content), request=request)


def _step_limits(seconds: float) -> httpx.Timeout:
    """Connecting gives up early, which leaves time to try again and shows that nothing was sent."""
    return httpx.Timeout(seconds, connect=seconds / 3, pool=seconds / 2)


def _out_of_time(seconds: float) -> httpx.TimeoutException:
    return httpx.TimeoutException(f"timed out after {seconds:.2g} s")
