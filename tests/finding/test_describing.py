"""A subscriber's description and metadata."""

import json

import pytest

from hookledger.model import limits
from tests.kit.calls import put
from tests.kit.commands import importing
from tests.kit.tenants import key, tenant

DESCRIBED = {"description": "Zo\u00eb's shop\nsecond line", "metadata": {"plan": "gold", "crm": "007"}}


def described(world, name="a", **caller):
    found = world.api("GET", f"/v1/subscribers/{name}", **caller).ok()
    return {field: found[field] for field in DESCRIBED}


@pytest.fixture
def run(world, tmp_path):
    with importing(world, tmp_path) as run:
        yield lambda text, name="a.csv", flags="": run(f"subscribers import --topic t {flags}", text, name)


def test_each_is_kept_if_left_out_replaced_whole_and_cleared_by_null(world):
    world.subscribe("a", **DESCRIBED)
    put(world, {"rate_limit": 5}).ok()
    assert described(world) == DESCRIBED
    put(world, {"metadata": {"x": ""}}).ok()
    assert described(world) == DESCRIBED | {"metadata": {"x": ""}}
    put(world, dict.fromkeys(DESCRIBED)).ok()
    assert described(world) == {"description": None, "metadata": {}}


def test_a_tenants_key_has_the_description_and_nothing_of_the_metadata(world):
    tenant(world, "acme")
    world.subscribe("a", tenant="acme", **DESCRIBED)
    bearer = key(world, tenant="acme")
    assert "gold" not in world.api("GET", "/v1/subscribers", bearer=bearer).text
    for metadata in (DESCRIBED["metadata"], {}, None):
        assert world.api("PUT", "/v1/subscribers/a", {"metadata": metadata}, bearer=bearer).status == 403
    changed = world.api("PUT", "/v1/subscribers/a", {"description": "ours"}, bearer=bearer).ok()
    assert (changed["description"], changed["metadata"]) == ("ours", {})
    assert described(world) == DESCRIBED | {"description": "ours"}


@pytest.mark.parametrize(
    "fields",
    [
        {"description": "\u00e9" * 501},
        {"description": "a\x1b[2J"},
        {"description": 7},
        {"metadata": {"a": 1}},
        {"metadata": {"": "x"}},
        {"metadata": {"k" * 65: "x"}},
        {"metadata": {"k": "x" * limits.METADATA_BYTES}},
        {"metadata": {str(n): "" for n in range(21)}},
    ],
    ids=lambda fields: str(fields)[:30],
)
def test_what_is_past_a_limit_is_refused(world, fields):
    world.subscribe("a")
    answer = put(world, fields)
    assert (answer.status, answer.json["errors"][0]["field"].split(".")[0]) == (422, *fields)


def test_both_are_imported_from_csv_and_json_and_a_blank_cell_keeps_them(world, run):
    cell = '"{""plan"": ""gold"", ""crm"": ""007"", ""none"": null}"'
    run(f'id,url,Description,Metadata\r\na,https://a.test/,"Zo\u00eb\'s shop\r\nsecond line",{cell}\r\n').ok()
    run("id,url,description,metadata\na,https://a.test/,,\n").ok()
    row = {"id": "b", "url": "https://b.test/", **DESCRIBED}
    run(json.dumps({"metadata": {"page": 1}, "description": "an export", "data": [row]}), "a.json").ok()
    assert described(world) == described(world, "b") == DESCRIBED
    run('{"id": "b", "metadata": {"seats": 1.50, "trial": true}}', "a.jsonl").ok()
    assert described(world, "b")["metadata"] == {"seats": "1.50", "trial": "true"}


@pytest.mark.parametrize("metadata", ["gold", {"a": {"b": 1}}, [1]], ids=str)
def test_metadata_that_is_no_flat_object_is_rejected_with_a_way_out(world, run, metadata):
    row = json.dumps({"id": "a", "url": "https://a.test/", "metadata": metadata})
    assert "--ignore-column" in run(row, "a.jsonl").err
    run(row, "a.jsonl", "--ignore-column metadata").ok()


def test_metadata_that_may_be_a_filter_is_stored_only_when_the_user_says_so(world, run):
    row = json.dumps({"id": "a", "url": "https://a.test/", "metadata": {"channel": "eu"}})
    assert "--read-column 'metadata=metadata'" in run(row, "a.jsonl").err
    run(row, "a.jsonl", "--read-column metadata=metadata").ok()
    assert described(world)["metadata"] == {"channel": "eu"}


def test_an_unquoted_list_does_not_run_on_into_the_description(world, run):
    ran = run("id,url,topics,description,notes\na,https://a.test/,orders,invoices\n")
    assert ("may run on into description" in ran.err, world.items()) == (True, [])
