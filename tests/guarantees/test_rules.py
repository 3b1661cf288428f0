"""Rules R1 to R17, each with the timeline that it is there for, and proof that breaking it is caught."""

import contextlib
import dataclasses
import functools
import itertools

import pytest
from botocore.exceptions import ClientError

from hookledger.local.lambdas import Killed
from hookledger.model.times import DAY, HOUR, MINUTE, SECOND
from tests.kit import dynamo
from tests.kit.calls import redrive
from tests.kit.mutations import MUTATIONS, broken
from tests.kit.planning import one_page_a_step
from tests.kit.receivers import Answer
from tests.kit.tenants import in_table
from tests.kit.world import event, is_claim, is_commit, is_send, names, once_each
from tests.simulation.decoding import is_pack


def data_sent(world):
    return [post.body["data"] for post in world.receivers.posts]


def test_r1_a_redrive_that_lands_on_a_leased_chunk_is_not_lost(make_world):
    world = make_world(retry_schedule=[])
    world.subscribe("a", "b")
    for name in "ab":
        world.receivers.script(name, 500, 200)
    run = world.send()
    world.drain()
    redrive(world, run, subscribers=["a"])
    with world.before_effect(1, lambda: (redrive(world, run, subscribers=["b"]), world.drain()), is_send):
        world.advance(10 * SECOND)
    assert world.tally(run) == ("finished", {"accepted": 2})


def test_r2_a_claim_that_is_repeated_after_a_replace_sends_nothing_unclaimed(make_world):
    world = make_world()
    world.subscribe("a")
    world.remind("r", 0, data="old")
    cancels = []

    def watcher(name, apply, request):
        if is_claim(name, request) and world.reminder("r")["data"] == "old":
            apply()  # the response is lost, and before boto3 tries again the reminder is replaced
            world.remind("r", 0, data="new")
        elif is_send(name, request) and not cancels:
            cancels.append(world.api("DELETE", "/v1/reminders/r").ok())
        return apply()

    with world.watching(watcher):
        world.drain()
    assert (data_sent(world), cancels[0]["too_late"]) == (["new"], True)


def is_acceptance(item):
    return item["sk"]["S"].endswith("accepted") or is_pack(item)


def test_r3_a_read_that_decides_a_send_sees_every_acceptance(make_world):
    for others in (names(1), names(11)):  # the second are packed
        world = make_world()
        world.subscribe("b", *others)
        world.receivers.script("b", 500, 200)
        world.send()

        def stale_unless_consistent(name, apply, request):
            answer = apply()
            if name == "query" and "IndexName" not in request and not request["ConsistentRead"]:
                answer["Items"] = [item for item in answer["Items"] if not is_acceptance(item)]
            return answer

        with world.watching(stale_unless_consistent):
            world.advance(HOUR)
        assert world.posts() == once_each(others) | {"b": 2}
        assert any(map(is_pack, world.items())) == (len(others) > 1)


def test_r3_every_outcome_is_stored_before_the_commit(make_world):
    world = make_world()
    world.subscribe("a")
    world.remind("r", 0)
    with world.before_effect(1, lambda: world.reminder("r")["state"], is_commit) as seen:
        world.drain()
    assert seen == ["accepted"]


def test_r3_so_is_the_outcome_of_a_straggler(make_world):
    world = make_world()
    world.subscribe("a")
    world.receivers.script("a", Answer(takes_ms=2 * SECOND))
    world.remind("r", 0)
    with world.before_effect(1, lambda: world.reminder("r")["state"], is_commit) as seen:
        world.drain()
    assert seen == ["accepted"]


def test_r4_a_planner_adopts_what_a_dead_one_left_though_the_audience_has_changed(make_world):
    world = make_world(chunk_size=2)
    world.subscribe("b", "c", "d", "e")
    run = world.send()
    with world.before_effect(3, world.die, lambda name, _: name == "put_item"):  # after the first chunk
        world.step()
    world.subscribe("a")
    world.advance(HOUR)
    assert world.posts() == once_each("bcde")
    assert world.tally(run) == ("finished", {"accepted": 4})


def test_r5_a_planner_may_die_at_any_point_and_every_chunk_is_still_reached(make_world):
    for point in itertools.count(1):
        world = make_world(chunk_size=1, lanes=2)
        world.subscribe(*names(5))
        run = world.send()
        with world.before_effect(point, world.die) as died:
            world.step()
        world.drain()  # the lanes go as far as they can before the next planner comes
        assert world.run(run)["counts"]["accepted"] == len(world.receivers.posts), point
        world.advance(HOUR)
        assert (world.tally(run), world.posts()) == (("finished", {"accepted": 5}), once_each(names(5)))
        if not died:
            break


def test_r5_lanes_may_catch_up_with_the_planner_at_any_point_and_none_ends_or_doubles(make_world):
    for point in itertools.count(1):
        world = make_world(chunk_size=1, lanes=2)
        world.subscribe(*names(7))
        run = world.send()
        with world.before_effect(point, world.drain) as caught_up:
            world.step()
        while chunks := world.listed(f"/v1/runs/{run}/chunks"):
            lanes = [one["number"] % 2 for one in chunks if one["state"] == "queued"]
            assert len(lanes) == len(set(lanes)), point
            if not world.step():
                break
        assert (world.tally(run), world.posts()) == (("finished", {"accepted": 7}), once_each(names(7)))
        if not caught_up:
            break


def test_r6_the_planner_may_go_on_at_any_point_of_a_chunks_work(make_world):
    for point in itertools.count(1):
        world = make_world(chunk_size=1, lanes=1)
        world.subscribe(*names(3))
        run = world.send()
        with one_page_a_step():
            world.step()
        with world.before_effect(point, world.drain) as went_on:
            world.step()
        world.drain()
        assert (world.tally(run), world.posts()) == (("finished", {"accepted": 3}), once_each(names(3)))
        if not went_on:
            break


def test_r6_a_lane_goes_on_though_its_worker_dies_just_after_committing(make_world):
    world = make_world(chunk_size=1, lanes=1)
    world.subscribe("a", "b")
    run = world.send()
    world.step()

    def dies_after_commit(name, apply, request):
        answer = apply()
        return world.die() if is_commit(name, request) else answer

    with world.watching(dies_after_commit):
        world.advance(HOUR)
    assert world.tally(run) == ("finished", {"accepted": 2})


def test_r6_a_cancelled_run_hands_its_lanes_on_to_the_end(make_world):
    world = make_world(chunk_size=1, lanes=1)
    world.subscribe("a", "b", "c")
    run = world.send()
    world.api("POST", f"/v1/runs/{run}/cancel").ok()
    world.advance(HOUR)
    assert world.tally(run) == ("finished", {"skipped": 3})


def test_r7_a_reminder_changed_back_is_a_new_delivery(make_world):
    world = make_world()
    world.subscribe("a")
    due_at = world.in_(0)
    for data in ("first", "second", "first"):
        world.remind("r", 0, due_at=due_at, data=data)
        world.drain()
    assert data_sent(world) == ["first", "second", "first"]
    assert len({post.webhook_id for post in world.receivers.posts}) == 3


def test_r8_too_late_outlasts_the_lease_of_a_worker_that_sent_and_died(make_world):
    world = make_world()
    world.subscribe("a")
    world.remind("r", 0)
    with world.before_effect(1, world.die, lambda name, _: name == "batch_write_item"):
        world.drain()
    world.sleep(HOUR)
    assert len(world.receivers.posts) == 1
    assert [world.api("DELETE", "/v1/reminders/r").ok()["too_late"] for _ in range(2)] == [True, True]


def test_r8_a_replace_that_races_the_claim_and_is_repeated_still_says_too_late(make_world):
    world = make_world()
    world.subscribe("a")
    world.remind("r", 0, data="old")

    def watcher(name, apply, request):
        if name == "update_item":
            world.drain()  # the worker gets in between the API's read and its write
            with contextlib.suppress(ClientError):
                apply()
        return apply()

    body = {"due_at": world.in_(DAY), "data": "new"}
    with world.watching(watcher):
        first = world.remind("r", 0, **body)
    assert (data_sent(world), first["too_late"], world.remind("r", 0, **body)["too_late"]) == (
        ["old"],
        True,
        True,
    )


def test_r9_a_second_redrive_adds_to_the_first(make_world):
    world = make_world(retry_schedule=[])
    world.subscribe("a", "b")
    for name in "ab":
        world.receivers.script(name, 500, 200)
    run = world.send()
    world.drain()
    redrive(world, run, subscribers=["a"])
    redrive(world, run, subscribers=["b"])
    world.advance(HOUR)
    assert world.tally(run) == ("finished", {"accepted": 2})


def test_r9_an_open_intent_blocks_sending_through_a_redrive_of_failures(make_world):
    world = make_world()
    world.subscribe("a")
    run = world.send(guarantee="at_most_once")
    with world.before_effect(1, world.die, lambda name, _: name != "send" and world.receivers.posts):
        world.drain()
    redrive(world, run, states=["failed", "skipped"])
    world.advance(HOUR)
    assert (world.posts(), world.tally(run)) == ({"a": 1}, ("finished", {"unknown": 1}))


def expire_records(world):
    for item in world.items():
        if item["pk"]["S"].startswith("records#") and int(item["purge_s"]["N"]) * SECOND <= world.now():
            dynamo.delete(world.table, item)


def test_r10_ttl_removes_no_acceptance_while_a_redrive_is_possible(make_world):
    world = make_world(retry_schedule=[])
    world.subscribe("a", "b")
    world.receivers.script("b", 500, 200)
    run = world.send()
    world.advance(90 * DAY - HOUR)
    expire_records(world)
    redrive(world, run)
    world.drain()
    assert world.posts() == {"a": 1, "b": 2}


def test_r10_nothing_is_sent_after_the_close(make_world):
    world = make_world()
    world.subscribe("a")
    run = world.send()
    world.sleep(90 * DAY)
    world.drain()
    assert (world.posts(), world.outcomes(run)) == ({}, {"a": ("skipped", "expired")})


def is_put_of_run(name, request):
    return name == "put_item" and request["Item"]["pk"]["S"].startswith("run#")


def publish_three(world):
    events = [event(key=key) for key in "ABC"]
    return [one["id"] for one in world.api("POST", "/v1/events/batch", {"events": events}).ok()["items"]]


def test_r11_the_api_may_die_at_any_point_and_a_repeat_is_sent_once(make_world):
    for publish in (lambda world: [world.send()], publish_three):
        for point in itertools.count(1):
            world = make_world()
            world.subscribe("a")
            with world.before_effect(point, world.die) as died, contextlib.suppress(Killed):
                publish(world)
            runs = publish(world)
            world.advance(HOUR)
            assert (world.posts(), world.next_wake_at()) == ({"a": len(runs)}, None), point
            assert [world.tally(run) for run in runs] == [("finished", {"accepted": 1})] * len(runs), point
            if not died:
                break


def test_r11_a_batch_that_a_scan_finds_first_waits_for_its_runs(make_world):
    world = make_world()
    world.subscribe("a")
    puts = itertools.count(1)

    def stall_and_die(name, apply, request):
        if is_put_of_run(name, request) and next(puts) == 2:
            world.advance(14 * MINUTE)
            assert world.posts() == {"a": 1}
            apply()
            world.die()
        return apply()

    with world.watching(stall_and_die), pytest.raises(Killed):
        publish_three(world)
    world.advance(HOUR)
    assert (world.posts(), world.next_wake_at()) == ({"a": 2}, None)


def test_r11_a_batch_whose_runs_never_come_is_deleted(make_world):
    world = make_world()
    world.subscribe("a")
    with world.before_effect(1, world.die, is_put_of_run), pytest.raises(Killed):
        publish_three(world)
    assert world.next_wake_at() is not None
    world.advance(HOUR)
    assert (world.posts(), world.next_wake_at(), world.listed("/v1/runs")) == ({}, None, [])


def test_r11_a_batch_stays_until_its_worker_has_committed_every_run(make_world):
    world = make_world()
    world.subscribe("a")
    publish_three(world)
    world.copies = 0

    def throttle():
        raise dynamo.error("ThrottlingException")

    with world.before_effect(3, throttle, is_claim):
        world.step()
    world.advance(HOUR)
    assert (world.posts(), world.next_wake_at()) == ({"a": 3}, None)


def test_r12_an_erasure_finishes_though_its_request_dies_once_the_subscriber_is_deleted(make_world):
    world = make_world()
    world.subscribe("a")
    world.remind("r", HOUR, data="<data>")

    def is_after_the_deletion(name, request):
        return world.ledger.subscribers.get("a") is None

    with world.before_effect(1, world.die, is_after_the_deletion), pytest.raises(Killed):
        world.api("DELETE", "/v1/subscribers/a", erase="true")
    world.advance(10 * MINUTE)
    assert in_table(world, ["<data>"]) == set()


def test_r12_a_reply_that_is_recorded_after_the_erasure_began_is_erased(make_world):
    world = make_world()
    world.subscribe("a")
    world.receivers.script("a", Answer(excerpt="<reply>"))
    world.send()
    with world.before_effect(
        1, lambda: (world.api("DELETE", "/v1/subscribers/a", erase="true"), world.drain()), is_send
    ):
        world.step()
    assert in_table(world, ["<reply>"])
    world.advance(10 * MINUTE)
    assert in_table(world, ["<reply>"]) == set()


def test_r13_a_change_whose_request_dies_is_in_the_audit_log(make_world):
    world = make_world()
    with world.before_effect(1, world.die, lambda *_: world.ledger.system.paused_at()), pytest.raises(Killed):
        world.api("POST", "/v1/pause")
    assert [(one["action"], one["outcome"]) for one in world.listed("/v1/audit")] == [("pause", "unknown")]


def test_r14_a_worker_that_dies_as_it_issues_an_occurrence_does_not_lose_it(make_world):
    for point in itertools.count(1):
        world = make_world()
        world.subscribe("a")
        world.remind("r", 0, repeat={"unit": "minute", "count": 2})
        with world.before_effect(point, world.die, lambda name, _: name == "transact_write_items") as died:
            world.drain()
        world.advance(HOUR)
        assert [post.body["occurrence"] for post in world.receivers.posts] == [1, 2]
        if not died:
            break
    assert point > 1


def at_each_effect(make_world, prepare, interfere):
    """Gives a world for each effect of the work that is due. It was interfered with there, and ran on."""
    for point in itertools.count(1):
        world = make_world(retry_schedule=[5])
        run = prepare(world)
        with world.before_effect(point, functools.partial(interfere, world)) as happened:
            world.advance(10 * SECOND)
        if not happened:
            assert point > 10
            return
        world.advance(HOUR)
        yield world, run


def die(world):
    world.die()


def let_others_work(world):
    world.drain()


def one_limited_and_one_not(world):
    world.subscribe("limited", rate_limit=10)
    world.subscribe("direct")
    return world.send()


def test_r15_an_owner_may_look_at_any_point_of_a_hand_over(make_world):
    def prepare(world):
        world.subscribe("limited", rate_limit=10)
        world.remind("r", 0, subscriber="limited")
        world.step()  # so that the backlog's message is on its way
        world.queue[:] = [dataclasses.replace(one, at=one.at + 1) for one in world.queue]
        return one_limited_and_one_not(world)

    def interfere(world):
        world.sleep(1)
        world.drain()

    for world, run in at_each_effect(make_world, prepare, interfere):
        assert world.posts() == {"limited": 2, "direct": 1}
        assert world.tally(run) == ("finished", {"accepted": 2})


def test_r15_a_worker_may_die_at_any_point_of_a_hand_over(make_world):
    for world, run in at_each_effect(make_world, one_limited_and_one_not, die):
        assert world.tally(run) == ("finished", {"accepted": 2})


def test_r15_a_chunk_does_not_send_what_its_backlog_is_sending(make_world):
    world = make_world(retry_schedule=[5])
    world.subscribe("a", "b")
    world.receivers.script("a", 500, 200)
    world.receivers.script("b", 410, 200)
    run = world.send()
    world.drain()
    world.api("POST", "/v1/subscribers/b/enable").ok()
    with world.before_effect(1, lambda: (redrive(world, run), world.drain()), is_send):
        world.advance(HOUR)
    assert (world.posts(), world.tally(run)) == ({"a": 2, "b": 2}, ("finished", {"accepted": 2}))


def test_r16_an_entry_may_arrive_at_any_point_of_an_owners_work(make_world):
    def prepare(world):
        world.subscribe("a", rate_limit=10)
        return world.send()

    for world, _ in at_each_effect(make_world, prepare, lambda world: (world.send(key="B"), world.drain())):
        assert sorted(post.body["key"] for post in world.receivers.posts) == ["B", "SHP-1"]


def test_r16_an_owner_looks_again_after_it_has_moved_an_entry(make_world):
    """The first owner records a failure and dies, so the second finds the entry in the wrong line."""
    world = make_world(retry_schedule=[600])
    world.subscribe("a", rate_limit=10)
    world.receivers.script("a", 500, 200)
    run = world.send()
    with world.before_effect(1, world.die, lambda *_: world.deliveries(run)["a"]["attempts"]):
        world.drain()
    world.advance(HOUR)
    assert world.tally(run) == ("finished", {"accepted": 1})


def test_r16_an_entry_wakes_a_backlog_that_is_waiting_for_a_later_one(make_world):
    world = make_world(retry_schedule=[3600])
    world.subscribe("a", rate_limit=10)
    world.receivers.script("a", 500, 200)
    world.send()
    world.advance(MINUTE)
    run = world.send(key="B")
    world.drain()
    assert world.tally(run) == ("finished", {"accepted": 1})


def test_r17_an_owner_may_die_at_any_point_and_its_run_still_finishes(make_world):
    def prepare(world):
        world.subscribe("a", rate_limit=10)
        world.receivers.script("a", 500, 200)
        return world.send()

    for world, run in at_each_effect(make_world, prepare, die):
        assert world.tally(run) == ("finished", {"accepted": 1})
        assert [one["id"] for one in world.listed("/v1/runs", state="finished")] == [run]
        assert world.next_wake_at() is None


def test_r17_two_owners_may_recount_one_chunk_at_once(make_world):
    def prepare(world):
        world.subscribe("a", "b")
        world.receivers.script("a", 500, 200)
        world.receivers.script("b", Answer(503, retry_after="8"), 200)
        run = world.send()
        world.drain()
        return run

    for world, run in at_each_effect(make_world, prepare, lambda world: world.advance(10 * SECOND)):
        assert world.tally(run) == ("finished", {"accepted": 2})
        assert world.next_wake_at() is None


def test_r17_an_owner_may_finish_at_any_point_of_its_chunks_own_work(make_world):
    for world, run in at_each_effect(make_world, one_limited_and_one_not, let_others_work):
        assert world.tally(run) == ("finished", {"accepted": 2})
        assert world.next_wake_at() is None


def rule_tests(rule):
    return [test for name, test in globals().items() if name.startswith(f"test_{rule.lower()}_")]


def test_every_rule_has_a_way_of_being_broken():
    assert {name.split()[0] for name in MUTATIONS} == {f"R{number}" for number in range(1, 18)}


@pytest.mark.parametrize("mutation", MUTATIONS)
def test_breaking_a_rule_fails_a_test_of_that_rule(make_world, mutation):
    caught = []
    with broken(mutation):
        for test in rule_tests(mutation.split()[0]):
            try:
                test(make_world)
            except AssertionError:
                caught.append(test.__name__)
    assert caught
