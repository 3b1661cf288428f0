"""From a webhook-id, a time or a customer to what happened."""

import pytest

from hookledger.model.times import HOUR, MINUTE
from tests.finding.test_tracing import TRACE
from tests.kit.tenants import key, tenant


@pytest.fixture
def world(make_world):
    world = make_world(retry_schedule=[])
    tenant(world, "acme")
    world.subscribe("a", "b", tenant="acme")
    world.receivers.script("a", 500, 200)
    return world


def remedy_in(cli, line):
    return cli(f"{line} --json").json["remedy"].removeprefix("hookledger ")


@pytest.mark.parametrize("kind", ["run", "reminder", "series"])
def test_a_webhook_id_is_explained_and_its_remedy_delivers_it(world, cli, kind):
    if kind == "run":
        world.send(tenant="acme")
    else:
        world.remind("r", 0, repeat={"unit": "hour", "count": 1} if kind == "series" else None)
    world.advance(MINUTE)
    line = f"explain {world.receivers.to('a')[0].webhook_id}"
    for whose in ("a", "--subscriber a", "--tenant acme"):
        failed = cli(f"{line} {whose}")
        assert (failed.code, failed.out.startswith("Failed after 1 attempt")) == (1, True), failed
    cli(remedy_in(cli, f"{line} a")).ok()
    world.advance(MINUTE)
    assert cli(line, HOOKLEDGER_API_KEY=key(world, "read", tenant="acme")).ok().startswith("Accepted")


def test_one_that_was_never_tried_is_explained(world, cli):
    cli("subscribers disable a").ok()
    run, reminder = world.send(tenant="acme"), world.remind("r", 0)
    world.advance(MINUTE)
    for one in (world.deliveries(run)["a"], reminder):
        told = cli(f"explain {one['webhook_id']} --tenant acme").out
        assert told.startswith("Skipped: the subscriber was disabled")
        assert "hookledger subscribers enable a && " in told


def test_a_reminder_that_was_replaced_is_explained_from_the_log(world, cli):
    webhook_id = world.remind("r", 0)["webhook_id"]
    world.advance(MINUTE)
    world.remind("r", HOUR)
    told = cli(f"explain {webhook_id} a")
    assert (told.code, "has been replaced" in told.out, "http_500" in told.out) == (1, True, True)


def test_what_is_missing_is_asked_for(world, cli):
    unknown = "msg_" + "0" * 32
    for line, code, words in [
        (f"explain {unknown}", 2, "--tenant or --subscriber"),
        (f"explain {unknown} --tenant acme", 4, "nothing that was tried for acme"),
        (f"explain {unknown} --tenant acne", 4, "no tenant has the id"),
        (f"explain {unknown} nobody", 4, "no subscriber"),
        ("explain msg_0 --tenant acme", 2, "32 hex digits"),
        ("attempts", 2, "--tenant or --subscriber"),
        ("attempts --tenant acne", 4, "no tenant has the id"),
    ]:
        ran = cli(line)
        assert (ran.code, words in ran.err) == (code, True), ran


def test_the_lists_take_their_filters(world, cli):
    failed = world.send(tenant="acme", type="x")
    world.advance(HOUR)
    since, later = world.in_(0), world.send(tenant="acme", version=2)
    world.drain()

    def listed(line, field):
        return [one[field] for one in cli(f"{line} --json").lines]

    assert listed("attempts --tenant acme --outcome failed", "subscriber") == ["a"]
    assert listed(f"attempts --subscriber b --since {since}", "run") == [later]
    assert listed(f"subscribers attempts b --until {since} --type x", "run") == [failed]
    assert listed("runs list --has-failures", "id") == listed("runs list --type x", "id") == [failed]
    assert listed("runs list --no-failures", "id") == listed(f"runs list --since {since}", "id") == [later]
    assert listed(f"audit --target b --until {since}", "key_name") == ["stack"]
    assert "Subscriber" in cli("attempts --tenant acme").ok()


def test_a_subscriber_is_described_and_its_text_stays_text(world, cli):
    shown = cli("subscribers put a --description '[red]Shop' --metadata plan=a=b --metadata 'x=\x1b[2J'").ok()
    assert ("[red]Shop" in shown, "plan=a=b" in shown, "\x1b" in shown) == (True, True, False)
    assert "[red]Shop" in cli("subscribers list").ok()
    assert cli("subscribers list --json").lines[0]["metadata"]["plan"] == "a=b"
    cleared = cli("subscribers put a --description '' --no-metadata --json").json
    assert (cleared["description"], cleared["metadata"]) == (None, {})
    assert cli("subscribers put a --metadata plan").code == 2


def test_a_trace_is_given_and_shown(world, cli):
    assert TRACE in cli(f"send shipments k --type t --tenant acme --traceparent {TRACE}").ok()
    assert TRACE in cli(f"reminders put r --type t --subscriber a --due-at 9999d --traceparent {TRACE}").ok()
    assert "is ignored" in cli("send shipments k 2 --type t --tenant acme --traceparent x").err
