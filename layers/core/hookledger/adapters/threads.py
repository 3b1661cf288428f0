"""Making ledger calls side by side."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

THREADS = 32


def in_threads(call: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Leaves nothing running: Lambda freezes the process between invocations."""
    with ThreadPoolExecutor(THREADS, "hookledger-ledger") as pool:
        return list(pool.map(call, items))
