"""Die at the first effect, then at the second, and so on to the last. Only latency may change."""

import contextlib
import itertools
from collections import Counter

import pytest

from hookledger.local.lambdas import Killed
from hookledger.model.times import HOUR
from tests.kit.mutations import broken
from tests.kit.planning import one_page_a_step
from tests.kit.world import event, names
from tests.simulation.decoding import Decoder, is_pack, items_put

# Each scenario gives a function that reads how its runs and reminders ended, and whom each was for.


def fan_out(world, guarantee):
    """Two lanes of chunks, with a retry, a failure and its redrive."""
    world.receivers.script("s00001", 429, 200)
    world.receivers.script("s00003", 429, 429, 429, 200)
    until_answered(lambda: world.subscribe(*names(3)))
    until_answered(lambda: world.subscribe(*names(5)[3:], keys=["SHP-1"]))
    run = until_answered(lambda: world.send(guarantee=guarantee))
    world.advance(HOUR)
    until_answered(lambda: world.api("POST", f"/v1/runs/{run}/redrive").ok())
    world.advance(HOUR)
    return lambda: [deliveries_if_finished(world, run)], [names(5)]


def planned_in_steps(world, guarantee):
    """The lanes come to the end of each page before the next is planned."""
    world.receivers.script("s00001", 429, 200)
    until_answered(lambda: world.subscribe(*names(5)))
    with one_page_a_step():
        run = until_answered(lambda: world.send(guarantee=guarantee))
        world.advance(HOUR)
    return lambda: [deliveries_if_finished(world, run)], [names(5)]


def reminder(world, guarantee):
    """Beyond the horizon, so that a tick has to admit it, and with a retry."""
    world.receivers.script("a", 429, 200)
    body = {"due_at": world.in_(2 * HOUR), "guarantee": guarantee}
    until_answered(lambda: world.subscribe("a"))
    until_answered(lambda: world.remind("r", 0, **body))
    world.advance(2 * HOUR - 1)
    assert world.receivers.posts == []
    world.advance(HOUR)
    return lambda: [{"a": world.reminder("r")}], [["a"]]


def mixed_batch(world, guarantee):
    """A wide run that packs all but one acceptance, two small runs, one that nobody follows, and a repeat."""
    everyone = names(11)
    world.receivers.script(everyone[5], 429, 200)
    until_answered(lambda: world.subscribe(*everyone[2:], event_types=["shipment.*"]))
    until_answered(lambda: world.subscribe(*everyone[:2], topics=["shipments", "returns"]))
    subjects = [{"topic": "returns"}, {}, {"type": "order.paid", "key": "ORD-1"}, {"topic": "unfollowed"}]
    events = [event(guarantee=guarantee, **subject) for subject in [*subjects, subjects[0]]]
    results = until_answered(lambda: world.api("POST", "/v1/events/batch", {"events": events}).ok())["items"]
    assert [result["error"] for result in results] == [None] * len(events)
    world.advance(HOUR)
    runs = [result["id"] for result in results[:-1]]
    return lambda: [deliveries_if_finished(world, run) for run in runs], [
        everyone[:2],
        everyone,
        everyone[:2],
        [],
    ]


def deliveries_if_finished(world, run):
    assert world.tally(run)[0] == "finished"
    return world.deliveries(run)


def until_answered(call):
    while True:
        with contextlib.suppress(Killed):
            return call()


class Death:
    """A watcher that dies at one effect, and notes each acceptance that reaches the ledger."""

    def __init__(self, world, point, when):
        self.world, self.moment, self.decoder = world, (point, when), Decoder()
        self.effects, self.packs = 0, 0
        self.posts_when_recorded = {}  # by run or reminder, and subscriber

    def __call__(self, name, apply, request):
        self.effects += 1
        if (self.effects, "before") == self.moment:
            raise Killed
        answer = apply()
        for item in items_put(name, request):
            self.packs += is_pack(item)
            for _, subscriber, record in self.decoder.records_in(item):
                if record["kind"] == "accepted":
                    whose = record.get("run"), subscriber
                    self.posts_when_recorded.setdefault(whose, len(self.world.receivers.posts))
        if (self.effects, "after") == self.moment:
            raise Killed
        return answer


def sweep(make_world, scenario, guarantee, when):
    reached = Counter()
    for point in itertools.count(1):
        world = make_world(chunk_size=11 if scenario is mixed_batch else 2, lanes=2, retry_schedule=[5, 5])
        with world.watching(death := Death(world, point, when)):
            account, audiences = scenario(world, guarantee)
        mailings = account()
        assert ([list(one) for one in mailings], world.next_wake_at()) == (audiences, None), point
        deliveries = [one for mailing in mailings for one in mailing.values()]
        ids = {delivery["webhook_id"] for delivery in deliveries}
        assert {post.webhook_id for post in world.receivers.posts} <= ids, point
        logs = {name: accepted_in_log(world, name) for name in set().union(*audiences)}
        for delivery in deliveries:
            reached["gaps"] += check(death, delivery, logs[delivery["subscriber"]], guarantee)
        reached["lanes waited"] += any(item["pk"]["S"].startswith("lanes#") for item in world.items())
        reached["packs"] += death.packs
        if death.effects < point:
            break
    print(f"{point - 1} effects")
    return reached


def accepted_in_log(world, name):
    entries = world.listed(f"/v1/subscribers/{name}/attempts")
    return [entry for entry in entries if entry["kind"] == "accepted"]


def check(death, delivery, log, guarantee):
    """Gives whether the death fell between a send and its record."""
    webhook_id, all_posts = delivery["webhook_id"], death.world.receivers.posts
    posts = [post for post in all_posts if post.webhook_id == webhook_id]
    taken = sum(post.answer.status == 200 for post in posts)
    entries = [entry for entry in log if entry["webhook_id"] == webhook_id]
    assert {(post.subscriber, post.raw) for post in posts} <= {
        (delivery["subscriber"], post.raw) for post in posts[:1]
    }, death.moment
    assert len(entries) == (delivery["state"] == "accepted"), (death.moment, "in the log")
    if delivery["state"] == "accepted":
        assert taken >= 1, death.moment
        since_recorded = all_posts[death.posts_when_recorded[entries[0]["run"], delivery["subscriber"]] :]
        assert all(post.webhook_id != webhook_id for post in since_recorded), death.moment
    else:
        assert (guarantee, delivery["state"]) == ("at_most_once", "unknown"), death.moment
    assert taken <= (1 if guarantee == "at_most_once" else 2), death.moment
    return taken > 1 or delivery["state"] == "unknown"


@pytest.mark.parametrize("guarantee", ["at_least_once", "at_most_once"])
@pytest.mark.parametrize("scenario", [fan_out, planned_in_steps, reminder, mixed_batch])
@pytest.mark.parametrize("when", ["before", "after"])
def test_a_death_at_each_effect_in_turn(make_world, scenario, guarantee, when):
    reached = sweep(make_world, scenario, guarantee, when)
    assert reached["gaps"], "no death fell between a send and its record"
    assert reached["lanes waited"] or scenario is not planned_in_steps
    assert bool(reached["packs"]) == (scenario is mixed_batch)


def test_the_sweep_catches_a_pointer_that_follows_its_pack(make_world):
    with broken("a pointer is written after its pack"), pytest.raises(AssertionError, match="in the log"):
        sweep(make_world, mixed_batch, "at_least_once", "after")
