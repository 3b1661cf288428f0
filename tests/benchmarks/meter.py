"""Counts DynamoDB requests, and the units that AWS would bill for them, from the requests themselves."""

import json
import math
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
    units = max(1, math.ceil(max(size(before), size(after)) / 1024))
    for key in INDEXES.values():
        old, new = (
            [item[name] for name in key] if set(key) <= set(item) else None for item in (before, after)
        )
        units += 0 if old == new else bool(old) + bool(new)
    return units


class Meter:
    def __init__(self):
        self.counts = Counter()

    def answer(self, target, body):
        operation, request = target.rpartition(".")[2], json.loads(body)
        self.counts["requests"] += 1
        if operation in ("PutItem", "UpdateItem"):  # billed even if the condition fails
            item = request.get("Item") or request["Key"]
            key = json.dumps(
                {"TableName": request["TableName"], "Key": {name: item[name] for name in ("pk", "sk")}}
            )
            before, answer, after = _stored(key), dynamodb.answer(target, body), _stored(key)
            self.counts["write units"] += write_units(before, after)
            return answer
        answer = dynamodb.answer(target, body)
        if operation == "BatchWriteItem":  # new records and markers; a deleted marker is in no index
            (writes,) = request["RequestItems"].values()
            self.counts["write units"] += sum(
                write_units({}, write["PutRequest"]["Item"]) if "PutRequest" in write else 1
                for write in writes
            )
        elif operation == "BatchGetItem":  # subscribers and work items, each under 4 KB here
            (wanted,) = request["RequestItems"].values()
            self.counts["read units"] += len(wanted["Keys"])
        else:
            found = json.loads(answer[2])
            # A projection does not lessen the bill, so allow for the attributes that it left out.
            read = sum(size(item) + 40 for item in found.get("Items", [found.get("Item", {})]))
            self.counts["read units"] += max(1, math.ceil(read / 4096)) / (
                1 if request.get("ConsistentRead") else 2
            )
        return answer


def _stored(key):
    return json.loads(dynamodb.answer("DynamoDB_20120810.GetItem", key.encode())[2]).get("Item", {})
