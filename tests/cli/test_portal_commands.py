"""The commands for event types, test events, resends and portal links, and how the others show them."""

import re

import pytest

from hookledger import Client
from hookledger.model.times import HOUR, MINUTE
from tests.kit.calls import put, put_type
from tests.kit.receivers import Answer
from tests.kit.tenants import key, tenant


@pytest.fixture
def workers(world, monkeypatch):
    """Whenever a command waits for a run, an hour passes first."""
    wait = Client.wait
    monkeypatch.setattr(
        Client, "wait", lambda *args, **options: world.advance(HOUR) or wait(*args, **options)
    )


@pytest.fixture
def run(world):
    world.subscribe("a", "b")
    run = world.send()
    world.drain()
    return run


def row_of(table, first_cell):
    (line,) = (one for one in table.splitlines() if one.startswith(first_cell))
    return line.split()


def test_an_event_types_life(world, cli, tmp_path, terminal):
    (tmp_path / "schema.json").write_text('{"type": "object"}')
    line = (
        f"event-types put order.paid --description 'Was paid.' --example @- --schema @{tmp_path}/schema.json"
    )
    cli(line, '{"total": 9.90}').ok()
    assert row_of(cli("event-types list").ok(), "order.paid") == ["order.paid", "Was", "paid."]
    assert '{"type":"object"}' in cli("event-types show order.paid").ok()
    world.subscribe("a")
    cli("subscribers test a --type order.paid").ok()
    world.drain()
    assert world.receivers.posts[0].raw.endswith(b'"data":{"total": 9.90}}')
    assert (cli("event-types delete order.paid", "n\n").code, len(cli("event-types list --json").lines)) == (
        1,
        1,
    )
    assert cli("event-types delete order.paid -y --json").json["name"] == "order.paid"
    assert [cli(f"event-types {verb} order.paid").code for verb in ("show", "delete")] == [4, 4]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--example {", "--example is not JSON"),
        ("--example 1 --schema @nowhere.json", "--schema: nowhere.json"),
        ("--example 1 --schema []", "schema"),
        ("--example @- --schema @-", "standard input"),
    ],
)
def test_a_wrong_event_type_is_refused_by_its_option(world, cli, options, said):
    ran = cli(f"event-types put t --description d {options}", "{}")
    assert (ran.code, said in ran.err, world.listed("/v1/event-types")) == (2, True, [])


def test_a_test_event_shows_the_receivers_answer_and_exits_1_unless_it_is_accepted(world, cli, workers):
    world.subscribe("a")
    world.receivers.script("a", Answer(401, excerpt="bad signature"), 200)
    failed = cli("subscribers test a --wait")
    assert (failed.code, "bad signature" in failed.out) == (1, True)
    assert failed.out.startswith("Failed with http_401. A test event is not retried.")
    assert cli("subscribers test a --wait").ok().startswith("Accepted")
    waited = cli("subscribers test a --wait --json").json
    assert (waited["state"], waited["webhook_id"]) == ("finished", world.receivers.posts[-1].webhook_id)
    assert [cli(f"subscribers test {rest}").code for rest in ("nobody", "a --type unlisted")] == [4, 2]


def test_a_resend_that_is_skipped_exits_1_and_one_that_is_repeated_sends_nothing(world, cli, run, workers):
    line = "runs resend SHP-1 a --idempotency-key ticket-7 -q"
    copy = cli(line).ok().strip()
    assert (cli(f"{line} --wait").ok().strip(), world.posts()) == (copy, {"a": 2, "b": 1})
    line = "runs resend SHP-1 b --idempotency-key ticket-7"
    cli(line).ok()
    put(world, {"status": "disabled"}, "b").ok()
    skipped = cli(f"{line} --wait")
    assert (skipped.code, skipped.out.startswith("Skipped: the subscriber was disabled")) == (1, True)
    assert [cli(f"runs resend SHP-1 {name}").code for name in ("b", "nobody")] == [2, 4]


def test_a_key_finds_the_original_however_many_copies_it_has(world, cli, run):
    for _ in range(8):
        world.sleep(1)
        assert cli("runs resend SHP-1 a --json").json["copy_of"] == run
    assert cli("runs show SHP-1 --json").json["id"] == run


def test_a_tenants_copy_of_a_broadcast_is_not_taken_for_the_tenants_event(world, cli):
    tenant(world, "acme")
    world.subscribe("a", tenant="acme")
    broadcast = world.send(broadcast=True)
    world.drain()
    cli(f"runs resend {broadcast} a --tenant acme").ok()
    assert cli("runs cancel SHP-1 --tenant acme").code == 4


def test_neither_passes_for_an_ordinary_run(world, cli, run):
    assert [
        "Kind" in cli(line).ok() for line in ("runs list", "runs show SHP-1", "subscribers attempts a")
    ] == [False] * 3
    world.receivers.script("a", 500)
    copy, test = (cli(f"{line} a -q").ok().strip() for line in ("runs resend SHP-1", "subscribers test"))
    world.drain()
    for line in ("runs list", "subscribers attempts a"):
        table = cli(line).ok()
        assert ("copy" in row_of(table, copy), "copy" in row_of(table, run)) == (True, False)
        assert row_of(table, test).count("test") == (2 if line == "runs list" else 1)  # its topic too
    assert "copy" in row_of(cli("subscribers deliveries a").ok(), copy)
    for made, kind in {copy: f"a copy of {run}, resent to a", test: "a test event for a"}.items():
        assert (kind in cli(f"runs show {made}").ok(), kind in cli(f"explain {made} a").out) == (True, True)
        assert cli(f"explain {made} b --json").json["verdict"] == f"Not in the audience: this is {kind}."


def test_explain_gives_a_remedy_that_suits_a_test_event_or_a_copy(world, cli, run):
    def explained(made):
        return cli(f"explain {made.strip()} a --json").json

    put_type(world, "order.paid").ok()
    put(world, {"topics": []}).ok()
    world.receivers.script("a", 500)
    plain, typed = (cli(f"subscribers test a -q {rest}").ok() for rest in ("", "--type order.paid"))
    copy = cli("runs resend SHP-1 a -q").ok()
    world.drain()
    assert explained(plain)["remedy"] == "hookledger subscribers test a"
    assert explained(typed)["remedy"] == "hookledger subscribers test a --type order.paid"
    assert explained(copy)["remedy"].startswith("hookledger runs redrive")
    cli("runs erase SHP-1").ok()
    world.advance(HOUR)
    assert f"the body of {run}, which this copy shares, was erased" in explained(copy)["verdict"]


def test_deliveries_are_listed_and_exported_by_reason(world, cli):
    world.subscribe("a", "b")
    world.receivers.script("a", 404)
    world.receivers.script("b", 500)
    world.send()
    world.drain()
    for line in ("runs deliveries SHP-1 --json", "runs export SHP-1 --format jsonl"):
        assert [one["subscriber"] for one in cli(f"{line} --reason http_404").lines] == ["a"]


def test_cancel_says_so_before_and_after_it_closes_a_run_with_nothing_pending(world, cli, run, terminal):
    declined, left = cli("runs cancel SHP-1", "n\n"), cli("runs cancel SHP-1 --if-pending")
    assert ("Close it to redrives and resends" in declined.err, "stays open" in left.err) == (True, True)
    assert (declined.code, left.code, world.run(run)["cancelled"]) == (1, 1, False)
    closed = cli("runs cancel SHP-1 --yes")
    assert (closed.code, "nothing was pending" in closed.err, world.run(run)["cancelled"]) == (0, True, True)
    again = cli("runs cancel SHP-1")
    assert (again.code, again.err) == (0, "")


def test_cancel_leaves_open_a_run_that_finished_while_it_was_asking(world, cli, terminal, monkeypatch):
    world.subscribe("a")
    run = world.send()
    monkeypatch.setattr("typer.confirm", lambda *_, **__: world.drain())
    ran = cli("runs cancel SHP-1")
    assert (ran.code, "stays open" in ran.err, world.run(run)["cancelled"]) == (1, True, False)


def test_a_subscriber_is_shown_with_its_backlog_and_since_when_it_is_disabled(world, cli):
    world.subscribe("a")
    shown = cli("subscribers show a").ok()
    assert (row_of(shown, "Backlog"), "Disabled since" in shown) == (["Backlog", "none"], False)
    cli("subscribers disable a").ok()
    world.send()
    world.drain()
    shown = cli("subscribers show a").ok()
    assert re.search(r"Disabled since +2030-03-1.*Backlog +1: 1 skipped", shown, re.S)
    assert cli("subscribers backlog a").ok() == "1: 1 skipped\n"
    assert cli("subscribers backlog a --json").json["counts"]["skipped"] == 1


def test_a_portal_link_is_alone_on_standard_output_and_can_be_revoked_by_itself(world, cli):
    tenant(world, "acme")
    made = cli("tenants portal-link acme --expires-in 15m --read-only")
    bearer = re.fullmatch(r"http://127\.0\.0\.1:\d+/portal/#key=(hlk_\S+)\n", made.ok())[1]
    (listed,) = cli("keys list --links --json").lines
    assert (listed["id"] in made.err, bearer in made.err, cli("keys list").ok()) == (True, False, "None.\n")
    shown = cli("whoami", HOOKLEDGER_API_KEY=bearer).ok()
    assert [row_of(shown, name)[1] for name in ("Key", "Role", "Tenant")] == [listed["id"], "read", "acme"]
    world.sleep(15 * MINUTE)
    assert cli("whoami", HOOKLEDGER_API_KEY=bearer).code == 3
    assert listed["id"] in cli(f"keys revoke '{made.out.strip()}'").ok()
    rests = ("acm", "acme --expires-in 2d", "acme --expires-in 0s", "acme --expires-in soon")
    assert [cli(f"tenants portal-link {rest}").code for rest in rests] == [4, 2, 2, 2]


def test_a_tenants_key_is_told_of_a_pause(world, cli):
    tenant(world, "acme")
    world.subscribe("a", tenant="acme")
    cli("pause").ok()
    world.send(tenant="acme")
    bearer = key(world, "read", tenant="acme")
    assert "paused since" in cli("whoami", HOOKLEDGER_API_KEY=bearer).ok()
    assert "has paused all sending" in cli("explain SHP-1 a", HOOKLEDGER_API_KEY=bearer).out
