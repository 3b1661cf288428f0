"""What it costs to find a webhook-id or a few failures in a long log, and what a trace adds to an event."""

from typing import NamedTuple

from hookledger.model import limits
from hookledger.model.times import MINUTE
from tests.kit.receivers import Answer
from tests.kit.tenants import tenant
from tests.shapes import owed
from tests.shapes.metered import MeteredPlatform
from tests.shapes.platform import SteadyPlatform
from tests.shapes.receivers import OK
from tests.shapes.rows import Measure, figure

TRACE = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"


class Searched(NamedTuple):
    items: list
    requests: int
    read_units: float
    calls_in_a_row: int


def search(world, path, **query):
    pages = [owed.cost(world, path, **query)]
    while cursor := pages[-1].answer["next_cursor"]:
        pages.append(owed.cost(world, path, **query, cursor=cursor))
    return Searched(
        [one for page in pages for one in page.answer["items"]],
        len(pages),
        sum(page.read_units for page in pages),
        sum(page.calls_in_a_row for page in pages),
    )


def with_log(attempts, subscribers):
    """The oldest event fails for all, and the others are accepted."""
    world = SteadyPlatform()
    tenant(world, "acme")
    world.subscribe(*(f"s{n}" for n in range(subscribers)), tenant="acme")
    world.receivers.rule = lambda _, name: Answer(400) if name == "bad" else OK
    world.send(key="first", tenant="acme")
    world.send(key="bad", tenant="acme", guarantee="at_most_once")
    world.advance(MINUTE)
    owed.publish(world, attempts // subscribers, tenant="acme")
    world.advance(2 * MINUTE)
    return world


def oldest_webhook(world):
    post = next(one for one in world.receivers.posts if one.body["key"] == "first")
    found = search(world, "/v1/deliveries", tenant="acme", webhook_id=post.webhook_id)
    assert [one["subscriber"] for one in found.items] == [post.subscriber]
    return found


def long_log(attempts=100_000, subscribers=10):
    world = with_log(attempts, subscribers)
    failures = search(world, "/v1/attempts", tenant="acme", outcome="failed")
    assert len(failures.items) == subscribers
    for name, found in (
        ("The oldest webhook-id", oldest_webhook(world)),
        ("The few failed attempts", failures),
    ):
        yield Measure(
            f"{name} among {attempts:,} attempts to a tenant's {subscribers} subscribers",
            "A read unit for 30 attempts",
            f"{figure(found.read_units)} read units; {found.requests} requests;"
            f" {found.calls_in_a_row} ledger calls in a row",
            found.read_units <= attempts / 30,
        )


def event_units(owner=None, subscriber=None, **fields):
    """Write and read units for each event to one subscriber."""
    world, count = MeteredPlatform(), 20
    if owner:
        tenant(world, owner)
    audience = world.new_subscribers(1, tenant=owner, **subscriber or {})
    bill = world.measure([world.new_event(tenant=owner, **fields) for _ in range(count)], lambda _: audience)
    assert not bill.faults
    return bill.usage.write_units / count, bill.usage.read_units / count


def fully_described():
    metadata = {"k": "v" * (limits.METADATA_BYTES - len('{"k":""}'))}
    return {"description": "d" * limits.SUBSCRIBER_DESCRIPTION_BYTES, "metadata": metadata}


def traced_and_described():
    for owner in (None, "acme"):
        plain, full = event_units(owner), event_units(owner, fully_described(), traceparent=TRACE)
        yield Measure(
            f"A traced event{' for a tenant' * bool(owner)}, with the longest description and metadata",
            f"As without them: {figure(plain[0])} write and {figure(plain[1])} read units",
            f"{figure(full[0])} and {figure(full[1])}",
            full == plain,
        )
