"""The real sender against servers that are a little odd, as many are. All of them are on loopback."""

import contextlib
import gzip
import ssl
import time
import zlib
from datetime import UTC, datetime
from ipaddress import ip_network

import certifi
import pytest
import trustme

from hookledger.adapters.sender import HttpSender
from hookledger.local.server import HttpResponse, serving
from hookledger.model.addresses import Guard
from hookledger.model.attempt import Request
from hookledger.model.retry import retry_after_ms
from hookledger.model.times import DAY, SECOND
from tests.kit.processes import dev
from tests.kit.sending import CA, OWN, send, url
from tests.kit.sockets import OK, dropping, free_port, listening, reply, stall, wait
from tests.kit.world import START, names

ODD_HEADS = {
    "a folded header": b"HTTP/1.1 200 OK\r\ncontent-security-policy: a;\r\n  b;\r\n\tc\r\n",
    "a space before the colon": b"HTTP/1.1 200 OK\r\nX-Frame-Options : DENY\r\n",
    "a space in a name": b"HTTP/1.1 200 OK\r\nX Powered By: PHP\r\n",
    "a line that is no header": b"HTTP/1.1 200 OK\r\nHTTP/1.1 200 OK\r\n",
    "no name": b"HTTP/1.1 200 OK\r\n: x\r\n",
    "a control character": b"HTTP/1.1 200 OK\r\nset-cookie: a=\x01\r\n",
    "Latin-1": b"HTTP/1.1 200 Gepr\xfcft\r\nx: \xe9\r\n",
    "bare line feeds": b"HTTP/1.1 200 OK\nx: y\n",
    "no reason": b"HTTP/1.1 200\r\n",
    "the length twice": b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n",
}


@pytest.mark.parametrize("head", ODD_HEADS.values(), ids=ODD_HEADS)
def test_a_200_with_an_odd_header_is_accepted_once(head):
    with listening(head + b"content-length: 2\r\n\r\nok") as listener:
        answer = send(url(listener))
    assert (answer.status, answer.excerpt, len(listener.requests)) == (200, "ok", 1)


UNREADABLE = {
    "at most 100": b"HTTP/1.1 200 OK\r\n" + b"set-cookie: a=1\r\n" * 150,
    "send it once": b"HTTP/1.1 200 OK\r\ncontent-length: 1\r\ncontent-length: 2\r\n",
    "answer as HTTP/1.1": b"HTTP/1.0 200 OK\r\ntransfer-encoding: chunked\r\n",
    "first line": b"HTTP/1.1  200 OK\r\n",
}


@pytest.mark.parametrize("advice", UNREADABLE)
def test_a_reply_that_cannot_be_read_says_what_to_change(advice):
    with listening(UNREADABLE[advice] + b"\r\n") as listener:
        answer = send(url(listener))
    assert (answer.failure, advice in answer.error) == ("broken_reply", True), answer.error


TEXT = "ungültig"
TEXTS = {
    "Latin-1": [reply(400, TEXT.encode("latin-1"), content_type="text/plain; charset=ISO-8859-1")],
    "UTF-16": [reply(400, TEXT.encode("utf-16"), content_type='text/xml; Charset="utf-16"')],
    "an unknown charset": [reply(400, TEXT.encode(), content_type="text/plain; charset=utf8mb4")],
    "gzip unasked": [reply(400, gzip.compress(TEXT.encode()), content_encoding="gzip")],
    "deflate unasked": [reply(400, zlib.compress(TEXT.encode()), content_encoding="deflate")],
    "after a template's blank lines": [reply(400, b"\r\n    " * 50 + TEXT.encode())],
    "shorter than it says": [reply(400, TEXT.encode(), content_length=99)],
    "with no end": [b"HTTP/1.1 400 X\r\n\r\n" + TEXT.encode(), stall],
}


@pytest.mark.parametrize("script", TEXTS.values(), ids=TEXTS)
def test_a_replys_text_is_kept_as_it_was_meant(script):
    with listening(*script) as listener:
        assert send(url(listener)).excerpt == TEXT


@pytest.mark.parametrize(
    ("text", "excerpt"),
    [
        ("x" * 160 + "\r\n", "x" * 160),
        ("x" * 161, "x" * 157 + "…"),
        ("é" * 80, "é" * 80),
        ("é" * 81, "é" * 78 + "…"),
        ("x" + " " * 200 + "y", "x…"),
        ("x" * 10_000, "x" * 157 + "…"),
    ],
    ids=["just fits", "one over", "wide and fits", "wide and over", "cut in a gap", "over what is read"],
)
def test_an_excerpt_ends_in_an_ellipsis_only_if_it_was_cut(text, excerpt):
    with listening(reply(400, text.encode())) as listener:
        assert send(url(listener)).excerpt == excerpt


WAITS = {
    "120": 120_000,
    "1.5": 1500,
    "120.0": 120_000,
    "120s": 120_000,
    "120 seconds": 120_000,
    "120, 120": 120_000,
    "\r\n 120": 120_000,
    "Sun, 17 Mar 2030 17:49:00 GMT": 120_000,
    "17 Mar 2030 17:49:00 +0000": 120_000,
    "Sun Mar 17 17:49:00 2030": 120_000,
    "2030-03-17T17:49:00.000Z": 120_000,
    "2030-03-17 17:49:00 UTC": 120_000,
    str(START // SECOND + 120): 120_000,
    str(START + 120_000): 120_000,
    "9" * 400: DAY,
    "-5": 0,
    "soon": 0,
}


@pytest.mark.parametrize("header", WAITS, ids=lambda header: header[:30].strip())
def test_a_wait_is_read_as_servers_write_it(header):
    with listening(reply(429, retry_after=header)) as listener:
        assert retry_after_ms(send(url(listener)).retry_after, START) == WAITS[header]


@pytest.mark.parametrize("guarantee", ["at_least_once", "at_most_once"])
@pytest.mark.parametrize(
    "closing", [[], [wait(0.05)], [wait(0.05), reply(408)]], ids=["at once", "soon", "408"]
)
def test_all_arrive_at_the_first_attempt_when_a_server_closes_unannounced(guarantee, closing):
    with listening(OK, *closing) as listener, dev() as stack:
        client, base = stack.client, f"http://127.0.0.1:{listener.port}"
        client.put_subscribers({"id": name, "url": f"{base}/{name}", "topics": ["t"]} for name in names(200))
        run = client.wait(
            client.publish("t", "k", 1, "x", {}, guarantee=guarantee).id, timeout=60, interval=0.1
        )
        outcomes = {(delivery.state, delivery.attempts) for delivery in client.deliveries(run.id)}
    assert outcomes == {("accepted", 1)}
    assert sorted(request.split()[1].decode()[1:] for request in listener.requests) == names(200)


@pytest.mark.parametrize(
    ("first_reply", "seconds", "stale"),
    [
        (HttpResponse(200), 0, True),
        (HttpResponse(200), 2.1, False),
        (HttpResponse(200, headers={"connection": "close"}), 0, False),
        (None, 0, False),
    ],
    ids=["soon after a kept connection", "much later", "after an announced close", "with no reply ever"],
)
def test_a_hang_up_is_an_attempt_unless_a_stale_connection_explains_it(first_reply, seconds, stale):
    def app(request):
        if request.path == "/first" and first_reply:
            return first_reply
        time.sleep(seconds if request.path == "/second" else 0)
        raise ConnectionResetError

    with serving(app) as base:
        _, second, third = send(*(f"{base}/{path}" for path in ("first", "second", "third")))
    assert (second.failure, second.stale_connection, third.stale_connection) == ("broken_reply", stale, False)


@pytest.mark.parametrize("dead", [1, 4])
def test_an_address_that_drops_connections_leaves_the_next_one_time_to_answer(dead):
    addresses = [f"127.0.0.{2 + number}" for number in range(dead)]
    with listening(wait(1), OK) as listener, contextlib.ExitStack() as holes:
        for address in addresses:
            holes.enter_context(dropping(address, listener.port))
        answer = send(url(listener), resolver=lambda _: [*addresses, "127.0.0.1"], timeout_ms=5000)
    assert (answer.status, len(listener.requests)) == (200, 1)


@pytest.mark.parametrize("order", [(1, 2), (1, 3), (3, 1), (3, 2, 1)], ids=str)
def test_an_address_with_a_slow_handshake_is_found_and_waited_for(order):
    """It is 127.0.0.1. The second refuses, and the third drops connections."""
    slow = {"certificate": CA.issue_cert("hooks.test"), "adjust_tls": lambda context: time.sleep(0.8)}
    with listening(OK, **slow) as listener, dropping("127.0.0.3", listener.port):
        target = url(listener, scheme="https")
        answer = send(target, resolver=lambda _: [f"127.0.0.{n}" for n in order], timeout_ms=5000)
    assert (answer.status, len(listener.requests)) == (200, 1)


def test_a_connection_that_never_opens_after_a_slow_lookup_is_known_to_have_sent_nothing():
    port = free_port()
    with dropping("127.0.0.1", port):
        answer = send(
            f"http://hooks.test:{port}/", resolver=lambda _: time.sleep(0.6) or ["127.0.0.1"], timeout_ms=2000
        )
    assert (answer.failure, answer.sent) == ("connect", False)


def test_the_error_that_is_kept_is_the_first_addresses():
    """Without IPv6, ::1 fails with an error of its own. 127.0.0.2 does so on any machine."""
    guard, port = Guard((*OWN.allowed_networks, ip_network("::1/128")), allow_public=False), free_port()
    with dropping("127.0.0.2", port):
        for second in ("::1", "127.0.0.2"):
            answer = send(
                f"http://hooks.test:{port}/",
                guard=guard,
                resolver=lambda _, second=second: ["127.0.0.1", second],
                timeout_ms=1000,
            )
            assert (answer.failure, "refused" in answer.error) == ("connect", True), answer.error


def test_a_root_that_only_certifi_has_is_trusted(tmp_path, monkeypatch):
    authority, bundle = trustme.CA(), tmp_path / "cacert.pem"
    bundle.write_bytes(certifi.contents().encode() + authority.cert_pem.bytes() + CA.cert_pem.bytes())
    monkeypatch.setattr(certifi, "where", lambda: str(bundle))
    with (
        listening(OK, certificate=authority.issue_cert("hooks.test")) as listener,
        HttpSender(OWN, 10_000, lambda _: ["127.0.0.1"]).session() as session,
    ):
        session.start([Request(0, url(listener, scheme="https"), {}, b"{}")])
        assert session.collect(1, 60_000)[0].status == 200


def tls_1_2_with(ciphers):
    def adjust(context):
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.set_ciphers(ciphers)

    return {"certificate": CA.issue_cert("hooks.test", key_type=trustme.KeyType.RSA), "adjust_tls": adjust}


def without_its_intermediate():
    certificate = CA.create_child_ca().issue_cert("hooks.test")
    leaf = certificate.cert_chain_pems[0].bytes()
    return {"certificate": trustme.LeafCert(certificate.private_key_pem.bytes(), leaf, [])}


def demanding_a_certificate(context):
    CA.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED


def issued(name="hooks.test", **validity):
    return {"certificate": CA.issue_cert(name, **validity)}


TLS_FAULTS = {
    "only CBC": (lambda: tls_1_2_with("ECDHE-RSA-AES128-SHA256"), "ECDHE and AES-GCM"),
    "only RSA key exchange": (lambda: tls_1_2_with("AES128-GCM-SHA256"), "ECDHE and AES-GCM"),
    "no intermediate": (without_its_intermediate, "intermediate certificates"),
    "expired": (lambda: issued(not_after=datetime(2020, 1, 1, tzinfo=UTC)), "renew it"),
    "not valid yet": (lambda: issued(not_before=datetime(2037, 1, 1, tzinfo=UTC)), "valid now"),
    "another name": (lambda: issued("other.test"), "add this host"),
    "client certificates": (lambda: issued() | {"adjust_tls": demanding_a_certificate}, "client certificate"),
}


@pytest.mark.parametrize(("server", "advice"), TLS_FAULTS.values(), ids=TLS_FAULTS)
def test_a_tls_failure_says_what_the_receiver_must_change(server, advice):
    with listening(OK, **server()) as listener:
        answer = send(url(listener, scheme="https"))
    assert (answer.failure, answer.sent, advice in answer.error) == ("tls", False, True), answer.error
    assert listener.requests == []
