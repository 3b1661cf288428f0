"""One try of a request within a time limit, and a pause: all that differs between the two clients.

httpx limits each read and write, but not their sum, so by itself it waits for ever for an answer that drips.
"""

import asyncio
import contextlib
import contextvars
import os
import threading
import time
from concurrent.futures import Future
from typing import Any

import httpx

from hookledger.client.errors import HookledgerError

REQUESTS_AT_ONCE = 100  # the size of httpx's pool


class AsyncTransport:
    def __init__(self, url: str | None, api_key: str | None) -> None:
        self._http = httpx.AsyncClient(**_options(url, api_key))
        self.url = str(self._http.base_url)
        # A burst waits here and not in httpx's pool, so a call whose turn never came is known to be unsent.
        self._turns = asyncio.Semaphore(REQUESTS_AT_ONCE)

    async def close(self) -> None:
        await self._http.aclose()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def send(self, seconds: float, method: str, path: str, **parts: Any) -> httpx.Response:
        had_turn = False
        try:
            async with asyncio.timeout(seconds), self._turns:
                had_turn = True
                return await self._http.request(method, path, timeout=_step_limits(seconds), **parts)
        except (TimeoutError, httpx.ReadTimeout, httpx.WriteTimeout):
            raise (
                _out_of_time(seconds) if had_turn else httpx.PoolTimeout("too many calls at once")
            ) from None


class Transport:
    def __init__(self, url: str | None, api_key: str | None) -> None:
        self._http = httpx.Client(**_options(url, api_key))
        self.url = str(self._http.base_url)

    def close(self) -> None:
        self._http.close()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def send(self, seconds: float, method: str, path: str, **parts: Any) -> httpx.Response:
        """A blocked read or name lookup cannot be interrupted, so the request has a thread of its own."""
        request = self._http.build_request(method, path, timeout=_step_limits(seconds), **parts)
        outcome: Future[httpx.Response] = Future()
        abandoned = threading.Event()
        # The caller's context goes along, as tracing libraries keep the current span there.
        arguments = (self._fetch, request, outcome, abandoned)
        threading.Thread(target=contextvars.copy_context().run, args=arguments, daemon=True).start()
        try:
            return outcome.result(seconds)
        except (TimeoutError, httpx.ReadTimeout, httpx.WriteTimeout):
            raise _out_of_time(seconds) from None
        finally:
            abandoned.set()

    def _fetch(
        self, request: httpx.Request, outcome: Future[httpx.Response], abandoned: threading.Event
    ) -> None:
        try:
            content = bytearray()
            with contextlib.closing(self._http.send(request, stream=True)) as head:
                for piece in head.iter_bytes():
                    if abandoned.is_set():
                        return
                    content += piece
            head.headers.pop("content-encoding", None)  # the pieces are decoded already
            outcome.set_result(
                httpx.Response(
                    head.status_code, headers=head.headers, content=bytes(content), request=request
                )
            )
        except BaseException as error:
            outcome.set_exception(error)


def _options(url: str | None, api_key: str | None) -> dict[str, Any]:
    url = (url or os.environ.get("HOOKLEDGER_URL", "")).strip()
    api_key = (api_key or os.environ.get("HOOKLEDGER_API_KEY", "")).strip()
    if not url.startswith(("https://", "http://")):
        raise HookledgerError("HOOKLEDGER_URL must be the API's address, starting with https://")
    if not api_key or not api_key.isascii() or not api_key.isprintable():
        raise HookledgerError("HOOKLEDGER_API_KEY must be the API key")
    return {
        "base_url": url,
        "headers": {"authorization": f"Bearer {api_key}", "content-type": "application/json"},
        "trust_env": httpx.URL(url).host not in ("127.0.0.1", "localhost"),  # no proxy can reach those
    }


def _step_limits(seconds: float) -> httpx.Timeout:
    """Connecting gives up early, which leaves time to try again and shows that nothing was sent."""
    return httpx.Timeout(seconds, connect=seconds / 3, pool=seconds / 2)


def _out_of_time(seconds: float) -> httpx.TimeoutException:
    return httpx.TimeoutException(f"timed out after {seconds:.2g} s")
