"""Lists, their cursors and their size."""

import json

import pytest

from tests.kit.world import names


@pytest.mark.parametrize("limit", [1, 7, 30, 500])
def test_every_list_pages_to_its_end_without_gaps_or_repeats(make_world, limit):
    world = make_world(chunk_size=2)
    world.subscribe(*names(30))
    for failing in names(30)[::9]:
        world.receivers.script(failing, 410)
    runs = []
    for version in range(5):
        runs.insert(0, world.send(version=version, key=f"SHP-{version % 2}"))
        world.drain()

    def listed(path, field, **query):
        return [item[field] for item in world.listed(path, limit=limit, **query)]

    assert listed("/v1/subscribers", "id") == names(30)
    assert listed("/v1/runs", "id") == listed("/v1/runs", "id", topic="shipments", state="finished") == runs
    assert listed("/v1/runs", "id", key="SHP-1") == runs[1::2]
    assert (
        listed("/v1/runs", "id", key="SHP-1", topic="other")
        == listed("/v1/runs", "id", state="running")
        == []
    )
    assert listed(f"/v1/runs/{runs[-1]}/deliveries", "subscriber") == names(30)
    assert listed(f"/v1/runs/{runs[-1]}/deliveries", "subscriber", state="failed") == names(30)[::9]
    assert listed(f"/v1/runs/{runs[-1]}/deliveries", "subscriber", chunk=3) == names(8)[6:]
    assert listed("/v1/subscribers/s00001/attempts", "run") == runs


def test_a_cursor_works_only_unchanged_on_its_own_list(world):
    world.subscribe("a", "b")
    cursor = world.api("GET", "/v1/subscribers", limit=1).ok()["next_cursor"]
    for path, forged in [("/v1/subscribers", c) for c in ("x", "Yg." + cursor[3:], cursor[:-1], "é.é")] + [
        ("/v1/runs", cursor)
    ]:
        response = world.api("GET", path, cursor=forged)
        assert (response.status, response.json["errors"][0]["field"]) == (422, "cursor")


def test_a_page_stays_under_what_lambda_can_answer(world):
    world.subscribe(*names(250), topics=[], event_types=[f"{n}".rjust(128, '"') for n in range(100)])
    first = world.api("GET", "/v1/subscribers", limit=500)
    assert len(json.dumps(first.text)) < 6_000_000
    assert [one["id"] for one in world.listed("/v1/subscribers", limit=500)] == names(250)
