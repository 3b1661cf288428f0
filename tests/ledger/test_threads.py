"""Ledger calls side by side, on real threads."""

import threading

import pytest

from hookledger.adapters.threads import THREADS, in_threads


def test_as_many_calls_as_there_are_threads_go_at_once_and_keep_their_order():
    together = threading.Barrier(THREADS, timeout=60)
    items = range(3 * THREADS)
    assert in_threads(lambda item: (together.wait(), item)[1], items) == list(items)


def test_calls_within_calls_finish_on_a_bounded_number_of_threads():
    threads = set()

    def leaves(depth):
        threads.add(threading.current_thread())
        return sum(in_threads(leaves, [depth - 1] * 20)) if depth else 1

    assert leaves(3) == 20**3
    assert len(threads) <= 2 * THREADS + 1


def test_a_failure_is_raised_only_when_every_call_that_began_has_ended():
    together, failed, ended = threading.Barrier(3, timeout=60), threading.Event(), []

    def call(item):
        together.wait()
        if item == 0:
            failed.set()
            raise KeyError
        failed.wait(60)
        threading.Event().wait(0.05)
        ended.append(item)

    with pytest.raises(KeyError):
        in_threads(call, range(3))
    assert sorted(ended) == [1, 2]
