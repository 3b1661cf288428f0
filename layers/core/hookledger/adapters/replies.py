"""One POST, and what its reply or its failure means."""

import asyncio
import contextlib
import re
import zlib
from datetime import timedelta

from msgspec.structs import replace
from pyreqwest.client import Client
from pyreqwest.exceptions import DetailedPyreqwestError, PyreqwestError
from pyreqwest.http import Url
from pyreqwest.response import Response

from hookledger.model.attempt import Failure, Reply, Request

EXCERPT_BYTES = 160  # keeps a record under 1 KB, which is one write unit
READ_BYTES = 4096  # a shorter body is read to its end, so that the connection can be used again
BODY_SECONDS = 1  # the status is the outcome, so its record does not wait long for an excerpt

_CHARSET = re.compile(r"charset=\W?([\w-]+)", re.IGNORECASE)
_NO_REPLY = re.compile(r"connection closed|connection reset|broken pipe|close_notify|canceled", re.IGNORECASE)
_CIPHERS = "offer TLS 1.3, or 1.2 with ECDHE and AES-GCM or ChaCha20, on X25519 or P-256"
_CLIENT_REFUSED = r"alert: (\w*Certificate\w*|UnknownCA|AccessDenied|DecryptError)"
# A pattern for rustls's own words, and what the receiver must change. The first that is found counts.
_TLS_ADVICE = {
    "alert: CertificateRequired": "the server demands a client certificate; give this endpoint one",
    "alert: CertificateExpired": "the server says that the client certificate has expired; replace it",
    _CLIENT_REFUSED: (
        "the server refused the client certificate; give one that is valid, is for client authentication"
        " and comes from an authority that it trusts"
    ),
    "CaUsedAsEndEntity": (
        "the certificate is marked as an authority's; serve one from a public authority, or one with"
        " CA:FALSE that is, or comes from, this endpoint's private CA"
    ),
    "UnknownIssuer|BadSignature": (
        "the certificate leads to no trusted root; serve one from a public authority or from this"
        " endpoint's private CA, with its intermediate certificates"
    ),
    "(?i)expired": "the certificate has expired; renew it",
    "(?i)not ?valid ?yet": "the certificate is not valid yet; serve the one that is valid now",
    "(?i)not ?valid ?for ?name": "the certificate is for another name; add this host to its names",
    "UnrecognisedName": "the server does not know this host name; give it a certificate for that name",
    "corrupt message": "this port does not speak TLS; serve HTTPS on it, or change the URL",
    "HandshakeFailure|InsufficientSecurity|ProtocolVersion|peer is incompatible": (
        f"the server demands a client certificate that it was not given, or has no cipher or version in"
        f" common; give this endpoint a certificate, or {_CIPHERS}"
    ),
    "(?i)handshake eof|connection reset": f"the server hung up during the TLS handshake; {_CIPHERS}",
}
_REPLY_ADVICE = {
    "head is too large": "the reply has too many headers; send at most 100",
    "content-length": "the reply's Content-Length is not one number; send it once",
    "transfer-encoding": "the reply is HTTP/1.0 but has Transfer-Encoding; answer as HTTP/1.1",
    "status-code|HTTP version": "the reply's first line is malformed; write it as HTTP/1.1 200 OK",
}


class Outcome(Reply, frozen=True):
    """How one POST ended. The session fills in the ticket and duration of an attempt's last one."""

    ticket: int = 0
    duration_ms: int = 0
    connect_timed_out: bool = False
    hung_up: bool = False  # the connection was closed with no reply
    keeps_connection: bool = False
    answer: bytes = b""  # if the request wanted it. It is cut a little past the limit.


def unsent(failure: Failure, error: str) -> Outcome:
    return Outcome(failure=failure, error=error, sent=False)


async def post(client: Client, url: Url, request: Request, seconds: float) -> Outcome:
    built = client.post(url).headers(request.headers).body_bytes(request.body or b"")
    built = built.timeout(timedelta(seconds=seconds))
    outcome = None
    try:
        # With any read-ahead, a 2xx whose body stalls would be reported as a timeout.
        async with built.streamed_read_buffer_limit(0).build_streamed() as response:
            if request.answer_bytes and 200 <= response.status < 300:
                return Outcome(status=response.status, answer=await _answer(response, request.answer_bytes))
            outcome = Outcome(
                status=response.status,
                retry_after=_header(response, "retry-after") if response.status >= 300 else "",
                keeps_connection=_keeps_connection(response),
            )
            if response.status != 204 and _header(response, "content-length") != "0":
                excerpt = _excerpt(_text(response, await _start_of_body(response)))
                outcome = replace(outcome, excerpt=excerpt or None)
    except (PyreqwestError, TimeoutError, ValueError) as error:
        return outcome or _failure(error, has_certificate=bool(request.tls and request.tls.certificate))
    return outcome


def _header(response: Response, name: str) -> str:
    try:
        return response.get_header(name) or ""
    except ValueError:  # not ASCII
        return ""


def _keeps_connection(response: Response) -> bool:
    said = _header(response, "connection").lower()
    return "close" not in said if response.version == "HTTP/1.1" else "keep-alive" in said


async def _start_of_body(response: Response) -> bytes:
    """What has come is kept, however the rest goes wrong."""
    start, reader = b"", response.body_reader
    with contextlib.suppress(PyreqwestError, TimeoutError):
        async with asyncio.timeout(BODY_SECONDS):
            while len(start) < READ_BYTES and (piece := await reader.read_chunk()) is not None:
                start += bytes(piece)[:READ_BYTES]
    return start


async def _answer(response: Response, most: int) -> bytes:
    body, reader = bytearray(), response.body_reader
    while len(body) <= most and (piece := await reader.read_chunk()) is not None:
        body += bytes(piece)
    return _unzipped(response, bytes(body), most + 1)


def _unzipped(response: Response, body: bytes, most: int) -> bytes:
    if _header(response, "content-encoding"):  # we never ask for one, but some servers always compress
        with contextlib.suppress(zlib.error):
            return zlib.decompressobj(wbits=47).decompress(body, most)  # gzip or zlib
    return body


def _text(response: Response, body: bytes) -> str:
    body = _unzipped(response, body, READ_BYTES)
    charset = _CHARSET.search(_header(response, "content-type"))
    try:
        return body.decode(charset[1] if charset else "utf-8", "replace")
    except (LookupError, ValueError):
        return body.decode(errors="replace")


def _excerpt(text: str) -> str:
    """It ends in an ellipsis if it was cut."""
    text = text.strip()[: EXCERPT_BYTES + 1]
    if not text.isprintable():
        text = "".join(c if c.isprintable() else " " for c in text)
    if len(text.encode()) <= EXCERPT_BYTES:
        return text.strip()
    return text.encode()[: EXCERPT_BYTES - len("…".encode())].decode(errors="ignore").strip() + "…"


def _causes(error: Exception) -> list[str]:
    found = error.details["causes"] if isinstance(error, DetailedPyreqwestError) else None
    # The first cause quotes the URL, whose query may be a secret.
    return [cause["message"] for cause in (found or ())[1:]]


def failed_while_connecting(error: Exception) -> bool:
    """The exception's class does not tell: a reset after the whole request was sent is a ConnectError too."""
    return "client error (Connect)" in _causes(error)


def _failure(error: Exception, *, has_certificate: bool) -> Outcome:
    causes, connecting = _causes(error), failed_while_connecting(error)
    detail = causes[-1] if causes else type(error).__name__
    if isinstance(error, TimeoutError):
        if connecting:
            return replace(unsent("connect", "no connection in time"), connect_timed_out=True)
        return Outcome(failure="timeout", error="no reply within the attempt timeout")
    if "tcp connect error" in causes or "tcp open error" in causes:
        return unsent("connect", _excerpt(detail))
    # Under TLS 1.3 a server judges our certificate after our side of the handshake is done. We have written
    # the request by then, but the server has not read it.
    if connecting or re.search(_CLIENT_REFUSED, detail):
        return unsent("tls", _advice(_TLS_ADVICE, detail))
    hung_up = _NO_REPLY.search(detail) is not None
    if hung_up and has_certificate:  # the alert that would say so is lost if we are still writing
        detail = "the server hung up with no reply, as it may if it refuses the client certificate"
    return Outcome(failure="broken_reply", error=_advice(_REPLY_ADVICE, detail), hung_up=hung_up)


def _advice(advice: dict[str, str], detail: str) -> str:
    return next((text for pattern, text in advice.items() if re.search(pattern, detail)), _excerpt(detail))
