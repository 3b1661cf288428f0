"""Tokens from oauthlib's server, through the real sender and the real ledger."""

import contextlib
import gzip
import json
import threading
from dataclasses import replace
from urllib.parse import parse_qs

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from hookledger.adapters.sender import HttpSender
from hookledger.adapters.tokens import Holder
from hookledger.model.attempt import Request
from hookledger.model.credentials import Token
from hookledger.model.times import DAY, HOUR, MINUTE, SECOND
from tests.credentials.steps import deliver, fault, go_live, last, put
from tests.kit.certificates import key_pem, serving
from tests.kit.oauth import CLIENT_SECRET, authorizing
from tests.kit.sending import OWN
from tests.kit.sockets import eventually, free_port, listening, stall
from tests.kit.tenants import in_table, key, tenant
from tests.kit.world import event, names


@pytest.fixture
def world(world, server):
    go_live(world).subscribe("a", url=server.url(), oauth2=server.oauth2())
    return world


def granting(server, **fields):
    """The server's own answer, with these fields changed. `...` takes one out."""

    def answer(request):
        given = json.loads(server.grant(request)[2]) | fields
        server.valid.add(given["access_token"])
        return 200, {}, json.dumps({name: one for name, one in given.items() if one is not ...}).encode()

    server.token_answer = answer


def publish(world, versions):
    batch = {"events": [event(key=f"K{number}") for number in versions]}
    world.api("POST", "/v1/events/batch", batch).ok()
    world.drain()


@pytest.mark.parametrize("method", ["basic", "post"])
def test_a_secret_is_sent_in_the_one_way_that_was_asked_for(world, server, method):
    put(
        world, oauth2=server.oauth2(method=method, scope="hooks:read hooks:write", audience="https://api/")
    ).ok()
    assert deliver(world)["state"] == "accepted"
    ((asked,), (hook,)) = server.asked, server.accepted
    form = parse_qs(asked.body.decode())
    assert (form["scope"], form["audience"]) == (["hooks:read hooks:write"], ["https://api/"])
    assert ("authorization" in asked.headers, "client_secret" in form) == (
        method == "basic",
        method == "post",
    )
    assert "webhook-signature" in hook.headers


def test_the_token_server_is_sent_nothing_of_the_webhook(world, server):
    put(world, headers={"x-key": "for the receiver"}).ok()
    deliver(world)
    assert not {"x-key", "webhook-id", "webhook-signature"} & set(server.asked[0].headers)
    assert server.accepted[0].headers["x-key"] == "for the receiver"


KEYS = {
    "RSA": lambda: rsa.generate_private_key(65537, 2048),
    "P-256": lambda: ec.generate_private_key(ec.SECP256R1()),
    "P-384": lambda: ec.generate_private_key(ec.SECP384R1()),
    "Ed25519": ed25519.Ed25519PrivateKey.generate,
}


@pytest.mark.parametrize("make", KEYS.values(), ids=KEYS)
def test_a_key_signs_a_new_jwt_for_each_token(world, server, make):
    private = make()
    server.public_keys["k1"] = private.public_key()
    put(world, oauth2=server.oauth2(private_key=key_pem(private), key_id="k1")).ok()
    assert deliver(world)["state"] == "accepted"
    server.valid.clear()
    assert (deliver(world)["state"], len(server.issued)) == ("accepted", 2)


def test_a_thousand_events_share_one_token_although_no_process_lasts(world, server):
    for start in range(0, 1000, 250):
        publish(world, range(start, start + 250))
        world.advance(MINUTE)
    assert (len(server.accepted), len(server.asked), server.refused) == (1000, 1, [])


@pytest.mark.parametrize("idle_ms", [0, DAY], ids=["at first", "when the token has expired"])
def test_workers_that_start_together_fetch_one_token(world, server, idle_ms):
    if idle_ms:
        deliver(world)
        world.advance(idle_ms)
    before = len(server.asked)
    for number in range(12):
        world.send(key=f"K{number}")
    server.token_answer = lambda asked: (world.step(), server.grant(asked))[
        1
    ]  # the next worker starts meanwhile
    world.advance(MINUTE)
    assert (len(server.accepted) - before, len(server.asked) - before) == (12, 1)


def test_sessions_that_overlap_in_one_process_fetch_one_token(world, server):
    sender, subscriber = HttpSender(OWN, 10_000), world.ledger.subscribers.get("a")
    request, all_started = Request(0, server.url(), {}, b"{}", subscriber=subscriber), threading.Event()
    server.token_answer = lambda asked: (all_started.wait(10), server.grant(asked))[1]
    with contextlib.ExitStack() as stack:
        sessions = [stack.enter_context(sender.session()) for _ in range(12)]
        for session in sessions:
            session.start([request])
        all_started.set()
        assert [one.collect(1, 60_000)[0].status for one in sessions] == [200] * 12
    assert len(server.asked) == 1


def test_a_session_that_ends_while_it_fetches_holds_up_no_later_one(world, server):
    sender, subscriber = HttpSender(OWN, 10_000), world.ledger.subscribers.get("a")
    request, has_ended = Request(0, server.url(), {}, b"{}", subscriber=subscriber), threading.Event()
    server.token_answer = lambda asked: (has_ended.wait(10), server.grant(asked))[1]
    with sender.session() as session:
        session.start([request])
        eventually(lambda: server.asked)
    has_ended.set()
    with sender.session() as session:
        session.start([request])
        assert session.collect(1, 60_000)[0].status == 200


def test_processes_do_not_all_renew_a_token_at_the_same_moment():
    holders, renewing = [Holder() for _ in range(200)], []
    for holder in holders:
        holder.take_if_newer(Token("t", renew_at=0, leeway_ms=30 * SECOND, serial=1))
        holder.get(15 * SECOND, lambda: renewing.append(True))
    assert 0 < len(renewing) < 200


def test_subscribers_of_one_client_id_never_share_a_token(world, server):
    world.receivers = HttpSender(OWN, 10_000)
    world.subscribe("b", url=server.url(), oauth2=server.oauth2(client_secret="a guess"))
    delivery = deliver(world, "b")
    assert (last(delivery)["reason"], len(server.accepted)) == ("oauth2", 1)


LIVES = [
    (3600, 59 * MINUTE),
    ("3600", 59 * MINUTE),
    (3600.0, 59 * MINUTE),
    (60, 45 * SECOND),
    (10**30, DAY - MINUTE),
    *((silly, 9 * MINUTE) for silly in (..., None, 0, -5, "soon", "nan", True, [1])),
]


@pytest.mark.parametrize(("expires_in", "used_for"), LIVES, ids=repr)
def test_a_token_is_renewed_shortly_before_it_expires(world, server, expires_in, used_for):
    granting(server, expires_in=expires_in)
    fetched = []
    for wait in (0, used_for - SECOND, SECOND + min(30 * SECOND, used_for // 6)):
        world.advance(wait)
        assert deliver(world)["state"] == "accepted"
        fetched.append(len(server.asked))
    assert (fetched, server.refused) == ([1, 1, 2], [])


def test_the_longest_token_is_sent_and_stored(world, server):
    granting(server, access_token="t" * 16_000)
    assert [deliver(world)["state"] for _ in range(2)] == ["accepted"] * 2
    assert len(server.asked) == 1


@pytest.mark.parametrize(
    ("headers", "encode"), [({}, b"\xef\xbb\xbf".__add__), ({"content-encoding": "gzip"}, gzip.compress)]
)
def test_an_answer_may_have_a_bom_or_be_compressed(world, server, headers, encode):
    server.token_answer = lambda request: (200, headers, encode(server.grant(request)[2]))
    assert deliver(world)["state"] == "accepted"


@pytest.mark.parametrize("guarantee", ["at_least_once", "at_most_once"])
def test_a_401_is_mended_within_the_attempt_each_time(world, server, guarantee):
    deliver(world)
    for _ in range(3):
        server.valid.clear()
        delivery = deliver(world, guarantee=guarantee)
        assert (delivery["state"], delivery["attempts"]) == ("accepted", 1)
    deliver(world)
    assert (len(server.asked), len(server.refused), len(server.accepted)) == (4, 3, 5)


def test_requests_that_meet_a_401_together_fetch_one_token(world, server):
    deliver(world)
    server.valid.clear()
    publish(world, range(100))
    assert (len(server.asked), len(server.accepted)) == (2, 101)


def test_a_receiver_that_refuses_every_token_costs_one_a_minute(world, server):
    server.hook_answer = lambda request: (401, {}, b"")
    assert last(deliver(world))["reason"] == "http_401"
    token = world.ledger.subscribers.get("a").token
    for _ in range(10):
        assert last(deliver(world))["reason"] == "http_401"
    publish(world, range(50))
    assert (len(server.asked), world.ledger.subscribers.get("a").token) == (2, token)
    server.hook_answer = None
    server.valid.clear()
    world.advance(HOUR)
    assert (len(server.asked), len(server.accepted)) == (3, 61)


def test_a_dropped_token_is_not_sent_again_while_the_token_server_is_down(world, server):
    deliver(world)
    server.valid.clear()
    server.token_answer = lambda request: (503, {}, b"")
    deliveries = [deliver(world, guarantee="at_most_once") for _ in range(2)]
    assert [(one["state"], last(one)["reason"]) for one in deliveries] == [("pending", "oauth2")] * 2
    assert len(server.refused) == 1


def token_of(value):
    return 200, {}, json.dumps({"access_token": value}).encode()


ANSWERS = {
    "down": ((503, {}, b"busy"), "the token server answered 503"),
    "gone": ((410, {}, b""), "answered 410"),
    "a page": ((200, {}, b"<html>Sign in"), "not JSON with an access_token"),
    "another name": ((200, {}, b'{"token": "SECRET"}'), "not JSON with an access_token"),
    "deep": ((200, {}, b'{"x":' + b"[" * 50_000), "not JSON with an access_token"),
    "a number": (token_of(5), "not JSON with an access_token"),
    "empty": (token_of(""), "cannot be sent in a header"),
    "two lines": (token_of("SECRET\r\nx-more: 1"), "cannot be sent in a header"),
    "not ASCII": (token_of("SECRETé"), "cannot be sent in a header"),
    "long": (token_of("SECRET" * 2667), "over 16,000 characters"),
    "huge": (token_of("SECRET" * 500_000), "over 64 KB"),
    "huge once unzipped": ((200, {"content-encoding": "gzip"}, gzip.compress(b" " * 10**7)), "over 64 KB"),
}


@pytest.mark.parametrize(("answer", "said"), ANSWERS.values(), ids=ANSWERS)
def test_without_a_token_nothing_is_sent_and_even_at_most_once_tries_again(world, server, answer, said):
    server.token_answer = lambda request: answer
    attempt = last(deliver(world, guarantee="at_most_once"))
    assert (attempt["reason"], attempt["status"], said in attempt["error"]) == ("oauth2", None, True), attempt
    assert (server.refused, in_table(world, {"SECRET"})) == ([], set())
    server.token_answer = None
    world.advance(MINUTE)
    assert len(server.accepted) == 1


@pytest.mark.parametrize(
    ("fields", "said", "quoted"),
    [
        ({"client_secret": "a guess"}, "401; check the client id", "invalid_client"),
        ({"scope": "all"}, "400; check the scope", "invalid_scope"),
    ],
)
def test_a_refusal_says_what_to_check(world, server, fields, said, quoted):
    put(world, oauth2=server.oauth2(**fields)).ok()
    attempt = last(deliver(world))
    assert (said in attempt["error"], quoted in attempt["excerpt"]) == (True, True), attempt


def test_a_redirect_is_not_followed(world, server):
    with serving() as elsewhere:
        server.token_answer = lambda request: (307, {"location": elsewhere.url()}, b"")
        assert "redirects are not followed" in last(deliver(world))["error"]
    assert elsewhere.requests == []


@pytest.mark.parametrize("start", [b"", b'HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{"acc'])
def test_a_token_server_that_stalls_is_named_as_the_cause(world, server, start):
    world.receivers.timeout_ms = 1000
    with listening(start, stall) as slow:
        put(world, oauth2=server.oauth2(token_url=f"http://127.0.0.1:{slow.port}/")).ok()
        attempt = last(deliver(world))
    assert (attempt["reason"], attempt["error"]) == ("oauth2", "the token server did not answer in time")


def test_a_token_server_that_is_down_is_an_outage_which_a_new_token_url_ends(world, server):
    put(world, oauth2=server.oauth2(token_url=f"http://127.0.0.1:{free_port()}/token")).ok()
    assert "the token server could not be reached" in last(deliver(world))["error"]
    publish(world, range(40))
    world.advance(30 * SECOND)
    assert world.ledger.subscribers.get("a").outage
    put(world, oauth2=server.oauth2()).ok()
    world.advance(10 * SECOND)
    assert len(server.accepted) == 41


def test_a_token_does_not_follow_its_subscriber_elsewhere(world, server):
    world.receivers = HttpSender(OWN, 10_000)
    deliver(world)
    with authorizing() as other:
        assert fault(put(world, url=other.url()))[0] == "oauth2"
        put(world, url=other.url(), oauth2=other.oauth2()).ok()
        assert in_table(world, set(server.issued)) == set()
        assert (deliver(world)["state"], other.refused) == ("accepted", [])


def test_a_token_that_arrives_after_the_change_is_not_stored(world, server):
    moved = threading.Event()

    def move_and_receive(request):
        put(world, url=server.url("/other"), oauth2=server.oauth2(scope="hooks:read")).ok()
        moved.set()
        return server.receive(request)

    server.hook_answer = move_and_receive
    deliver(world)
    assert (moved.is_set(), in_table(world, set(server.issued))) == (True, set())


def test_giving_the_same_again_changes_nothing(world, server):
    deliver(world)
    before = world.ledger.subscribers.get("a")
    put(world, oauth2=server.oauth2(client_secret=f"\ufeff {CLIENT_SECRET}\r\n", scope="")).ok()
    assert world.ledger.subscribers.get("a") == before


def test_a_wide_run_stores_the_token_of_each(world, server):
    world.subscribe(*names(30), url=server.url(), oauth2=server.oauth2())
    deliver(world)
    deliver(world)
    assert (len(server.asked), len(server.accepted)) == (31, 62)


def test_a_shadow_run_asks_for_nothing(world, server):
    assert deliver(world, shadow=True)["reason"] == "shadow"
    assert server.served.requests == []


@pytest.mark.parametrize("token_url", ["http://127.0.0.1:9/t", "https://127.0.0.1:9/t", "https://0x7f.1:9/t"])
@pytest.mark.parametrize("by_tenant", [False, True])
def test_a_tenants_token_url_cannot_be_a_private_address(world, server, token_url, by_tenant):
    world.services = replace(world.services, guard=OWN)
    tenant(world, "acme")
    world.subscribe("b", tenant="acme")
    bearer = {"bearer": key(world, tenant="acme")} if by_tenant else {}
    answer = world.api("PUT", "/v1/subscribers/b", {"oauth2": server.oauth2(token_url=token_url)}, **bearer)
    assert (fault(answer)[0], "HOOKLEDGER" in answer.text) == ("oauth2.token_url", False)


def test_nor_is_a_name_that_resolves_to_one_connected_to(world, server):
    tenant(world, "acme")
    with listening() as private:
        oauth2 = server.oauth2(token_url=f"https://login.test:{private.port}/token")
        world.subscribe("b", tenant="acme", oauth2=oauth2)
        world.receivers.guard = OWN
        attempt = last(deliver(world, "b", tenant="acme"))
    assert (attempt["reason"], private.connections) == ("oauth2", 0)
    assert attempt["error"] == "the token URL is not allowed: must be a public address, reached with https"
