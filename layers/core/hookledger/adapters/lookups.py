"""DNS lookups for an event loop. `getaddrinfo` blocks and cannot be interrupted, so they run on threads."""

import asyncio
import socket
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

Resolver = Callable[[str], Sequence[str]]
Found = Sequence[str] | Exception

# There can be a thread for each host of a chunk. Threads start only when needed.
_threads = ThreadPoolExecutor(512, "hookledger-dns")


def system_resolver(host: str) -> list[str]:
    return [str(info[4][0]) for info in socket.getaddrinfo(host.encode(), None, type=socket.SOCK_STREAM)]


class Lookups:
    """Slow names never queue in front of quick ones: while any name waits, a spare thread is on its way.

    Waking a thread is costly, so one that has finished a lookup takes the next name itself.
    """

    def __init__(self, resolver: Resolver, loop: asyncio.AbstractEventLoop) -> None:
        self._resolver = resolver
        self._loop = loop
        self._lock = threading.Lock()
        self._waiting: deque[tuple[str, Callable[[Found], None]]] = deque()
        self._has_spare = self._is_closed = False

    def start(self, host: str, when_found: Callable[[Found], None]) -> None:
        """`when_found` is called on the loop."""
        with self._lock:
            self._waiting.append((host, when_found))
            self._call_spare()

    def close(self) -> None:
        with self._lock:
            self._waiting.clear()
            self._is_closed = True

    def _call_spare(self) -> None:
        if self._waiting and not self._has_spare:
            _threads.submit(self._work)
            self._has_spare = True

    def _work(self) -> None:
        with self._lock:
            self._has_spare = False
        while True:
            with self._lock:
                if not self._waiting:
                    return
                host, when_found = self._waiting.popleft()
                self._call_spare()
            found: Found
            try:
                found = self._resolver(host)
            except Exception as error:
                found = error
            self._loop.call_soon_threadsafe(self._tell, when_found, found)

    def _tell(self, when_found: Callable[[Found], None], found: Found) -> None:
        if not self._is_closed:
            when_found(found)
