"""What it costs to find a few items in a list, as the others grow in number."""

from typing import NamedTuple

from hookledger.model import limits
from hookledger.model.times import DAY, SECOND
from tests.shapes.metered import EXCERPT, MeteredPlatform
from tests.shapes.rows import Measure, figure

MATCHES = 3
FEW, MANY = 1000, 10_000


class Listing(NamedTuple):
    path: str
    query: dict
    matches: list


class Paged(NamedTuple):
    requests: int
    read_units: float
    found_the_matches: bool


def among_finished_runs():
    world = MeteredPlatform()
    (healthy,) = world.new_subscribers(1)
    stuck = world.new_ids(MATCHES)
    world.new_subscribers(1, host="broken.test", keys=stuck)
    world.receivers.rule = lambda subscriber, name: world.reply(200 if subscriber == healthy else 500)
    running = world.publish_all([world.new_event(key) for key in stuck], gap_ms=SECOND)
    scheduled = _schedule(world, MATCHES)

    def add(count):
        events = [world.new_event() for _ in range(count)]
        world.publish_all(events, gap_ms=10)
        world.warm_up()
        return world.receivers.has_accepted(healthy, [body["key"] for body in events])

    listings = [
        Listing("/v1/runs", {"state": "running"}, running),
        Listing("/v1/runs", {"state": "scheduled"}, scheduled),
        Listing("/v1/runs", {"state": "running", "topic": "shipments"}, running),
    ]
    yield from _compare(world, listings, "finished ones", add)


def among_scheduled_runs():
    world = MeteredPlatform()
    (subscriber,) = world.new_subscribers(1)
    events = [world.new_event() for _ in range(MATCHES)]
    finished = world.publish_all(events, gap_ms=SECOND)

    def add(count):
        _schedule(world, count)
        world.warm_up()
        return world.receivers.has_accepted(subscriber, [body["key"] for body in events])

    yield from _compare(world, [Listing("/v1/runs", {"state": "finished"}, finished)], "scheduled ones", add)


def among_reminders():
    world = MeteredPlatform(retry_schedule=(1,))
    (subscriber,) = world.new_subscribers(1)
    failed = _remind(world, subscriber, MATCHES, SECOND)
    world.receivers.rule = lambda subscriber, name: world.reply(400 if name in failed else 200)
    world.warm_up()

    def add(count):
        _remind(world, subscriber, count // 2, 9 * DAY)
        due = _remind(world, subscriber, count // 2, SECOND)
        world.warm_up()
        return world.receivers.has_accepted(subscriber, due)

    listing = Listing("/v1/reminders", {"state": "failed", "subscriber": subscriber}, failed)
    yield from _compare(world, [listing], "of its pending and accepted ones", add)


def attempt_log(runs=100, subscribers=1000):
    world = MeteredPlatform()
    audience = world.new_subscribers(subscribers)
    bill = world.measure([world.new_event() for _ in range(runs)], lambda _: audience, gap_ms=5 * SECOND)
    world.usage.reset()
    attempts = world.api("GET", f"/v1/subscribers/{audience[0]}/attempts", limit=runs).ok()["items"]
    told = [(one["status"], one["duration_ms"], one["excerpt"]) for one in attempts]
    seen = [(200, post.answer.takes_ms, EXCERPT) for post in reversed(world.receivers.to(audience[0]))]
    faults = bill.faults + ("" if told == seen else "; the page is not what the receiver saw")
    yield Measure(
        f"A page of {runs} attempts, of a subscriber in {runs} runs of {subscribers:,}",
        "none",
        f"{world.usage.ledger_requests:,} ledger requests and {figure(world.usage.read_units)} read units"
        + faults,
        False if faults else None,
    )


def _compare(world, listings, others, add):
    """`add(count)` adds that many other items, and says whether all that was due has arrived."""
    arrived = add(FEW)
    among_few = [_page_through(world, listing) for listing in listings]
    arrived &= add(MANY - FEW)
    for listing, few in zip(listings, among_few, strict=True):
        many = _page_through(world, listing)
        faults = "" if arrived else "; some did not arrive"
        faults += "" if few.found_the_matches and many.found_the_matches else "; the list is wrong"
        query = "&".join(f"{name}={one if name == 'state' else '…'}" for name, one in listing.query.items())
        yield Measure(
            f"`{listing.path}?{query}`: {MATCHES} among {MANY:,} {others}, against {FEW:,}",
            "the same cost",
            f"{many.requests:,} ledger requests against {few.requests:,}; "
            f"{figure(many.read_units)} read units against {figure(few.read_units)}{faults}",
            many.requests <= few.requests and many.read_units <= few.read_units and not faults,
        )


def _page_through(world, listing):
    world.usage.reset()
    found = sorted(item["id"] for item in world.listed(listing.path, **listing.query))
    return Paged(world.usage.ledger_requests, world.usage.read_units, found == sorted(listing.matches))


def _schedule(world, count):
    events = [world.new_event(deliver_at=world.in_(30 * DAY)) for _ in range(count)]
    return world.publish_all(events, gap_ms=10)


def _remind(world, subscriber, count, span_ms):
    ids = world.new_ids(count)
    shared = {"due_at": world.in_(span_ms), "type": "renewal.due", "subscriber": subscriber}
    for start in range(0, count, limits.BATCH_ITEMS):
        batch = [
            {"id": one, "data": world.new_data(), **shared} for one in ids[start : start + limits.BATCH_ITEMS]
        ]
        results = world.api("POST", "/v1/reminders/batch", {"reminders": batch}).ok()["items"]
        assert [result["error"] for result in results if result["error"]] == []
    return ids
