"""The work, the same for every sender: a signed 1 KB POST to each subscriber, on loopback."""

import contextlib
import itertools
import json
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil
import trustme

from hookledger.model.identity import webhook_body
from tests.kit.processes import ROOT, process

NODE_FOLDER = ROOT / ".tools/bench-node"
NODE = NODE_FOLDER / "node_modules/.bin/node"
SECRET = "whsec_" + "A" * 32
DATA = {"padding": "x" * 880}
BODY = webhook_body(
    "shipment.updated",
    1_900_000_000_123,
    json.dumps(DATA).encode(),
    topic="topic-00",
    key="SHP-20481",
    version=7,
)


@dataclass(frozen=True)
class Case:
    name: str
    scheme: str
    many_hosts: bool
    mode: str = "ok"


HTTPS = Case("HTTPS, many hosts", "https", many_hosts=True)
HTTP = Case("HTTP, many hosts", "http", many_hosts=True)
ONE_HOST = Case("HTTP, one host", "http", many_hosts=False)
SLOW = Case("HTTPS, many hosts, 100 ms reply", "https", many_hosts=True, mode="slow")
ONE_HTTPS_HOST = Case("HTTPS, one host", "https", many_hosts=False)
CASES = [HTTPS, HTTP, ONE_HOST, SLOW]


@dataclass(frozen=True)
class Measure:
    deliveries: int
    cpu_seconds: float
    wall_seconds: float

    @property
    def cpu_ms(self):
        """For each delivery."""
        return 1000 * self.cpu_seconds / self.deliveries

    @property
    def rate(self):
        return self.deliveries / self.wall_seconds


@dataclass
class Receiver:
    ports: dict
    ca: Path
    body: Path
    http: httpx.Client

    def url(self, case, number, mode=None):
        host = f"h{number}.bench.test" if case.many_hosts else "one.bench.test"
        return f"{case.scheme}://{host}:{self.ports[case.scheme]}/{mode or case.mode}/{number}"

    def seen(self, method="GET"):
        return self.http.request(method, f"http://127.0.0.1:{self.ports['http']}/").json()

    def expect(self, count):
        """A measurement counts only if every webhook arrived once, rightly signed. Starts a new count."""
        seen = self.seen("DELETE")
        if (seen["answered"], seen["bad"]) != (count, 0):
            raise RuntimeError(f"expected {count} good webhooks, and the receiver says {seen}")
        return seen


class Stream:
    """Single events, each handed over when the one before has its outcome stored. `send` waits for that."""

    SUBSCRIBERS, POLL_SECONDS = 200, 0.002

    def __init__(self, receiver, send, producers, workers):
        self._receiver, self._send, self._sides = receiver, send, (producers, workers)
        self._numbers = itertools.count()

    def measure(self, count):
        """The CPU ms for each event, of the whole process: in accepting it, and in sending it."""
        before = [sum(map(cpu_of, side)) for side in self._sides]
        for _ in range(count):
            self._send(next(self._numbers))
        after = [sum(map(cpu_of, side)) for side in self._sides]
        self._receiver.expect(count)
        return [1000 * (end - start) / count for start, end in zip(before, after, strict=True)]


def cpu_of(running):
    return sum(psutil.Process(running.pid).cpu_times()[:2])


@contextlib.contextmanager
def receiving(scratch):
    authority = trustme.CA(key_type=trustme.KeyType.ECDSA)
    authority.cert_pem.write_to_path(scratch / "ca.pem")
    authority.issue_cert("*.bench.test").private_key_and_cert_chain_pem.write_to_path(scratch / "server.pem")
    (scratch / "body.json").write_bytes(BODY)
    command = [NODE, NODE_FOLDER / "receiver.js", scratch / "server.pem", SECRET]
    with (
        process(*command, stdout=subprocess.PIPE) as running,
        httpx.Client(trust_env=False, timeout=60) as http,
    ):
        ports = dict(zip(["http", "https"], running.stdout.readline().split(), strict=True))
        yield Receiver(ports, scratch / "ca.pem", scratch / "body.json", http)


def peak_mb_of(running):
    """0 for a process that has ended."""
    found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{running.pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def until(done, seconds=1800, pause=0.02):
    give_up = time.monotonic() + seconds
    while not done():
        if time.monotonic() > give_up:
            raise TimeoutError("the work never finished")
        time.sleep(pause)
