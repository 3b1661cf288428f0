"""How long a function's AWS clients wait before they repeat a request, against servers on loopback."""

import contextlib
import time
from types import SimpleNamespace

import boto3
import botocore.endpoint
import pytest
from botocore.exceptions import BotoCoreError, ClientError

from hookledger.adapters import aws_http
from hookledger.handlers import environment
from tests.kit.sockets import listening, reply, reset

BROKEN = reply(500, b'{"__type": "InternalServerError"}', connection="close")
CALLS = {
    "dynamodb": (4, lambda client: client.get_item(TableName="ledger", Key={"pk": {"S": "p"}})),
    "sqs": (2, lambda client: client.send_message(QueueUrl="queue", MessageBody="{}")),
    "secretsmanager": (4, lambda client: client.get_secret_value(SecretId="key")),
    "lambda": (2, lambda client: client.invoke(FunctionName="worker", InvocationType="Event", Payload=b"{}")),
}


@pytest.fixture
def waits_of(monkeypatch):
    """Calls a service that always gives this answer. Gives the waits, and how many requests were made."""

    def call(service, answer, times=1):
        waits = []
        clock = SimpleNamespace(sleep=waits.append, time=time.time)
        monkeypatch.setattr(botocore.endpoint, "time", clock)
        monkeypatch.setattr(aws_http, "time", clock)
        with listening(answer) as listener:
            monkeypatch.setenv("HOOKLEDGER_AWS_ENDPOINT", f"http://127.0.0.1:{listener.port}")
            client = environment._client(service)
            for _ in range(times):
                with contextlib.suppress(BotoCoreError, ClientError):
                    CALLS[service][1](client)
        return waits, len(listener.requests)

    yield call
    boto3.DEFAULT_SESSION = None


@pytest.mark.parametrize(
    "answer", [BROKEN, reply(503, connection="close"), reset], ids=["500", "503", "reset"]
)
@pytest.mark.parametrize("service", CALLS)
def test_the_first_waits_after_a_fault_are_short(waits_of, service, answer):
    tries = CALLS[service][0]
    waits, requests = waits_of(service, answer, times=5)
    assert (requests, len(waits)) == (5 * tries, 5 * (tries - 1))
    assert max(waits[:: tries - 1]) <= 0.025
    assert tries == 2 or max(waits[1 :: tries - 1]) <= 0.1


def test_a_throttled_table_is_given_time_to_recover(waits_of):
    throttled = reply(400, b'{"__type": "ThrottlingException"}', connection="close")
    waits, _ = waits_of("dynamodb", throttled, times=8)
    assert max(waits[::3]) > 0.1


def test_a_refusal_is_not_repeated(waits_of):
    invalid = reply(400, b'{"__type": "ValidationException"}', connection="close")
    assert waits_of("dynamodb", invalid) == ([], 1)
