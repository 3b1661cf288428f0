"""The sender that a test's workers have. It records each webhook, and finds who is to answer it."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Self

import msgspec

from hookledger import views
from hookledger.adapters.clock import SystemClock
from hookledger.adapters.replies import Outcome
from hookledger.engine.sending.requests import headers_for
from hookledger.model.attempt import DEFAULT_HEADERS, Reply, Request
from hookledger.model.ports import Secrets
from hookledger.model.subscriber import Subscriber
from hookledger.model.times import Clock, to_datetime
from hookledger.testing.forwarding import Receiver
from hookledger.testing.webhook import Webhook


def is_for(webhook: Webhook, to: str | None) -> bool:
    return to in (None, webhook.subscriber, webhook.url)


@dataclasses.dataclass
class Fault:
    to: str | None
    outcome: Outcome
    times: int | None  # that are left; None for ever


class Receivers:
    """It is its own session, as one worker runs at a time."""

    def __init__(self, clock: Clock, secrets: Secrets, on_error: Callable[[BaseException], None]) -> None:
        self.attempts: list[Webhook] = []
        self.faults: list[Fault] = []
        self.forwards: list[tuple[str | None, Receiver]] = []
        self.is_forwarding = False  # whether the application's code is running
        self._clock = clock
        self._signing_keys = functools.partial(secrets.keys, "signing")
        self._on_error = on_error
        self._replies: list[Reply] = []

    @contextlib.contextmanager
    def session(self) -> Iterator[Self]:
        self._replies = []
        yield self

    def expect(self, urls: Iterable[str], /) -> None:
        """There are no names to look up."""

    def start(self, requests: Sequence[Request]) -> None:
        for request in requests:
            self._replies.append(msgspec.structs.replace(self._send(request), ticket=request.ticket))

    def collect(self, count: int, timeout_ms: int) -> list[Reply]:
        replies, self._replies = self._replies, []
        return replies

    def _send(self, request: Request) -> Outcome:
        if request.body is None:  # a shadow run
            return Outcome(sent=False)
        assert request.subscriber is not None
        headers = self._signed_again(request.subscriber, DEFAULT_HEADERS | request.headers, request.body)
        webhook = Webhook(
            subscriber=request.subscriber.id,
            url=request.url,
            at=to_datetime(self._clock.now()),
            headers=headers,
            body=request.body,
        )
        outcome = self._fault(webhook) or self._forward(webhook) or Outcome(status=200)
        self.attempts.append(dataclasses.replace(webhook, status=outcome.status, failure=outcome.failure))
        return outcome

    def offered(self, subscriber: Subscriber, answer: str) -> str:
        """The answer to a poll, with signatures that verify."""
        polled = msgspec.json.decode(answer, type=views.Polled)
        for offer in polled.items:
            offer.headers.update(self._signed_again(subscriber, offer.headers, offer.body.encode()))
        return msgspec.json.encode(polled).decode()

    def _signed_again(self, subscriber: Subscriber, headers: dict[str, str], body: bytes) -> dict[str, str]:
        """A verifier refuses a signature whose time is minutes from its own clock, which did not jump."""
        now, real = self._clock.now(), SystemClock().now()
        signed = headers_for(
            subscriber, headers["webhook-id"], body, self._signing_keys, now=now, signed_at=real
        )
        return {name.lower(): value for name, value in (headers | signed).items()}

    def _fault(self, webhook: Webhook) -> Outcome | None:
        for fault in reversed(self.faults):
            if is_for(webhook, fault.to) and fault.times != 0:
                fault.times = fault.times and fault.times - 1
                return fault.outcome
        return None

    def _forward(self, webhook: Webhook) -> Outcome | None:
        receiver = next((one for to, one in reversed(self.forwards) if is_for(webhook, to)), None)
        if receiver is None:
            return None
        self.is_forwarding = True
        try:
            return receiver(webhook)
        except Exception as error:
            self._on_error(error)
            return Outcome(status=500)
        finally:
            self.is_forwarding = False
