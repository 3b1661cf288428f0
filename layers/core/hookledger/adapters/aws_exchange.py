"""One signed request to AWS, on an event loop. It is repeated only if its caller allows."""

import re
import time
from datetime import timedelta
from typing import Any, NamedTuple

import msgspec
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from pyreqwest.client import Client, ClientBuilder
from pyreqwest.exceptions import PyreqwestError

from hookledger.adapters.replies import Outcome, failed_while_connecting, unsent
from hookledger.adapters.roots import with_public_roots
from hookledger.model.attempt import DEFAULT_HEADERS

CONNECT_SECONDS = 2
_PROTOCOLS = {"sqs": ("AmazonSQS", "1.0"), "events": ("AWSEvents", "1.1")}
# Only an error's code is kept. Its message can name the stack's roles, or quote a session's token.
_CODE = re.compile(rb'(?:<Code>|"__type" *: *"(?:[^"#]*#)?|"ErrorCode" *: *")([A-Za-z.]{1,60})["<]')


class Call(NamedTuple):
    service: str
    region: str
    headers: dict[str, str]
    body: bytes

    @classmethod
    def in_json(cls, service: str, region: str, operation: str, request: dict[str, Any]) -> "Call":
        prefix, version = _PROTOCOLS[service]
        headers = {
            "content-type": f"application/x-amz-json-{version}",
            "x-amz-target": f"{prefix}.{operation}",
        }
        return cls(service, region, headers, msgspec.json.encode(request))


class Answer(NamedTuple):
    status: int
    body: bytes

    @property
    def code(self) -> str:
        """That of its error, or of a failed entry inside a 200."""
        found = _CODE.search(self.body)
        return found[1].decode() if found else ""

    @property
    def is_throttle(self) -> bool:
        return self.status == 429 or bool(re.search("Throttl|LimitExceeded|OverLimit", self.code))


class Failed(Exception):
    """The attempt ends here."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class Exchanges:
    """Its clients are costly to build, so it lasts as long as the process."""

    def __init__(self) -> None:
        self._keeping, self._fresh = _client(kept_for_each_host=64), _client(kept_for_each_host=0)

    async def make(self, url: str, call: Call, credentials: Any, deadline: float, *, once: bool) -> Answer:
        """A kept connection may have been closed unannounced. What must go `once` has a new one."""
        request = AWSRequest("POST", url, call.headers, call.body)
        SigV4Auth(credentials, call.service, call.region).add_auth(request)
        if not once:
            try:
                return await _exchange(self._keeping, request, deadline)
            except Failed as failed:
                if failed.outcome.failure != "broken_reply":
                    raise
            try:
                return await _exchange(self._fresh, request, deadline)
            except Failed as failed:  # the first may have arrived, whatever became of the second
                raise Failed(msgspec.structs.replace(failed.outcome, sent=True)) from None
        return await _exchange(self._fresh, request, deadline)


def _client(kept_for_each_host: int) -> Client:
    return (
        with_public_roots(ClientBuilder())
        .runtime_multithreaded(False)
        .no_proxy()
        .follow_redirects(False)
        .user_agent(DEFAULT_HEADERS["user-agent"])
        .connect_timeout(timedelta(seconds=CONNECT_SECONDS))
        .pool_idle_timeout(timedelta(seconds=5))
        .pool_max_idle_per_host(kept_for_each_host)
        .build()
    )


async def _exchange(client: Client, request: Any, deadline: float) -> Answer:
    seconds = deadline - time.monotonic()
    if seconds <= 0:
        raise Failed(unsent("connect", "no time was left to connect to AWS"))
    post = client.post(request.url).headers(request.headers.items()).body_bytes(request.data)
    try:
        response = await post.timeout(timedelta(seconds=seconds)).build().send()
        return Answer(response.status, (await response.bytes()).to_bytes())
    except (PyreqwestError, TimeoutError) as error:
        if failed_while_connecting(error):
            outcome = unsent("connect", "AWS could not be reached; check the region in the ARN")
        elif isinstance(error, TimeoutError):
            outcome = Outcome(failure="timeout", error="AWS did not answer within the attempt timeout")
        else:
            outcome = Outcome(failure="broken_reply", error="the connection to AWS broke before its answer")
        raise Failed(outcome) from None
