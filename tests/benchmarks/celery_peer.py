"""The Celery peer: one task for each subscriber, with its outcome kept in Redis.

In its favour: the body is in memory, the task holds the secret, urllib3 is used bare with one TLS
context, and no address is vetted.
"""

import functools
import json
import os
import socket
import ssl
import sys
import time
from pathlib import Path

import urllib3
from celery import Celery

from hookledger.model.signing import signed_headers


def application(redis_port):
    redis = f"redis://127.0.0.1:{redis_port}"
    made = Celery(broker=f"{redis}/0", backend=f"{redis}/1", set_as_current=False)
    made.conf.update(
        task_acks_late=True,
        broker_transport_options={"max_connections": 1000},
        redis_max_connections=1000,
        worker_prefetch_multiplier=0,
        task_protocol=1,
        worker_enable_remote_control=False,
    )
    return made


def enqueuing(redis_port, jobs):
    app = application(redis_port)
    app.conf.result_backend = "disabled"  # here only, or this process would listen for every result
    with app, app.producer_or_acquire() as producer:
        for job in jobs:
            yield app.send_task("post", kwargs=job, producer=producer)


if __name__ == "__main__":  # the producer of a stream
    for _ in enqueuing(sys.argv[1], map(json.loads, sys.stdin)):
        print(flush=True)

if "BENCH_REDIS_PORT" in os.environ:  # in the worker
    app = application(os.environ["BENCH_REDIS_PORT"])
    usual_body = Path(os.environ["BENCH_BODY"]).read_bytes()
    socket.getaddrinfo = lambda host, port, *_, **__: [
        (socket.AF_INET, socket.SOCK_STREAM, 6, "", ("127.0.0.1", port))
    ]

    @functools.cache
    def pool():
        context = ssl.create_default_context(cafile=os.environ["BENCH_CA"])
        return urllib3.PoolManager(256, maxsize=256, ssl_context=context, retries=False, timeout=15)

    @app.task(name="post")
    def post(url, secret, id, body=None):
        body = body.encode() if body else usual_body
        headers = signed_headers([secret], id, int(time.time() * 1000), body) | {
            "content-type": "application/json"
        }
        return pool().request("POST", url, body=body, headers=headers).status
