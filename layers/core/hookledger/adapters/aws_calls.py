"""The calls to AWS that every event makes, with the arguments and the answers of boto3's clients."""

import base64
import functools
import uuid
from typing import Any
from urllib.parse import quote

import msgspec

from hookledger.adapters.aws_http import Endpoint, Json


class DynamoDb:
    """These calls have no timestamps, so boto3's dictionaries are the JSON on the wire, but for base64."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    def _call(self, operation: str, **request: Any) -> Json:
        headers = {
            "content-type": "application/x-amz-json-1.0",
            "x-amz-target": f"DynamoDB_20120810.{operation}",
        }
        body = msgspec.json.encode(request)  # which writes bytes as base64
        return self._endpoint.post(operation, "/", headers, body, _read)

    batch_get_item = functools.partialmethod(_call, "BatchGetItem")
    batch_write_item = functools.partialmethod(_call, "BatchWriteItem")
    delete_item = functools.partialmethod(_call, "DeleteItem")
    get_item = functools.partialmethod(_call, "GetItem")
    put_item = functools.partialmethod(_call, "PutItem")
    query = functools.partialmethod(_call, "Query")
    update_item = functools.partialmethod(_call, "UpdateItem")

    def transact_write_items(self, **request: Any) -> Json:
        """Every try has the same token, so that a repeat is applied once."""
        return self._call("TransactWriteItems", ClientRequestToken=str(uuid.uuid4()), **request)


class Lambda:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    def invoke(self, *, FunctionName: str, InvocationType: str, Payload: bytes) -> Json:
        path = f"/2015-03-31/functions/{quote(FunctionName, safe='')}/invocations"
        return self._endpoint.post("Invoke", path, {"x-amz-invocation-type": InvocationType}, Payload)


def _read(body: bytes) -> Json:
    answer: Json = msgspec.json.decode(body, type=dict)
    if b'"B"' in body or b'"BS"' in body:
        _decode_binary(answer)
    return answer


def _decode_binary(value: Any) -> None:
    """An attribute may be named `B` too, but then its value is an object and not text."""
    if isinstance(value, list):
        for member in value:
            _decode_binary(member)
    elif isinstance(value, dict):
        if isinstance(value.get("B"), str):
            value["B"] = base64.b64decode(value["B"])
        elif isinstance(value.get("BS"), list):
            value["BS"] = [base64.b64decode(member) for member in value["BS"]]
        else:
            for member in value.values():
                _decode_binary(member)
