"""DynamoDB's requests on a table in memory, with their units counted. Its indexes never lag.

ministack is too slow for millions of requests. `test_table.py` holds the two to the same answers.
"""

from tests.benchmarks import meter
from tests.kit import dynamo
from tests.shapes import expressions
from tests.shapes.expressions import BadRequest, plain
from tests.shapes.storage import ABSENT, KEYS, TABLE, Storage, Stored, Write, index_entry, key_of
from tests.shapes.throttling import THROTTLED, NoLimits

BATCH_WRITES, BATCH_GETS, TRANSACTION_ITEMS = 25, 100, 100
ITEM_KB = 400
PAGE_BYTES = 1024 * 1024

_READING = {"ConsistentRead", "ProjectionExpression"}
_WRITING = {
    "TableName",
    "ConditionExpression",
    "ExpressionAttributeValues",
    "ReturnValues",
    "ReturnValuesOnConditionCheckFailure",
}
_QUERYING = {"IndexName", "KeyConditionExpression", "Limit", "ExclusiveStartKey", "ScanIndexForward"}
# Any other parameter is refused, as to ignore it would give a wrong answer.
_PARAMETERS = {
    "get_item": {"TableName", "Key", *_READING},
    "batch_get_item": {"RequestItems"},
    "query": {"TableName", "ExpressionAttributeValues", *_QUERYING, *_READING},
    "put_item": {"Item", *_WRITING},
    "update_item": {"Key", "UpdateExpression", *_WRITING},
    "delete_item": {"Key", *_WRITING},
    "batch_write_item": {"RequestItems"},
    "transact_write_items": {"TransactItems", "ClientRequestToken"},
}
_ACTIONS = {
    "Put": _PARAMETERS["put_item"],
    "Update": _PARAMETERS["update_item"],
    "Delete": _PARAMETERS["delete_item"],
    "ConditionCheck": _PARAMETERS["delete_item"],
}


class MemoryTable:
    def __init__(self, usage):
        self.storage = Storage()
        self.limits = NoLimits()
        self.on_write = None  # takes an item as it was, and as it is, for the stream
        self._usage = usage

    def send(self, operation, request):
        _check_parameters(operation, request, _PARAMETERS)
        self._usage.ledger_requests += 1
        return getattr(self, f"_{operation}")(request)

    # Reading

    def _get_item(self, request):
        item = self._read(key_of(request["Key"]), request)
        return {} if item is None else {"Item": item}

    def _batch_get_item(self, request):
        ((name, wanted),) = request["RequestItems"].items()
        _check_parameters("batch", wanted, {"batch": {"Keys", *_READING}})
        keys = [key_of(key) for key in wanted["Keys"]]
        _check_keys(keys, BATCH_GETS)
        items = (self._read(key, wanted) for key in keys)
        return {"Responses": {name: [item for item in items if item is not None]}, "UnprocessedKeys": {}}

    def _read(self, key, request):
        stored = self.storage.get(key)
        self._count_read((TABLE, key[0]), stored.size, request)
        return None if stored is ABSENT else _projected(stored.item, request)

    def _query(self, request):
        index = request.get("IndexName", TABLE)
        if index != TABLE and request.get("ConsistentRead"):
            raise BadRequest("an index cannot be read consistently")
        answer, size = {"Items": []}, 0
        partition, selected = self._select(index, request)
        for stored in selected:
            item = stored.item if index == TABLE else index_entry(index, stored.item)
            size += stored.size if index == TABLE else meter.size(item)
            answer["Items"].append(_projected(item, request))
            if len(answer["Items"]) == request.get("Limit") or size >= PAGE_BYTES:
                answer["LastEvaluatedKey"] = index_entry(index, item)
                break
        self._count_read((index, partition), size, request)
        return answer

    def _select(self, index, request):
        """The partition key that is asked for, and its items that pass the condition."""
        comparisons = expressions.key_condition(request["KeyConditionExpression"])
        partition_key, sort_key = KEYS[index]
        sign, partition = comparisons.get(partition_key, (None, None))[:2]
        if sign != "=" or not comparisons.keys() <= {partition_key, sort_key}:
            raise BadRequest(f"{request['KeyConditionExpression']!r} is not a condition on the {index}'s key")
        comparison, *bounds = comparisons.get(sort_key, (None,))
        values = request["ExpressionAttributeValues"]
        return plain(values[partition]), self.storage.select(
            index,
            plain(values[partition]),
            comparison,
            [plain(values[bound]) for bound in bounds],
            after=request.get("ExclusiveStartKey"),
            forward=request.get("ScanIndexForward", True),
        )

    def _count_read(self, partition, size, request):
        units = meter.read_units(size, request)
        self._usage.read_units += units
        self._usage.reads_by_partition[partition] += units

    # Writing

    def _put_item(self, request):
        return self._write_one("Put", request)

    def _update_item(self, request):
        return self._write_one("Update", request)

    def _delete_item(self, request):
        return self._write_one("Delete", request)

    def _write_one(self, action, request):
        write, holds = self._prepare(action, request)
        if not self.limits.allow(write.units):
            raise dynamo.error(THROTTLED)
        self._apply(write)
        if not holds:
            raise dynamo.error("ConditionalCheckFailedException", **_returned_on_failure(write, request))
        return _returned(write, request)

    def _batch_write_item(self, request):
        ((name, entries),) = request["RequestItems"].items()
        writes = [
            self._prepare(kind.removesuffix("Request"), one)[0]
            for entry in entries
            for kind, one in entry.items()
        ]
        _check_keys([write.key for write in writes], BATCH_WRITES)
        unprocessed = []
        for entry, write in zip(entries, writes, strict=True):
            if self.limits.allow(write.units):
                self._apply(write)
            else:
                unprocessed.append(entry)
        if len(unprocessed) == len(entries):
            raise dynamo.error(THROTTLED)
        return {"UnprocessedItems": {name: unprocessed} if unprocessed else {}}

    def _transact_write_items(self, request):
        writes, reasons = [], []
        for entry in request["TransactItems"]:
            ((action, one),) = entry.items()
            _check_parameters(action, one, _ACTIONS)
            write, holds = self._prepare(action, one)
            writes.append(write)
            if not self.limits.allow(write.units):
                reasons.append({"Code": "ThrottlingError"})
            elif not holds:
                reasons.append({"Code": "ConditionalCheckFailed", **_returned_on_failure(write, one)})
            else:
                reasons.append({"Code": "None"})
        _check_keys([write.key for write in writes], TRANSACTION_ITEMS)
        codes = {reason["Code"] for reason in reasons}
        if codes != {"None"}:
            writes = [] if "ThrottlingError" in codes else [Write(w.key, w.before, w.before) for w in writes]
        for write in writes:
            write.units[write.partition] *= 2  # to prepare the item, and to commit it
            self._apply(write)
        if codes != {"None"}:
            raise dynamo.error("TransactionCanceledException", CancellationReasons=reasons)
        return {}

    def _prepare(self, action, request):
        """The write, and whether its condition holds. If not, the write changes nothing but is billed."""
        key = key_of(request.get("Item") or request["Key"])
        before, values = self.storage.get(key), request.get("ExpressionAttributeValues", {})
        condition = request.get("ConditionExpression")
        holds = condition is None or expressions.condition(condition)(before.item, values)
        write = Write(key, before, _after(action, before, request, values) if holds else before)
        if write.units[write.partition] > ITEM_KB:
            raise BadRequest(f"{key} is over {ITEM_KB} KB")
        return write, holds

    def _apply(self, write):
        self.storage.apply(write)
        if self.on_write and write.after not in (ABSENT, write.before):
            self.on_write(write.before.item or None, write.after.item)
        self.limits.spend(write.units)
        self._usage.write_units += write.units.total()
        self._usage.writes_by_partition.update(write.units)


def _after(action, before, request, values):
    if action == "Put":
        return Stored(request["Item"])
    if action != "Update":
        return {"Delete": ABSENT, "ConditionCheck": before}[action]
    changes = expressions.update(request["UpdateExpression"])
    if not changes.keys().isdisjoint(KEYS[TABLE]):
        raise BadRequest("an update cannot change the key")
    item = dict(before.item or request["Key"])
    for name, new_value in changes.items():
        if value := new_value(before.item, values):
            item[name] = value
        else:
            item.pop(name, None)
    return Stored(item)


def _returned(write, request):
    wanted = request.get("ReturnValues", "NONE")
    if wanted == "NONE":
        return {}
    scope, _, version = wanted.partition("_")
    item = {"OLD": write.before, "NEW": write.after}[version].item
    if scope == "UPDATED":
        item = _only(expressions.update(request["UpdateExpression"]), item)
    return {"Attributes": item} if item else {}


def _returned_on_failure(write, request):
    wanted = request.get("ReturnValuesOnConditionCheckFailure") == "ALL_OLD"
    return {"Item": write.before.item} if wanted and write.before is not ABSENT else {}


def _projected(item, request):
    text = request.get("ProjectionExpression")
    return _only(expressions.projection(text), item) if text else item


def _only(names, item):
    return {name: item[name] for name in names if name in item}


def _check_parameters(name, request, known):
    if name not in known or not request.keys() <= known[name]:
        raise BadRequest(f"cannot do {name} with {sorted(request.keys() - known.get(name, set()))}")


def _check_keys(keys, most):
    if not 0 < len(keys) <= most or len(set(keys)) < len(keys):
        raise BadRequest(f"a request takes 1 to {most} keys, and none of them twice")
