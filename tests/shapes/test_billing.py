"""Both meters bill as AWS does, and a bill adds up. The expected units are worked out from AWS's rules."""

import base64
import contextlib
import json
import zlib
from collections import Counter

import pytest
from botocore.exceptions import ClientError

from hookledger.local import dynamodb
from tests.benchmarks.meter import Meter
from tests.kit.receivers import Answer
from tests.shapes.bill import GB, Bill
from tests.shapes.metered import MeteredPlatform
from tests.shapes.storage import TABLE
from tests.shapes.usage import Usage

LISTED = {"listing_pk": {"S": "l"}, "sort_key": {"S": "1"}}
MOVED = LISTED | {"sort_key": {"S": "2"}}


def key(name):
    return {"pk": {"S": "p"}, "sk": {"S": name}}


def item(name, size_bytes):
    """With a name of one letter, its key and the name of its body take 10 bytes."""
    return key(name) | {"body": {"B": bytes(size_bytes - 10)}}


def on_the_wire(request):
    return json.dumps(request, default=lambda binary: base64.b64encode(binary).decode()).encode()


class BothMeters:
    def __init__(self, world):
        self.world, self.table = world, world.table

    def units(self, operation, **request):
        """The write units and the read units, on which the meters must agree."""
        meter, usage = Meter(), self.world.usage
        usage.reset()
        meter.answer(f"DynamoDB_20120810.{operation.title().replace('_', '')}", on_the_wire(request))
        with contextlib.suppress(ClientError):
            self.world.memory.send(operation, request)
        assert meter.counts["requests"] == usage.ledger_requests == 1
        billed = meter.counts["write units"], meter.counts["read units"]
        assert billed == (usage.write_units, usage.read_units)
        assert billed == (usage.writes_by_partition.total(), usage.reads_by_partition.total())
        return billed

    def put(self, *items):
        writes = [{"PutRequest": {"Item": one}} for one in items]
        return self.units("batch_write_item", RequestItems={self.table: writes})[0]


@pytest.fixture
def both(make_platform):
    return BothMeters(make_platform())


def test_a_batch_rounds_up_each_item_and_bills_binary_as_decoded(both):
    assert both.put(item("a", 1024), item("b", 1025), item("c", 20)) == 1 + 2 + 1


def test_a_batch_is_billed_for_the_larger_item_and_for_index_entries_that_change(both):
    assert both.put(item("a", 2500) | LISTED) == 3 + 1
    assert both.put(item("a", 20) | LISTED) == 3
    assert both.put(item("a", 1500) | MOVED) == 2 + 2
    assert both.world.usage.writes_by_partition == {(TABLE, "p"): 2, ("listing", "l"): 2}
    deleting = [{"DeleteRequest": {"Key": key(name)}} for name in "ab"]
    assert both.units("batch_write_item", RequestItems={both.table: deleting}) == (2 + 1 + 1, 0)


def test_a_transaction_bills_items_twice_even_if_it_fails_and_index_entries_once(both):
    put = {"TableName": both.table, "ConditionExpression": "attribute_not_exists(pk)"}
    actions = [{"Put": put | {"Item": one}} for one in (item("a", 1500) | LISTED, item("b", 20))]
    assert both.units("transact_write_items", TransactItems=actions) == (2 * 2 + 1 + 2, 0)
    assert both.units("transact_write_items", TransactItems=actions) == (2 * 2 + 2, 0)
    assert both.units("delete_item", TableName=both.table, Key=key("a")) == (2 + 1, 0)


@pytest.mark.parametrize("projection", [{}, {"ProjectionExpression": "sk"}])
@pytest.mark.parametrize(("consistent", "price"), [(True, 1), (False, 0.5)])
def test_a_batch_rounds_up_each_read_and_a_query_their_sum(both, projection, consistent, price):
    both.put(item("a", 4097), item("b", 4096), item("c", 4095))
    reading = {"ConsistentRead": consistent, **projection}
    wanted = {both.table: {"Keys": [key(name) for name in "abcd"], **reading}}
    assert both.units("batch_get_item", RequestItems=wanted) == (0, (2 + 1 + 1 + 1) * price)
    assert both.units("get_item", TableName=both.table, Key=key("a"), **reading) == (0, 2 * price)
    query = {"KeyConditionExpression": "pk = :pk", "ExpressionAttributeValues": {":pk": {"S": "p"}}}
    assert both.units("query", TableName=both.table, **query, **reading) == (0, 3 * price)


def test_a_query_of_an_index_is_billed_for_keys_alone(both):
    both.put(item("a", 9000) | LISTED)
    query = {"KeyConditionExpression": "listing_pk = :l", "ExpressionAttributeValues": {":l": {"S": "l"}}}
    assert both.units("query", TableName=both.table, IndexName="listing", **query) == (0, 0.5)
    assert both.world.usage.reads_by_partition == {("listing", "l"): 0.5}


def test_the_meter_answers_a_projection_as_the_table_would(both):
    both.put(item("a", 20))
    target = "DynamoDB_20120810.BatchGetItem"
    body = on_the_wire({"RequestItems": {both.table: {"Keys": [key("a")], "ProjectionExpression": "pk, sk"}}})
    _, headers, answer = Meter().answer(target, body)
    assert json.loads(answer) == json.loads(dynamodb.answer(target, body)[2])
    assert [value for name, value in headers.items() if "crc32" in name.lower()] == [str(zlib.crc32(answer))]


def test_storage_adds_a_hundred_bytes_to_each_item_and_index_entry(both):
    both.put(item("a", 500) | LISTED, item("b", 300))
    assert both.world.memory.storage.billed_bytes() == {TABLE: 520 + 300 + 200, "listing": 26 + 100}


def test_a_bill_prices_every_function_and_recovers_only_the_table():
    million = 1_000_000
    usage = Usage(write_units=8 * million, read_units=8 * million, worker_ms=100 * million)
    usage.invocations.update(api=million, tick=million, worker=million)
    bill = Bill(million, million, usage, 37 * million, Counter({TABLE: 2 * GB, "listing": GB}), "")
    assert bill.sending_dollars == pytest.approx(5 + 1 + 0.6 + 0.2 * 13.3334)  # 167 ms of waiting, 33 of CPU
    assert bill.dollars - bill.sending_dollars == pytest.approx((0.75 + 0.4) * 97 / 30)


def test_the_busiest_key_is_the_first_to_fill_and_is_not_a_log():
    usage = Usage()
    usage.writes_by_partition.update({("listing", "log#a"): 90, ("wake", "wake#1"): 5})
    usage.reads_by_partition.update({(TABLE, "topic#t"): 10})
    bill = Bill(10, 10, usage, 0, Counter(), "")
    assert bill.busiest_key() == (2000, "`wake#…` in the `wake` index, at 0.5 write units an event")
    usage.reads_by_partition.update({(TABLE, "topic#t"): 10})
    assert bill.busiest_key() == (1500, "`topic#…` in the table, at 2 read units an event")


def test_a_measurement_notices_what_did_not_arrive_or_was_not_accepted(make_platform):
    world = make_platform(MeteredPlatform)
    audience = world.new_subscribers(1)
    assert world.measure([world.new_event()], lambda _: audience).faults == ""
    faults = world.measure([world.new_event()], lambda _: ["another"]).faults
    assert faults == "; 1 did not arrive; 1 arrived that were not owed"
    world.receivers.rule = lambda subscriber, name: Answer(500)
    faults = world.measure([world.new_event()], lambda _: audience).faults
    assert faults.endswith("; 1 runs did not finish; 1 acceptances are miscounted")
