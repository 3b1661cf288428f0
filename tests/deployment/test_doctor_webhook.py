"""`hookledger doctor --webhook-url`, with the real sender. Every name and address leads to loopback."""

import functools
import socket

import pytest
import trustme
from standardwebhooks import Webhook, WebhookVerificationError

from hookledger import Client
from hookledger.adapters.sender import HttpSender
from hookledger.cli.deployment.stack import Deployment
from hookledger.handlers import worker
from hookledger.local.server import HttpResponse, serving
from hookledger.model.addresses import Guard
from tests.kit.sockets import OK, listening, reply, reset, stall

SECRET = "whsec_" + "A" * 32
NEVER_SENT = "http://127.0.0.1:1/"


@pytest.fixture
def stack(deploy):
    return deploy(Queue="sqs", AttemptTimeoutSeconds="2")


def examine(stack, url, wait_seconds=30, **env):
    """Gives the exit code, and the last finding with its remedy. No subscriber may be left."""
    ran = stack.run(f"doctor --wait-seconds {wait_seconds} --webhook-url '{url}?token=hush'", **env)
    assert ("hush" in ran.out, SECRET in ran.out) == (False, False)
    with stack.client() as client:
        assert list(client.subscribers()) == []
    return ran.code, " ".join(ran.out.splitlines()[-2:])


def assert_fails_at(hop, words, examined):
    code, said = examined
    assert (code, said.startswith(f"failed   The webhook failed at {hop}:"), words in said) == (
        1,
        True,
        True,
    ), said


def send_with(stack, resolver, guard=None):
    services = stack.services["Worker"]
    sender = HttpSender(guard or services.guard, 2000, resolver)
    stack.worker = functools.partial(worker.handle, services, sender)


@pytest.mark.parametrize("queue", ["infrai", "sqs"])
def test_a_receiver_verifies_the_webhook_if_the_operator_gives_its_secret(deploy, queue):
    stack, events = deploy(Queue=queue), []
    stack.run("infrai connect").ok()

    def receiver(request):
        try:
            events.append(Webhook(SECRET).verify(request.body, request.headers))
        except WebhookVerificationError:
            return HttpResponse(401)
        return HttpResponse(204)

    with serving(receiver) as url:
        code, said = examine(stack, url, HOOKLEDGER_SECRET=SECRET)
        assert (code, "ok       A webhook reached the receiver, which answered 204" in said) == (0, True)
        code, said = examine(stack, url)
        assert (code, said.startswith("warning  A webhook reached the receiver")) == (0, True)
        wrong = examine(stack, url, HOOKLEDGER_SECRET="whsec_" + "B" * 32)
        assert_fails_at("the receiver's answer", "Check that HOOKLEDGER_SECRET", wrong)
    assert [(event["type"], event["test"]) for event in events] == [("webhook.test", True)]


def test_what_a_receiver_does_wrong_is_named(stack):
    for step, hop, words in [
        (reply(500, b"out of disk"), "the receiver's answer", "500 (out of disk)"),
        (reply(301, location="/new"), "the receiver's answer", "follows no redirect"),
        (reply(410), "the receiver's answer", "the URL's path"),
        (reply(429), "the receiver's answer", "was 429"),
        (reset, "the receiver's answer", "any proxy"),
        (stall, "a timeout", "within 2 s"),
    ]:
        with listening(step) as listener:
            assert_fails_at(hop, words, examine(stack, f"http://127.0.0.1:{listener.port}/"))
    with listening(OK, certificate=trustme.CA().issue_cert("127.0.0.1")) as listener:
        assert_fails_at("TLS", "no trusted root", examine(stack, f"https://127.0.0.1:{listener.port}/"))


def test_a_refused_connection_is_named_with_the_subnets_if_there_are_any(stack, monkeypatch):
    describe = Deployment.__init__

    def describe_with_subnets(deployment, name):
        describe(deployment, name)
        deployment.parameters["SubnetIds"] = "subnet-0123abcd"

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/"
        assert_fails_at("connecting", "no fixed address", examine(stack, url))
        monkeypatch.setattr(Deployment, "__init__", describe_with_subnets)
        assert_fails_at("connecting", "NAT gateway", examine(stack, url))


def test_dns_and_the_address_guard_are_named(stack):
    def unknown(host):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    with listening(OK) as listener:
        url = f"https://hooks.test:{listener.port}/"
        send_with(stack, unknown)
        assert_fails_at("DNS", "not known", examine(stack, url))
        send_with(stack, lambda _: ["127.0.0.1"], Guard(allow_public=False))
        assert_fails_at("the address guard", "AllowedNetworks", examine(stack, url))
        stack.start_functions(HOOKLEDGER_ALLOWED_NETWORKS="")
        refused = examine(stack, f"http://127.0.0.1:{listener.port}/")
        assert_fails_at("the address guard", "the API refused the URL", refused)
    assert listener.connections == 0


def test_a_bad_secret_a_pause_the_worker_and_the_queue_are_named(stack):
    assert_fails_at("the API", "HOOKLEDGER_SECRET", examine(stack, NEVER_SENT, HOOKLEDGER_SECRET="hunter2"))
    stack.run("pause").ok()
    assert_fails_at("a pause", "hookledger resume", examine(stack, NEVER_SENT))
    stack.run("resume").ok()
    stack.worker = lambda event, context: None
    assert_fails_at("the worker", "no worker takes them", examine(stack, NEVER_SENT, 2))
    stack.is_polling = False
    assert_fails_at("the queue", "did not arrive", examine(stack, NEVER_SENT, 0.5))


def test_a_worker_that_dies_with_the_work_is_named(stack):
    stack.worker = functools.partial(worker.handle, stack.services["Worker"], None)  # it fails to send
    assert_fails_at("the worker", "recorded nothing", examine(stack, NEVER_SENT, 2))


def test_the_subscriber_is_removed_when_the_api_fails_or_the_operator_interrupts(stack, monkeypatch):
    api = stack.apps["Api"]
    stack.apps["Api"] = lambda request: HttpResponse(403) if request.path.endswith("/test") else api(request)
    assert_fails_at("the API", "403", examine(stack, NEVER_SENT))

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Client, "send_test_event", interrupt)
    assert examine(stack, NEVER_SENT)[0] == 130


def test_a_subscriber_that_cannot_be_removed_is_reported_with_the_command_that_removes_it(stack):
    api = stack.apps["Api"]
    stack.apps["Api"] = lambda request: HttpResponse(403) if request.method == "DELETE" else api(request)
    with listening(OK) as listener, stack.client() as client:
        ran = stack.run(f"doctor --webhook-url http://127.0.0.1:{listener.port}/")
        (left,) = client.subscribers()
    assert (ran.code, left.topics, "which answered 200" in ran.out) == (1, [], True)
    assert f"`hookledger subscribers delete {left.id}`" in ran.out
