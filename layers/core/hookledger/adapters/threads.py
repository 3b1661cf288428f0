"""Making ledger calls side by side."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

THREADS = 32  # for one list of calls

# Calls may make calls of their own. These threads start when needed, and are idle between invocations.
_helpers = ThreadPoolExecutor(2 * THREADS, "hookledger-ledger")


def in_threads(call: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Leaves nothing running: Lambda freezes the process between invocations.

    The caller makes calls too, and waits only for helpers that have begun, so it never needs a free thread.
    """
    left = deque(enumerate(items))
    results: dict[int, R] = {}
    errors: dict[int, BaseException] = {}

    def take_turns() -> None:
        while not errors:
            try:
                place, item = left.popleft()
            except IndexError:
                return
            try:
                results[place] = call(item)
            except BaseException as error:
                errors[place] = error

    helping = [_helpers.submit(take_turns) for _ in range(min(len(items), THREADS) - 1)]
    take_turns()
    for helper in [one for one in helping if not one.cancel()]:
        helper.result()
    if errors:
        raise errors[min(errors)]
    return [results[place] for place in range(len(items))]
