"""The URL. It lasts for all the tests, so an application may keep its client from one to the next."""

import contextlib
import secrets
from collections.abc import Iterator

from hookledger.local.server import App, HttpRequest, HttpResponse, serving

_NO_STACK = "no running test has asked for the fixture `hookledger`"


class Server:
    def __init__(self) -> None:
        self.url = ""
        self.api_key = secrets.token_hex(24)
        self.app: App | None = None  # the API of the test that is running

    @property
    def env(self) -> dict[str, str]:
        return {"HOOKLEDGER_URL": self.url, "HOOKLEDGER_API_KEY": self.api_key}

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = (self.app or _refuse)(request)
        # A kept connection would keep its thread after the test.
        return HttpResponse(response.status, response.body, response.headers | {"connection": "close"})


def _refuse(request: HttpRequest) -> HttpResponse:
    """Not with a 5xx, which a client would retry."""
    problem = {"type": "about:blank", "title": "Conflict", "status": 409, "detail": _NO_STACK, "errors": []}
    return HttpResponse.json(409, problem, {"content-type": "application/problem+json"})


@contextlib.contextmanager
def listening() -> Iterator[Server]:
    server = Server()
    with serving(server, tidy=True) as server.url:
        yield server
