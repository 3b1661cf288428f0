"""A customer's private authority, and a receiver on loopback that demands a certificate from it."""

import contextlib
import http.server
import ssl
import threading
from dataclasses import dataclass, field

import trustme
from cryptography.hazmat.primitives import serialization


def identity(authority, name="sender", **options):
    """The `certificate` and `private_key` of a subscriber's `tls`. The options are trustme's."""
    issued = authority.issue_cert(f"{name}.test", common_name=name, **options)
    chain = b"".join(one.bytes() for one in issued.cert_chain_pems)
    return {"certificate": chain.decode(), "private_key": issued.private_key_pem.bytes().decode()}


def root(authority):
    """The `ca` of a subscriber's `tls`."""
    return {"ca": authority.cert_pem.bytes().decode()}


def key_pem(key, form=serialization.PrivateFormat.PKCS8, password=None):
    lock = serialization.BestAvailableEncryption(password) if password else serialization.NoEncryption()
    return key.private_bytes(serialization.Encoding.PEM, form, lock).decode()


def server_context(authority, *, demands: trustme.CA | None = None, version=None):
    """For 127.0.0.1, `localhost` and any name under `hooks.test`. `version` is "1.2" or "1.3"."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", "localhost", "hooks.test", "*.hooks.test").configure_cert(context)
    if demands:
        context.verify_mode = ssl.CERT_REQUIRED
        demands.configure_trust(context)
    if version:
        context.minimum_version = context.maximum_version = ssl.TLSVersion[f"TLSv{version.replace('.', '_')}"]
    return context


@dataclass(frozen=True)
class Received:
    path: str
    headers: dict  # with names in lower case
    body: bytes
    client: str | None  # the common name in its certificate
    connection: int  # the port that it came from


@dataclass
class Served:
    scheme: str
    port: int = 0
    requests: list = field(default_factory=list)

    def url(self, path="/in", host="127.0.0.1"):
        return f"{self.scheme}://{host}:{self.port}{path}"


@contextlib.contextmanager
def serving(answer=lambda request: (200, {}, b""), context=None):
    """`answer` gives a status, headers and a body. With no `context`, it is plain HTTP."""
    served = Served("https" if context else "http")

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_POST(self):
            peer = (context and self.connection.getpeercert()) or {}
            request = Received(
                self.path,
                {name.lower(): value for name, value in self.headers.items()},
                self.rfile.read(int(self.headers["content-length"])),
                dict(one[0] for one in peer.get("subject", ())).get("commonName"),
                self.client_address[1],
            )
            served.requests.append(request)
            status, headers, body = answer(request)
            self.send_response(status)
            for name, value in (headers | {"content-length": len(body)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    class Server(http.server.ThreadingHTTPServer):
        request_queue_size = 1024

        def finish_request(self, connection, address):
            with contextlib.suppress(OSError):
                if context:
                    connection = context.wrap_socket(connection, server_side=True)
                with connection:
                    super().finish_request(connection, address)

        def server_bind(self):
            self.socket.bind(self.server_address)  # the base class would also look its own name up

    with Server(("127.0.0.1", 0), Handler) as server:
        served.port = server.socket.getsockname()[1]
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield served
        finally:
            server.shutdown()
