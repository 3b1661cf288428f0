"""The commands for tenants, follows, keys, the audit log and erasure."""

import functools
import json
import shlex
import subprocess

import pytest

from hookledger.handlers.api import app
from hookledger.local.lambdas import function_url
from hookledger.local.server import serving
from hookledger.model.times import HOUR, MINUTE
from tests.kit.commands import hookledger
from tests.kit.processes import HOOKLEDGER, dev, process
from tests.kit.world import API_KEY


@pytest.fixture
def tenants(world, cli):
    """Each has one subscriber, which has the tenant's id."""
    for name in ("acme", "globex"):
        cli(f"tenants put {name} --name {name.title()} --topic shipments").ok()
        world.subscribe(name, tenant=name)


def with_key(cli, options):
    return functools.partial(cli, HOOKLEDGER_API_KEY=cli(f"keys create test {options}").ok().strip())


def test_a_tenant_keeps_what_is_left_out_and_says_what_its_subscribers_lose(world, cli, tenants):
    changed = cli("tenants put acme --max-subscribers 0 --json").json
    assert (changed["name"], changed["topics"], changed["max_subscribers"]) == ("Acme", ["shipments"], 0)
    assert "no longer have shipments" in cli("tenants put acme --topic invoices --no-name").err
    assert cli("subscribers show acme --json").json["topics"] == []
    assert [(one["id"], one["name"]) for one in cli("tenants list --json").lines] == [
        ("acme", None),
        ("globex", "Globex"),
    ]
    assert ("invoices" in cli("tenants show acme").ok(), cli("tenants show acm").code) == (True, 4)


def test_the_tenant_is_shown_only_where_there_is_one(world, cli):
    def printed(name, **tenant):
        world.subscribe(name, **tenant)
        run = world.send(key=name, **tenant)
        world.remind(name, HOUR, subscriber=name)
        cli("keys create k --role read" + " --tenant acme" * len(tenant)).ok()
        world.drain()
        lists = [f"{group} list" for group in ("subscribers", "runs", "reminders", "keys")]
        shows = [f"{group} show {name}" for group in ("subscribers", "runs", "reminders")]
        return [cli(line).ok() for line in [*lists, *shows, f"explain {run} {name}"]]

    assert ["Tenant" in text for text in printed("a")] == [False] * 8
    cli("tenants put acme").ok()
    assert [("Tenant" in text, "acme" in text) for text in printed("b", tenant="acme")] == [(True, True)] * 8
    assert ("shipments" in cli("runs list").ok(), "shipments" in cli("explain b b").ok()) == (True, True)


@pytest.mark.parametrize("line", ["subscribers list", "runs list", "reminders list", "keys list --json"])
def test_a_mistyped_tenant_is_told_from_one_with_nothing(cli, line):
    cli("tenants put acme").ok()
    assert cli(f"{line} --tenant acme").ok() in ("None.\n", "")
    mistyped = cli(f"{line} --tenant acm")
    assert (mistyped.code, mistyped.out, "no tenant has the id acm" in mistyped.err) == (4, "", True)


@pytest.mark.parametrize(
    "line",
    [
        "send shipments K 1 --type t",
        "subscribers put a --url https://h.test/ --topic t",
        "subscribers create --url https://h.test/ --topic t",
        "reminders put r --due-at 2031-01-01T00:00Z --type t --url https://h.test/",
        "keys create k --role operate",
        "subscribers list",
        "runs cancel K",
        "subscribers import -",
    ],
)
def test_an_empty_tenant_as_from_an_unset_variable_is_never_taken_for_none(world, cli, line):
    ran = cli(f"{line} --tenant ''", "id,url,topics\na,https://h.test/,t\n")
    assert (ran.code, "tenant" in ran.err, world.items()) == (2, True, [])


def test_send_reaches_one_tenant_or_all_and_says_why_it_reached_none(world, cli, tenants):
    cli("send shipments A 1 --type t --tenant acme").ok()
    cli("send shipments B 1 --type t --broadcast").ok()
    cli("send shipments C 1 --type t").ok()
    world.drain()
    assert world.posts() == {"acme": 2, "globex": 1}
    assert "only with --tenant or --broadcast" in cli("runs watch C").err
    assert "(broadcast)" in cli("runs list --key B").ok()
    assert (
        "for the tenant acme, and the subscriber belongs to the tenant globex" in cli("explain A globex").out
    )
    assert "has no tenant and is not a broadcast" in cli("explain C acme").out


RUN_COMMANDS = [
    *(f"runs {name} SHP-1" for name in ("show", "watch", "deliveries", "export", "body", "redrive")),
    *("runs cancel SHP-1", "runs erase SHP-1", "runs widen SHP-1 --percent 100"),
    *("runs compare SHP-1 -", "explain SHP-1 acme"),
]


@pytest.mark.parametrize("line", RUN_COMMANDS)
def test_a_key_that_several_tenants_or_topics_use_must_be_narrowed(world, cli, tenants, line):
    runs = [world.send(tenant="acme"), world.send(tenant="globex"), world.send(tenant="acme", topic="other")]
    world.drain()
    before = [world.run(one) for one in runs]
    refused = cli(line, "acme\n")
    assert (refused.code, "give --tenant or --topic or an id" in refused.err) == (2, True)
    assert all(one in refused.err for one in runs)
    assert "give --topic or an id" in cli(f"{line} --tenant acme", "acme\n").err
    assert cli(f"{line} --tenant acm", "acme\n").code == 4
    assert cli(f"{line.replace('SHP-1', runs[1])} --tenant acme", "acme\n").code == 2
    assert [world.run(one) for one in runs] == before
    cli(f"{line} --tenant acme --topic shipments", "acme\n").ok()
    assert [world.run(one) for one in runs[1:]] == before[1:]


@pytest.mark.parametrize("line", ["runs cancel SHP-1", "runs erase SHP-1", "runs widen SHP-1 --percent 100"])
def test_what_cannot_be_undone_is_not_done_to_a_tenants_run_by_its_key_alone(world, cli, tenants, line):
    run = world.send(tenant="globex", cohort={"percent": 1})
    before = world.run(run)
    assert ("is a key of the tenant globex" in cli(line).err, world.run(run)) == (True, before)
    cli(line.replace("SHP-1", run)).ok()
    assert world.run(run) != before


def test_follows_are_added_listed_explained_and_removed(world, cli):
    cli("subscribers put a --url https://h.test/a --no-topics --event-type shipment.updated").ok()
    assert cli("subscribers follow a shipments SHP-1 SHP-2").ok() == "a follows these 2 keys on shipments.\n"
    world.receivers.script("a", 500)
    runs = [world.send(), world.send(key="SHP-0"), world.send(key="SHP-2", type="other")]
    world.settle()
    cli("subscribers enable a").ok()
    assert cli(f"explain {runs[0]} a --json").json["remedy"].startswith("hookledger runs redrive")
    assert "or its key SHP-0" in cli(f"explain {runs[1]} a").out
    assert "does not take the type other" in cli(f"explain {runs[2]} a").out
    assert cli("subscribers unfollow a shipments SHP-1").err == ""
    assert cli("subscribers follows a --json").lines == [{"topic": "shipments", "key": "SHP-2"}]
    assert "change that first" in cli(f"explain {runs[0]} a --json").json["remedy"]
    cli("subscribers put a --topic shipments").ok()
    assert "still gets such events" in cli("subscribers unfollow a shipments SHP-2").err


def test_a_new_key_is_alone_on_standard_output_and_is_never_shown_again(cli):
    made = cli("keys create billing --role read --expires-at 2031-01-01T09:00 --timezone UTC")
    (key,), (listed,) = made.out.splitlines(), cli("keys list --json").lines
    assert (listed["id"] in made.err, listed["expires_at"]) == (True, "2031-01-01T09:00:00Z")
    assert key not in made.err + cli("keys list").ok() + cli("audit --json").ok()
    cli("subscribers list", HOOKLEDGER_API_KEY=key).ok()
    assert cli(f"keys revoke {key}").ok() == f"Revoked {listed['id']} (billing), with the role read.\n"
    assert cli("subscribers list", HOOKLEDGER_API_KEY=key).code == 3
    assert cli(f"keys revoke {listed['id']}").code == 4


@pytest.mark.parametrize(
    "line", ["keys create k --role read", "subscribers create --url https://h.test/ --no-topics"]
)
def test_a_create_whose_answer_is_lost_says_where_to_look(world, cli, line):
    api = function_url(functools.partial(app.handle, world.services))

    def lossy(request):
        api(request)
        raise ConnectionResetError

    with serving(lossy) as url:
        ran = hookledger(line, {"HOOKLEDGER_URL": url, "HOOKLEDGER_API_KEY": API_KEY})
    listing = f"{line.split()[0]} list"
    assert (ran.code, f"`hookledger {listing}`" in ran.err) == (3, True)
    assert len(cli(f"{listing} --json").lines) == 1


def test_a_publish_key_can_watch_its_run_and_is_told_what_it_cannot_do(world, cli, tenants):
    publisher = with_key(cli, "--role publish")
    for key, named, code in [("A", "", 0), ("B", "--subscriber acme", 0), ("C", "--subscriber globex", 1)]:
        line = f"send shipments {key} 1 --type t --tenant acme {named}"
        publisher(line).ok()
        world.drain()
        watched = publisher(f"{line} --wait")
        assert (watched.code, "at least 1 of globex" in watched.err) == (code, bool(code))
    assert "give the run's id" in publisher("runs watch A").err
    publisher("reminders put r --due-at 2031-01-01T00:00Z --type t --subscriber acme --tenant acme").ok()
    publisher("reminders cancel r").ok()
    refused = publisher("reminders erase r")
    assert (refused.code, "needs the role admin" in refused.err) == (3, True)


def test_a_tenants_key_makes_a_subscriber_and_mends_its_own_delivery(world, cli, tenants):
    acme = with_key(cli, "--role operate --tenant acme")
    assert "subscribers create" in acme("subscribers put new --url https://h.test/new --topic shipments").err
    made = acme("subscribers create --url https://h.test/new -q").ok().strip()
    assert {one["id"] for one in acme("subscribers list --json").lines} == {"acme", made}
    assert acme("subscribers list --tenant globex").code == 4
    world.receivers.script("acme", 500)
    for name in ("acme", "globex"):
        world.send(tenant=name)
    world.advance(MINUTE)
    pending = acme("explain SHP-1 acme --json").json
    assert pending["verdict"].startswith("Pending: 2 attempts")
    world.receivers.script("acme", 200)
    acme(shlex.join(shlex.split(pending["remedy"])[1:])).ok()
    world.drain()
    assert acme("explain SHP-1 acme").ok().startswith("Accepted")
    assert "2: 2 accepted" in acme("runs watch SHP-1").ok()


def test_a_secret_is_kept_for_a_new_subscriber_and_not_passed_over_in_silence_for_an_old_one(world, cli):
    secret = world.subscribe("old")["old"]
    assert cli(f"subscribers put new --url https://h.test/ --topic t --secret {secret}").err == ""
    assert "rotate-secret" in cli(f"subscribers put new --secret whsec_{'A' * 32}").err
    assert cli("subscribers secret new").ok() == secret + "\n"


def test_the_audit_log_is_narrowed_by_time_key_action_and_target(world, cli, tenants):
    acme = with_key(cli, "--role operate --tenant acme")
    world.advance(HOUR)
    since = world.in_(0)
    acme("subscribers secret acme").ok()
    world.advance(HOUR)
    cli("subscribers secret globex").ok()

    def found(options):
        return [(one["action"], one["target"]) for one in cli(f"audit {options} --json").lines]

    assert found(f"--since {since}") == [("get_secret", "globex"), ("get_secret", "acme")]
    assert found(f"--key {cli('keys list --json').json['id']}") == [("get_secret", "acme")]
    assert found("--action put_tenant --target globex") == [("put_tenant", "globex")]
    assert ("get_secret" in cli("audit").ok(), cli("audit --since 2030-01-01").code) == (True, 2)


ERASE = [
    "tenants erase acme",
    "subscribers erase acme",
    "runs erase SHP-1 --tenant acme",
    "reminders erase r",
]


@pytest.fixture
def erasable(world, tenants):
    world.send(tenant="acme")
    world.remind("r", 10 * HOUR, subscriber="acme")
    world.drain()


@pytest.mark.parametrize("line", ERASE)
def test_an_erasure_is_followed_until_it_has_finished(world, cli, erasable, line):
    waited = cli(f"{line} -q --wait --timeout 0")
    erasure = waited.out.strip()
    assert (waited.code, f"hookledger erasures watch {erasure}" in waited.err) == (5, True)
    assert (cli(f"{line} --json").json["id"], "running" in cli(f"erasures show {erasure}").ok()) == (
        erasure,
        True,
    )
    world.advance(HOUR)
    assert cli(f"erasures watch {erasure} --json").json["state"] == "finished"
    assert cli("subscribers show globex").code == 0


@pytest.mark.parametrize("line", [*ERASE, "tenants put acme --no-topics"])
def test_in_a_terminal_nothing_is_erased_without_a_yes(world, cli, erasable, terminal, line):
    before = world.items()
    declined = cli(line, "n\n")
    assert (declined.code, "acme" in declined.err, world.items()) == (1, True, before)
    assert "[y/N]" not in cli(f"{line} --yes").err
    assert world.items() != before


def test_what_was_erased_says_so(world, cli, erasable):
    assert cli("runs body SHP-1").ok().endswith('"key":"SHP-1","version":1,"data":{}}\n')
    cli("runs erase SHP-1 --tenant acme").ok()
    gone = cli("runs body SHP-1")
    assert (gone.code, gone.out, "the run's body was erased" in gone.err) == (4, "", True)
    erasure = cli("reminders erase r -q").ok().strip()
    assert f"erased by {erasure}" in cli("reminders show r").ok()
    assert "erased" in cli("reminders list").ok()
    erasure = cli("tenants erase acme -q").ok().strip()
    assert (erasure in cli("tenants show acme").ok(), erasure in cli("tenants list").ok()) == (True, True)


def test_the_secret_that_marks_keys_cannot_be_rotated(cli):
    refused = cli("rotate mac")
    assert (refused.code, "'mac' is not one of" in refused.err) == (2, True)


@pytest.mark.parametrize("has_tenants_key", [False, True])
def test_listen_subscribes_as_a_tenant(has_tenants_key):
    with dev() as stack:
        client = stack.client
        client.put_tenant("acme", topics=["t"])
        key = {"HOOKLEDGER_API_KEY": client.create_key("k", "operate", tenant="acme").key}
        env, options = (stack.env | key, []) if has_tenants_key else (stack.env, ["--tenant", "acme"])
        command = [HOOKLEDGER, "listen", "--port", "0", "--topic", "t", "--json", *options]
        with process(*command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as listener:
            assert "Listening" in listener.stderr.readline()
            run = client.publish("t", "k", 1, "t", {}, tenant="acme")
            assert client.wait(run.id, timeout=30, interval=0.1).counts.accepted == 1
            assert json.loads(listener.stdout.readline())["verified"]


@pytest.mark.parametrize("command", ["redrive --yes", "export", "deliveries", "cancel --yes"])
def test_a_tenant_does_not_pass_for_a_filter_on_a_broadcast(world, cli, tenants, command):
    run = world.send(broadcast=True)
    ran = cli(f"runs {command} {run} --tenant acme")
    assert (ran.code, "for every tenant" in ran.err, ran.out) == (2, True, "")


def test_a_leaked_key_is_taken_in_place_of_its_id_and_never_sent(world, cli, tenants):
    key = cli("keys create leaked --role operate").ok().strip()
    cli("subscribers secret acme", HOOKLEDGER_API_KEY=key).ok()
    assert [one["action"] for one in cli(f"audit --key {key} --json").lines] == ["get_secret"]
    assert "not a whole key" in cli(f"keys revoke {key[:-1]} --yes").err
    cli(f"keys revoke '{key}\r' --yes").ok()
    assert [one["name"] for one in cli("keys list --revoked --json").lines] == ["leaked"]


def test_an_earlier_tenants_subscriber_is_erased_by_naming_that_tenant(world, cli, tenants):
    cli("subscribers delete acme --yes").ok()
    world.subscribe("acme", tenant="globex")
    assert cli("subscribers erase acme --tenant acme --yes --json").json["tenant"] == "acme"
    assert cli("subscribers show acme --json").json["tenant"] == "globex"
    assert [one["target"] for one in cli("erasures list --json").lines] == ["acme"]
