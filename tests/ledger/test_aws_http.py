"""Signed requests to AWS, against servers on loopback."""

import contextlib
import threading
import zlib

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from hookledger.adapters.aws import CLIENT_CONFIG
from hookledger.adapters.aws_calls import DynamoDb
from hookledger.adapters.aws_http import Endpoint
from hookledger.adapters.threads import in_threads
from tests.kit.sending import CA
from tests.kit.sockets import free_port, listening, reply, reset, stall

FOUND = b'{"Item": {"body": {"B": "/w=="}}}'
TRIES = 2


def client_of(port, scheme="http", tries=TRIES, read_timeout=5):
    session = boto3.Session("key", "secret", "token", region_name="us-east-1")
    quick = Config(read_timeout=read_timeout, retries={"mode": "standard", "total_max_attempts": tries})
    client = session.client(
        "dynamodb", endpoint_url=f"{scheme}://127.0.0.1:{port}", config=CLIENT_CONFIG.merge(quick)
    )
    return DynamoDb(Endpoint(client, session.get_credentials()))


def get(client):
    return client.get_item(TableName="ledger", Key={"pk": {"S": "ü"}})


def test_an_answer_with_the_right_checksum_is_read():
    with listening(reply(200, FOUND, x_amz_crc32=zlib.crc32(FOUND))) as listener:
        assert get(client_of(listener.port))["Item"] == {"body": {"B": b"\xff"}}


FAULTS = {
    "closed": [],
    "reset": [reset],
    "silent": [stall],
    "not HTTP": [b"SSH-2.0-OpenSSH\r\n\r\n"],
    "cut short": [reply(200, b"{", content_length=100)],
    "a stalled body": [reply(200, b"{", content_length=100), stall],
}


@pytest.mark.parametrize("script", FAULTS.values(), ids=FAULTS)
def test_a_broken_exchange_is_repeated_and_then_is_botocores_error(script):
    with listening(*script) as listener, pytest.raises(BotoCoreError):
        get(client_of(listener.port, read_timeout=0.4 if stall in script else 5))
    assert len(listener.requests) == TRIES


def test_a_closed_port_is_botocores_error():
    with pytest.raises(BotoCoreError):
        get(client_of(free_port()))


def test_nothing_is_sent_to_an_untrusted_certificate():
    with listening(reply(200, FOUND), certificate=CA.issue_cert("127.0.0.1")) as listener:
        with pytest.raises(BotoCoreError):
            get(client_of(listener.port, "https"))
        assert listener.requests == []


def test_a_throttle_is_repeated_and_keeps_its_code():
    throttle = reply(400, b'{"__type": "x#ThrottlingException"}', connection="close")
    with listening(throttle) as listener, pytest.raises(ClientError) as raised:
        get(client_of(listener.port))
    assert (raised.value.response["Error"]["Code"], len(listener.requests)) == ("ThrottlingException", TRIES)


def test_a_wrong_checksum_is_noticed():
    damaged = reply(200, FOUND, x_amz_crc32=1, connection="close")
    with listening(damaged) as listener, contextlib.suppress(BotoCoreError):
        get(client_of(listener.port))
    assert len(listener.requests) == TRIES


def test_a_connection_that_the_server_has_closed_is_replaced():
    with listening(reply(200, FOUND)) as listener:
        client = client_of(listener.port)
        assert all(get(client)["Item"] for _ in range(5))


def test_one_that_it_closes_as_a_request_comes_uses_none_of_botocores_tries():
    with listening(reply(200, FOUND), stall) as listener:
        client = client_of(listener.port, tries=1)
        assert all(get(client)["Item"] for _ in range(5))


def test_a_whole_pool_of_such_connections_uses_no_try():
    together = threading.Barrier(16, timeout=60)
    steps = [lambda _: together.wait()]
    with listening(lambda connection: steps[-1](connection), reply(200, FOUND), stall) as listener:
        client = client_of(listener.port, tries=1, read_timeout=60)
        in_threads(lambda _: get(client), range(16))
        steps.append(lambda _: None)
        assert all(get(client)["Item"] for _ in range(5))
