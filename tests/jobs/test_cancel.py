"""A job that cancels stops the matching events at once, and leaves the others."""

import pytest

from hookledger.engine.jobs import sweep
from hookledger.ledger.run_lists import RunLists
from hookledger.model import limits
from hookledger.model.times import HOUR, MINUTE, SECOND
from tests.jobs.calls import ask, carried_out, job, keys_sent
from tests.kit.calls import ACCEPTED
from tests.kit.tenants import tenant
from tests.kit.world import event, names

CANCELLED = ("skipped", "cancelled")


def publish(world, count, **fields):
    events = [event(key=f"K{number}", **fields) for number in range(count)]
    return [one["id"] for one in world.api("POST", "/v1/events/batch", {"events": events}).ok()["items"]]


def test_it_takes_what_is_waiting_retrying_or_scheduled_and_not_what_has_ended(make_world):
    world = make_world(retry_schedule=[3600], chunk_size=2)
    world.subscribe("a", topics=["ends"])
    world.subscribe("b", topics=["fails"])
    world.subscribe(*names(5), topics=["wide"])
    for name in ("b", names(5)[4]):
        world.receivers.script(name, 500)
    ended, *pending = [world.send(topic=one) for one in ("ends", "fails", "wide")]
    pending.append(world.send(topic="ends", key="later", deliver_at=world.in_(2 * HOUR)))
    world.advance(MINUTE)
    sent = world.posts()

    assert carried_out(world, "cancel") == 3
    world.settle()
    assert [world.run(one)["cancelled"] for one in (ended, *pending)] == [False, True, True, True]
    assert (world.posts(), world.tally(pending[1])) == (sent, ("finished", {"accepted": 4, "skipped": 1}))


@pytest.mark.parametrize(
    ("wanted", "keys"),
    [
        ({"type": "bad"}, {"typed"}),
        ({"topic": "prices"}, {"priced", "acme's price"}),
        ({"key": "plain"}, {"plain"}),
        ({"tenant": "acme"}, {"acme's", "acme's price"}),
        ({"tenant": "acme", "topic": "prices"}, {"acme's price"}),
        ({"tenant": "acme", "key": "acme's"}, {"acme's"}),
        ({"type": "bad", "topic": "prices"}, set()),
    ],
)
def test_only_what_matches_is_cancelled(world, wanted, keys):
    tenant(world, "acme")
    tenant(world, "bolt")
    kinds = {
        "plain": {},
        "typed": {"type": "bad"},
        "priced": {"topic": "prices"},
        "acme's": {"tenant": "acme"},
        "acme's price": {"tenant": "acme", "topic": "prices"},
        "bolt's": {"tenant": "bolt"},
        "everyone's": {"broadcast": True},
    }
    runs = {key: world.send(key=key, deliver_at=world.in_(HOUR), **kinds[key]) for key in kinds}
    assert carried_out(world, "cancel", **wanted) == len(keys)
    assert {key for key, run in runs.items() if world.run(run)["cancelled"]} == keys


def test_the_times_are_those_of_publishing_and_what_is_published_after_the_start_is_sent(world):
    world.subscribe("a")
    due_at, times = world.in_(HOUR), []
    for key in ("before", "first", "last", "after"):
        times.append(world.in_(0))
        world.send(key=key, deliver_at=due_at)
        world.advance(SECOND)
    assert ask(world, "cancel", since=times[1], until=times[3]).ok()["count"] == 2
    started = ask(world, "cancel", since=world.in_(-1), until=world.in_(HOUR)).ok()
    assert started["until"] == started["created_at"]
    world.send(key="corrected")
    world.settle()
    assert sorted(keys_sent(world, "a")) == ["after", "before", "corrected"]


@pytest.mark.parametrize("fields", [{}, {"rate_limit": 5}], ids=["direct", "backlog"])
def test_workers_stop_before_the_sweep_has_come_and_the_count_is_still_true(world, fields):
    world.subscribe("a", **fields)
    runs = publish(world, 120)
    if fields:
        world.step()
        world.step()
    world.copies = 0  # the job's message is held back until the workers have come
    started = ask(world, "cancel").ok()
    world.copies, held = 1, len(world.published) - 1
    world.advance(2 * SECOND)
    assert (job(world, started["id"])["done"], world.posts()) == (0, {})
    assert world.run(runs[0])["cancelled"]
    world.queue.append(world.published[held])
    world.advance(MINUTE)
    assert job(world, started["id"]) == started | {"state": "finished", "done": 120, "count": 120}
    assert {world.outcomes(one)["a"] for one in runs} == {CANCELLED}
    assert world.ledger.system.switch().cancelling == {}


@pytest.mark.parametrize("lacks_it_from", [0, 10 * SECOND, 15 * SECOND])
def test_it_takes_a_run_that_the_lists_lack_for_a_while(world, monkeypatch, lacks_it_from):
    world.subscribe("a")
    run = world.send(deliver_at=world.in_(HOUR))
    since, newest = world.time + lacks_it_from, RunLists.newest

    def lagging(*arguments, **options):
        return ([], None) if since <= world.time < since + 14 * SECOND else newest(*arguments, **options)

    monkeypatch.setattr(RunLists, "newest", lagging)
    started = ask(world, "cancel").ok()
    world.settle()
    assert (world.outcomes(run)["a"], job(world, started["id"])["count"]) == (CANCELLED, 1)


def test_it_goes_on_in_a_pause_even_if_its_message_is_lost_and_the_pause_stays(world):
    world.subscribe("a")
    world.api("POST", "/v1/pause").ok()
    world.send(key="bad")
    world.copies = 0
    started = ask(world, "cancel").ok()
    world.copies = 1
    world.advance(5 * MINUTE)
    assert job(world, started["id"])["state"] == "finished"
    world.send(key="good")
    world.advance(MINUTE)
    assert world.posts() == {}
    world.api("POST", "/v1/resume").ok()
    world.advance(MINUTE)
    assert keys_sent(world, "a") == ["good"]


def test_a_pause_and_a_resume_leave_the_filter_on(world):
    world.subscribe("a")
    world.send()
    ask(world, "cancel").ok()
    for action in ("pause", "resume"):
        world.api("POST", f"/v1/{action}").ok()
    world.advance(MINUTE)
    assert world.posts() == {}


def test_a_job_that_is_cancelled_leaves_the_rest_to_be_sent(world, monkeypatch):
    monkeypatch.setattr(sweep, "MOST_IN_HAND", 2)
    world.subscribe("a")
    runs = []
    for number in range(6):
        runs.append(world.send(key=f"K{number}", deliver_at=world.in_(HOUR)))
        world.sleep(1)
    started = ask(world, "cancel").ok()
    world.advance(500)
    assert world.api("POST", f"/v1/jobs/{started['id']}/cancel").ok()["state"] == "cancelled"
    world.settle()
    assert [world.outcomes(one)["a"] for one in runs] == [CANCELLED] * 2 + [ACCEPTED] * 4
    assert {name: job(world, started["id"])[name] for name in ("state", "count")} == {
        "state": "cancelled",
        "count": 2,
    }


def test_only_a_few_can_run_at_once(world):
    for _ in range(limits.CANCELLING_JOBS):
        ask(world, "cancel").ok()
    refused = ask(world, "cancel")
    assert (refused.status, "5 jobs are cancelling" in refused.text) == (429, True)
    world.advance(MINUTE)
    assert ask(world, "cancel").status == 202
