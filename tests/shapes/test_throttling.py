import itertools

import pytest
from botocore.exceptions import ClientError

from hookledger.model.times import MINUTE, SECOND
from tests.shapes.throttling import THROTTLED, with_retries

_numbers = itertools.count()


def item(partition, **more):
    attributes = {"pk": partition, "sk": str(next(_numbers)), **more}
    return {name: {"S": value} for name, value in attributes.items()}


def put(world, partition, **more):
    return world.memory.send("put_item", {"Item": item(partition, **more)})


def puts_taken(world, partition, **more):
    """Of 1,500 at one moment."""
    for taken in range(1500):
        try:
            put(world, partition or f"p{taken}", **more)
        except ClientError:
            return taken
    return 1500


@pytest.fixture
def world(make_platform):
    platform = make_platform()
    platform.throttle()
    return platform


def test_a_partition_takes_a_thousand_units_a_second_and_saves_up_one_second(world):
    assert puts_taken(world, "a") == 1000
    assert puts_taken(world, "b", pad="x" * 1500) == 500
    world.advance(SECOND // 4)
    assert puts_taken(world, "a") == 250
    world.advance(MINUTE)
    assert puts_taken(world, "a") == 1000
    assert world.usage.write_units == 3250


def test_a_spent_partition_of_an_index_refuses_writes_to_the_table(world):
    assert puts_taken(world, None, listing_pk="hot", sort_key="k") == 1000
    assert world.usage.write_units == 2000
    assert puts_taken(world, None) == 1500


def test_a_batch_returns_what_it_could_not_write_and_fails_if_that_is_everything(world):
    puts_taken(world, "hot")
    hot, cold = ({"PutRequest": {"Item": item(partition)}} for partition in ("hot", "cold"))
    answer = world.memory.send("batch_write_item", {"RequestItems": {"t": [hot, cold]}})
    assert answer["UnprocessedItems"] == {"t": [hot]}
    assert [one["PutRequest"]["Item"] in world.items() for one in (hot, cold)] == [False, True]
    with pytest.raises(ClientError, match=THROTTLED):
        world.memory.send("batch_write_item", {"RequestItems": {"t": [hot]}})


def test_a_write_has_four_tries_with_growing_waits(world):
    tried_at = []

    def contended_put():
        tried_at.append(world.time)
        puts_taken(world, "hot")
        put(world, "hot")

    def write():
        with pytest.raises(ClientError, match=THROTTLED):
            with_retries(contended_put, world, world.random)

    world.spawn(write)
    world.advance(MINUTE)
    waits = [later - earlier for earlier, later in itertools.pairwise(tried_at)]
    assert all(0 < wait < most * SECOND for wait, most in zip(waits, (1, 2, 4), strict=True))
