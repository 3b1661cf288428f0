"""How long a batch of subscribers takes to answer, and what their lists cost as they grow in number."""

from collections import Counter

from hookledger.model import limits
from hookledger.model.times import MINUTE, SECOND
from tests.kit import dynamo
from tests.kit.tenants import tenant
from tests.kit.world import names
from tests.shapes.platform import SteadyPlatform
from tests.shapes.rows import Measure, duration
from tests.shapes.storage import key_of

CALL_MS = 20
BATCH = limits.BATCH_ITEMS
OWNERS = {
    "no tenant": lambda number: None,
    "one tenant": lambda number: "t0",
    "a tenant each": lambda number: f"t{number}",
}
STEPS = {
    "new": {"status": "disabled"},
    "unchanged": {"status": "disabled"},
    "enabled": {"status": "active"},
    "given keys": {"keys": ["a", "b", "c"]},
    "given other keys": {"keys": ["d", "e", "f"]},
}


class ConflictingPlatform(SteadyPlatform):
    """Cancels a transaction that names an item of another which is under way, as DynamoDB does."""

    def __init__(self, **options):
        super().__init__(**options)
        self.ledger_ms, self.conflicts, self._held = CALL_MS, 0, set()

    def dynamodb(self, operation, request):
        if operation != "transact_write_items":
            return super().dynamodb(operation, request)
        actions = [one for entry in request["TransactItems"] for one in entry.values()]
        keys = {key_of(one.get("Item") or one["Key"]) for one in actions}
        if keys & self._held:
            self.conflicts += 1
            self.sleep(self.ledger_ms)
            raise dynamo.error(
                "TransactionCanceledException", CancellationReasons=[{"Code": "TransactionConflict"}]
            )
        self._held |= keys
        try:
            return super().dynamodb(operation, request)
        finally:
            self._held -= keys

    def timed(self, *request):
        """Gives the answer, and how long it took."""
        ended = []
        began = self.time
        self.spawn(lambda: ended.append((self.api(*request).ok(), self.time - began)))
        self.wait_for(lambda: ended, most_ms=2 * MINUTE)
        return ended[0]


def batch_times(world, owner, topics=1):
    """How long each of `STEPS` takes for a full batch, and the statuses of their items."""
    wanted, times, statuses = names(topics), {}, Counter()
    for name in {owner(number) for number in range(BATCH)} - {None}:
        tenant(world, name, topics=wanted)
    for step, fields in STEPS.items():
        items = [
            {"id": one, "url": f"https://h.test/{one}", **fields}
            | ({"tenant": owner(number)} if owner(number) else {"topics": wanted})
            for number, one in enumerate(names(BATCH))
        ]
        answer, times[step] = world.timed("POST", "/v1/subscribers/batch", {"subscribers": items})
        statuses.update(one["status"] for one in answer["items"])
    return times, statuses


def batch(whose, topics=1):
    world = ConflictingPlatform()
    times, statuses = batch_times(world, OWNERS[whose], topics)
    faults = "" if statuses.keys() == {200, 201} else "; some were refused"
    yield Measure(
        f"Answering a batch of {BATCH} subscribers with {whose} and {topics} topic{'s' * (topics > 1)}, "
        f"when a ledger call takes {CALL_MS} ms",
        "2 s",
        "; ".join(f"{step} {duration(span_ms)}" for step, span_ms in times.items()) + faults,
        max(times.values()) <= 2 * SECOND and not faults,
    )


def follows():
    world = ConflictingPlatform()
    tenant(world, "t0")
    world.subscribe("a", tenant="t0")
    body = {"topic": "orders", "keys": names(limits.FOLLOWS)}
    times = [world.timed("POST", f"/v1/subscribers/a/{verb}", body)[1] for verb in ("follow", "unfollow")]
    yield Measure(
        f"Adding and removing {limits.FOLLOWS:,} follows, when a ledger call takes {CALL_MS} ms",
        "2 s",
        " and ".join(map(duration, times)),
        max(times) <= 2 * SECOND,
    )


def tenants_topics():
    world = ConflictingPlatform()
    tenant(world, "t0")
    world.subscribe(*names(BATCH), tenant="t0", all_topics=True)
    _, span_ms = world.timed("PUT", "/v1/tenants/t0", {"topics": ["shipments", "orders"]})
    faults = "" if len(world.listed("/v1/subscribers", topic="orders")) == BATCH else "; some did not get it"
    yield Measure(
        f"Giving a topic to a tenant of {BATCH} subscribers, when a ledger call takes {CALL_MS} ms",
        "2 s",
        duration(span_ms) + faults,
        span_ms <= 2 * SECOND and not faults,
    )
