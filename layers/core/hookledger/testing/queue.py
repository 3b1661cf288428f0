"""The queue, in memory. Nothing takes a message from it but the test's stack, one at a time."""

import heapq
import itertools
import threading

import msgspec

from hookledger.model.message import Message, check_publishable
from hookledger.model.times import SECOND, Clock


class MemoryQueue:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._order = itertools.count()
        self._ready: list[Message] = []
        self._delayed: list[tuple[int, int, Message]] = []

    def publish(self, message: Message, delay_seconds: int) -> None:
        check_publishable(msgspec.json.encode(message), delay_seconds)
        # The delay was rounded up, so this rounds down. A worker waits for work that is due in a moment.
        at = (self._clock.now() // SECOND + delay_seconds) * SECOND
        with self._lock:
            if delay_seconds:
                heapq.heappush(self._delayed, (at, next(self._order), message))
            else:
                self._ready.append(message)

    def invoke(self, message: Message) -> None:
        self.publish(message, 0)

    @property
    def next_at(self) -> int | None:
        with self._lock:
            return self._delayed[0][0] if self._delayed else None

    def release_due(self) -> None:
        """Only a jump calls this, so that a slow test gets no retry that a quick one would not."""
        with self._lock:
            while self._delayed and self._delayed[0][0] <= self._clock.now():
                self._ready.append(heapq.heappop(self._delayed)[2])

    def take_ready(self) -> list[Message]:
        with self._lock:
            ready, self._ready = self._ready, []
        return ready
