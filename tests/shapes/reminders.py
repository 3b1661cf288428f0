"""What an occurrence of a series costs, and how long a batch of reminders takes."""

from hookledger.model import limits
from hookledger.model.times import DAY, MINUTE, SECOND, rfc3339
from tests.shapes.metered import DATA_BYTES, MeteredPlatform
from tests.shapes.rows import Measure, duration, figure

LEDGER_MS = 20
BATCHES = (
    "for one subscriber",
    "each for another subscriber",
    "each for another URL",
    "each for another URL of a tenant",
    "for a tenant's subscriber",
    "each due in another second of the hour",
    "that are series",
)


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


def batches():
    for kind in BATCHES:
        times_ms = answering_ms(kind)
        yield Measure(
            f"Answering {limits.BATCH_ITEMS} reminders {kind}, when a ledger call takes {LEDGER_MS} ms",
            "at most 2 s",
            ", ".join(f"{duration(span_ms)} if {how}" for how, span_ms in times_ms.items()),
            max(times_ms.values()) <= 2 * SECOND,
        )


def answering_ms(kind):
    """On the model's clock, for a batch that is new, then unchanged, and then changed."""
    world = MeteredPlatform()
    items, times_ms = _batch(world, kind), {}
    world.warm_up()
    world.ledger_ms = LEDGER_MS

    def put(how, data):
        began, batch = world.time, {"reminders": [item | {"data": data} for item in items]}
        results = world.api("POST", "/v1/reminders/batch", batch).ok()["items"]
        assert {(one["error"], one["changed"]) for one in results} == {(None, how != "unchanged")}
        times_ms[how] = world.time - began

    def put_all():
        first = world.new_data()
        put("new", first)
        put("unchanged", first)
        put("changed", world.new_data())

    world.spawn(put_all)
    world.advance(2 * MINUTE)
    assert len(times_ms) == 3
    return times_ms


def _batch(world, kind):
    world.api("PUT", "/v1/tenants/acme", {"topics": ["shipments"]}).ok()
    tenant = {"tenant": "acme"} if "tenant" in kind else {}
    subscribers = world.new_subscribers(limits.BATCH_ITEMS if "another subscriber" in kind else 1, **tenant)
    items = []
    for number, name in enumerate(world.new_ids(limits.BATCH_ITEMS)):
        due_at = world.time + (10 * MINUTE + number * SECOND if "second" in kind else DAY)
        item = {"id": name, "type": "renewal.due", "due_at": rfc3339(due_at)}
        if "URL" in kind:
            item |= {"url": f"https://h{number}.test/hooks", **tenant}
        else:
            item["subscriber"] = subscribers[number % len(subscribers)]
        items.append(item | {"repeat": {"unit": "hour"}} if "series" in kind else item)
    return items
