"""The demo's subscribers: one server, in a process of its own, that keeps its own account."""

import contextlib
import json
import multiprocessing
import signal
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import Any

from standardwebhooks import Webhook, WebhookVerificationError

from hookledger.local.server import HttpRequest, HttpResponse, serving
from hookledger.local.stack import raise_descriptor_limit


@dataclass
class Account:
    """Keyed by what was sent (an event's key or a reminder's id) and to whom."""

    requests: int = 0
    bad_signatures: int = 0
    refusals: Counter[tuple[str, str]] = field(default_factory=Counter)
    acceptances: Counter[tuple[str, str]] = field(default_factory=Counter)
    webhook_ids: dict[tuple[str, str], set[str]] = field(default_factory=dict)


WORKING, BROKEN = "tracking", "warehouse"  # the endpoints of the portal's customer


def status_for(subscriber: str, earlier_requests: int) -> int:
    if subscriber in (WORKING, BROKEN):
        return 200 if subscriber == WORKING else 500
    number = int(subscriber.rpartition("-")[2])
    if number % 6000 == 41:
        return 410
    if number % 3000 == 17:
        return 503
    if earlier_requests == 0 and number % 200 == 7:
        return 429
    if earlier_requests < 2 and number % 250 == 13:
        return 500
    return 200


class _App:
    def __init__(self) -> None:
        self.secrets: dict[str, str] = {}
        self.account = Account()
        self.mended = False
        self._lock = threading.Lock()

    def __call__(self, request: HttpRequest) -> HttpResponse:
        subscriber, account = request.path.lstrip("/"), self.account
        try:
            Webhook(self.secrets[subscriber]).verify(request.body, request.headers)
        except (KeyError, WebhookVerificationError):
            with self._lock:
                account.bad_signatures += 1
            return HttpResponse(401)
        body = json.loads(request.body)
        what = body.get("reminder") or body["key"], subscriber
        with self._lock:
            account.requests += 1
            account.webhook_ids.setdefault(what, set()).add(request.headers["webhook-id"])
            status = 200 if self.mended else status_for(subscriber, account.refusals[what])
            (account.acceptances if status == 200 else account.refusals)[what] += 1
        if status == 200:
            return HttpResponse(200)
        reply = {410: b"this endpoint was retired", 429: b"slow down"}.get(
            status, b"upstream database is down"
        )
        return HttpResponse(status, reply, {"retry-after": "2"} if status == 429 else {})


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it ends when the demo does
    raise_descriptor_limit()
    app = _App()
    with serving(app) as url, contextlib.suppress(EOFError):
        pipe.send(url)
        while True:
            order, secrets = pipe.recv()
            app.secrets |= secrets
            app.mended |= order == "mend"
            pipe.send(app.account if order == "account" else None)


@dataclass(frozen=True)
class Receiver:
    url: str
    _pipe: Any

    def _ask(self, order: str, secrets: dict[str, str] | None = None) -> Any:
        self._pipe.send((order, secrets or {}))
        return self._pipe.recv()

    def trust(self, secrets: dict[str, str]) -> None:
        self._ask("trust", secrets)

    def mend(self) -> None:
        """From now on every subscriber accepts."""
        self._ask("mend")

    def account(self) -> Account:
        account: Account = self._ask("account")
        return account


@contextlib.contextmanager
def receiving() -> Iterator[Receiver]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs,), daemon=True)
    process.start()
    theirs.close()
    try:
        yield Receiver(ours.recv(), ours)
    finally:
        ours.close()
        process.join(5)
