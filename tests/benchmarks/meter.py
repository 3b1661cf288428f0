"""Counts DynamoDB requests, and the units that AWS would bill for them, from the requests themselves."""

import json
import math
import zlib
from collections import Counter

from hookledger.ledger.schema import INDEXES
from hookledger.local import dynamodb


def size(item):
    """Names and values in UTF-8, binary as decoded, and a number as half its digits plus one."""
    total = 0
    for name, typed in item.items():
        ((kind, value),) = typed.items()
        binary = len(value.rstrip("=")) * 3 // 4
        total += len(name) + {"S": len(value.encode()), "B": binary, "N": (len(value) + 1) // 2 + 1}[kind]
    return total


def write_units(before, after):
    """One for each KB of the larger item, and one for each index entry put or removed."""
    units = _item_units(before, after)
    for key in INDEXES.values():
        old, new = (
            [item[name] for name in key] if set(key) <= set(item) else None for item in (before, after)
        )
        units += 0 if old == new else bool(old) + bool(new)
    return units


def _item_units(before, after):
    return max(1, math.ceil(max(size(before), size(after)) / 1024))


def read_units(size_bytes, request):
    """One for each 4 KB, even if nothing was found. A read that may lag is half price."""
    return max(1, math.ceil(size_bytes / 4096)) / (1 if request.get("ConsistentRead") else 2)


class Meter:
    def __init__(self):
        self.counts = Counter()

    def answer(self, target, body):
        operation, request = target.rpartition(".")[2], json.loads(body)
        self.counts["requests"] += 1
        if operation in ("GetItem", "BatchGetItem", "Query"):
            return self._read(target, request)
        keys = _written_keys(operation, request)
        before, answer = [_stored(key) for key in keys], dynamodb.answer(target, body)
        for key, old in zip(keys, before, strict=True):
            new = _stored(key)
            self.counts["write units"] += write_units(old, new)  # billed even if a condition fails
            if operation == "TransactWriteItems":  # the item is billed twice, and its index entries once
                self.counts["write units"] += _item_units(old, new)
        return answer

    def _read(self, target, request):
        """A projection does not lessen the bill, so whole items are fetched, and cut down here."""
        (wanted,) = request["RequestItems"].values() if "RequestItems" in request else [request]
        projection = wanted.pop("ProjectionExpression", None)
        status, headers, body = dynamodb.answer(target, json.dumps(request).encode())
        if status != 200:
            return status, headers, body
        found = json.loads(body)
        if "Keys" in wanted:  # each item of a batch is rounded up by itself
            items = [item for table in found["Responses"].values() for item in table]
            sizes = [*map(size, items), *[0] * (len(wanted["Keys"]) - len(items))]
        else:
            items = found.get("Items", [found.get("Item", {})])
            sizes = [sum(map(size, items))]
        self.counts["read units"] += sum(read_units(one, wanted) for one in sizes)
        if projection is None:
            return status, headers, body
        kept = {name.strip() for name in projection.split(",")}
        for item in items:
            for name in item.keys() - kept:
                del item[name]
        body = json.dumps(found).encode()
        return status, headers | {"x-amz-crc32": str(zlib.crc32(body))}, body


def _written_keys(operation, request):
    """A request to get each item that this one writes."""
    if operation == "BatchWriteItem":
        ((table, entries),) = request["RequestItems"].items()
        writes = [{"TableName": table, **write} for entry in entries for write in entry.values()]
    elif operation == "TransactWriteItems":
        writes = [write for entry in request["TransactItems"] for write in entry.values()]
    else:
        writes = [request] if operation in ("PutItem", "UpdateItem", "DeleteItem") else []
    return [
        {
            "TableName": write["TableName"],
            "Key": {name: (write.get("Item") or write["Key"])[name] for name in ("pk", "sk")},
        }
        for write in writes
    ]


def _stored(key):
    answer = dynamodb.answer("DynamoDB_20120810.GetItem", json.dumps(key).encode())
    return json.loads(answer[2]).get("Item", {})
