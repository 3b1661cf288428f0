"""What an event costs, from no recipient to 38,400."""

from hookledger.model.times import SECOND
from tests.kit.world import event
from tests.shapes.bill import CostRow
from tests.shapes.metered import DATA_BYTES, MeteredPlatform
from tests.shapes.rows import Measure, figure

BATCH_EVENTS = 100
WIDE = 38_400
TYPE = event()["type"]


def one_recipient():
    bill = _broadcast(1, 1000)
    units, messages, workers = _for_each_event(bill)
    reads = bill.usage.read_units / bill.events
    yield Measure(
        f"An event of {DATA_BYTES} bytes for one subscriber",
        "$13 a million; 10 write and 6 read units; no message, and 1 worker invocation",
        f"${bill.dollars:.2f}; {figure(units)} and {figure(reads)}; {figure(messages)} and {figure(workers)}"
        + bill.faults,
        bill.dollars <= 13
        and units <= 10
        and reads <= 6
        and not messages
        and workers <= 1
        and not bill.faults,
    )
    yield CostRow("1", bill)


def batches(subscribers):
    whom = "one subscriber" if subscribers == 1 else f"{subscribers} different subscribers"
    bill = _one_recipient_each(subscribers, 10 * BATCH_EVENTS, gap_ms=2 * SECOND, batch=BATCH_EVENTS)
    units, _, workers = _for_each_event(bill)
    yield Measure(
        f"Such events in batches of {BATCH_EVENTS}, for {whom}",
        "$9 a million; at most 0.02 worker invocations for each",
        f"${bill.dollars:.2f}; {figure(workers)}{bill.faults}",
        bill.dollars <= 9 and workers <= 0.02 and not bill.faults,
    )
    yield Measure("The same: write units", "8", figure(units), units <= 8)
    yield CostRow(f"1, in batches of {BATCH_EVENTS} for {whom}", bill)


def no_recipient():
    bill = _broadcast(0, 300)
    units, _, workers = _for_each_event(bill)
    yield Measure(
        "An event that nobody follows",
        "at most 6 write units, and no worker invocation",
        f"{figure(units)} and {figure(workers)}{bill.faults}",
        units <= 6 and not workers and not bill.faults,
    )


def busiest_key(subscribers, events=3000):
    """Chance gives the fullest shard more than its share, so with few events the rate would be too low."""
    bill = _one_recipient_each(subscribers, events, gap_ms=10)
    rate, key = bill.busiest_key()
    whom = "one subscriber" if subscribers == 1 else f"{subscribers} subscribers, by `keys`"
    yield Measure(
        f"The rate of single events that fills a partition key: one topic, {whom}",
        "3,000 a second or more, a subscriber's own log aside",
        f"{int(rate):,} a second: {key}{bill.faults}",
        rate >= 3000 and not bill.faults,
    )


def type_filter(takers=3, events=5):
    def read_units(others):
        world = MeteredPlatform()
        audience = world.new_subscribers(takers, event_types=[TYPE])
        world.new_subscribers(others, event_types=["shipment.created", "shipment.lost"])
        bill = world.measure([world.new_event() for _ in range(events)], lambda _: audience, gap_ms=SECOND)
        return bill.usage.read_units / events, bill.faults

    (among_many, faults), (alone, more_faults) = read_units(WIDE - takers), read_units(0)
    yield Measure(
        f"{takers} of {WIDE:,} take the event's type",
        f"the read units of a topic of those {takers}",
        f"{figure(among_many)} against {figure(alone)}{faults}{more_faults}",
        among_many <= alone and not faults + more_faults,
    )


def some_recipients(subscribers, events):
    yield CostRow(f"{subscribers:,}", _broadcast(subscribers, events))


def wide_run(*, typed):
    bill = _broadcast(WIDE, 1, **({"event_types": [TYPE, "shipment.lost"]} if typed else {}))
    units = bill.usage.write_units / bill.deliveries
    recipients = f"{WIDE:,}" + (" who all have `event_types`" if typed else "")
    yield Measure(
        f"A first-try delivery in a run of {recipients}",
        "at most 0.25 write units; under $0.50 a million, with 97 days of storage",
        f"{figure(units)}; ${bill.dollars:.3f}{bill.faults}",
        units <= 0.25 and bill.dollars < 0.5 and not bill.faults,
    )
    yield CostRow(recipients, bill)


def _broadcast(subscribers, events, **fields):
    world = MeteredPlatform()
    audience = world.new_subscribers(subscribers, **fields)
    return world.measure([world.new_event() for _ in range(events)], lambda _: audience)


def _one_recipient_each(subscribers, events, **pace):
    """One subscriber follows the whole topic. Several follow a key each, and get its versions in turn."""
    world = MeteredPlatform()
    if subscribers == 1:
        audience = world.new_subscribers(1)
        return world.measure([world.new_event() for _ in range(events)], lambda _: audience, **pace)
    keys = world.new_ids(subscribers)
    followers = {key: world.new_subscribers(1, host=f"h{n}.test", keys=[key]) for n, key in enumerate(keys)}
    bodies = [world.new_event(keys[n % subscribers], version=1 + n // subscribers) for n in range(events)]
    return world.measure(bodies, lambda body: followers[body["key"]], **pace)


def _for_each_event(bill):
    """Write units, messages and worker invocations."""
    usage = bill.usage
    return [one / bill.events for one in (usage.write_units, usage.messages, usage.invocations["worker"])]
