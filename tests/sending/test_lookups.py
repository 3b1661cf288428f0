"""Names are looked up side by side, whatever their order. No lookup here asks a real resolver."""

import threading

from hookledger.adapters.sender import HttpSender
from hookledger.model.attempt import Request
from tests.kit.sending import OWN, send


def vetting(ticket, host):
    return Request(ticket, f"http://{host}/", {}, None)


def test_all_the_names_of_a_chunk_are_looked_up_at_once():
    all_begun = threading.Barrier(300, timeout=30)

    def resolver(_):
        all_begun.wait()
        return ["127.0.0.1"]

    with HttpSender(OWN, 60_000, resolver).session() as session:
        session.start([vetting(n, f"h{n}.test") for n in range(300)])
        assert [answer.failure for answer in session.collect(300, 60_000)] == [None] * 300


def test_a_name_that_comes_later_does_not_wait_for_a_slow_one():
    begun, released = threading.Event(), threading.Event()

    def resolver(host):
        if host == "slow.test":
            begun.set()
            released.wait(60)
        return ["127.0.0.1"]

    with HttpSender(OWN, 60_000, resolver).session() as session:
        session.start([vetting(0, "slow.test")])
        assert begun.wait(30)
        session.start([vetting(1, "quick.test")])
        first = session.collect(1, 30_000)
        released.set()
    assert [(answer.ticket, answer.failure) for answer in first] == [(1, None)]


def test_a_resolver_that_breaks_fails_only_that_name():
    def resolver(host):
        if host == "raises.test":
            raise UnicodeError
        return ["no address" if host == "nonsense.test" else "127.0.0.1"]

    targets = [f"http://{host}.test/" for host in ("raises", "nonsense", "good")]
    answers = send(*targets, resolver=resolver, body=None)
    assert [answer.error for answer in answers] == ["UnicodeError", "ValueError", None]


def test_a_lookup_that_outlasts_its_session_ends_quietly(caplog):
    begun, released, ended = threading.Event(), threading.Event(), threading.Event()

    def resolver(_):
        begun.set()
        released.wait(60)
        ended.set()
        return ["127.0.0.1"]

    with HttpSender(OWN, 60_000, resolver).session() as session:
        session.start([vetting(0, "slow.test")])
        assert begun.wait(30)
    released.set()
    assert ended.wait(30)
    assert send("http://next.test/", body=None).failure is None
    assert (session.collect(1, 0), caplog.records) == ([], [])
