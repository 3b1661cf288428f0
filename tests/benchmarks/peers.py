"""BullMQ, Celery, and the bare HTTP client, each doing the same work as hookledger."""

import asyncio
import contextlib
import json
import signal
import subprocess
import sys
import time

import httpx
import redis
from pyreqwest.compatibility.httpx import HttpxTransport

from hookledger.adapters.sender import HttpSender
from hookledger.model.addresses import Guard
from hookledger.model.signing import signed_headers
from tests.benchmarks import celery_peer
from tests.benchmarks.work import BODY, NODE, NODE_FOLDER, SECRET, Measure, Stream, cpu_of, until
from tests.kit.processes import ROOT, process
from tests.kit.sockets import free_port


@contextlib.contextmanager
def redis_server(scratch):
    port = free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", scratch]
    with process(*command, stdout=subprocess.PIPE) as running:
        while "Ready to accept" not in (line := running.stdout.readline()):
            assert line, "redis-server ended"
        yield port


class Peer:
    """Its worker is stopped while jobs are enqueued, so that only the working off is measured."""

    def __init__(self, receiver, redis_port, variant):
        self.receiver, self.port, self.variant = receiver, redis_port, variant
        self.redis = redis.Redis("127.0.0.1", redis_port)

    def measure(self, case, count):
        self.redis.flushall()
        count //= self.slower_by
        jobs = [
            {"url": self.receiver.url(case, n), "secret": SECRET, "id": f"msg_{n}"}
            for n in range(self.warm_up + count)
        ]
        with self.worker(case) as worker:
            self.enqueue(jobs[: self.warm_up])
            until(lambda: self.stored() == self.warm_up, 60)
            self.receiver.expect(self.warm_up)
            worker.send_signal(signal.SIGSTOP)
            self.enqueue(jobs[self.warm_up :])
            cpu, began = cpu_of(worker), time.monotonic()
            worker.send_signal(signal.SIGCONT)
            until(lambda: self.stored() == len(jobs), 300)
            measure = Measure(count, cpu_of(worker) - cpu, time.monotonic() - began)
        self.receiver.expect(count)
        return measure

    @contextlib.contextmanager
    def stream(self, case):
        """Its producer is a process too. That enqueues a job, which holds the body, for each line."""

        def send(number):
            url = self.receiver.url(case, number % Stream.SUBSCRIBERS)
            job = {"url": url, "secret": SECRET, "id": f"msg_{number}", "body": BODY.decode()}
            print(json.dumps(job), file=producer.stdin)
            producer.stdout.readline()
            until(lambda: self.stored() > number, 60, Stream.POLL_SECONDS)

        self.redis.flushall()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 1}
        with self.worker(case) as worker, process(*self.producer(), cwd=ROOT, **pipes) as producer:
            yield Stream(self.receiver, send, [producer], [worker])


class BullMQ(Peer):
    variants = ("node", "undici")
    warm_up, slower_by = 1500, 1  # V8 compiles as it goes

    def worker(self, case):
        files = self.receiver.ca, self.receiver.body
        reuse = "no" if case.many_hosts else "yes"
        return process(NODE, NODE_FOLDER / "bull.js", "work", str(self.port), *files, self.variant, reuse)

    def producer(self):
        return NODE, NODE_FOLDER / "bull.js", "produce", str(self.port)

    def enqueue(self, jobs):
        subprocess.run(
            [NODE, NODE_FOLDER / "bull.js", "enqueue", str(self.port)],
            input=json.dumps(jobs),
            text=True,
            check=True,
        )

    def stored(self):
        return self.redis.zcard("bull:hooks:completed")


class Celery(Peer):
    variants = ("threads", "gevent")
    warm_up, slower_by = 150, 4  # it gets a quarter of the deliveries, to keep the benchmark short

    def worker(self, case):
        env = {
            "BENCH_REDIS_PORT": str(self.port),
            "BENCH_CA": str(self.receiver.ca),
            "BENCH_BODY": str(self.receiver.body),
        }
        quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat", "--loglevel", "ERROR"]
        pool = ["--pool", self.variant, "--concurrency", "64"]
        command = [
            sys.executable,
            "-m",
            "celery",
            "--quiet",
            "-A",
            celery_peer.__name__,
            "worker",
            *pool,
            *quiet,
        ]
        return process(*command, env=env | {"C_FORCE_ROOT": "1"}, cwd=ROOT, stderr=subprocess.DEVNULL)

    def producer(self):
        return sys.executable, "-m", celery_peer.__name__, str(self.port)

    def enqueue(self, jobs):
        for _ in celery_peer.enqueuing(self.port, jobs):
            pass

    def stored(self):
        return self.redis.info("keyspace").get("db1", {}).get("keys", 0)


class Bare:
    """The floor: sign and post, 256 at a time, storing nothing. Also under httpx, to price that layer."""

    def __init__(self, receiver, *, through_httpx=False):
        self.receiver, self.through_httpx = receiver, through_httpx

    def measure(self, case, count):
        urls = [self.receiver.url(case, number) for number in range(count)]
        cpu, began = time.process_time(), time.monotonic()
        for start in range(0, count, 500):
            asyncio.run(self._send(urls[start : start + 500]))
        measure = Measure(count, time.process_time() - cpu, time.monotonic() - began)
        self.receiver.expect(count)
        return measure

    async def _send(self, urls):
        builder = HttpSender(Guard(), 15_000, root_certificate=self.receiver.ca.read_bytes()).client_builder()
        for host in {url.split("/")[2].partition(":")[0] for url in urls}:
            builder = builder.resolve(host, "127.0.0.1", 0)
        left = iter(urls)

        async def loop():
            for url in left:
                headers = signed_headers([SECRET], "msg_1", int(time.time() * 1000), BODY)
                if self.through_httpx:
                    await wrapped.post(url, content=BODY, headers=headers)
                else:
                    await client.post(url).headers(headers).body_bytes(BODY).build().send()

        async with builder.build() as client:
            wrapped = httpx.AsyncClient(transport=HttpxTransport(client), trust_env=False, timeout=None)
            await asyncio.gather(*(loop() for _ in range(256)))
