"""P11: after an erasure, a scan of the table finds none of what was erased, and all of the rest."""

import pytest

from hookledger.engine.erasure import erasing, erasure_tasks
from hookledger.ledger import payloads, replies
from hookledger.model.times import DAY, MINUTE, SECOND
from tests.erasure.planted import Planted
from tests.kit import dynamo
from tests.kit.calls import ACCEPTED, put, refusal, standing
from tests.kit.receivers import Answer
from tests.kit.tenants import erase, erasure_state, in_table, tenant, wait_for_erasure
from tests.kit.world import event, names


@pytest.fixture(params=[False, True], ids=["whole", "in small pages"])
def planted(world, request, monkeypatch):
    if request.param:
        sizes = [(erasure_tasks, "PAGE_ITEMS", 4), (payloads, "PAGE_BODIES", 1), (erasing, "PAGES", 2)]
        sizes += [
            (replies, "PAGE_RECORDS", 2),
            (replies, "PAGE_POINTERS", 1),
            (erasure_tasks, "PAGE_FOLLOWS", 1),
        ]
        for size in sizes:
            monkeypatch.setattr(*size)
    planted = Planted(world)
    planted.before = in_table(world, planted.all)
    assert {one.partition("_")[0] for one in planted.all - planted.before if "<" in one} == {
        "<acme-gone", "<bolt-gone", "<None-gone"
    }  # fmt: skip
    return planted


def assert_only_erased(planted, *ids):
    world = planted.world
    world.advance(5 * MINUTE)  # for the follows of the deleted subscribers
    cleared = {one for one in planted.all if "gone_follow" in one}
    assert in_table(world, planted.all) == planted.before - planted.of(*ids) - cleared


def assert_counts_add_up(planted):
    world = planted.world
    world.settle()
    for run in planted.runs.values():
        counts, deliveries = world.run(run)["counts"], world.deliveries(run).values()
        assert counts.pop("total") == len(deliveries)
        assert counts == {state: sum(one["state"] == state for one in deliveries) for state in counts}
        assert counts["pending"] == 0


def test_a_tenant(planted):
    world = planted.world
    accepted = {run: world.run(run)["counts"]["accepted"] for run in planted.runs.values()}
    answer = world.api("DELETE", "/v1/tenants/acme")
    posts = len(world.receivers.posts)
    assert (answer.status, answer.json["state"], answer.json["target"]) == (202, "running", "acme")
    assert refusal(world.api("POST", "/v1/events", event(tenant="acme"))) == (422, "tenant")
    assert refusal(world.api("PUT", "/v1/tenants/acme")) == (409, "id")
    assert world.api("DELETE", "/v1/tenants/acme").ok()["id"] == answer.json["id"]
    wait_for_erasure(world, answer.json["id"])
    assert in_table(world, planted.of("acme")) == set()
    assert_only_erased(planted, "acme")
    assert world.api("GET", "/v1/tenants/acme").status == 404
    (listed,) = world.listed("/v1/erasures")
    assert (listed["id"], listed["state"]) == (answer.json["id"], "finished")
    assert [world.listed("/v1/erasures", target=one) for one in ("acme", "bolt")] == [[listed], []]
    assert world.run(planted.runs["acme far off"])["state"] == "finished"
    assert_counts_add_up(planted)
    assert {run: world.run(run)["counts"]["accepted"] for run in accepted} == accepted
    assert not any("acme" in post.subscriber for post in world.receivers.posts[posts:])


@pytest.mark.parametrize("name", ["acme-1", "acme-2", "acme-w", "acme-gone", "None-1", "None-2", "None-gone"])
def test_a_subscriber(planted, name):
    erase(planted.world, f"/v1/subscribers/{name}", erase="true")
    assert_only_erased(planted, name)
    assert_counts_add_up(planted)
    assert planted.world.api("DELETE", f"/v1/subscribers/{name}", erase="true").status == 404


@pytest.mark.parametrize("name", ["acme sent", "None sent", "acme far off", "None far off", "broadcast"])
def test_a_runs_body(planted, name):
    world, run = planted.world, planted.runs[name]
    answer = world.api("DELETE", f"/v1/runs/{run}/body").ok()
    assert (answer["cancelled"], in_table(world, planted.of(name))) == (True, set())
    assert refusal(world.api("GET", f"/v1/runs/{run}/body")) == (410, "id")
    wait_for_erasure(world, answer["erasure"])
    histories = [
        world.api("GET", f"/v1/runs/{run}/deliveries/{one}").ok()["history"] for one in world.deliveries(run)
    ]
    assert {one["excerpt"] for history in histories for one in history} == {None}
    assert in_table(world, planted.of(f"{name} copies")) == set()
    if name != "broadcast":  # some have replied to nothing else
        assert_only_erased(planted, name, f"{name} copies")
    assert_counts_add_up(planted)


def test_a_test_events_body_and_replies(planted):
    world, run = planted.world, planted.runs["acme test"]
    erase(world, f"/v1/runs/{run}/body")
    assert world.api("GET", f"/v1/runs/{run}/body").status == 410
    assert_only_erased(planted, "acme test replies")


def test_a_tenant_takes_its_test_events_bodies_but_not_a_broadcast_that_it_had_resent(world):
    tenant(world, "acme")
    world.subscribe("a", tenant="acme")
    world.api("PUT", "/v1/event-types/t", {"description": "", "example": "<example>"}).ok()
    world.api("POST", "/v1/subscribers/a/test", {"type": "t"}).ok()
    world.api("DELETE", "/v1/event-types/t").ok()
    broadcast = world.send(broadcast=True, data="<shared>")
    world.drain()
    world.api("POST", f"/v1/runs/{broadcast}/deliveries/a/resend").ok()
    assert in_table(world, ["<example>", "<shared>"]) == {"<example>", "<shared>"}
    erase(world, "/v1/tenants/acme")
    assert in_table(world, ["<example>", "<shared>"]) == {"<shared>"}


@pytest.mark.parametrize("name", ["acme-1 sent", "acme-2 sent", "None-1 far off", "acme-gone cancelled"])
def test_a_reminder(planted, name):
    world, was = planted.world, standing(planted.world, name)
    answer = world.api("DELETE", f"/v1/reminders/{name}", erase="true").ok()
    assert (answer["cancelled"], answer["too_late"]) == (True, name.endswith("sent"))
    assert in_table(world, planted.of(name)) == set()
    wait_for_erasure(world, answer["erasure"])
    assert_only_erased(planted, name)
    detail = world.reminder(name)
    assert (detail["data"], detail["body"], {one["excerpt"] for one in detail["history"]} - {None}) == (
        None,
        "",
        set(),
    )
    assert standing(world, name) == (ACCEPTED if was == ACCEPTED else ("skipped", "cancelled"))
    assert refusal(world.api("POST", f"/v1/reminders/{name}/move", {"due_at": world.in_(DAY)})) == (409, "id")
    assert refusal(world.api("POST", f"/v1/reminders/{name}/redrive", {"states": ["unknown"]})) == (409, "id")


def test_the_replies_to_a_reminders_earlier_deliveries_are_erased_with_it(world):
    world.subscribe("a", "b")
    for name in "aba":
        world.receivers.script(name, Answer(excerpt="<echo>"))
        world.remind("r", SECOND, subscriber=name, data="<echo>")
        world.advance(MINUTE)
    erase(world, "/v1/reminders/r", erase="true")
    assert (world.posts().total(), in_table(world, ["<echo>"])) == (3, set())


def test_a_repeated_publish_or_import_does_not_bring_the_data_back(world):
    world.subscribe("a")
    reminder = {"id": "r", "due_at": world.in_(DAY), "type": "t", "data": "<data>", "subscriber": "a"}
    batch = {"reminders": [reminder], "keep_cancelled": True}
    world.api("POST", "/v1/reminders/batch", batch).ok()
    erase(world, f"/v1/runs/{world.send(data='<data>')}/body")
    erase(world, "/v1/reminders/r", erase="true")
    world.send(data="<data>")
    world.api("POST", "/v1/reminders/batch", batch).ok()
    world.settle()
    assert (in_table(world, ["<data>"]), world.posts()) == (set(), {})
    assert world.remind("r", DAY, data="new")["erasure"] is None


def test_earlier_subscribers_with_the_id_go_too_but_not_another_tenants_nor_a_later_one(world):
    for name in ("acme", "bolt"):
        tenant(world, name)

    def lives(marker, owner):
        world.subscribe("a", tenant=owner)
        world.receivers.script("a", Answer(excerpt=f"{marker} reply"))
        world.remind(marker, 0, data=f"{marker} data")
        world.advance(SECOND)

    for marker, owner in [("first", "acme"), ("second", "bolt"), ("third", "acme")]:
        world.api("DELETE", "/v1/subscribers/a")
        lives(marker, owner)
    erasure = world.api("DELETE", "/v1/subscribers/a", erase="true").ok()["id"]
    lives("fourth", "acme")
    world.api("DELETE", "/v1/subscribers/a").ok()
    wait_for_erasure(world, erasure)
    markers = [
        f"{one} {what}" for one in ("first", "second", "third", "fourth") for what in ("reply", "data")
    ]
    assert in_table(world, markers) == {"second reply", "second data", "fourth reply", "fourth data"}


def test_a_later_tenant_with_the_same_id_starts_with_nothing(world):
    tenant(world, "acme")
    world.subscribe("a", tenant="acme")
    old = world.send(tenant="acme")
    world.remind("r", DAY)
    world.drain()
    erase(world, "/v1/tenants/acme")
    assert world.api("PUT", "/v1/tenants/acme").status == 201
    assert [world.listed(f"/v1/{path}", tenant="acme") for path in ("runs", "reminders", "subscribers")] == [
        []
    ] * 3
    world.subscribe("a", tenant="acme")
    assert world.send(tenant="acme") != old
    world.drain()
    assert world.posts() == {"a": 2}


def test_two_erasures_that_share_a_pack_do_not_undo_each_other(world):
    world.subscribe(*names(12))
    for name in names(12):
        world.receivers.script(name, Answer(excerpt=f"<{name}>"))
    world.send()
    world.drain()
    erasures = [world.api("DELETE", f"/v1/subscribers/{name}", erase="true").ok()["id"] for name in names(2)]
    world.drain()
    world.sleep(2 * MINUTE)

    def is_pack_write(name, request):
        return name == "put_item" and "pack." in request["Item"]["sk"]["S"]

    with world.before_effect(1, world.step, is_pack_write) as happened:
        world.drain()
    assert (happened, [erasure_state(world, one) for one in erasures]) == ([True], ["finished"] * 2)
    assert in_table(world, [f"<{name}>" for name in names(12)]) == {f"<{name}>" for name in names(12)[2:]}


def test_a_pack_that_ttl_is_late_in_deleting_is_still_found(world):
    world.subscribe("a", *names(12))
    world.receivers.script("a", Answer(excerpt="<reply>"))
    world.send()
    world.drain()
    put(world, {"topics": []}).ok()
    world.sleep(105 * DAY)
    put(world, {"topics": ["other"]}).ok()
    for item in world.items():
        is_expired = int(item.get("purge_s", {"N": "9" * 12})["N"]) * SECOND <= world.now()
        if is_expired and "pack." not in item["sk"]["S"]:
            dynamo.delete(world.table, item)
    assert in_table(world, ["<reply>"])
    erase(world, "/v1/subscribers/a", erase="true")
    assert in_table(world, ["<reply>"]) == set()


def test_it_outwaits_the_api_too_when_workers_are_quick(make_world):
    world = make_world(attempt_timeout_seconds=2, worker_timeout_seconds=4, api_timeout_seconds=60)
    world.subscribe("a")
    erasure = world.api("DELETE", "/v1/subscribers/a", erase="true").ok()["id"]
    world.advance(74 * SECOND)
    assert erasure_state(world, erasure) == "running"
    world.advance(2 * SECOND)
    assert erasure_state(world, erasure) == "finished"


def test_an_id_that_two_tenants_have_used_is_erased_for_one_of_them_however_often_it_is_asked(world):
    for name in ("acme", "bolt"):
        tenant(world, name)
        world.api("DELETE", "/v1/subscribers/a")
        world.api("DELETE", "/v1/reminders/r")
        world.subscribe("a", tenant=name)
        world.receivers.script("a", Answer(excerpt=f"<{name}>"))
        assert world.remind("r", 0)["too_late"] is False
        world.advance(SECOND)
    erase(world, "/v1/reminders/r", erase="true")
    erase(world, "/v1/subscribers/a", erase="true")
    assert world.api("DELETE", "/v1/subscribers/a", erase="true").status == 409
    world.advance(5 * MINUTE)
    assert in_table(world, ["<acme>", "<bolt>"]) == {"<acme>"}
    world.subscribe("a", tenant="bolt")
    erase(world, "/v1/subscribers/a", erase="true", tenant="acme")
    assert (in_table(world, ["<acme>"]), world.api("GET", "/v1/subscribers/a").status) == (set(), 200)
