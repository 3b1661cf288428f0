"""Has msgspec write and read DynamoDB's JSON for a boto3 client.

botocore walks the service's model for every attribute of every item, in Python. For the calls below, its
dictionaries are the JSON on the wire, except that binary values are base64 there. Signing, retries,
checksums and error responses stay with botocore.
"""

import base64
from typing import Any

import msgspec

Json = dict[str, Any]

# These have no timestamps to convert. TransactWriteItems is left out, as botocore adds its idempotency token.
OPERATIONS = ("BatchGetItem", "BatchWriteItem", "GetItem", "PutItem", "Query", "UpdateItem")
_BODY = "hookledger_body"  # in botocore's context for one call


def use_msgspec(client: Any) -> None:
    """The client must have `parameter_validation` off, as botocore sees only a part of each request."""
    for operation in OPERATIONS:
        client.meta.events.register(f"provide-client-params.dynamodb.{operation}", _encode)
        client.meta.events.register(f"before-call.dynamodb.{operation}", _set_body)
        client.meta.events.register(f"before-parse.dynamodb.{operation}", _decode)


def _encode(params: Json, context: Json, **_: Any) -> Json:
    """Leaves botocore only the tables' names, by which it chooses the endpoint."""
    context[_BODY] = msgspec.json.encode(params)  # which writes bytes as base64
    if "RequestItems" in params:
        return {"RequestItems": {table: {} for table in params["RequestItems"]}}
    return {"TableName": params["TableName"]}


def _set_body(params: Json, context: Json, **_: Any) -> None:
    params["body"] = context[_BODY]


def _decode(response_dict: Json, customized_response_dict: Json, **_: Any) -> None:
    if response_dict["status_code"] != 200:
        return
    body = response_dict["body"]
    try:
        answer = msgspec.json.decode(body, type=dict)
        if b'"B"' in body or b'"BS"' in body:
            _decode_binary(answer)
    except ValueError:  # damaged on the way; botocore finds that by the checksum, and asks again
        return
    customized_response_dict.update(answer)
    response_dict["body"] = b"{}"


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
