"""A table and a queue as release 0ded913 left them, with every kind of item in every state.

The files in `format_1` are what that release wrote, answered, and went on to send. They never change.
"""

from collections import Counter
from dataclasses import replace

import pytest
from msgspec import structs

from hookledger.model.times import MINUTE, SECOND
from tests.kit import dynamo
from tests.kit.calls import backlog, resend, send_test
from tests.kit.receivers import Answer
from tests.kit.tenants import erase, in_table, wait_for_erasure
from tests.kit.world import names
from tests.releases import observing
from tests.releases.opening import Capture

CAPTURE = Capture("format_1")
FACTS = CAPTURE.facts


@pytest.fixture
def world(make_world):
    return CAPTURE.open(make_world)


def test_the_api_gives_the_answers_that_the_release_gave(world):
    CAPTURE.assert_answers(world)


@pytest.mark.parametrize("copies", [1, 0, 2], ids=["messages arrive", "messages lost", "messages repeated"])
def test_its_work_is_finished_as_the_release_finished_it_and_nothing_is_sent_twice(world, copies):
    world.api("POST", "/v1/resume").ok()
    for _ in range(copies):
        CAPTURE.push_messages(world)
    CAPTURE.assert_finishes(world)
    assert world.next_wake_at() is None


def test_its_messages_move_work_without_a_tick(world):
    world.cron = False
    world.api("POST", "/v1/resume").ok()
    world.queue.clear()
    CAPTURE.push_messages(world)
    world.advance(15 * MINUTE)
    sent = {post.body.get("key") or post.body["reminder"] for post in world.receivers.posts}
    assert sent >= {"unplanned", "one chunk done", "widening", "soon", "redriven"}
    assert {post.subscriber for post in world.receivers.posts} >= {"on-a-chunk", "unswept"}


def test_a_repeat_of_what_the_release_stored_changes_nothing(world):
    data = {"about": "mixed", "price": 1.5, "name": "Zoë"}
    event = {"topic": "mixed", "key": "SHP-1", "version": 1, "type": "shipment.updated", "data": data}
    assert world.api("POST", "/v1/events", event).status == 200
    stored = world.reminder("accepted")
    assert world.remind("accepted", 0, due_at=stored["due_at"])["webhook_id"] == stored["webhook_id"]
    assert world.published == []


def test_a_rotation_keeps_the_overlap_that_the_release_began(world):
    world.api("POST", "/v1/subscribers/throttles/rotate-secret", {"overlap_seconds": 86400}).ok()
    world.api("POST", "/v1/resume").ok()
    world.advance(60 * MINUTE)
    webhooks = [one for one in observing.received(world, FACTS["secrets"]) if "throttles" in one["url"]]
    assert [len(one["signed_by"]) for one in webhooks] == [2, 2]


def test_what_the_release_stored_and_is_now_refused_can_still_be_used_and_mended(world):
    world.api("POST", "/v1/resume").ok()
    assert world.api("PUT", "/v1/subscribers/star", {"status": "disabled"}).ok()["topics"] == ["*"]
    world.api("POST", "/v1/reminders/in EST/move", {"due_at": world.in_(MINUTE)}).ok()
    run = world.send(topic="orders", type="order.paid")

    edited = f"/v1/subscribers/{world.reminder('edited')['subscriber']}"
    reminder = {"due_at": world.in_(0), "type": "t", "data": {}, "url": "https://first.test/first"}
    assert world.api("PUT", "/v1/reminders/new", reminder).status == 409
    world.api("PUT", edited, {"url": "https://second.test/second", "topics": []}).ok()
    world.api("PUT", edited, {"url": reminder["url"]}).ok()
    world.api("PUT", "/v1/reminders/new", reminder).ok()

    world.advance(5 * MINUTE)
    assert (world.posts()["first"], world.reminder("in EST")["state"]) == (1, "accepted")
    assert world.outcomes(run) == {"wildcard": ("accepted", None)}


def test_the_filters_find_its_subscribers_and_index_them_as_they_do(world):
    everyone = world.listed("/v1/subscribers")
    queries = [{"status": "disabled"}, {"health": "failing"}, {"status": "active"}]
    queries += [{"topic": topic} for topic in sorted({topic for one in everyone for topic in one["topics"]})]
    assert any(one["keys"] for one in everyone)
    for query in queries * 2:
        ((name, value),) = query.items()
        expected = [
            one for one in everyone if (value in one["topics"] if name == "topic" else one[name] == value)
        ]
        assert world.listed("/v1/subscribers", limit=7, **query) == expected != []
    assert world.listed("/v1/subscribers") == everyone
    assert not any(
        item.get("listing_pk", {"S": ""})["S"].startswith("subscribers#") for item in world.items()
    )


def test_what_it_left_failed_or_retrying_is_outstanding(world):
    deliveries = [
        one for run in world.listed("/v1/runs") for one in world.listed(f"/v1/runs/{run['id']}/deliveries")
    ]
    deliveries += [world.reminder(one["id"]) for one in world.listed("/v1/reminders")]
    subscribers = {one["id"] for one in world.listed("/v1/subscribers")}
    listed = {
        one["webhook_id"]: one["state"]
        for name in subscribers
        for one in world.listed(f"/v1/subscribers/{name}/deliveries")
    }
    troubled = {
        one["webhook_id"]: one["state"]
        for one in deliveries
        if one["subscriber"] in subscribers and one["attempts"] and one["state"] in ("failed", "pending")
    }
    assert {"failed", "pending"} == set(troubled.values())
    assert troubled.items() <= listed.items()


def test_it_stays_paused_when_a_tick_has_copied_the_switch(world):
    for _ in range(2):
        assert all(world.api("GET", "/v1/status").ok()["paused"] for _ in range(30))
        world.tick()


def test_the_lists_by_state_have_its_runs_and_reminders_beside_new_ones(world):
    def assert_lists_agree():
        runs, reminders = world.listed("/v1/runs"), world.listed("/v1/reminders")
        for state in ("scheduled", "running", "finished"):
            assert world.listed("/v1/runs", state=state, limit=2) == [r for r in runs if r["state"] == state]
        for name, state in {(one["subscriber"], one["state"]) for one in reminders}:
            expected = [one for one in reminders if (one["subscriber"], one["state"]) == (name, state)]
            assert world.listed("/v1/reminders", subscriber=name, state=state, limit=1) == expected

    world.send(topic="mixed", key="new")
    world.remind("new", MINUTE)
    assert_lists_agree()
    world.api("POST", "/v1/resume").ok()
    for span_ms in (1, 2 * MINUTE, 600 * MINUTE):
        world.advance(span_ms)
        assert_lists_agree()


def test_its_subscribers_are_in_the_same_audiences_before_and_after_they_are_indexed(world):
    everyone = world.listed("/v1/subscribers")
    topics = sorted({topic for one in everyone for topic in one["topics"]} - {"*"})

    def audiences(version):
        world.api("POST", "/v1/resume").ok()
        runs = [
            world.send(topic=topic, version=version + number, type=kind, shadow=True)
            for topic in topics
            for number, kind in enumerate(["shipment.updated", "shipment.lost", "order.paid"])
        ]
        world.drain()
        return [list(world.deliveries(run)) for run in runs]

    before = audiences(100)
    world.listed("/v1/subscribers", status="active")
    assert any(item["pk"]["S"].startswith("type#") for item in world.items())
    assert audiences(200) == before
    assert sum("other-type" in audience for audience in before) == 1


def test_a_wide_run_of_its_subscribers_is_packed_and_is_in_their_attempts(world):
    world.settings = structs.replace(world.settings, chunk_size=500)
    world.services = replace(world.services, settings=world.settings)
    world.subscribe(*names(10), topics=["wide"])
    world.api("POST", "/v1/resume").ok()
    run = world.send(topic="wide", key="after the upgrade")
    world.advance(5 * MINUTE)
    assert any(item["sk"]["S"].startswith("\x1fpack.") for item in world.items())
    runs = [attempt["run"] for attempt in world.listed("/v1/subscribers/w0/attempts", limit=1)]
    assert (runs.count(run), len(runs) > 1) == (1, True)


def test_what_the_release_stored_can_be_erased(world):
    subscribers, runs = world.listed("/v1/subscribers"), world.listed("/v1/runs")
    markers = ["whsec_", '"data":', *(one["url"] for one in subscribers)]
    assert in_table(world, markers) == set(markers)
    world.api("POST", "/v1/resume").ok()
    erasures = [
        world.api("DELETE", f"/v1/subscribers/{one['id']}", erase="true").ok()["id"] for one in subscribers
    ]
    erasures += [world.api("DELETE", f"/v1/runs/{one['id']}/body").ok()["erasure"] for one in runs]
    for erasure in erasures:
        wait_for_erasure(world, erasure)
    for item in world.items():  # as TTL would have
        if int(item.get("purge_s", {"N": "9" * 12})["N"]) * SECOND <= world.now():
            dynamo.delete(world.table, item)
    left = [one["id"] for one in world.listed("/v1/reminders") if not one["erasure"]]
    assert {world.reminder(one)["subscriber"] for one in left}.isdisjoint(one["id"] for one in subscribers)
    for reminder in left:
        erase(world, f"/v1/reminders/{reminder}", erase="true")
    assert in_table(world, markers) == set()


def test_its_run_can_be_resent_and_is_erased_with_the_copy(world):
    world.api("POST", "/v1/resume").ok()
    (run,) = (one["id"] for one in world.listed("/v1/runs", topic="mixed", key="SHP-1"))
    active = {one["id"] for one in world.listed("/v1/subscribers", status="active")}
    name = min(active & set(world.deliveries(run, state="accepted")))
    world.receivers.script(name, Answer(excerpt="<reply>"))
    copy = resend(world, run, name).ok()
    world.drain()
    (post,) = (one for one in world.receivers.posts if one.webhook_id == copy["webhook_id"])
    assert post.raw.decode() == world.api("GET", f"/v1/runs/{run}/body").ok()["body"]
    assert next(one["id"] for one in world.listed("/v1/runs", key="SHP-1", state="finished")) == copy["id"]
    erase(world, f"/v1/runs/{run}/body")
    assert world.api("GET", f"/v1/runs/{copy['id']}/body").status == 410
    history = world.api("GET", f"/v1/runs/{copy['id']}/deliveries/{name}").ok()["history"]
    assert [(one["kind"], one["excerpt"]) for one in history] == [("accepted", None)]


def test_its_subscribers_have_a_backlog_that_a_failed_test_event_is_not_in(world):
    world.api("POST", "/v1/resume").ok()
    world.receivers.script("w0", 500)
    test = send_test(world, "w0").ok()["id"]
    world.drain()
    assert world.tally(test) == ("finished", {"failed": 1})
    for one in world.listed("/v1/subscribers"):
        counted, listed = backlog(world, one["id"]), world.listed(f"/v1/subscribers/{one['id']}/deliveries")
        assert counted == Counter(delivery["state"] for delivery in listed)
        assert test not in [delivery["run"] for delivery in listed]


def test_it_kept_no_time_of_disabling_and_none_is_made_up(world):
    assert {one["disabled_at"] for one in world.listed("/v1/subscribers", status="disabled")} == {None}
