"""P11 for a series, whose occurrences each hold a copy of its data."""

import pytest

from hookledger.engine.erasure import erasure_tasks
from hookledger.model.times import DAY, HOUR, MINUTE
from tests.kit.receivers import Answer
from tests.kit.tenants import erase, in_table, key, tenant, wait_for_erasure
from tests.reminders.series import HOURLY, occurrences, put_series

PATHS = {"tenant": "/v1/tenants/acme", "subscriber": "/v1/subscribers/acme", "reminder": "/v1/reminders/acme"}


def markers(owner):
    return {f"<{owner}_{what}>" for what in ("first", "edited", "moved", "yes", "no")}


def plant(world):
    """Each has accepted and failed occurrences from before an edit and a move, and some that are retrying."""
    for owner in ("acme", "bolt"):
        tenant(world, owner)
        world.subscribe(owner, tenant=owner)
        yes, no = Answer(excerpt=f"<{owner}_yes>"), Answer(500, excerpt=f"<{owner}_no>")
        world.receivers.script(owner, yes, no, no, yes, no)
    first = world.in_(MINUTE)
    for data, due_at in [("first", first), ("edited", first), ("moved", world.in_(3 * HOUR + 4 * MINUTE))]:
        for owner in ("acme", "bolt"):
            put_series(world, due_at, HOURLY, owner, subscriber=owner, data=f"<{owner}_{data}>").ok()
        world.advance(92 * MINUTE if data != "moved" else MINUTE // 2)
    assert in_table(world, markers("acme") | markers("bolt")) == markers("acme") | markers("bolt")


def begin(world, kind):
    answer = world.api("DELETE", PATHS[kind], **({} if kind == "tenant" else {"erase": "true"})).ok()
    return answer["erasure"] if kind == "reminder" else answer["id"]


@pytest.mark.parametrize("kind", PATHS)
def test_an_erasure_takes_every_occurrence_and_nothing_of_another_series(make_world, monkeypatch, kind):
    monkeypatch.setattr(erasure_tasks, "PAGE_ITEMS", 4)
    world = make_world(retry_schedule=[600])
    plant(world)
    erasure, posts = begin(world, kind), len(world.receivers.to("acme"))
    wait_for_erasure(world, erasure)
    assert in_table(world, markers("acme") | markers("bolt")) == markers("bolt")
    world.advance(3 * HOUR)
    assert (in_table(world, markers("acme")), len(world.receivers.to("acme"))) == (set(), posts)
    states = [one["state"] for one in occurrences(world, "acme")]
    assert states == ["accepted", "failed", "accepted", "skipped", "skipped"]


@pytest.mark.parametrize("kind", PATHS)
def test_an_erasure_that_begins_before_any_effect_of_an_occurrence_leaves_nothing(make_world, kind):
    for number in range(1, 1000):
        world = make_world()
        tenant(world, "acme")
        world.subscribe("acme", tenant="acme")
        world.receivers.script("acme", Answer(excerpt="<reply>"))
        put_series(world, 0, HOURLY, "acme", subscriber="acme", data="<data>").ok()
        with world.before_effect(number, lambda world=world: begin(world, kind)) as begun:
            world.drain()
        if not begun:
            break
        wait_for_erasure(world, begun[0])
        assert in_table(world, ["<data>", "<reply>"]) == set()
    assert 10 < number < 999


def test_an_occurrences_data_is_not_shown_once_the_erasure_has_begun(world):
    world.subscribe("acme")
    put_series(world, 0, HOURLY, "acme", subscriber="acme", data="<data>").ok()
    world.drain()
    begin(world, "reminder")
    assert world.api("GET", "/v1/reminders/acme/occurrences/1").ok()["data"] is None


def test_a_series_that_is_put_in_the_same_instant_as_the_erasure_is_kept(world):
    world.subscribe("acme")
    put_series(world, HOUR, HOURLY, "acme", subscriber="acme").ok()
    erasure = begin(world, "reminder")
    put_series(world, 0, HOURLY, "acme", subscriber="acme", data="<new>").ok()
    wait_for_erasure(world, erasure)
    assert world.api("GET", "/v1/reminders/acme/occurrences/1").ok()["data"] == "<new>"


def test_an_id_that_passes_to_another_tenant_neither_shows_nor_erases_the_first_ones_occurrences(world):
    for owner in ("acme", "bolt"):
        tenant(world, owner)
        world.subscribe(owner, tenant=owner)
        put_series(world, 0, HOURLY, subscriber=owner, data=f"<{owner}>").ok()
        world.advance(MINUTE)
        world.api("DELETE", "/v1/reminders/r").ok()
    page = world.api("GET", "/v1/reminders/r/occurrences", bearer=key(world, tenant="bolt"), limit=1).ok()
    assert ([one["subscriber"] for one in page["items"]], page["next_cursor"]) == (["bolt"], None)
    erase(world, "/v1/reminders/r", erase="true")
    assert in_table(world, ["<acme>", "<bolt>"]) == {"<acme>"}


def test_occurrences_that_outlive_their_series_leave_no_empty_pages_for_the_next_tenant(make_world):
    world = make_world(retention_days=5)
    for owner in ("acme", "bolt"):
        tenant(world, owner)
        world.subscribe(owner, tenant=owner)
    put_series(world, 0, HOURLY | {"count": 2}, subscriber="acme").ok()
    world.advance(13 * DAY)
    assert world.api("GET", "/v1/reminders/r").status == 404
    series = {"pk": {"S": "reminder#r"}, "sk": {"S": "reminder"}}
    world.dynamodb("delete_item", {"TableName": world.table, "Key": series})  # as TTL does
    put_series(world, 0, HOURLY, subscriber="bolt").ok()
    world.drain()
    page = world.api("GET", "/v1/reminders/r/occurrences", bearer=key(world, tenant="bolt"), limit=1).ok()
    assert ([one["subscriber"] for one in page["items"]], page["next_cursor"]) == (["bolt"], None)


def test_a_list_of_occurrences_ends_if_the_id_passes_to_another_tenant_between_its_pages(world):
    for owner in ("acme", "bolt"):
        tenant(world, owner)
        world.subscribe(owner, tenant=owner)
    put_series(world, 0, HOURLY, subscriber="acme").ok()
    world.advance(HOUR + MINUTE)
    query = {"limit": 1, "newest_first": "true"}
    cursor = world.api("GET", "/v1/reminders/r/occurrences", **query).ok()["next_cursor"]
    world.api("DELETE", "/v1/reminders/r").ok()
    put_series(world, 0, HOURLY, subscriber="bolt").ok()
    page = world.api("GET", "/v1/reminders/r/occurrences", cursor=cursor, **query).ok()
    assert (page["items"], page["next_cursor"]) == ([], None)
