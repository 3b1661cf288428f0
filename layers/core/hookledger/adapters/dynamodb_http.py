"""Has pyreqwest carry a boto3 client's requests to DynamoDB, for about half of urllib3's CPU.

botocore hands over each request signed, and decides whether to repeat it.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import certifi
from botocore.awsrequest import AWSResponse
from botocore.exceptions import HTTPClientError
from pyreqwest.client import SyncClient, SyncClientBuilder
from pyreqwest.exceptions import PyreqwestError
from pyreqwest.runtime import runtime_worker_threads

# Lambda freezes the process between invocations, so a connection that is dropped meanwhile can go unnoticed.
IDLE_SECONDS = 20


def use_pyreqwest(client: Any) -> None:
    config = client.meta.config
    http = _http(config.connect_timeout, config.read_timeout)
    client.meta.events.register("before-send.dynamodb", _Transport(http).send)


@functools.cache
def _set_up_runtime() -> None:
    """It can be done only once. A second thread would be woken for every request, and find nothing to do."""
    runtime_worker_threads(1)


def _http(connect_seconds: float, read_seconds: float) -> SyncClient:
    _set_up_runtime()
    return (
        SyncClientBuilder()
        # On the default runtime, which is the sender's, a record would wait behind hundreds of handshakes.
        .runtime_multithreaded(True)
        .follow_redirects(False)
        # DynamoDB's checksum is of the body as it was sent.
        .gzip(False)
        .brotli(False)
        .zstd(False)
        .deflate(False)
        .connect_timeout(timedelta(seconds=connect_seconds))
        .read_timeout(timedelta(seconds=read_seconds))
        .pool_idle_timeout(timedelta(seconds=IDLE_SECONDS))
        .add_root_certificate_pem(Path(certifi.where()).read_bytes())
        .build()
    )


@dataclass(frozen=True)
class _Body:
    """What `AWSResponse` reads from."""

    content: bytes

    def stream(self) -> Iterator[bytes]:
        yield self.content


class _Transport:
    def __init__(self, http: SyncClient) -> None:
        self._http = http
        self._has_kept_connection = False

    def send(self, request: Any, **_: Any) -> Any:
        """A kept connection may have closed during a freeze, and botocore would wait before it retries."""
        was_kept, self._has_kept_connection = self._has_kept_connection, False
        try:
            response = self._post(request)
        except PyreqwestError as error:
            if was_kept and not isinstance(error, TimeoutError):
                return self.send(request)
            raise HTTPClientError(error=error) from error  # which botocore retries
        self._has_kept_connection = True
        return response

    def _post(self, request: Any) -> Any:
        headers = {
            name: value.decode() if isinstance(value, bytes) else value
            for name, value in request.headers.items()
        }
        response = self._http.post(request.url).headers(headers).body_bytes(request.body).build().send()
        body = _Body(response.bytes().to_bytes())
        return AWSResponse(request.url, response.status, dict(response.headers.items()), body)
