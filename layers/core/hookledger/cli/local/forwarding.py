"""The server that `listen --forward` passes webhooks to."""

import socket
import sys

import httpx
from rich.text import Text

from hookledger import views
from hookledger.cli.local.poller import ReceiverDown
from hookledger.cli.output import Failure, print_json, say

CONNECT_SECONDS = 3


class Forwarding:
    def __init__(self, url: str, *, json: bool) -> None:
        try:
            self._url = httpx.URL(url)
        except httpx.InvalidURL:
            self._url = httpx.URL()
        self._port = self._url.port or (443 if self._url.scheme == "https" else 80)
        if self._url.scheme not in ("http", "https") or not self._url.host or self._port > 65535:
            raise Failure("--forward must be a URL, such as http://127.0.0.1:8000/webhooks")
        self._json = json
        # A server that reloads would break a connection that was kept.
        self._http = httpx.Client(trust_env=False, limits=httpx.Limits(max_keepalive_connections=0))

    def close(self) -> None:
        self._http.close()

    def check(self) -> None:
        try:
            socket.create_connection((self._url.host, self._port), CONNECT_SECONDS).close()
        except OSError as error:
            raise self._down(error) from None

    def receive(self, offer: views.Offer, seconds: float) -> bool:
        status, error = None, None
        timeout = httpx.Timeout(seconds, connect=min(seconds, CONNECT_SECONDS))
        try:
            response = self._http.post(
                self._url, content=offer.body.encode(), headers=offer.headers, timeout=timeout
            )
            status = response.status_code
        except (httpx.ConnectError, httpx.ConnectTimeout) as cause:
            raise self._down(cause) from None
        except httpx.RequestError as cause:
            error = str(cause) or type(cause).__name__
        accepted = status is not None and 200 <= status < 300
        if self._json:
            print_json({"webhook_id": offer.webhook_id, "status": status, "error": error, "body": offer.body})
            sys.stdout.flush()
        else:
            outcome = Text(str(status or "---"), "green" if accepted else "red")
            say(outcome, " ", offer.webhook_id, " ", error or offer.body)
        return accepted

    def _down(self, cause: Exception) -> ReceiverDown:
        return ReceiverDown(f"cannot connect to {self._url.host}:{self._port}: {cause}")
