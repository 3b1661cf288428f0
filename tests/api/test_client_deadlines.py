"""A call ends at its deadline, and its error says whether it may have been carried out.

Each server here would hold a call for much longer than the deadline, and the error shows what ended it.
"""

import gzip
import itertools
import json
import pickle
import threading
import time
from types import SimpleNamespace

import pytest

from hookledger import ApiError, HookledgerError, Unreachable
from hookledger.client import retries
from hookledger.local.server import HttpResponse, serving
from tests.kit.commands import importing
from tests.kit.sockets import dropping, forever, free_port, listening, reply, stall
from tests.kit.world import event, names

ENDLESS = b"HTTP/1.1 200 OK\r\ncontent-length: 1000000\r\n\r\n"


def url_of(port):
    return f"http://127.0.0.1:{port}"


@pytest.fixture
def clock(monkeypatch):
    """The deadlines' clock, which moves only when a test's server moves it."""
    clock = SimpleNamespace(seconds=0)
    monkeypatch.setattr(retries, "time", SimpleNamespace(monotonic=lambda: clock.seconds))
    monkeypatch.setattr(retries, "backoff", lambda attempt: 0)
    return clock


def taking(clock, seconds, api):
    def slow(request):
        clock.seconds += seconds
        return api(request)

    return slow


@pytest.mark.parametrize(
    "script",
    [[stall], [b"HTTP/1.1 200 OK\r\nx: ", forever(b"x", 0.02)], [ENDLESS, forever(b" ", 0.02)]],
    ids=["silence", "dripping headers", "a dripping body"],
)
def test_an_answer_that_never_ends_is_given_up_on(connect, script):
    with (
        listening(*script) as listener,
        connect(url_of(listener.port), "key", timeout=1) as client,
        pytest.raises(Unreachable, match=r"timed out after .* may have been carried out") as raised,
    ):
        client.publish("t", "k", 1, "t", {})
    assert (raised.value.may_have_been_carried_out, listener.connections) == (True, 1)


def test_a_dripping_body_is_not_read_on_after_the_deadline(connect):
    hung_up = threading.Event()

    def drip(connection):
        try:
            forever(b" ", 0.02)(connection)
        finally:
            hung_up.set()

    with listening(ENDLESS, drip) as listener, connect(url_of(listener.port), "key", timeout=1) as client:
        with pytest.raises(Unreachable):
            client.status()
        assert hung_up.wait(60)


def test_a_request_that_never_got_a_connection_was_not_carried_out(connect):
    port = free_port()
    with connect(url_of(port), "key", timeout=3, retries=1) as client:
        with pytest.raises(Unreachable, match="was not carried out") as refused:
            client.create_key("k", "read")
        with (
            dropping("127.0.0.1", port),
            pytest.raises(Unreachable, match=r"ConnectTimeout|timed out") as dropped,
        ):
            client.create_key("k", "read")
    assert [one.value.may_have_been_carried_out for one in (refused, dropped)] == [False, False]


def test_a_retry_after_that_outlasts_the_deadline_is_raised_at_once(connect):
    with (
        listening(reply(429, retry_after=20)) as listener,
        connect(url_of(listener.port), "key") as client,
        pytest.raises(ApiError, match="429") as raised,
    ):
        client.status()
    assert (len(listener.requests), raised.value.may_have_been_carried_out) == (1, False)


def test_a_retry_after_that_fits_is_waited_for(connect):
    times = []

    def api(request):
        times.append(time.monotonic())
        return HttpResponse(429, headers={"retry-after": "1"})

    with serving(api) as url, connect(url, "key", retries=1) as client, pytest.raises(ApiError):
        client.status()
    assert times[1] - times[0] >= 1


def test_all_tries_share_ten_seconds_unless_the_client_is_given_another_deadline(connect, clock):
    def tries(client):
        clock.seconds = 0
        with pytest.raises(ApiError, match="503"):
            client.status()
        return clock.seconds / 4

    with serving(taking(clock, 4, lambda _: HttpResponse(503))) as url, connect(url, "key") as client:
        others = [client.with_timeout(timeout) for timeout in (None, 15, 8.5)]
        assert [tries(one) for one in (*others, client)] == [5, 4, 2, 3]


@pytest.mark.parametrize(
    ("faults", "may_be_done"),
    [([], False), ([429], False), ([502], True), (["lose the answer", 429], True), ([429] * 4 + [503], True)],
)
def test_an_error_remembers_every_try_that_may_have_been_carried_out(wire, faults, may_be_done):
    wire.faults += faults
    with pytest.raises(ApiError) as raised:
        wire.client.cancel_reminder("nobody's")
    assert pickle.loads(pickle.dumps(raised.value)).may_have_been_carried_out is may_be_done


def test_each_page_each_poll_and_each_thousand_follows_has_a_deadline_of_its_own(world, wire, clock):
    world.subscribe(*names(1100), topics=["other"])
    world.subscribe("a")
    run, polls = world.send(), itertools.count()
    wire.app = taking(clock, 60, wire.app)
    client = wire.client.with_timeout(50)
    wire.faults += [429, None] * 9  # a request is only tried again if its deadline has not passed
    assert len(list(client.subscribers())) == 1101
    assert len(client.follow("a", "t", names(2001)).keys) == 2001
    finished = client.wait(run, interval=0, on_progress=lambda _: next(polls) and world.drain())
    assert (finished.state, wire.faults) == ("finished", [])


@pytest.mark.parametrize(("size", "stored"), [(100, 3), (101, 5), (500, 13)])
def test_a_batch_has_one_timeout_for_each_hundred_items_and_then_gives_what_it_has(
    connect, clock, size, stored
):
    def one_at_a_time(request):
        _, *rest = json.loads(request.body)["events"]
        items = [{"id": None, "status": status} for status in [202] + [429] * len(rest)]
        return HttpResponse.json(200, {"items": items})

    with serving(taking(clock, 4, one_at_a_time)) as url, connect(url, "key") as client:
        results = client.publish_events(event(key=key) for key in names(size))
    assert [result.status for result in results] == [202] * stored + [429] * (size - stored)


def test_an_error_after_the_first_part_of_a_call_says_that_something_may_be_stored(world, wire):
    world.subscribe("a")
    wire.faults += [None, 403]
    with pytest.raises(ApiError, match="403") as follows:
        wire.client.follow("a", "t", names(1001))
    world.ledger_ms = 1000
    wire.faults += [None, 403]
    with pytest.raises(ApiError, match="403") as batch:
        wire.client.publish_events(event(key=key) for key in names(80))
    assert [one.value.may_have_been_carried_out for one in (follows, batch)] == [True, True]


def test_the_command_line_has_no_deadline(world, tmp_path, clock):
    faults = [503] * 4

    def slow_to_recover(api, request):
        clock.seconds += 60
        return HttpResponse(faults.pop()) if faults else api(request)

    with importing(world, tmp_path, slow_to_recover) as run:
        assert run("runs import", "topic,key,version,type\nt,k,1,t\n").ok().startswith("1 created")


def test_an_answer_that_a_proxy_compressed_is_read(connect):
    answer = reply(200, gzip.compress(b'{"body": "text", "data_body": ""}'), content_encoding="gzip")
    with listening(answer) as listener, connect(url_of(listener.port), "key") as client:
        assert client.body("run") == "text"


@pytest.mark.parametrize("timeout", [0, -1, float("nan")])
def test_a_timeout_must_leave_some_time(connect, timeout):
    with pytest.raises(HookledgerError, match="timeout must be"):
        connect(url_of(1), "key", timeout=timeout)
