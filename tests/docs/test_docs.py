"""The docs' examples, run as they are written, and the names that the docs give."""

import csv
import http.client
import inspect
import io
import json
import os
import re
import sqlite3
import subprocess
import sys
import threading
import time
from collections import Counter, defaultdict
from pathlib import Path

import pytest
import stripe
import time_machine
import typer
from standardwebhooks import WebhookVerificationError

from hookledger import Client
from hookledger.cli.main import app
from hookledger.local.server import HttpResponse, serving
from hookledger.model import signing
from hookledger.settings import PREFIX, Settings
from tests.kit.commands import hookledger
from tests.kit.processes import HOOKLEDGER, ROOT, dev, process
from tests.kit.sockets import OK, eventually, free_port, listening

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
SECRET = "whsec_" + "A" * 32


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def receiver_from_the_docs():
    example = {}
    exec(blocks("docs/receiving.md", "python")[0], example)

    def database():
        db = sqlite3.connect(":memory:", check_same_thread=False)
        db.executescript(example["SCHEMA"])
        return db

    return example["receive"], database


def shell(script, env, cwd):
    """Every command must exit with 0, or as its comment says."""
    lines = [
        re.sub(r"(.*\S) +# exits (\d+)", r"code=0; \1 || code=$?; test $code = \2", line)
        for line in script.splitlines()
    ]
    env = os.environ | env | {"PATH": f"{Path(HOOKLEDGER).parent}{os.pathsep}{os.environ['PATH']}"}
    ran = subprocess.run(
        ["bash", "-euxc", "\n".join(lines)],
        env=env,
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=200,
        stdin=subprocess.DEVNULL,
    )
    assert ran.returncode == 0, ran.stderr + ran.stdout
    return ran.stdout + ran.stderr


def test_the_migration_guide_leads_from_a_messy_export_to_everyone_reached_once(tmp_path):
    receive, database = receiver_from_the_docs()
    ids, databases, lock = (
        [f"{number:04d}" for number in range(1, 121)],
        defaultdict(database),
        threading.Lock(),
    )
    posts, acceptances, old_events = defaultdict(list), Counter(), []

    def receiver(request):
        name = request.path[1:]
        if name == "old":
            old_events.append(
                stripe.Webhook.construct_event(request.body, request.headers["stripe-signature"], SECRET)
            )
            return HttpResponse(200)
        with lock:
            posts[name].append(time.monotonic())
            first = len(posts[name]) == 1
            if name == "0003" and first:
                return HttpResponse(429, headers={"retry-after": "1"})
            made = {
                one["id"]: one["secret"]
                for one in map(json.loads, (tmp_path / "secrets.jsonl").read_text().splitlines())
            }
            status = receive(
                databases[name], SECRET if int(name) % 2 else made[name], request.headers, request.body
            )
            status = 500 if name == "0002" and first else status
            acceptances[name] += status == 200
            return HttpResponse(status)

    with serving(receiver) as url, dev(env={"HOOKLEDGER_CHUNK_SIZE": "10", "HOOKLEDGER_LANES": "2"}) as stack:
        rows = [
            f"{i}; {url}/{i} ;invoices{', shipments' * (i != '0042')};{SECRET * (int(i) % 2)};since 2019"
            for i in ids
        ]
        mended = "\ufeffWebhook customers;;;;\r\n\r\n ID ;URL;Topics;Secret;Notes\r\n" + "\r\n;;;;\r\n".join(
            rows
        )
        (tmp_path / "export.csv").write_text(mended.replace(SECRET, "hunter2", 1), newline="")
        (tmp_path / "mended.csv").write_text(mended, newline="")
        (tmp_path / "old-system.csv").write_text("\n".join(ids))
        (tmp_path / "update.json").write_text('{"status": "delivered"}')
        (tmp_path / "reminders.csv").write_text(
            "ID;Subscriber;Due at;Type\ntrial;0007;21.01.2090 09:00;trial.ending\n"
        )
        (tmp_path / "applications.csv").write_text("id,name\napp_1,Acme\napp_2,Globex\n")
        (tmp_path / "endpoints.csv").write_text(f"id,app_id,url\nep_1,app_1,{url}/1\nep_2,app_2,{url}/2\n")
        (tmp_path / "old-endpoints.csv").write_text(f"id,url,secret\nwe_1,{url}/old,{SECRET}\n")
        (tmp_path / "app_1.csv").write_text("ep_1\n")
        printed = shell("".join(blocks("docs/migrating.md", "sh")), stack.env, tmp_path)
        assert stack.client.reminder("trial").due_at.isoformat() == "2090-01-21T08:00:00+00:00"

    assert "line 4: secret" in printed
    assert [(one.id, one.type) for one in old_events] == [("evt_1", "order.paid")]
    assert "does not follow the topic shipments" in printed
    assert acceptances == dict.fromkeys(ids, 1)
    assert {name: len(times) for name, times in posts.items() if len(times) > 1} == {"0002": 2, "0003": 2}
    assert posts["0003"][1] - posts["0003"][0] >= 1
    assert {
        tuple(db.execute("SELECT count(*), max(version) FROM seen, shipments").fetchone())
        for db in databases.values()
    } == {(1, 9)}
    with (tmp_path / "deliveries.csv").open(encoding="utf-8-sig") as exported:
        assert [(row["subscriber"], row["state"]) for row in csv.DictReader(exported)] == [
            (i, "accepted") for i in ids
        ]


def test_the_receiver_example_refuses_forgeries_and_keeps_the_newest_version():
    receive, database = receiver_from_the_docs()
    db = database()

    def post(version, secret=SECRET, **marks):
        example = json.loads(blocks("docs/receiving.md", "json")[0])
        body = json.dumps(example | {"version": version, **marks}).encode()
        return receive(
            db,
            SECRET,
            signing.signed_headers([secret], f"msg_{version}", int(time.time() * 1000), body),
            body,
        )

    assert [post(8), post(7), post(8), post(9, "whsec_" + "B" * 32)] == [200, 200, 200, 401]
    assert post(10, test=True) == 200
    assert db.execute("SELECT version FROM shipments").fetchall() == [(8,)]


def test_the_public_key_example_verifies_a_delivery_at_its_own_endpoint_only(world):
    example = {}
    exec(blocks("docs/receiving.md", "python")[1], example)
    world.subscribe("a", "b", asymmetric_signature=True)
    world.send(version=7)
    world.drain()
    (post,), keys = world.receivers.to("a"), world.api("GET", "/v1/signing-keys").ok()
    own, other = (world.api("GET", f"/v1/subscribers/{one}").ok()["endpoint_id"] for one in "ab")
    with time_machine.travel(post.at / 1000):
        assert example["verified"](own, keys, post.headers, post.raw)["version"] == 7
        with pytest.raises(WebhookVerificationError):
            example["verified"](other, keys, post.headers, post.raw)


@pytest.mark.parametrize("proxy", [str, str.title], ids=["as sent", "behind a proxy that changes case"])
def test_the_receiver_example_verifies_a_delivery_as_it_arrives_on_a_socket(proxy):
    receive, database = receiver_from_the_docs()
    with listening(OK) as listener, dev() as stack:
        url = f"http://127.0.0.1:{listener.port}/"
        secret = stack.client.put_subscriber("a", url=url, topics=["shipments"]).secret
        stack.client.publish("shipments", "SHP-1", 7, "shipment.updated", {})
        arrived = io.BytesIO(eventually(lambda: listener.requests)[0].partition(b"\r\n")[2])
    headers, db = dict(http.client.parse_headers(arrived)), database()
    assert {"webhook-id", "webhook-timestamp", "webhook-signature"} <= set(headers)
    assert receive(db, secret, {proxy(name): value for name, value in headers.items()}, arrived.read()) == 200
    assert db.execute("SELECT webhook_id, version FROM seen, shipments").fetchall() == [
        (headers["webhook-id"], 7)
    ]


def test_the_client_and_import_examples_do_what_they_say(tmp_path):
    with serving(lambda _: HttpResponse(200)) as url, dev() as stack:
        code = "".join(blocks("docs/client.md", "python")).replace("http://127.0.0.1:8788", url)
        printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | stack.env, text=True)
        first, *others = blocks("docs/client.md", "text")
        assert printed == first + "0 to redrive\n0 of 0 accepted\n" + "".join(others)
        imported = hookledger("subscribers import - --dry-run", stack.env, blocks("docs/cli.md", "csv")[0])
        assert imported.ok().startswith("2 created")


@pytest.mark.parametrize("page", ["docs/api.md", "docs/cli.md"])
def test_a_reference_pages_shell_examples_run_in_order(page, tmp_path):
    posts = []
    with serving(lambda request: posts.append(request) or HttpResponse(200)) as url, dev() as stack:
        shell("".join(blocks(page, "sh")).replace("http://127.0.0.1:8788", url), stack.env, tmp_path)
    assert posts


def test_the_series_in_the_docs_is_the_same_from_the_cli_and_the_api(tmp_path):
    with dev() as stack:
        stack.client.put_subscriber("acme", url="http://127.0.0.1:1/", topics=[])
        shell(blocks("docs/recurring.md", "sh")[0], stack.env, tmp_path)
        body = json.loads(blocks("docs/recurring.md", "json")[0])
        assert stack.client.put_reminders([body | {"id": "rent-acme"}])[0].changed is False
        assert [at.day for at in stack.client.reminder("rent-acme").upcoming] == [31, 28, 31, 30, 31]


def commands(group, path=()):
    for name, command in group.commands.items():
        yield from (
            commands(command, (*path, name)) if hasattr(command, "commands") else [((*path, name), command)]
        )


def test_every_command_method_and_setting_is_in_the_docs():
    reference = (ROOT / "docs/cli.md").read_text() + (ROOT / "docs/deploying.md").read_text()
    paths = [path for path, _ in commands(typer.main.get_command(app))]
    assert [path for path in paths if not re.search(r"`" + r"\b.*".join(path) + r"\b", reference)] == []
    methods = [name for name, _ in inspect.getmembers(Client, inspect.isfunction) if name[0] != "_"]
    assert [name for name in methods if f"`{name}`" not in (ROOT / "docs/client.md").read_text()] == []
    documented = set(re.findall(r"^\| `(\w+)`", (ROOT / "docs/settings.md").read_text(), re.M))
    assert documented == {
        PREFIX + name.upper() for name in Settings.__struct_fields__ if name != "tick_seconds"
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_tests_and_options_that_a_page_names_exist(page):
    text = page.read_text()
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / (target or page.name)
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]
    tests = "".join(f"{path.name} {path.read_text()}" for path in (ROOT / "tests").rglob("test_*.py"))
    assert [name for name in re.findall(r"`(test_[\w.]+)`", text) if name not in tests] == []
    for path, command in commands(typer.main.get_command(app)):
        options = {"--help", *(option for parameter in command.params for option in parameter.opts)}
        for rest in re.findall(rf"hookledger {' '.join(path)}(?![\w-])([^`\n#|]*)", text):
            assert set(re.findall(r"(?<!\S)--?[a-z][\w-]*", rest)) <= options, (path, rest)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_source_files_and_functions_that_a_page_names_exist(page):
    text = page.read_text()
    for path, function in re.findall(r"`([\w/]+/\w+\.py)`(?: \(`(\w+)`\))?", text):
        (file,) = [one for one in (ROOT / path, ROOT / "layers/core/hookledger" / path) if one.exists()]
        assert not function or re.search(rf"(def|class) {function}\b", file.read_text()), (path, function)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_row_of_a_table_has_as_many_cells_as_its_header(page):
    for table in re.findall(r"(?:^\|.*\n)+", page.read_text(), re.M):
        assert len({row.count("|") for row in table.splitlines()}) == 1, table


def test_the_pages_promise_no_more_than_the_product_does():
    readme, guarantees, runbook = (
        " ".join((ROOT / page).read_text().split())
        for page in ("README.md", "docs/guarantees.md", "docs/runbook.md")
    )
    for opening in (readme.partition("## ")[0], guarantees.partition("## ")[0]):
        assert ("twice" in opening, "nothing else" in opening) == (True, False)
    (cost,) = [sentence for sentence in readme.split(". ") if "million deliveries cost" in sentence]
    assert ("wide runs" in cost, "storage" in cost) == (True, True)
    assert "[The alarms](#alarms) mean that work is late." in runbook.partition("## ")[0]


def test_the_readmes_first_steps_work_with_one_subscriber(tmp_path):
    port, (_, setting_up, using, *_) = str(free_port()), blocks("README.md", "sh")
    *_, subscribe, listen = (line.partition("#")[0].strip(" &") for line in setting_up.splitlines())
    with dev() as stack:
        shell(subscribe.replace("8788", port), stack.env, tmp_path)
        command = [HOOKLEDGER, *listen.split()[1:], "--port", port]
        with process(*command, env=stack.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as listener:
            assert "Listening" in listener.stderr.readline()
            printed = shell(using, stack.env, tmp_path)
            assert len(list(stack.client.subscribers())) == 1
            shell("hookledger reminders move renew-acme 0s", stack.env, tmp_path)
            assert [listener.stdout.readline().split()[0] for _ in range(2)] == ["verified"] * 2
    assert "1: 1 accepted" in printed
    assert re.search(r"renew-acme .* pending", printed)
