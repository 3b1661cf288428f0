"""The Infrai stand-in on a real socket and a controlled clock."""

import contextlib
import json
from dataclasses import dataclass

from hookledger.adapters import infrai
from hookledger.local.infrai import InfraiStandIn
from hookledger.local.server import serving
from hookledger.model.times import MINUTE


@dataclass
class Clock:
    time: int = 1_900_000_000_000

    def now(self):
        return self.time

    def sleep(self, span_ms):
        self.time += span_ms


class Bench:
    def __init__(self, dialect):
        self.clock = Clock()
        self.stand_in = InfraiStandIn(self.clock, "key", MINUTE, dialect)
        self.requests = []
        self.lose_answers = 0

    def __call__(self, request):
        self.requests.append(request)
        response = self.stand_in(request)
        if self.lose_answers:
            self.lose_answers -= 1
            raise ConnectionResetError
        return response

    def bodies(self):
        return [json.loads(request.body) for request in self.requests if request.body]


@contextlib.contextmanager
def infrai_bench(dialect=None):
    bench = Bench(dialect)
    with serving(bench) as url, infrai.connection(url + "/v1", 3) as http:
        bench.http, bench.api = http, infrai.Infrai(http, lambda: "key", bench.clock)
        yield bench
