"""`hookledger listen --poll`: against the real API, on a clock that moves only when something waits."""

import contextlib
import json
import signal
import subprocess
import threading

import pytest
from msgspec import Raw
from standardwebhooks import Webhook

from hookledger import ApiError, Client
from hookledger.cli.local.forwarding import Forwarding
from hookledger.cli.local.poller import LONGEST_WAIT_MS, Poller
from hookledger.local.server import HttpResponse, serving
from hookledger.model.times import MINUTE, SECOND
from tests.kit.clients import Wire
from tests.kit.processes import HOOKLEDGER, dev, process
from tests.kit.sockets import free_port
from tests.kit.world import API_KEY


class Laptop:
    """The poller's clock, and a server that can be stopped. Ctrl-C comes in the wait after the time is up."""

    def __init__(self, world, wire, client):
        self.world, self.wire, self.client = world, wire, client
        self.port, self.server = free_port(), contextlib.ExitStack()
        self.got, self.waits = [], []
        self.answer, self.meanwhile = lambda key: 200, lambda: None
        self.after = lambda key: None

    def start_server(self):
        def app(request):
            self.got.append(json.loads(request.body)["key"])
            return HttpResponse(self.answer(self.got[-1]))

        self.server.enter_context(serving(app, self.port))

    def publish(self, keys, **options):
        for key in keys:
            self.world.send(key=key, **options)
            self.world.advance(SECOND)

    def listen(self, span_ms):
        self._ends_at = self.world.now() + span_ms
        with contextlib.closing(Forwarding(f"http://127.0.0.1:{self.port}/", json=False)) as server:

            def receive(offer, seconds):
                accepted = server.receive(offer, seconds)
                self.after(self.got[-1])
                return accepted

            Poller(self.client, "laptop", self, receive, server.check).run()

    def now(self):
        return self.world.now()

    def sleep(self, span_ms):
        if self.now() >= self._ends_at:
            raise KeyboardInterrupt
        self.waits.append(span_ms)
        self.world.advance(span_ms)
        self.meanwhile()

    @property
    def accepted(self):
        return sorted(run.key for run in self.client.runs() if run.counts.accepted)

    @property
    def polls(self):
        return [json.loads(one.body) for one in self.wire.requests if one.path.endswith("/poll")]


@pytest.fixture
def laptop(world):
    wire = Wire(world)
    with serving(wire) as url, Client(url, API_KEY, retries=0) as client:
        client.put_subscriber("laptop", destination={"type": "poll"}, topics=["shipments"])
        laptop = Laptop(world, wire, client)
        with laptop.server:
            laptop.start_server()
            yield laptop


def test_only_a_2xx_is_acknowledged_and_the_rest_come_again(laptop, capsys):
    laptop.publish("abcde")
    laptop.answer = {"a": 200, "b": 500, "c": 204, "d": 302, "e": 200}.get
    laptop.listen(10 * SECOND)
    assert (laptop.got, laptop.accepted) == ([*"abcde"], [*"ace"])
    assert [line[:8] for line in capsys.readouterr().out.splitlines()] == [
        f"{status} msg_" for status in (200, 500, 204, 302, 200)
    ]

    laptop.answer = lambda key: 200
    laptop.listen(MINUTE)
    assert (sorted(laptop.got[5:]), laptop.accepted) == ([*"bd"], [*"abcde"])


def test_a_slow_server_gets_each_webhook_once_and_within_its_lease(laptop, world):
    laptop.publish("abcdef", guarantee="at_most_once")
    laptop.answer = lambda key: world.sleep(40 * SECOND) or 200
    laptop.listen(SECOND)
    assert laptop.got == laptop.accepted == [*"abcdef"]


def test_what_outlasts_its_lease_in_line_is_left_for_the_next_poll(laptop, world, capsys):
    laptop.publish("abc")
    laptop.answer = lambda key: world.sleep(55 * SECOND * (key == "b")) or 200
    laptop.listen(2 * MINUTE)
    assert laptop.got == laptop.accepted == [*"abc"]
    assert capsys.readouterr().err.count("ran out") == 1


def test_a_quick_server_gets_many_for_each_poll(laptop):
    keys = [f"{number:02}" for number in range(30)]
    laptop.publish(keys)
    laptop.listen(0)
    assert laptop.got == laptop.accepted == keys
    assert len(laptop.polls) == 6


def test_nothing_is_taken_while_the_server_is_down(laptop, capsys):
    laptop.publish("a", guarantee="at_most_once")
    laptop.server.close()
    laptop.listen(3 * MINUTE)
    assert (laptop.polls, capsys.readouterr().err.count("cannot connect")) == ([], 1)

    laptop.start_server()
    laptop.listen(0)
    assert laptop.accepted == ["a"]


def test_a_server_that_restarts_gets_everything_in_order(laptop):
    laptop.publish("abcde")
    laptop.after = lambda key: key == "b" and laptop.server.close()
    laptop.meanwhile = lambda: len(laptop.waits) == 3 and laptop.start_server()
    laptop.listen(10 * SECOND)
    assert laptop.got == laptop.accepted == [*"abcde"]


def test_it_backs_off_while_idle_and_is_quick_again_after_a_webhook(laptop):
    laptop.meanwhile = lambda: len(laptop.waits) == 7 and laptop.publish("a")
    laptop.listen(20 * SECOND)
    assert laptop.waits[:9] == [250, 500, 1000, 2000, 4000, LONGEST_WAIT_MS, LONGEST_WAIT_MS, 250, 500]


def test_an_acknowledgement_outlasts_an_api_that_is_down(laptop):
    laptop.publish("a")
    laptop.wire.faults += [503, 429, None, 502, "lose the answer"]
    laptop.listen(10 * SECOND)
    assert laptop.got == laptop.accepted == ["a"]


def test_ctrl_c_acknowledges_what_was_accepted_and_no_more(laptop):
    def interrupt(key):
        if key == "c":
            raise KeyboardInterrupt

    laptop.publish("abcd")
    laptop.after = interrupt
    laptop.listen(MINUTE)
    assert laptop.accepted == [*"ab"]


def test_a_refusal_that_waiting_cannot_mend_ends_it(laptop):
    laptop.meanwhile = lambda: laptop.client.delete_subscriber("laptop")
    with pytest.raises(ApiError, match="404"):
        laptop.listen(MINUTE)


@pytest.mark.parametrize(
    ("options", "code", "cause"),
    [
        ("--forward http://127.0.0.1:1/ --topic t", 2, "--forward needs --poll"),
        ("--poll a --topic t", 2, "leave out --topic"),
        ("--poll a --forward localhost:8000", 2, "must be a URL"),
        ("--poll a --forward http://127.0.0.1:99999/", 2, "must be a URL"),
        ("--poll a --forward http://127.0.0.1:1/", 2, "a is not polled"),
        ("--poll nobody", 4, "no subscriber"),
    ],
)
def test_a_mistake_is_refused_at_once(world, cli, options, code, cause):
    world.subscribe("a")
    ran = cli(f"listen {options}")
    assert (ran.code, cause in ran.err) == (code, True), ran.err


def test_the_command_forwards_exact_bytes_that_verify_and_prints_without_a_server():
    data, got, hanging = '{ "n": 1.50, "s": "\\u00e9 é 😀" }', [], threading.Event()

    def app(request):
        got.append(request)
        if len(got) == 2:
            hanging.set()
            listening.wait(60)
        return HttpResponse(200)

    with dev() as stack, serving(app) as url:
        client, pipes = stack.client, {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        fields = {"topics": ["t"], "headers": {"X-Team": "blue"}, "body": "data"}
        secret = client.put_subscriber("laptop", destination={"type": "poll"}, **fields).secret
        command = [HOOKLEDGER, "listen", "--poll", "laptop", "--json"]

        # A test run in the background ignores Ctrl-C, and so would its children.
        pipes["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        with process(*command, "--forward", f"{url}/in?a=1", env=stack.env, **pipes) as listening:
            first = client.publish("t", "first", 1, "x", Raw(data))
            line = json.loads(listening.stdout.readline())
            second = client.publish("t", "second", 1, "x", {})
            assert hanging.wait(60)
            listening.send_signal(signal.SIGINT)
            assert listening.wait(30) == 0
        assert (got[0].path, got[0].query, got[0].body) == ("/in", "a=1", data.encode())
        assert (got[0].headers["x-team"], got[0].headers["content-type"]) == ("blue", "application/json")
        assert Webhook(secret).verify(got[0].body, got[0].headers)["n"] == 1.5
        assert (line["webhook_id"], line["status"]) == (got[0].headers["webhook-id"], 200)
        assert [client.delivery(run.id, "laptop").state for run in (first, second)] == ["accepted", "pending"]

        with process(*command, env=stack.env, **pipes) as printing:
            third = client.publish("t", "third", 1, "x", {"n": 3})
            line = json.loads(printing.stdout.readline())
            assert client.wait(third.id, timeout=60, interval=0.1).counts.accepted == 1
            printing.terminate()
            assert printing.wait(30) == 0
        assert (line["verified"], line["body"]) == (True, '{"n":3}')
