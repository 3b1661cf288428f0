"""The blocking client keeps its threads from one call to the next, and no longer than it needs them."""

import contextvars
import subprocess
import sys
import threading

import httpx
import pytest

from hookledger import ApiError, Client, Unreachable
from hookledger.client import retries, threads
from hookledger.local.server import HttpResponse, serving
from tests.kit.sockets import eventually, forever, listening

SPAN = contextvars.ContextVar("span", default=None)


@pytest.fixture
def tries(monkeypatch):
    """The thread of each try, and the span that it saw."""
    seen, send = [], httpx.Client.send

    def noting(*arguments, **options):
        seen.append((threading.current_thread(), SPAN.get()))
        return send(*arguments, **options)

    monkeypatch.setattr(httpx.Client, "send", noting)
    monkeypatch.setattr(retries, "backoff", lambda attempt: 0)
    monkeypatch.setattr(threads, "IDLE_SECONDS", 600)
    return seen


@pytest.fixture
def client():
    answer = threading.Event()

    def api(request):
        name = request.path.split("/")[3]
        if name == "held":
            answer.wait(60)
        return HttpResponse.json(503 if name == "down" else 200, {"body": name, "data_body": ""})

    with serving(api) as url, Client(url, "key", timeout=None) as client:
        yield client
        answer.set()


def test_one_thread_makes_every_try_in_its_callers_context_and_ends_with_the_client(client, tries):
    def call(span):
        SPAN.set(span)
        return client.body(span)

    assert [contextvars.copy_context().run(call, span) for span in "abc"] == list("abc")
    with pytest.raises(ApiError):
        client.body("down")
    (thread,) = {thread for thread, _ in tries}
    assert [span for _, span in tries] == [*"abc", *[None] * 5]
    client.close()
    eventually(lambda: not thread.is_alive())


def test_a_try_that_was_given_up_on_holds_up_no_other(client, tries):
    with pytest.raises(Unreachable):
        client.with_timeout(0.2).body("held")
    assert client.body("next") == "next"


def test_an_idle_thread_ends_and_loses_no_call_that_comes_just_then(client, tries, monkeypatch):
    monkeypatch.setattr(threads, "IDLE_SECONDS", 0.0001)
    assert [client.body(number) for number in range(200)] == [str(number) for number in range(200)]
    eventually(lambda: not any(thread.is_alive() for thread, _ in tries))


def test_a_program_can_exit_while_a_thread_reads_headers_that_never_end():
    code = "import sys, hookledger; hookledger.Client(sys.argv[1], 'key', timeout=1).status()"
    with listening(b"HTTP/1.1 200 OK\r\nx: ", forever(b"x", 0.02)) as listener:
        command = [sys.executable, "-c", code, f"http://127.0.0.1:{listener.port}"]
        assert "Unreachable" in subprocess.run(command, capture_output=True, text=True, timeout=60).stderr
