"""The application's own receivers: a function, or a server on this machine."""

import contextlib
import http.client
import inspect
from collections.abc import Callable
from ipaddress import ip_address
from urllib.parse import urlsplit

from hookledger.adapters.replies import Outcome, unsent
from hookledger.local.server import HOST
from hookledger.testing.webhook import Webhook

Receiver = Callable[[Webhook], Outcome]


def calling(function: Callable[[Webhook], object]) -> Receiver:
    def receive(webhook: Webhook) -> Outcome:
        response = function(webhook)
        if inspect.iscoroutine(response):
            response.close()
            raise TypeError("a receiver cannot be async; call it through a test client or a loopback URL")
        status = 200 if response is None else getattr(response, "status_code", response)
        if not isinstance(status, int) or not 200 <= status <= 599:
            raise TypeError(f"a receiver must return a response, a status or None, and not {response!r}")
        return Outcome(status=status, retry_after=getattr(response, "headers", {}).get("retry-after", ""))

    return receive


def posting(url: str, timeout_seconds: float) -> Receiver:
    """It looks up no name, and uses no proxy and follows no redirect, so nothing leaves the machine."""
    parts = urlsplit(url)
    host, port = HOST if parts.hostname == "localhost" else parts.hostname or "", parts.port or 80
    if parts.scheme != "http" or not _is_loopback(host):
        raise ValueError(f"{url} must be an http:// URL of localhost or a loopback address")
    path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")

    def receive(webhook: Webhook) -> Outcome:
        with contextlib.closing(http.client.HTTPConnection(host, port, timeout_seconds)) as connection:
            try:
                connection.connect()
            except OSError as error:
                return unsent("connect", str(error))
            try:
                connection.request("POST", path, webhook.body, {"host": parts.netloc} | webhook.headers)
                with connection.getresponse() as response:
                    return Outcome(status=response.status, retry_after=response.getheader("retry-after", ""))
            except TimeoutError:
                return Outcome(failure="timeout")
            except (OSError, http.client.HTTPException) as error:
                return Outcome(failure="broken_reply", error=str(error))

    return receive


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return False
