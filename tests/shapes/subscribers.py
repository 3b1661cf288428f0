"""How long a batch of subscribers takes to answer, and what their lists cost as they grow in number."""

import itertools
from collections import Counter

from hookledger.model import limits
from hookledger.model.times import MINUTE, SECOND
from tests.kit import dynamo
from tests.kit.receivers import Answer
from tests.kit.tenants import follow, tenant
from tests.kit.world import names
from tests.shapes.platform import SteadyPlatform
from tests.shapes.receivers import OK
from tests.shapes.rows import Measure, duration, figure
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


PAGE = 20
FILTERS = {
    "tenant": [None, "large", "small"],
    "topic": [None, "wide", "bulk", "gone", "rare"],
    "status": [None, "active", "disabled"],
    "health": [None, "ok", "failing", "held"],
}
KEY_FILTERS = {"tenant": [None, "large", "small"], "revoked": [None, "true"], "links": [None, "true"]}


def crowded(world, count, *, mixed=False):
    """Three crowds of `count`, and a few who differ. If `mixed`, the crowds' ids alternate."""

    def ids(letter):
        return [f"{one}{letter}" if mixed else f"{letter}{one}" for one in names(count)]

    answers = {"z-failing": Answer(500), "z-held": Answer(429, retry_after="3600"), "z-gone": Answer(410)}
    world.receivers.rule = lambda subscriber, name: answers.get(subscriber, OK)
    for name in ("large", "small", *names(count // 10)):
        tenant(world, name)
    world.subscribe(*ids("a"), topics=["wide"])
    world.subscribe(*ids("b"), topics=["bulk"], tenant="large")
    world.subscribe(*ids("c"), topics=["gone"], status="disabled")
    world.subscribe(*answers, topics=["rare"], tenant="large")
    world.subscribe("z-off", topics=["rare"], status="disabled")
    world.subscribe("z-small", topics=["rare", "wide"], tenant="small")
    follow(world, "z-small", *names(count // 4))
    world.send(topic="rare", tenant="large")
    world.advance(MINUTE)
    for owner in ("small", "large", *(["large", None] * (count // 4))):
        world.advance(1)
        made = world.api("POST", "/v1/keys", {"name": "k", "role": "read", "tenant": owner}).ok()
        world.api("POST", "/v1/tenants/large/portal-link").ok()
        if owner == "small":
            world.api("DELETE", f"/v1/keys/{made['id']}").ok()


def list_costs(world):
    """The read units of the first `PAGE` items of each list, by its path and filters."""
    lists = [("/v1/tenants", ()), ("/v1/subscribers/z-small/follows", ())]
    for path, filters in (("/v1/subscribers", FILTERS), ("/v1/keys", KEY_FILTERS)):
        for values in itertools.product(*filters.values()):
            lists.append((path, tuple(one for one in zip(filters, values, strict=True) if one[1])))
    return {(path, query): _first_page(world, path, dict(query)) for path, query in lists}


def _first_page(world, path, query):
    world.usage.reset()
    found = 0
    while found < PAGE and query.get("cursor", "") is not None:
        page = world.api("GET", path, limit=PAGE, **query).ok()
        found, query["cursor"] = found + len(page["items"]), page["next_cursor"]
    return world.usage.read_units


def lists(*, mixed, few=400):
    costs = []
    for count in (few, 10 * few):
        crowded(world := SteadyPlatform(), count, mixed=mixed)
        costs.append(list_costs(world))
    among_few, among_many = costs
    grown = [one for one in among_few if among_many[one] > 1.2 * among_few[one]]
    worst = max(among_few, key=lambda one: among_many[one] / among_few[one])
    address = f"{worst[0]}?{'&'.join(map('='.join, worst[1]))}"
    yield Measure(
        f"{len(among_few)} lists of subscribers, keys, tenants and follows, among crowds of {10 * few:,} "
        f"against {few:,}" + (", whose ids alternate" if mixed else ""),
        "none" if mixed else "the same read units, within a fifth",
        f"{len(grown)} cost over a fifth more. The worst is `{address}`: "
        f"{figure(among_many[worst])} against {figure(among_few[worst])}",
        None if mixed else not grown,
    )
