"""The same settings from the command line, and from a file."""

import json

import pytest

from tests.kit.commands import importing

PUT = "subscribers put a --url https://a.test/a --topic shipments"
SIGNED = "--legacy-header X-Old --legacy-scheme sha256=hex --legacy-secret"
ROW = {"id": "a", "url": "https://a.test/a", "topics": ["t"]}


@pytest.fixture
def run(world, tmp_path):
    with importing(world, tmp_path) as run:
        yield lambda text, flags="", name="rows.csv": run(f"subscribers import {flags}", text, name)


def stored(world, name="a"):
    found = world.api("GET", f"/v1/subscribers/{name}").ok()
    secret = world.api("GET", f"/v1/subscribers/{name}/secret").ok()["legacy_secret"]
    legacy = found["legacy_signature"]
    return found["body"], legacy and (legacy["header"], legacy["scheme"], secret)


def table(headings, *rows):
    lines = (f"{name},https://a.test/{name},t,{row}\n" for name, row in zip("abc", rows, strict=False))
    return f"id,url,topics,{headings}\n" + "".join(lines)


def test_put_sets_shows_keeps_and_removes_them(world, cli):
    made = cli(f"{PUT} --body data {SIGNED} ' sé\tcret '").ok()
    assert ("the data alone" in made, "sha256=hex in X-Old" in made) == (True, True)
    assert "sé" not in made + cli("subscribers put a --rate-limit 1 --json").ok()
    assert stored(world) == ("data", ("X-Old", "sha256=hex", " sé\tcret "))
    assert cli("subscribers secret a --legacy").ok() == " sé\tcret \n"
    assert "keeps its own secret" in cli("subscribers rotate-secret a").err
    assert "webhook-test" in cli("subscribers test a").err

    cli("subscribers put a --body envelope --no-legacy-signature").ok()
    assert stored(world) == ("envelope", None)
    assert cli("subscribers secret a --legacy").code == 4
    assert cli("subscribers rotate-secret a").err + cli("subscribers test a").err == ""


def test_create_takes_them(world, cli):
    made = cli(f"subscribers create --url https://a.test/a --topic t --body data {SIGNED} s -q").ok().strip()
    assert stored(world, made) == ("data", ("X-Old", "sha256=hex", "s"))


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ("--legacy-secret s", "together"),
        (f"{SIGNED} s --no-legacy-signature", "either"),
        (f"{SIGNED} ''", "legacy_signature.secret"),
        (f"{SIGNED} '\udce9'", "UTF-8"),
    ],
)
def test_put_refuses_what_is_incomplete_or_contradictory(world, cli, options, told):
    ran = cli(f"{PUT} {options}")
    assert (ran.code, told in ran.err, world.listed("/v1/subscribers")) == (2, True, [])


def test_runs_body_prints_what_one_subscriber_is_sent(world, cli):
    world.subscribe("a", body="data")
    world.subscribe("b")
    run = world.send(data={"n": [1, 2]})
    world.drain()
    assert len(world.receivers.posts) == 2
    for post in world.receivers.posts:
        assert cli(f"runs body {run} --subscriber {post.subscriber}").ok() == post.raw.decode() + "\n"


@pytest.mark.parametrize(
    "headings",
    [
        "Body,Legacy header,Legacy scheme,Legacy secret",
        "body,legacy_signature.header,legacy_signature.scheme,legacy_signature.secret",
    ],
)
def test_a_column_for_each_part(world, run, headings):
    text = table(headings, 'Data, X-Old ,SHA256=hex,"a,""b"" é"', ",X-Old,hex, 007 ", ",,,")
    run(text).ok()
    assert [stored(world, name) for name in "abc"] == [
        ("data", ("X-Old", "sha256=hex", 'a,"b" é')),
        ("envelope", ("X-Old", "hex", "007")),
        ("envelope", None),
    ]
    assert "3 unchanged" in run(text).ok()


@pytest.mark.parametrize(
    "fields",
    [
        {"legacy_signature": {"header": "X-Old", "scheme": "base64", "secret": ' ="1" '}},
        {"legacyHeader": "X-Old", "legacyScheme": "base64", "legacySecret": ' ="1" '},
    ],
)
def test_json_keeps_every_character_of_the_secret(world, run, fields):
    run(json.dumps([ROW | fields | {"body": "data"}]), name="rows.json").ok()
    assert stored(world) == ("data", ("X-Old", "base64", ' ="1" '))


def test_a_blank_cell_keeps_it_and_none_removes_it(world, run):
    run(table("body,legacy_signature", 'data,"{""header"":""X"",""scheme"":""hex"",""secret"":""s""}"')).ok()
    run(table("body,legacy_signature", ",")).ok()
    assert stored(world) == ("data", ("X", "hex", "s"))
    run(table("body,legacy_signature", "envelope,None")).ok()
    assert stored(world) == ("envelope", None)


def test_options_give_what_all_rows_share_and_a_secret_like_ours_is_not_taken_for_ours(world, run):
    secret, options = (
        "whsec_" + "a" * 32,
        "--body data --legacy-header Stripe-Signature --legacy-scheme timestamped",
    )
    text = table("secret", secret, "")
    forgotten = run(text, options)
    assert (forgotten.code, world.listed("/v1/subscribers")) == (1, [])
    assert "--read-column COLUMN=legacy_secret" in forgotten.err
    run(text, f"{options} --read-column secret=legacy_secret").ok()
    assert stored(world) == ("data", ("Stripe-Signature", "timestamped", secret))
    assert stored(world, "b") == ("data", None)
    assert world.api("GET", "/v1/subscribers/a/secret").ok()["secret"] != secret


@pytest.mark.parametrize("flags", ["", "--dry-run", "--dry-run --json"])
@pytest.mark.parametrize(
    ("headings", "row", "told"),
    [
        ("legacy_secret", "PLANTED", "--legacy-header"),
        ("legacy_header,legacy_secret", "X,PLANTED", "--legacy-scheme"),
        ("legacy_header,legacy_scheme,legacy_secret", "X,hex,", "is required for a legacy signature"),
        ("legacy_header,legacy_scheme,legacy_secret", "X,PLANTED,hex", "must be one of hex"),
        ("legacy_header,legacy_scheme,legacy_secret", 'X,hex,"PLANTED "', "has a space at one end"),
        ("legacy_header,legacy_scheme,legacy_secret", "X,hex,1.23457E+15", "spreadsheet has rounded"),
        ("legacy_header,legacy_scheme,legacy_secret", "X,hex,********", "is the mask"),
        ("legacy_header,legacy_scheme,legacy_secret", "Host,hex,PLANTED", "Host is reserved"),
        ("legacy_signature,legacy_secret", "none,PLANTED", "also given in parts"),
        ("legacy_signature", "PLANTED", "must be JSON"),
        ("secret", "PLANTED", "COLUMN=legacy_secret"),
        ("Signature header", "X", "may mean legacy_header"),
        ("body", "PLANTED", "must be one of envelope, data"),
    ],
)
def test_what_is_incomplete_or_ambiguous_is_rejected_without_the_secret(
    world, run, flags, headings, row, told
):
    ran = run(table(headings, row), flags)
    assert (ran.code > 0, world.listed("/v1/subscribers")) == (True, [])
    assert told in ran.out + ran.err
    assert "PLANTED" not in ran.out + ran.err
