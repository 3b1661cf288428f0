"""Receivers on real loopback sockets that can misbehave in any way."""

import contextlib
import re
import socket
import socketserver
import ssl
import struct
import threading
import time
from dataclasses import dataclass, field

OK = b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n"


def reply(status, body=b"", **headers):
    headers = {"content-length": len(body)} | {
        name.replace("_", "-"): value for name, value in headers.items()
    }
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 {status} X\r\n{head}\r\n".encode("latin-1") + body


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def stall(connection):
    connection.recv(1)  # until the sender hangs up


def forever(piece, pause=0.0):
    def write(connection):
        for _ in range(100_000):
            connection.sendall(piece)
            time.sleep(pause)

    return write


@dataclass
class Listener:
    port: int = 0
    connections: int = 0
    requests: list = field(default_factory=list)


@contextlib.contextmanager
def listening(*script, certificate=None, adjust_tls=lambda context: None):
    """Reads one request from each connection, then does each step: writes bytes, or calls a function."""
    listener = Listener()

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            listener.connections += 1
            connection, data = self.request, b""
            with contextlib.suppress(OSError):
                if certificate:
                    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
                    certificate.configure_cert(context)
                    adjust_tls(context)
                    connection = context.wrap_socket(connection, server_side=True)
                with connection:
                    while not _whole(data) and (piece := connection.recv(65536)):
                        data += piece
                    if _whole(data):
                        listener.requests.append(data)
                        for step in script:
                            step(connection) if callable(step) else connection.sendall(step)

    class Server(socketserver.ThreadingTCPServer):
        daemon_threads = True
        request_queue_size = 1024

    with Server(("127.0.0.1", 0), Handler) as server:
        listener.port = server.server_address[1]
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield listener
        finally:
            server.shutdown()


@contextlib.contextmanager
def dropping(address, port):
    """A port that never answers a new connection: its queue is full, and nothing is accepted."""
    with contextlib.ExitStack() as sockets:
        server = sockets.enter_context(socket.create_server((address, port), backlog=0))
        for _ in range(4):
            filler = sockets.enter_context(socket.socket())
            filler.setblocking(False)
            filler.connect_ex(server.getsockname())
        yield


def wait(seconds):
    return lambda connection: time.sleep(seconds)


def _whole(data):
    head, found, body = data.partition(b"\r\n\r\n")
    length = re.search(rb"(?i)content-length: (\d+)", head)
    return found and len(body) >= (int(length[1]) if length else 0)


def eventually(check, seconds=60):
    """Waits for another thread or process. The limit is there to end a hang, and measures nothing."""
    give_up = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < give_up, "never happened"
        time.sleep(0.02)
    return result


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
