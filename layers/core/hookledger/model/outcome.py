"""One attempt's request and reply, and what the reply means for the delivery."""

from typing import Literal

from msgspec import Struct

from hookledger.views import Guarantee

Failure = Literal["forbidden_address", "invalid_url", "dns", "connect", "tls", "timeout", "broken_reply"]


class Request(Struct, frozen=True):
    ticket: int  # comes back on the reply
    url: str
    headers: dict[str, str]
    body: bytes | None  # None: vet the address and send nothing
    at_most_once: bool = False


class Reply(Struct, frozen=True):
    ticket: int
    duration_ms: int
    status: int | None = None
    retry_after: str = ""
    excerpt: str | None = None
    failure: Failure | None = None
    error: str | None = None
    # False only when it is certain that no byte of the request left.
    sent: bool = True
    # It met a kept connection that the server was closing, and so counts as no attempt. It happens at most
    # once to a delivery in one session, and never to one that must go at most once.
    stale_connection: bool = False

    @property
    def accepted(self) -> bool:
        return self.status is not None and 200 <= self.status < 300

    @property
    def gone(self) -> bool:
        return self.status == 410

    @property
    def reason(self) -> str | None:
        return None if self.accepted else self.failure or f"http_{self.status}"


def verdict(reply: Reply, guarantee: Guarantee) -> Literal["accepted", "retry", "failed", "unknown"]:
    if reply.accepted:
        return "accepted"
    if reply.gone or reply.failure in ("forbidden_address", "invalid_url"):
        return "failed"
    if guarantee == "at_least_once" or not reply.sent or reply.status == 429:
        return "retry"
    # A 5xx can come from a gateway, or from a crash, after the receiver has acted.
    return "unknown" if reply.status is None or reply.status >= 500 else "failed"
