"""A resend is a copy of an accepted delivery: the same body under a new webhook-id."""

import contextlib
import itertools

import pytest

from hookledger.local.lambdas import Killed
from hookledger.model.times import DAY, HOUR, MINUTE, SECOND
from tests.kit.calls import ACCEPTED, backlog, put, redrive, refusal, resend, send_test
from tests.kit.receivers import Answer
from tests.kit.tenants import erase, in_table, key, table_text, tenant, wait_for_erasure
from tests.kit.world import event, names


def sent(world, **fields):
    run = world.send(**fields)
    world.drain()
    return run


@pytest.mark.parametrize("others", [1, 15], ids=["small", "packed"])
def test_the_copy_has_the_same_body_and_the_first_stays_as_it_is(world, others):
    world.subscribe("a", *names(others))
    run = sent(world, data="<once>", expires_at=world.in_(MINUTE))
    before = world.run(run), world.deliveries(run)
    put(world, {"topics": ["other"]}).ok()
    world.advance(HOUR)
    answer = resend(world, run)
    world.drain()
    copy, (first, second) = answer.json, world.receivers.to("a")
    assert (answer.status, copy["copy_of"], copy["addressee"], copy["test"]) == (202, run, "a", False)
    assert (second.raw, second.webhook_id) == (first.raw, copy["webhook_id"])
    assert first.webhook_id != second.webhook_id
    assert ((world.run(run), world.deliveries(run)), world.posts().total()) == (before, others + 2)
    assert table_text(world).count("<once>") == 1


def test_a_copy_is_retried_owed_reported_and_redriven_as_any_delivery_is(make_world):
    world = make_world(retry_schedule=[60])
    world.subscribe("a")
    world.subscribe("ops", topics=["hookledger"], host="ops.test")
    world.receivers.script("a", 200, 500, 500, 200)
    run = sent(world)
    copy = resend(world, run).ok()["id"]
    world.advance(HOUR)
    (owed,) = world.listed("/v1/subscribers/a/deliveries")
    assert (owed["run"], owed["copy_of"], owed["state"], owed["attempts"]) == (copy, run, "failed", 2)
    assert "deliveries.failed" in [post.body["type"] for post in world.receivers.to("ops")]
    redrive(world, copy)
    world.advance(MINUTE)
    assert (world.outcomes(copy), backlog(world)) == ({"a": ACCEPTED}, {})


def test_a_copy_keeps_at_most_once(world):
    world.subscribe("a")
    world.receivers.script("a", 200, 500)
    copy = resend(world, sent(world, guarantee="at_most_once")).ok()["id"]
    world.settle()
    assert (world.outcomes(copy), world.posts()) == ({"a": ("unknown", "http_500")}, {"a": 2})


def test_a_copy_of_a_copy_names_the_first_run_and_one_of_a_test_event_is_a_test(world):
    world.subscribe("a")
    for first in (world.send(), send_test(world).ok()["id"]):
        run = first
        for _ in range(2):
            world.drain()
            run = resend(world, run).ok()["id"]
        world.drain()
        assert (world.run(run)["copy_of"], world.run(run)["test"]) == (first, world.run(first)["test"])
    assert sorted(post.body.get("test", False) for post in world.receivers.posts) == [False] * 3 + [True] * 3
    assert len({post.raw for post in world.receivers.posts}) == 2


def test_a_repeat_with_its_key_sends_nothing(world):
    world.subscribe("a", "b")
    run, later = sent(world), sent(world, version=2)
    answers = [resend(world, run, key="k"), resend(world, run, key="k"), resend(world, run, "b", key="k")]
    answers += [resend(world, later, key="k"), resend(world, run), resend(world, run)]
    world.drain()
    assert [one.status for one in answers] == [202, 200, 202, 202, 202, 202]
    assert (answers[0].json["id"], world.posts()) == (answers[1].json["id"], {"a": 6, "b": 3})


def test_only_an_accepted_delivery_of_an_open_run_to_an_enabled_subscriber_is_resent(world):
    world.subscribe("a", "failing", "off")
    world.receivers.script("failing", 500)
    run = sent(world)
    world.subscribe("late")
    put(world, {"status": "disabled"}, "off").ok()
    assert {refusal(resend(world, run, one)) for one in ("failing", "off")} == {(409, "subscriber")}
    assert {refusal(resend(world, run, one)) for one in ("late", "nobody")} == {(404, "subscriber")}
    assert refusal(resend(world, sent(world, shadow=True))) == (409, "subscriber")
    world.api("POST", f"/v1/runs/{run}/cancel").ok()
    assert refusal(resend(world, run)) == (409, "id")
    assert [one["copy_of"] for one in world.listed("/v1/runs")] == [None, None]


def test_a_new_subscriber_with_the_id_gets_nothing_of_the_old_ones(world):
    world.subscribe("a")
    run = sent(world)
    copy = resend(world, run, key="k").ok()["id"]
    world.api("DELETE", "/v1/subscribers/a").ok()
    world.subscribe("a")
    assert {refusal(resend(world, run, key=one)) for one in ("k", "l")} == {(404, "subscriber")}
    world.drain()
    assert (world.outcomes(copy), world.posts()) == ({"a": ("skipped", "deleted")}, {"a": 1})


def test_a_copy_neither_supersedes_nor_is_superseded_nor_stands_in_for_its_event(world):
    world.subscribe("a")
    old, new = sent(world), sent(world, version=3, supersede=True)
    copies = [resend(world, run).ok()["id"] for run in (old, new)]
    between = sent(world, version=2)
    assert [world.outcomes(copy)["a"] for copy in copies] == [ACCEPTED] * 2
    assert [world.run(copy)["supersede"] for copy in copies] == [False] * 2
    assert world.outcomes(between) == {"a": ("skipped", "superseded")}
    repeat = world.api("POST", "/v1/events", event())
    assert (repeat.status, repeat.json["id"]) == (200, old)


def test_a_copy_closes_with_its_original(make_world):
    world = make_world(retention_days=5)
    world.subscribe("a")
    world.receivers.script("a", 200, 500)
    run = sent(world)
    world.advance(5 * DAY - HOUR)
    copy = resend(world, run).ok()
    assert copy["closes_at"] == world.run(run)["closes_at"]
    world.advance(HOUR)
    posts = world.posts()
    assert refusal(resend(world, run)) == (409, "id")
    world.advance(DAY)
    assert (world.outcomes(copy["id"]), world.posts()) == ({"a": ("skipped", "expired")}, posts)
    world.advance(7 * DAY)
    assert (world.api("GET", f"/v1/runs/{copy['id']}").status, world.next_wake_at()) == (404, None)


def test_a_tenants_copy_of_a_broadcast_is_its_own(world):
    for name in ("acme", "bolt"):
        tenant(world, name)
    world.subscribe("a", "kept-out", tenant="acme")
    world.subscribe("b", tenant="bolt")
    own, other = (key(world, tenant=name) for name in ("acme", "bolt"))
    run = sent(world, broadcast=True, cohort={"subscribers": ["a", "b"]})
    copy = resend(world, run, bearer=own).ok()
    world.drain()
    assert (copy["tenant"], copy["broadcast"], copy["cohort"]) == ("acme", False, None)
    assert world.posts() == {"a": 2, "b": 1}
    body = world.api("GET", f"/v1/runs/{copy['id']}/body", bearer=own).ok()["body"]
    assert body == world.receivers.to("a")[0].raw.decode()
    assert world.api("GET", f"/v1/runs/{copy['id']}", bearer=other).status == 404
    assert {refusal(resend(world, run, one, bearer=own)) for one in ("b", "kept-out")} == {
        (404, "subscriber")
    }
    assert resend(world, copy["id"], bearer=own).ok()["copy_of"] == run


def test_erasing_the_original_stops_its_copies_and_a_copy_cannot_be_erased_alone(world):
    world.subscribe("a")
    world.receivers.script("a", 200, Answer(500, excerpt="<echo>"))
    run = sent(world, data="<echo>")
    copy = resend(world, run).ok()["id"]
    world.drain()
    assert refusal(world.api("DELETE", f"/v1/runs/{copy}/body")) == (409, "id")
    erase(world, f"/v1/runs/{run}/body")
    assert refusal(resend(world, run)) == (410, "id")
    world.settle()
    assert (world.outcomes(copy), world.posts()) == ({"a": ("skipped", "cancelled")}, {"a": 2})
    assert in_table(world, ["<echo>"]) == set()


def test_a_worker_that_holds_a_copy_starts_no_attempt_a_second_after_the_erasure(make_world):
    def is_counted(name, request):
        """The worker's very last read is of the pause, and the time that it takes is added to the second."""
        return name != "send" and "system#pause" not in str(request)

    for point in itertools.count(1):
        world, erased_at = make_world(), []
        world.subscribe("a")
        run = sent(world)
        resend(world, run).ok()
        world.ledger_ms = 100

        def erase_and_stall(world=world, run=run, erased_at=erased_at):
            world.api("DELETE", f"/v1/runs/{run}/body").ok()
            erased_at.append(world.now())
            world.sleep(2 * SECOND)

        with world.before_effect(point, erase_and_stall, is_counted) as happened:
            world.step()
        if not happened:
            break
        world.drain()
        assert [post.at for post in world.receivers.posts if post.at > erased_at[0]] == [], point
    assert point > 4


def test_a_resend_that_had_begun_before_the_erasure_leaves_no_reply(make_world):
    for point in itertools.count(1):
        world = make_world()
        world.subscribe("a")
        world.receivers.script("a", Answer(excerpt="<echo>"))
        run = sent(world, data="<echo>")

        def begin(world=world, run=run):
            erasure = world.api("DELETE", f"/v1/runs/{run}/body").ok()["erasure"]
            world.advance(30 * SECOND)
            return erasure

        with world.before_effect(point, begin) as erasures:
            assert resend(world, run).status in (202, 409, 410)
            world.drain()
        if not erasures:
            break
        wait_for_erasure(world, erasures[0])
        world.advance(10 * MINUTE)
        assert in_table(world, ["<echo>"]) == set(), point
    assert point > 10


@pytest.mark.parametrize("kind", ["resend", "test event"])
def test_a_death_at_any_effect_and_a_repeat_with_the_key_make_one_delivery(make_world, kind):
    """Only a worker that dies between its request and its record sends twice, under one webhook-id."""
    doubled = 0
    for point in itertools.count(1):
        world = make_world()
        tenant(world, "acme")
        world.subscribe("a", tenant="acme")
        options, run = {"key": "k", "bearer": key(world, tenant="acme")}, sent(world, tenant="acme")
        made = None
        with world.before_effect(point, world.die) as died:
            while made is None:
                with contextlib.suppress(Killed):
                    made = (
                        resend(world, run, **options) if kind == "resend" else send_test(world, **options)
                    ).ok()
            world.drain()
        world.advance(HOUR)
        ids = [post.webhook_id for post in world.receivers.posts[1:]]
        assert (set(ids), world.tally(made["id"])) == ({made["webhook_id"]}, ("finished", {"accepted": 1})), (
            point
        )
        assert (len(world.listed("/v1/runs")), backlog(world), world.next_wake_at()) == (2, {}, None), point
        doubled += len(ids) - 1
        if not died:
            break
    assert (point > 12, doubled <= 1) == (True, True)


@pytest.mark.parametrize("kind", ["resend", "test event"])
def test_two_requests_with_one_key_at_once_make_one_delivery(make_world, kind):
    for point in itertools.count(1):
        world = make_world()
        world.subscribe("a")
        run = sent(world)

        def ask(world=world, run=run):
            return resend(world, run, key="k") if kind == "resend" else send_test(world, key="k")

        with world.before_effect(point, ask) as others:
            answer = ask()
        if not others:
            break
        world.advance(HOUR)
        assert sorted([answer.status, others[0].status]) == [200, 202], point
        assert (answer.json["webhook_id"], world.posts()) == (others[0].json["webhook_id"], {"a": 2}), point
    assert point > 5
