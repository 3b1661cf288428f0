"""One Lambda container: the production `api` or `worker` in a process of its own, one invocation at a time.

Its guard, logs, metrics and ledger writes are on. Only DNS is stubbed, as it is for the peers.
"""

import json
import os
import sys
import time
from dataclasses import replace
from pathlib import Path

from msgspec import structs

import hookledger.handlers.starting  # noqa: F401
from hookledger.handlers import environment, worker


class Context:
    aws_request_id = "bench"

    def get_remaining_time_in_millis(self):
        return 60_000


def main(function):
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.environ["BENCH_LOG"], os.O_WRONLY | os.O_APPEND | os.O_CREAT), 1)
    if function == "api":
        from hookledger.handlers.api import app  # which a worker's memory must not hold
    base, authority = environment.services(), Path(os.environ["BENCH_CA"]).read_bytes()
    sender = replace(worker.http_sender(base), resolver=lambda _: ["127.0.0.1"], root_certificate=authority)
    for line in sys.stdin:
        event, settings = json.loads(line)
        services = replace(base, settings=structs.replace(base.settings, **settings)) if settings else base
        cpu, began = time.process_time(), time.monotonic()
        if function == "api":
            assert app.handle(services, event, Context())["statusCode"] == 202
        else:
            worker.handle(services, sender, event, Context())
        print(json.dumps([time.process_time() - cpu, time.monotonic() - began]), file=answers)


if __name__ == "__main__":
    main(sys.argv[1])
