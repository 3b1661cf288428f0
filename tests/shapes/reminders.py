"""What an occurrence of a series costs."""

from hookledger.model.times import MINUTE, SECOND
from tests.shapes.metered import DATA_BYTES, MeteredPlatform
from tests.shapes.rows import Measure, figure


def series():
    for is_small, name in ((True, "short ids and no data"), (False, f"UUIDs and {DATA_BYTES} bytes of data")):
        write_units, read_units, messages = for_each_occurrence(is_small=is_small)
        yield Measure(
            f"An occurrence of a series with {name}",
            "at most 16 write units and 1 message",
            f"{figure(write_units)} and {figure(messages)}; {figure(read_units)} read units",
            write_units <= 16 and messages <= 1,
        )


def for_each_occurrence(*, is_small, count=20):
    """Write units, read units and messages, once the series is under way."""
    world = MeteredPlatform()
    subscriber, name = ("acme", "rent-acme") if is_small else world.new_ids(2)
    world.subscribe(subscriber)
    data = {} if is_small else world.new_data()
    world.remind(name, 10 * SECOND, subscriber=subscriber, data=data, repeat={"unit": "minute"})
    world.advance(3 * MINUTE)
    world.usage.reset()
    world.advance(count * MINUTE)
    assert len(world.receivers.posts) == 3 + count
    usage = world.usage
    return tuple(one / count for one in (usage.write_units, usage.read_units, usage.messages))
