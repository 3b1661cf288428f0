"""A deployment's life, on ministack with IAM enforced: connect, work, doctor, rotate, disconnect."""

import fnmatch
import itertools
import json
import shlex
from datetime import UTC, datetime, timedelta
from typing import get_args

import httpx
import pytest
from botocore.exceptions import ClientError

from hookledger import ApiError, Client
from hookledger.adapters import aws
from hookledger.cli.deployment import doctor
from hookledger.local.infrai import Dialect
from hookledger.local.server import HttpResponse, serving
from hookledger.model.message import Message
from hookledger.model.work import Kind
from tests.kit.commands import hookledger
from tests.kit.deployed import INFRAI_KEY, deployed
from tests.kit.processes import ministack
from tests.kit.sockets import eventually
from tests.kit.template import resources

numbers = itertools.count()


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    with ministack(tmp_path_factory.mktemp("ministack"), AUTH="true") as url:
        yield url


@pytest.fixture
def stack(endpoint, request, monkeypatch):
    monkeypatch.setattr(aws, "REFRESH_MS", 0)
    monkeypatch.setattr(doctor, "TRIGGER_EVERY_MS", 1000)
    with deployed(endpoint, f"hooks{next(numbers)}", getattr(request, "param", None)) as stack:
        env = {"AWS_ENDPOINT_URL": endpoint, "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"}
        env |= {"AWS_REGION": "us-east-1", "AWS_DEFAULT_REGION": None}  # as the deploying page has it
        env |= {"HOOKLEDGER_INFRAI_URL": stack.infrai_url, "INFRAI_API_KEY": INFRAI_KEY}
        stack.run = lambda line, **more: hookledger(f"{line} --stack {stack.name}", env | more)
        stack.run_bare = lambda line: hookledger(line, env)
        stack.courier = stack.stand_in.courier
        yield stack


def client_of(stack):
    exported = dict(shlex.split(line)[1].split("=", 1) for line in stack.run("env").ok().splitlines())
    return Client(exported["HOOKLEDGER_URL"], exported["HOOKLEDGER_API_KEY"], retries=0)


def at_infrai(stack):
    return sorted(len(queue.urls) for queue in stack.courier.queues.values()), len(stack.courier.jobs)


def secret(stack, name):
    return json.loads(
        stack.aws("secretsmanager").get_secret_value(SecretId=stack.outputs[f"{name}Secret"])["SecretString"]
    )


DIALECTS = [
    Dialect(spelling, wrapped=bool((spelling + n) % 2), schemas=schemas, subscription_names_queue=n != 1)
    for spelling in range(3)
    for n, schemas in enumerate(["page", "index", "none"])
]


@pytest.mark.parametrize(
    "stack", DIALECTS, indirect=True, ids=lambda d: f"{d.cron_spelling}-{d.schemas}-{d.wrapped}"
)
def test_connect_works_in_every_dialect_and_is_safe_to_repeat(stack):
    assert "would create the cron job" in stack.run("infrai connect --dry-run").ok()
    assert (at_infrai(stack), secret(stack, "Infrai")) == (([], 0), {})
    assert stack.run("infrai connect").ok().count("created") == 4
    assert stack.run("infrai connect", INFRAI_API_KEY="").ok().count("found") == 4
    assert at_infrai(stack) == ([0, 1], 1)

    report = stack.run("doctor --wait-seconds 20").ok()
    assert "went round the queue" in report
    assert "its tick arrived" in report
    assert report.count("fits discovery") == (0 if stack.stand_in.dialect.schemas == "none" else 4)

    (job,) = stack.courier.jobs.values()
    assert [(stack.run(f"infrai {verb}").code, job.paused) for verb in ("pause", "resume")] == [
        (0, True),
        (0, False),
    ]
    stack.run("infrai disconnect").ok()
    stack.run("infrai disconnect").ok()
    assert (at_infrai(stack), secret(stack, "Infrai")["current"]) == (([], 0), "")
    stack.run("infrai connect").ok()
    assert at_infrai(stack) == ([0, 1], 1)


def test_connect_finds_its_own_among_pages_of_others_and_leaves_those_alone(stack):
    caller = {"authorization": f"Bearer {INFRAI_KEY}"}
    for number in range(45):
        job = {"name": f"other-tick-{number}", "cron_expr": "* * * * *", "task": "http://127.0.0.1:1/"}
        stack.services["Api"].publisher._infrai.http.post(
            "/cron/create", json=job, headers=caller | {"idempotency-key": job["name"]}
        )
    for _ in range(2):
        stack.run("infrai connect").ok()
    assert len(stack.courier.jobs) == 46
    stack.run("infrai disconnect").ok()
    assert len(stack.courier.jobs) == 45


def test_a_wrong_key_or_stack_is_named_and_changes_nothing(stack):
    refused = stack.run("infrai connect", INFRAI_API_KEY="wrong")
    assert (refused.code, "answered 401" in refused.err, secret(stack, "Infrai")) == (3, True, {})
    assert "INFRAI_API_KEY" in stack.run("infrai connect", INFRAI_API_KEY="").err
    assert "does not exist" in stack.run_bare("doctor --stack nothing").err
    assert "Ticked" in stack.run_bare(f"--stack {stack.name} tick").ok()


def test_each_function_does_all_its_work_under_its_own_role(stack):
    stack.run("infrai connect").ok()
    statuses = {"/gone": [410, 200], "/flaky": [500, 500, 200]}

    def receiver(request):
        return HttpResponse(statuses[request.path].pop(0) if statuses.get(request.path) else 200)

    with serving(receiver) as url, client_of(stack) as client:
        client.put_subscribers(
            {"id": i, "url": f"{url}/{i}", "topics": ["t"]} for i in ("a", "gone", "flaky")
        )
        client.put_subscriber("keyed", url=url, topics=["t"], keys=["k"])
        client.put_subscriber("brief", url=url, topics=["t"])
        client.delete_subscriber("brief")
        run = client.wait(client.publish("t", "k", 1, "x", {}).id, timeout=60, interval=0.05)
        assert (run.counts.accepted, run.counts.failed) == (2, 2)
        client.enable_subscriber("gone")
        client.redrive_subscriber("gone", "2020-01-01T00:00:00Z")
        client.redrive_run(run.id, subscribers=["flaky"])
        eventually(lambda: client.run(run.id).counts.accepted == 4)
        newer = client.publish("t", "k", 2, "x", {}, supersede=True, guarantee="at_most_once")
        assert client.wait(newer.id, timeout=60, interval=0.05).counts.accepted == 4

        client.pause()
        client.put_reminder("held", datetime.now(UTC), "x", {}, subscriber="a")
        client.redrive_subscriber("a")
        stack.run("tick").ok()  # which finds both overdue
        client.resume()
        client.put_reminder("admitted", datetime.now(UTC) + timedelta(seconds=2), "x", {}, url=url)
        eventually(lambda: stack.run("tick").ok() and len(list(client.reminders(state="accepted"))) == 2)
        lists = [
            client.runs(),
            client.runs(topic="t"),
            client.runs(key="k"),
            client.reminders(subscriber="a"),
        ]
        assert [len(list(items)) for items in [*lists, client.subscribers(), client.attempts("gone")]] == [
            2,
            2,
            2,
            1,
            5,
            3,
        ]
    assert stack.workers.errors == 0

    # ministack does not evaluate dynamodb:LeadingKeys, so the tick's requests are held against it here.
    statements = resources("IAM::Role")["TickRole"]["Policies"][0]["PolicyDocument"]["Statement"]
    (patterns,) = [
        s["Condition"]["ForAllValues:StringLike"]["dynamodb:LeadingKeys"]
        for s in statements
        if "Condition" in s
    ]
    keys = set(partition_keys([params for name, params in stack.calls["Tick"] if name != "Query"]))
    assert {key.partition("#")[0] for key in keys} >= {"system", "reminder", "redrive"}
    assert [key for key in keys if not any(fnmatch.fnmatch(key, pattern) for pattern in patterns)] == []
    assert {f"{kind}#*" for kind in get_args(Kind)} <= set(patterns)


def test_keys_and_an_erasure_work_under_the_functions_own_roles(stack):
    stack.run("infrai connect").ok()
    services = stack.services["Worker"]  # so that the erasure does not wait for over a minute
    quick = {"api_timeout_seconds": 0, "worker_timeout_seconds": 2, "attempt_timeout_seconds": 1}
    object.__setattr__(services, "settings", services.settings.model_copy(update=quick))

    def call(method, path, body=None, bearer=None):
        headers = {"authorization": f"Bearer {bearer or secret(stack, 'Api')['current']}"}
        answer = httpx.request(
            method, f"{stack.outputs['ApiUrl']}v1/{path}", json=body, headers=headers, trust_env=False
        )
        return answer.raise_for_status().json()

    call("PUT", "tenants/acme", {"topics": ["t"]})
    bearer = call("POST", "keys", {"name": "n", "role": "operate", "tenant": "acme"})["key"]
    made = call("POST", "subscribers", {"url": "https://hooks.test/<url>"}, bearer)["id"]
    call("POST", f"subscribers/{made}/follow", {"topic": "u", "keys": ["<follow>"]})
    far_off = {"type": "x", "data": "<data>", "tenant": "acme"}
    call(
        "POST",
        "events",
        far_off | {"topic": "t", "key": "k", "version": 1, "deliver_at": "2090-01-01T00:00:00Z"},
    )
    call("PUT", "reminders/r", far_off | {"subscriber": made, "due_at": "2090-01-01T00:00:00Z"})
    erasure = call("DELETE", "tenants/acme")["id"]
    eventually(lambda: stack.run("tick").ok() and call("GET", f"erasures/{erasure}")["state"] == "finished")
    table = repr(stack.aws("dynamodb").scan(TableName=stack.outputs["TableName"])["Items"])
    assert [marker for marker in ("<url>", "<follow>", "<data>", "api-key#") if marker in table] == []
    assert stack.workers.errors == 0


def partition_keys(value):
    if isinstance(value, dict) and "pk" in value:
        yield value["pk"]["S"]
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from partition_keys(part)


def test_a_role_is_refused_what_is_not_its_own(stack):
    def allowed(function, service, operation, **request):
        try:
            getattr(stack.as_role(function, service), operation)(**request)
        except ClientError as error:
            if "AccessDenied" not in error.response["Error"]["Code"]:
                raise
            return False
        return True

    readable = {
        function: [
            name
            for name in ("Api", "Tick", "Cron", "Message", "Infrai")
            if allowed(
                function, "secretsmanager", "get_secret_value", SecretId=stack.outputs[f"{name}Secret"]
            )
        ]
        for function in stack.calls
    }
    shared = ["Message", "Infrai"]
    assert readable == {"Tick": ["Tick", "Cron", *shared], "Worker": shared, "Api": ["Api", *shared]}
    worker = {"FunctionName": stack.physical("Worker"), "InvocationType": "DryRun"}
    assert [function for function in stack.calls if allowed(function, "lambda", "invoke", **worker)] == [
        "Tick"
    ]
    assert not any(
        allowed(function, "dynamodb", "scan", TableName=stack.outputs["TableName"])
        for function in stack.calls
    )


def test_rotating_every_key_loses_no_work(stack):
    stack.run("infrai connect").ok()
    in_flight = []
    stack.courier.copies = lambda payload: in_flight.append(payload) or 0
    with serving(lambda _: HttpResponse(200)) as url, client_of(stack) as old_client:
        old_client.put_subscriber("a", url=url, topics=["t"])
        run = old_client.publish("t", "k", 1, "x", {})
        before = {
            name: secret(stack, name)["current"] for name in ("Api", "Tick", "Cron", "Message", "Infrai")
        }
        stack.run("tick").ok()

        stack.stand_in.keys.add("second-key")
        printed = stack.run("rotate api tick cron message infrai", INFRAI_API_KEY="second-key").ok()
        after = {name: secret(stack, name)["current"] for name in before}
        assert not set(after.values()) & set(before.values())
        assert not any(key in printed for key in after.values())
        assert [job.payload for job in stack.courier.jobs.values()] == [{"token": after["Cron"]}]

        with client_of(stack) as new_client:
            assert "its tick arrived" in stack.run("doctor --wait-seconds 3", INFRAI_API_KEY="").out
            stack.courier.copies = lambda _: 1
            stack.run(
                "doctor --wait-seconds 20"
            ).ok()  # a message under the new key, so the tick function has both
            stack.run("tick").ok()
            stack.courier.enqueue(stack.outputs["QueueName"], in_flight[0], 0)  # sealed with the old key
            assert new_client.wait(run.id, timeout=30, interval=0.05).counts.accepted == 1
            assert old_client.run(run.id).state == "finished"

            stack.stand_in.keys.remove(INFRAI_KEY)
            publisher = stack.services["Api"].publisher
            new_client.publish("t", "k", 2, "x", {})  # refused by Infrai, so it looks for the new key
            publisher.publish(Message("probe", ("p",)), 0)

        stack.run("rotate api --overlap-seconds 0").ok()
        with client_of(stack) as newest, pytest.raises(ApiError, match="401"):
            newest.status(), old_client.status()


def break_the_schema(stack):
    schema = stack.stand_in.schemas["cron/create"]
    schema["required"].append("region")
    schema["properties"]["payload"] = {"type": "string"}


AILMENTS = {
    "no subscription": (
        lambda s: [q.urls.clear() for q in s.courier.queues.values()],
        "did not reach the worker",
    ),
    "no cron job": (lambda s: s.courier.jobs.clear(), "no cron job"),
    "a cron job with a wrong token": (
        lambda s: [j.payload.clear() for j in s.courier.jobs.values()],
        "no tick arrived",
    ),
    "no credit": (lambda s: s.stand_in.refusals.append((402, "")), "Add credit"),
    "an unknown key": (lambda s: s.stand_in.keys.clear(), "hookledger rotate infrai"),
    "a revoked key": (lambda s: s.stand_in.revoked_keys.add(INFRAI_KEY), "The key is revoked"),
    "a changed API": (break_the_schema, "'region' is a required property"),
    "never connected": (lambda s: s.run("infrai disconnect"), "No Infrai key is stored"),
}


@pytest.mark.parametrize(("ail", "finding"), AILMENTS.values(), ids=AILMENTS)
def test_doctor_names_each_failure_and_what_to_do(stack, ail, finding):
    stack.run("infrai connect").ok()
    ail(stack)
    ran = stack.run("doctor --wait-seconds 1")
    lines = ran.out.splitlines()
    assert (ran.code, finding in ran.out) == (1, True), ran.out
    assert all(lines[n + 1].startswith(" " * 9) for n, line in enumerate(lines) if line.startswith("failed"))
    assert secret(stack, "Cron")["current"] not in ran.out


@pytest.mark.parametrize(
    ("quota", "cap", "level"), [(10, 0, "warning"), (1000, 0, "ok"), (1000, 5, "warning")]
)
def test_doctor_warns_of_too_little_concurrency(quota, cap, level):
    class Account:
        parameters = {"Lanes": "8", "WorkerConcurrency": str(cap)}  # noqa: RUF012

        def aws(self, service):
            return self

        def get_account_settings(self):
            return {"AccountLimit": {"UnreservedConcurrentExecutions": quota}}

    assert [finding.level for finding in doctor._concurrency(Account())] == [level]


def test_nothing_replaces_a_key_or_ends_an_overlap_by_accident(stack):
    stack.run("infrai connect").ok()
    stack.stand_in.keys.add("another")
    stack.run("infrai connect", INFRAI_API_KEY="another").ok()
    stack.courier.queues.clear()
    assert "cannot see the queue" in stack.run("rotate infrai", INFRAI_API_KEY="another").err
    assert secret(stack, "Infrai")["current"] == INFRAI_KEY
    stack.run("rotate api").ok()
    rotated = secret(stack, "Api")
    assert (stack.run("rotate tick api").code, secret(stack, "Api")) == (2, rotated)


def test_parameters_that_the_functions_would_refuse_are_caught_before_a_deploy(stack):
    assert (
        stack.run("check-parameters RetentionDays=3 AlarmEmail=a@example.com").code == 0
    )  # its retries are short
    assert "RETENTION_DAYS" in stack.run_bare("check-parameters --stack new RetentionDays=3").err
    assert "at least twice" in stack.run("check-parameters AttemptTimeoutSeconds=31").err
