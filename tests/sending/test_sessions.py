"""What one session of the real sender leaves to the next: idle threads and clients, and no connection."""

import asyncio
import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from hookledger.adapters import connections, pinned_clients
from hookledger.adapters import sender as sending
from hookledger.adapters.sender import HttpSender
from hookledger.model.attempt import Request
from tests.kit.sending import CA, OWN, url
from tests.kit.sockets import eventually, listening, reply, stall

OK = reply(200)


@pytest.fixture
def built(monkeypatch):
    """An item for each client that is built."""
    builds, builder = [], HttpSender.client_builder
    monkeypatch.setattr(HttpSender, "client_builder", lambda self: builds.append(None) or builder(self))
    return builds


def sender_with(resolver=lambda _: ["127.0.0.1"]):
    return HttpSender(OWN, 60_000, resolver, CA.cert_pem.bytes())


@contextlib.contextmanager
def started(sender, targets):
    with sender.session() as session:
        session.expect(targets)
        session.start([Request(ticket, target, {}, b"{}") for ticket, target in enumerate(targets)])
        yield session


def invocation(sender, *targets):
    with started(sender, targets) as session:
        return [answer.reason for answer in session.collect(len(targets), 60_000)]


def test_small_events_for_known_hosts_build_no_client_and_share_no_connection(built):
    sender, hosts = sender_with(), ["a.hooks.test", "b.hooks.test", "c.hooks.test"]
    with listening(OK, stall, certificate=CA.issue_cert("*.hooks.test")) as listener:
        answers = [invocation(sender, url(listener, host, "https")) for host in hosts * 10]
    assert (answers, len(built), listener.connections) == ([[None]] * 30, 3, 30)


def test_a_name_that_has_moved_is_not_sent_to_where_it_was():
    answers = iter([["127.0.0.1"], ["127.0.0.2"], [], ["127.0.0.1"]])
    sender = sender_with(lambda _: next(answers))
    with listening(OK) as listener:
        reasons = [invocation(sender, url(listener))[0] for _ in range(4)]
    assert (reasons, listener.connections) == ([None, "connect", "forbidden_address", None], 2)


def test_a_name_whose_addresses_are_shuffled_keeps_its_client(built):
    answers = iter([["127.0.0.1", "127.0.0.2"], ["127.0.0.2", "127.0.0.1"]])
    sender = sender_with(lambda _: next(answers))
    with listening(OK) as listener:
        assert ([invocation(sender, url(listener)) for _ in range(2)], len(built)) == ([[None]] * 2, 1)


def test_only_so_many_hosts_are_remembered(built, monkeypatch):
    monkeypatch.setattr(pinned_clients, "HOSTS_REMEMBERED", 2)
    sender = sender_with()
    with listening(OK) as listener:
        answers = [invocation(sender, url(listener, f"{host}.test")) for host in "abaca"]
    assert (answers, len(built)) == ([[None]] * 5, 4)


def test_sessions_on_several_threads_share_a_sender():
    sender, together = sender_with(), threading.Barrier(8, timeout=60)
    with listening(lambda _: together.wait(), OK) as listener, ThreadPoolExecutor(8) as threads:
        answers = threads.map(lambda n: invocation(sender, url(listener, f"h{n % 3}.test")), range(24))
        assert list(answers) == [[None]] * 24


@pytest.mark.parametrize("count", [1, connections.FEW + 1])
def test_a_session_leaves_no_task_and_its_thread_idle_for_the_next(count):
    sender = sender_with()
    with listening(stall) as listener, started(sender, [url(listener)] * count):
        eventually(lambda: len(listener.requests) == count)
    loops = list(sending._idle_loops)
    assert not asyncio.all_tasks(loops[-1])
    with listening(OK) as listener:
        assert (invocation(sender, url(listener)), sending._idle_loops) == ([None], loops)
