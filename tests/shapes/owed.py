"""What it costs to read a subscriber's lists, a wide run and the audit log, at two sizes."""

from typing import NamedTuple

from hookledger.model import limits
from hookledger.model.times import MINUTE, SECOND
from tests.kit.receivers import Answer
from tests.kit.tenants import key, tenant
from tests.kit.world import API_KEY, event, names
from tests.shapes.platform import LEDGER_MS, SteadyPlatform
from tests.shapes.receivers import OK
from tests.shapes.rows import Measure, figure

PAGE = 20


class Cost(NamedTuple):
    answer: dict
    read_units: float
    calls_in_a_row: int


def cost(world, path, bearer=API_KEY, **query):
    """Nothing else may be at work meanwhile."""
    found = []

    def get():
        began = world.time
        world.usage.reset()
        answer = world.api("GET", path, bearer=bearer, **query).ok()
        found.append(Cost(answer, world.usage.read_units, (world.time - began) // LEDGER_MS))

    world.spawn(get)
    world.wait_for(lambda: found, most_ms=MINUTE, step_ms=LEDGER_MS)
    return found[0]


def publish(world, count, **fields):
    for start in range(0, count, limits.BATCH_ITEMS):
        events = [event(key=f"K{n}", **fields) for n in range(start, min(count, start + limits.BATCH_ITEMS))]
        world.api("POST", "/v1/events/batch", {"events": events}).ok()
        world.advance(5 * SECOND)


def with_backlog(count):
    """One delivery to `a` has failed, and then this many wait for it."""
    world = SteadyPlatform()
    world.subscribe("a")
    world.receivers.rule = lambda _, name: Answer(400) if name == "bad" else Answer(429, retry_after="3600")
    world.send(key="bad", guarantee="at_most_once")
    world.advance(MINUTE)
    publish(world, count)
    world.advance(2 * MINUTE)
    return world


def failed_behind_pending(count):
    found = cost(with_backlog(count), "/v1/subscribers/a/deliveries", state="failed", limit=PAGE)
    assert [one["key"] for one in found.answer["items"]] == ["bad"]
    return found


def page_of_pending(count):
    found = cost(with_backlog(count), "/v1/subscribers/a/deliveries", state="pending", limit=PAGE)
    assert len(found.answer["items"]) == PAGE
    return found


def with_failures(count):
    """One delivery to `a` waits for a retry, and then this many fail."""
    world = SteadyPlatform()
    world.subscribe("a")
    world.receivers.rule = lambda *_: Answer(400)
    world.send(key="waits")
    world.advance(SECOND)
    publish(world, count, guarantee="at_most_once")
    world.advance(MINUTE)
    return world


def attempts_behind_skips(count):
    world = SteadyPlatform()
    world.subscribe("a")
    world.receivers.rule = lambda *_: Answer(410)
    world.send(key="last")
    world.advance(MINUTE)
    publish(world, count)
    found = cost(world, "/v1/subscribers/a/attempts", limit=PAGE)
    assert [one["key"] for one in found.answer["items"]] == ["last"]
    return found


def with_broadcast(count):
    """Its chunks are as small as packed ones can be. `acme` has one subscriber in it."""
    world = SteadyPlatform(chunk_size=11, lanes=64)
    world.receivers.rule = lambda *_: OK
    tenant(world, "acme")
    world.subscribe(*names(count))
    world.subscribe("s00100-acme", tenant="acme")
    run = world.send(broadcast=True)
    world.advance(MINUTE)
    return world, run


def one_delivery(count):
    world, run = with_broadcast(count)
    return cost(world, f"/v1/runs/{run}/deliveries/s00100")


def share_of_broadcast(count):
    world, run = with_broadcast(count)
    found = cost(world, f"/v1/runs/{run}", bearer=key(world, tenant="acme"))
    assert found.answer["counts"]["accepted"] == 1
    return found


def audit_log(count):
    world = SteadyPlatform()
    for start in range(0, count, 4):
        world.subscribe(*names(start + 4)[start:])
    world.subscribe(*names(PAGE + 1), topics=["other"])
    return cost(world, "/v1/audit", limit=PAGE)


def status(count):
    world = SteadyPlatform()
    world.subscribe("a")
    for number in range(count):
        world.remind(f"r{number}", (30 if number % 10 == 0 else 120) * MINUTE)
    return cost(world, "/v1/status")


FLAT = {
    "A subscriber's failed deliveries, behind {} that wait": failed_behind_pending,
    "A page of a subscriber's {} pending deliveries": page_of_pending,
    "A subscriber's attempts, behind {} skips": attempts_behind_skips,
    "One delivery of a run of {}, in chunks of 11": one_delivery,
    "A tenant's share of a broadcast to {}, in chunks of 11": share_of_broadcast,
    "The audit log, after {} changes": audit_log,
    "The status, with {} reminders, of which a tenth are due within the hour": status,
}


def is_flat(few, many):
    return many.read_units <= 1.2 * few.read_units


def flat_lists(count=500):
    for title, read in FLAT.items():
        few, many = read(count), read(10 * count)
        yield Measure(
            title.format(f"{10 * count:,}") + f", against {count:,}",
            "the same read units, within a fifth",
            f"{figure(many.read_units)} against {figure(few.read_units)}",
            is_flat(few, many),
        )


def backlog_count(count=5000):
    found = cost(with_backlog(count), "/v1/subscribers/a/backlog")
    pending = found.answer["counts"]["pending"]
    yield Measure(
        f"Counting a backlog of {count:,}",
        "the true count, at ten or more for each read unit",
        f"{pending:,}, for {figure(found.read_units)} read units",
        pending == count and found.answer["is_complete"] and found.read_units <= count / 10,
    )


def with_packs(count):
    world = SteadyPlatform()
    world.subscribe("a", *names(11))
    for number in range(count):
        world.send(key=f"K{number}")
        world.advance(2 * SECOND)
    return world


def packed_attempts(count=100):
    found = cost(with_packs(count), "/v1/subscribers/a/attempts", limit=count)
    yield Measure(
        f"A page of {count} packed attempts",
        "at most 20 ledger calls in a row",
        f"{found.calls_in_a_row}, and {figure(found.read_units)} read units",
        found.calls_in_a_row <= 20 and len(found.answer["items"]) == count,
    )
