"""A client whose JSON is msgspec's must behave as boto3's own does."""

import io
import json
import uuid
import zlib

import pytest
from botocore.awsrequest import AWSResponse
from botocore.exceptions import ClientError
from urllib3 import HTTPResponse

from hookledger.adapters.dynamodb_json import OPERATIONS, use_msgspec
from hookledger.local import dynamodb

KEY = {"pk": {"S": "ü\u2028😀"}, "sk": {"S": '"B"'}}
ITEM = KEY | {
    "body": {"B": bytes(range(256))},
    "empty": {"B": b""},
    "B": {"S": "an attribute named as a type is"},
    "BS": {"N": "12"},
    "several": {"BS": [b"\xff"]},
    "nested": {"M": {"B": {"L": [{"B": b"\x00"}, {"BOOL": False}, {"NULL": True}]}}},
}


@pytest.fixture
def client():
    made = dynamodb.embedded_client()
    use_msgspec(made)
    return made


@pytest.fixture
def table():
    name = f"test-{uuid.uuid4().hex}"
    dynamodb.create_table(dynamodb.embedded_client(), name)
    return name


def requests_of(client):
    sent = []
    client.meta.events.register_first("before-send.dynamodb", lambda request, **_: sent.append(request))
    return sent


def answer_first_with(client, status, body, headers):
    answers = [AWSResponse("", status, headers, HTTPResponse(io.BytesIO(body), preload_content=False))]
    client.meta.events.register_first("before-send.dynamodb", lambda **_: answers.pop() if answers else None)


def every_operation(client, table):
    one = {"TableName": table, "Key": KEY}
    answers = [
        client.batch_write_item(RequestItems={table: [{"PutRequest": {"Item": ITEM}}]}),
        client.put_item(TableName=table, Item=ITEM, ReturnValues="ALL_OLD"),
        client.get_item(**one, ConsistentRead=True),
        client.get_item(TableName=table, Key=KEY | {"sk": {"S": "absent"}}),
        client.batch_get_item(RequestItems={table: {"Keys": [KEY]}}),
        client.query(
            TableName=table, KeyConditionExpression="pk = :pk", ExpressionAttributeValues={":pk": KEY["pk"]}
        ),
        client.update_item(
            **one,
            UpdateExpression="SET body = :body",
            ExpressionAttributeValues={":body": {"B": b"\xfb\xff"}},
            ReturnValues="ALL_NEW",
        ),
    ]
    return [answer | {"ResponseMetadata": answer["ResponseMetadata"]["HTTPStatusCode"]} for answer in answers]


def test_requests_and_answers_are_the_same_as_botocores(client, table):
    plain = dynamodb.embedded_client()
    ours, theirs = requests_of(client), requests_of(plain)
    answers = every_operation(client, table)
    assert answers == every_operation(plain, table)
    assert answers[2]["Item"] == ITEM
    assert [json.loads(one.body) for one in ours] == [json.loads(one.body) for one in theirs]
    assert {one.headers["X-Amz-Target"].decode().partition(".")[2] for one in ours} == set(OPERATIONS)


def test_the_whole_body_is_there_to_be_signed(client, table):
    signed, sent = [], requests_of(client)
    client.meta.events.register("before-sign.dynamodb", lambda request, **_: signed.append(request.body))
    client.put_item(TableName=table, Item=ITEM)
    assert signed == [sent[0].body]
    assert int(sent[0].headers["Content-Length"]) == len(sent[0].body)


def test_a_failed_condition_is_botocores_error_with_the_item(client, table):
    client.put_item(TableName=table, Item=ITEM)
    with pytest.raises(ClientError, match="ConditionalCheckFailedException") as raised:
        client.put_item(
            TableName=table,
            Item=KEY,
            ConditionExpression="attribute_not_exists(pk)",
            ReturnValuesOnConditionCheckFailure="ALL_OLD",
        )
    assert raised.value.response["Item"] == ITEM


WRONG_CHECKSUM = {"x-amz-crc32": str(zlib.crc32(b"another body"))}
BAD_ANSWERS = {
    "throttled": (400, b'{"__type": "ThrottlingException"}', {}),
    "a server error": (500, b"", {}),
    "changed on the way": (200, b'{"Item": {}}', WRONG_CHECKSUM),
    "no longer JSON": (200, b'{"Item": {', WRONG_CHECKSUM),
    "no longer base64": (200, b'{"Item": {"body": {"B": "AAAA"}}, "x": {"B": "A"}}', WRONG_CHECKSUM),
}


@pytest.mark.parametrize("bad", BAD_ANSWERS.values(), ids=BAD_ANSWERS)
def test_botocore_asks_again_after_a_bad_answer(client, table, bad):
    client.put_item(TableName=table, Item=ITEM)
    sent = requests_of(client)
    answer_first_with(client, *bad)
    assert client.get_item(TableName=table, Key=KEY)["Item"] == ITEM
    assert [json.loads(one.body) for one in sent] == [{"TableName": table, "Key": KEY}] * 2


def test_a_transaction_still_gets_its_token(client, table):
    sent = requests_of(client)
    client.transact_write_items(TransactItems=[{"Put": {"TableName": table, "Item": ITEM}}])
    assert json.loads(sent[0].body)["ClientRequestToken"]
