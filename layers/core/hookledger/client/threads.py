"""The threads on which the blocking client makes its requests.

A `ThreadPoolExecutor` will not do: a program waits for those threads as it exits, and one may be reading an
answer that never ends.
"""

import contextlib
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
Inbox = SimpleQueue[tuple[contextvars.Context, Callable[[], Any], Future[Any]] | None]

IDLE_SECONDS = 5  # as long as httpx keeps a connection


class Threads:
    """One is started only if all the others are busy. Whoever takes an inbox off `_idle` must fill it."""

    def __init__(self) -> None:
        self._idle: list[Inbox] = []

    def start(self, work: Callable[[], T]) -> Future[T]:
        try:
            inbox = self._idle.pop()
        except IndexError:
            inbox = SimpleQueue()
            threading.Thread(target=self._serve, args=(inbox,), name="hookledger-client", daemon=True).start()
        outcome: Future[T] = Future()
        # The caller's context goes along, as tracing libraries keep the current span there.
        inbox.put((contextvars.copy_context(), work, outcome))
        return outcome

    def close(self) -> None:
        with contextlib.suppress(IndexError):
            while True:
                self._idle.pop().put(None)

    def _serve(self, inbox: Inbox) -> None:
        job = inbox.get()
        while job:
            self._do(inbox, *job)
            del job  # it holds the request and the answer
            try:
                job = inbox.get(timeout=IDLE_SECONDS)
            except Empty:
                with contextlib.suppress(ValueError):  # it has just been taken
                    self._idle.remove(inbox)
                    return
                job = inbox.get()

    def _do(
        self, inbox: Inbox, context: contextvars.Context, work: Callable[[], T], outcome: Future[T]
    ) -> None:
        try:
            try:
                result = context.run(work)
            finally:
                self._idle.append(inbox)  # before the caller hears, so that its next call finds this thread
        except BaseException as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(result)
