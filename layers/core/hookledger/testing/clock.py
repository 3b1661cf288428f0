"""A clock that stands still until it is moved, and never goes back."""

import threading
from collections.abc import Callable

from hookledger.adapters.clock import SystemClock
from hookledger.model.times import SECOND


class JumpingClock:
    def __init__(self) -> None:
        self.on_jump: Callable[[int], object] = lambda at: None
        self._lock = threading.Lock()
        self._now = 0
        self.catch_up()

    def now(self) -> int:
        return self._now

    def sleep(self, span_ms: int) -> None:
        self._move_to(self._now + span_ms)

    def jump_to(self, at: int) -> None:
        self._move_to(at)
        self.on_jump(self._now)

    def catch_up(self) -> None:
        """With the real clock, so that a time which the application took from that is not in our future.

        It goes to the next whole second, as that is when work is done that is due within a second.
        """
        real = SystemClock().now()
        if real > self._now:
            self._move_to((real // SECOND + 1) * SECOND)

    def _move_to(self, at: int) -> None:
        with self._lock:
            self._now = max(self._now, at)
