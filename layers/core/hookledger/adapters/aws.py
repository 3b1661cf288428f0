"""AWS clients, the secrets, and invoking a worker."""

import logging
import random
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import botocore
import msgspec
from aws_lambda_powertools.utilities.parameters import GetParameterError, SecretsProvider
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, HTTPClientError
from botocore.exceptions import ConnectionError as ConnectFailure

from hookledger.model.errors import PublishError, Unavailable
from hookledger.model.message import Message
from hookledger.model.ports import SecretName
from hookledger.model.times import SECOND, Clock

log = logging.getLogger("hookledger")

# botocore's own timeouts are 60 s, as long as a whole invocation, and its retries differ between releases.
CLIENT_CONFIG = Config(
    connect_timeout=2,
    read_timeout=5,
    retries={"mode": "standard", "total_max_attempts": 4},
    max_pool_connections=16,
    tcp_keepalive=True,
    parameter_validation=False,  # the service validates too, and doing it here costs CPU on every record
    # botocore would otherwise build its own, twice for each request.
    user_agent=f"hookledger Botocore/{botocore.__version__}",
)
# The longest waits before the second and the third try. A record has 200 ms in which to reach the ledger.
FIRST_WAITS_SECONDS = (0.025, 0.1)
FAULTY_STATUSES = (500, 502, 503, 504)
CACHE_SECONDS = 300
# A refused caller makes us look for a newly rotated key, but cannot make us look more often than this.
REFRESH_MS = 5 * SECOND
_NO_ANSWER = "Secrets Manager did not answer"


def shorten_first_waits(client: Any) -> None:
    """After a 5xx or a broken connection, some releases of botocore wait for up to a second.

    The last wait, and those after a throttle, stay botocore's.
    """
    waits = FIRST_WAITS_SECONDS[: client.meta.config.retries["total_max_attempts"] - 1]

    def wait_seconds(attempts: int, response: Any, caught_exception: Any, **_: Any) -> float | None:
        is_fault = isinstance(caught_exception, ConnectFailure | HTTPClientError) or (
            response is not None and response[0].status_code in FAULTY_STATUSES
        )
        return random.uniform(0, waits[attempts - 1]) if is_fault and attempts <= len(waits) else None

    service = client.meta.service_model.service_id.hyphenize()
    client.meta.events.register_first(f"needs-retry.{service}", wait_seconds)


@dataclass(frozen=True)
class Keyring:
    """The JSON value of a secret."""

    current: str = ""
    previous: str = ""
    previous_until: int = 0

    def valid(self, now: int) -> list[str]:
        if not self.current:
            return []
        return (
            [self.current, self.previous] if self.previous and now < self.previous_until else [self.current]
        )


class SecretsManager:
    def __init__(self, client: Any, arns: Mapping[SecretName, str], clock: Clock) -> None:
        self._provider = SecretsProvider(boto3_client=client)
        self._arns = arns
        self._clock = clock
        self._refreshed_at: dict[SecretName, int] = {}
        self._lock = threading.Lock()
        self._failures = 0

    def keys(self, name: SecretName, *, fresh: bool = False) -> Sequence[str]:
        """Threads that miss the cache together share one fetch, and its failure."""
        failures = self._failures
        with self._lock:
            if self._failures != failures:
                raise Unavailable("secrets", _NO_ANSWER)
            return self._keys(name, fresh)

    def _keys(self, name: SecretName, fresh: bool) -> Sequence[str]:
        now = self._clock.now()
        fresh = fresh and now - self._refreshed_at.get(name, 0) >= REFRESH_MS
        if fresh:
            self._refreshed_at[name] = now
        try:
            value = self._provider.get(self._arns[name], max_age=CACHE_SECONDS, force_fetch=fresh)
            return msgspec.json.decode(str(value), type=Keyring).valid(now)
        except GetParameterError as error:  # not a 401, which tells a caller with the right key to give up
            log.error("secret unavailable", extra={"secret": name, "cause": str(error)})
            self._failures += 1
            raise Unavailable("secrets", _NO_ANSWER) from None
        except (KeyError, msgspec.DecodeError) as error:
            log.error("secret unreadable", extra={"secret": name, "cause": type(error).__name__})
            return []


class LambdaInvoker:
    def __init__(self, client: Any, function: str) -> None:
        self._client = client
        self._function = function

    def invoke(self, message: Message) -> None:
        payload = msgspec.json.encode(message)
        try:
            self._client.invoke(FunctionName=self._function, InvocationType="Event", Payload=payload)
        except (BotoCoreError, ClientError) as error:
            raise PublishError(f"Lambda: {error}") from None
