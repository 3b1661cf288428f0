"""What Infrai refuses, leaves unanswered or never delivers goes through SQS."""

import threading
from dataclasses import replace
from random import Random

import pytest

from hookledger.adapters import infrai, sqs
from hookledger.engine.scheduling import scan
from hookledger.engine.scheduling.queues import Queues
from hookledger.handlers import tick
from hookledger.local.server import HttpResponse, serving
from hookledger.local.sqs import sqs_event
from hookledger.model.errors import PublishError
from hookledger.model.message import Message, pack
from hookledger.model.times import HOUR, MINUTE, SECOND
from tests.kit import dynamo
from tests.kit.calls import fired
from tests.kit.world import Context, names, once_each


def with_backstop(world, span_ms):
    """EventBridge calls now and each minute after, and Infrai's cron does not."""
    world.cron, end = False, world.time + span_ms
    while world.time < end:
        world.backstop()
        world.advance(min(MINUTE, end - world.time))


def bypassed(world):
    return world.api("GET", "/v1/status").ok()["infrai_bypassed_at"] is not None


def kinds(queued):
    return [one.message.kind for one in queued]


def test_while_infrai_refuses_a_wide_run_and_its_retry_need_no_tick(make_world):
    world = make_world(chunk_size=5, lanes=2)
    world.queue_down, world.cron = True, False
    world.subscribe(*names(200))  # so that a lane has over 16 hops
    world.receivers.script("s00003", 500, 200)
    run = world.send()
    world.advance(10 * SECOND)
    assert world.tally(run) == ("finished", {"accepted": 200})


def test_a_function_that_infrai_left_waiting_uses_sqs_for_half_a_minute_and_then_tries_again(world):
    asked, over = [], threading.Event()

    def hangs(request):
        over.wait(30)
        return HttpResponse(503)

    world.subscribe("a")
    with serving(hangs) as url, infrai.connection(url, 0.3) as http:
        http.event_hooks = {"request": [asked.append]}
        queue = infrai.InfraiQueue(http, "q", world.secrets, world, Random(0))
        world.services = replace(world.services, queues=Queues(sqs=world.sqs, infrai=queue))
        tries = []
        for version, wait_ms in enumerate([0, 29 * SECOND, SECOND]):
            world.sleep(wait_ms)
            world.send(version=version)
            world.drain()
            tries.append(len(asked))
        over.set()
    assert (tries, world.posts()) == ([1, 1, 2], {"a": 3})


def test_a_rescue_goes_through_sqs_or_through_infrai_if_sqs_is_down(world):
    world.lambdas.is_down = True
    world.subscribe("a")
    for version, is_down in enumerate([False, True]):
        world.copies, world.sqs.is_down = 0, is_down
        world.send(version=version)
        world.copies = 1
        world.advance(2 * MINUTE)
    assert (world.posts(), len(world.sqs.published), len(world.published)) == ({"a": 2}, 1, 3)


@pytest.mark.parametrize("queue", ["infrai", "sqs"])
def test_with_no_queue_at_all_a_publish_succeeds_and_the_first_tick_afterwards_sends_it(make_world, queue):
    world = make_world(queue=queue, grace_seconds=3600)
    world.lambdas.is_down = True
    world.queue_down = world.sqs.is_down = True
    world.subscribe("a")
    world.send()
    with_backstop(world, HOUR)
    world.queue_down = world.sqs.is_down = False
    with_backstop(world, SECOND)
    assert world.posts() == {"a": 1}


def test_a_silent_infrai_is_bypassed_within_twenty_seconds_and_used_again_when_it_delivers(make_world):
    world = make_world(chunk_size=5, lanes=2)
    world.subscribe(*names(40))
    world.lambdas.is_down = True
    world.remind("held", 30 * MINUTE, subscriber="s00000")
    world.queue.clear()
    world.copies, world.cron = 0, False
    world.backstop()
    run = world.send()
    world.advance(19 * SECOND)
    assert (world.posts(), bypassed(world)) == ({}, False)
    world.advance(2 * SECOND)
    assert (world.tally(run), bypassed(world)) == (("finished", {"accepted": 40}), True)

    world.advance(40 * SECOND)
    with_backstop(world, 29 * MINUTE + SECOND)
    assert [post.body.get("reminder") for post in world.receivers.posts[40:]] == ["held"]
    assert set(kinds(world.published[2:])) == {"echo"}

    world.advance(MINUTE)
    world.copies = 1
    with_backstop(world, 11 * SECOND)
    world.send(version=2)
    assert (bypassed(world), kinds(world.published)[-1]) == (False, "run")


def test_an_echo_that_comes_late_does_not_end_the_bypass(world):
    world.subscribe("a")
    world.copies = 0
    world.send()
    with_backstop(world, MINUTE)
    world.work(next(one.message for one in world.published if one.message.kind == "echo"))
    with_backstop(world, 11 * SECOND)
    assert bypassed(world)


def test_workers_that_are_all_busy_are_not_taken_for_a_silent_queue(world):
    world.subscribe("a")
    world.send()
    world.queue.clear()  # its worker is yet to start
    for _ in range(5):
        world.work(Message("watch", ()))
        echo = world.queue.pop().message
        world.post_to_tick("/push", pack(echo, world.secrets.keys("message")[0])).ok()
        world.sleep(10 * SECOND)
    assert (bypassed(world), echo.kind, world.invoked) == (False, "echo", [])


def test_one_refused_echo_starts_no_bypass(world):
    world.subscribe("a")
    world.send()
    world.queue.clear()

    def refuse():
        raise PublishError("once")

    with world.before_effect(1, refuse, lambda name, request: name == "publish"):
        world.work(Message("watch", ()))
    world.advance(10 * SECOND)
    world.work(Message("watch", ()))
    assert not bypassed(world)


def test_another_instance_learns_of_a_bypass_within_five_seconds(world):
    world.subscribe("a")
    world.copies, world.cron, tick_services = 0, False, world.services
    api_services = replace(world.services, queues=Queues(sqs=world.sqs, infrai=world))
    world.send()
    world.backstop()
    world.advance(9 * SECOND)
    through_sqs = []
    for version, wait_ms in enumerate([0, 4 * SECOND, SECOND], 2):
        world.services = tick_services
        world.advance(wait_ms)
        world.services, before = api_services, len(world.sqs.published)
        world.send(version=version)
        through_sqs.append(len(world.sqs.published) - before)
    assert through_sqs == [0, 0, 1]


def test_a_publish_that_succeeds_slowly_sends_the_next_through_sqs(world):
    world.lambdas.is_down = True
    world.subscribe("a")
    with world.before_effect(1, lambda: world.sleep(3 * SECOND), lambda name, request: name == "publish"):
        world.send()
    world.send(version=2)
    assert (len(world.published), len(world.sqs.published)) == (1, 1)


def test_a_watch_that_the_table_refuses_stops_neither_its_batch_nor_the_tick(world):
    world.lambdas.is_down = True

    def refusing_the_watch(name, apply, request):
        if "system#watch" in str(request) or "system#probe" in str(request):
            raise dynamo.error("ProvisionedThroughputExceededException")
        return apply()

    world.subscribe("a")
    world.copies = 0
    world.send()
    work = world.published[0].message
    batch = sqs_event(
        [sqs.body_of(one).decode() for one in (Message("watch", ()), Message("echo", ("e",)), work)]
    )
    with world.watching(refusing_the_watch):
        assert tick.handle(world.services, world, batch, Context())["statusCode"] == 200
        world.queue.clear()
        world.sleep(2 * MINUTE)
        world.backstop()
    world.drain()
    assert (world.invoked, world.posts()) == ([work], {"a": 1})


def test_a_takeover_gets_past_pages_of_work_that_needs_no_message_yet(world, monkeypatch):
    monkeypatch.setattr(scan, "PAGE_ITEMS", 2)
    world.subscribe("a")
    for name in names(100):
        world.remind(name, HOUR + 50 * SECOND)
    world.copies = 0
    world.remind("held", 15 * SECOND)
    with_backstop(world, 16 * SECOND)
    assert fired(world) == ["held"]


def test_an_idle_installation_sends_infrai_nothing_and_one_on_sqs_keeps_no_watch(world, make_world):
    on_sqs = make_world(queue="sqs")
    for one in (world, on_sqs):
        one.subscribe("a")
        one.remind("far", 2 * HOUR)
        with_backstop(one, 5 * MINUTE)
    assert (world.published, on_sqs.published, set(kinds(world.sqs.published))) == ([], [], {"watch"})


def test_a_bypass_does_not_undo_a_pause(world):
    world.subscribe("a")
    world.copies = 0
    world.send()
    world.api("POST", "/v1/pause").ok()
    with_backstop(world, 3 * MINUTE)
    assert (bypassed(world), world.posts(), set(kinds(world.sqs.published))) == (True, {}, {"watch"})


def test_one_tick_gets_past_more_than_a_page_of_work_that_is_not_due(world, monkeypatch):
    monkeypatch.setattr(scan, "PAGE_ITEMS", 2)
    world.subscribe("a")
    for name in names(60):
        world.remind(name, HOUR + MINUTE)
    world.sleep(2 * MINUTE)
    world.queue_down = world.sqs.is_down = True
    world.remind("due", 0)
    world.sqs.is_down = False
    world.backstop()
    world.drain()
    assert fired(world) == ["due"]


@pytest.mark.parametrize("first", ["infrai", "sqs"])
@pytest.mark.parametrize("old_queue_delivers", [True, False])
def test_a_switch_after_any_message_loses_nothing_and_doubles_nothing(make_world, first, old_queue_delivers):
    for steps in range(10):
        world = make_world(queue=first, chunk_size=3, lanes=2)
        world.subscribe(*names(20))
        world.receivers.script("s00003", 500, 200)
        world.remind("r", 2 * MINUTE, subscriber="s00000")
        run = world.send()
        for _ in range(steps):
            world.step()
        queues = Queues(sqs=world.sqs, infrai=None if first == "infrai" else world)
        world.services = replace(world.services, queues=queues)
        if not old_queue_delivers:
            world.queue.clear()
        with_backstop(world, 5 * MINUTE)
        assert world.tally(run) == ("finished", {"accepted": 20})
        assert world.posts() == once_each(names(20)) | {"s00003": 2, "s00000": 2}
