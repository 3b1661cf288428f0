"""A deployment's life, on ministack with IAM enforced: connect, rotate, switch queues, disconnect."""

import pytest

from hookledger import ApiError
from hookledger.local.infrai import Dialect
from hookledger.local.server import HttpResponse, serving
from hookledger.model.message import Message
from tests.kit.deployed import INFRAI_KEY
from tests.kit.sockets import eventually

DIALECTS = [
    Dialect(spelling, wrapped=bool((spelling + n) % 2), schemas=schemas, subscription_names_queue=n != 1)
    for spelling in range(3)
    for n, schemas in enumerate(["page", "index", "none"])
]


@pytest.mark.parametrize("dialect", DIALECTS, ids=lambda d: f"{d.cron_spelling}-{d.schemas}-{d.wrapped}")
def test_connect_works_in_every_dialect_and_is_safe_to_repeat(deploy, dialect):
    stack = deploy(dialect)
    assert "would create the cron job" in stack.run("infrai connect --dry-run").ok()
    assert (stack.at_infrai(), stack.secret("Infrai")) == (([], 0), {})
    assert stack.run("infrai connect").ok().count("created") == 4
    assert stack.run("infrai connect", INFRAI_API_KEY="").ok().count("found") == 4
    assert stack.at_infrai() == ([0, 1], 1)

    report = stack.run("doctor --wait-seconds 20").ok()
    assert "went round Infrai's queue" in report
    assert "its tick arrived" in report
    assert report.count("fits discovery") == (0 if stack.stand_in.dialect.schemas == "none" else 4)

    (job,) = stack.courier.jobs.values()
    assert [(stack.run(f"infrai {verb}").code, job.paused) for verb in ("pause", "resume")] == [
        (0, True),
        (0, False),
    ]
    stack.run("infrai disconnect").ok()
    stack.run("infrai disconnect").ok()
    assert (stack.at_infrai(), stack.secret("Infrai")["current"]) == (([], 0), "")
    stack.run("infrai connect").ok()
    assert stack.at_infrai() == ([0, 1], 1)


def test_connect_finds_its_own_among_pages_of_others_and_leaves_those_alone(stack):
    caller = {"authorization": f"Bearer {INFRAI_KEY}"}
    for number in range(45):
        job = {"name": f"other-tick-{number}", "cron_expr": "* * * * *", "task": "http://127.0.0.1:1/"}
        stack.services["Api"].queues.infrai._infrai.http.post(
            "/cron/create", json=job, headers=caller | {"idempotency-key": job["name"]}
        )
    for _ in range(2):
        stack.run("infrai connect").ok()
    assert len(stack.courier.jobs) == 46
    stack.run("infrai disconnect").ok()
    assert len(stack.courier.jobs) == 45


def test_a_wrong_key_or_stack_is_named_and_changes_nothing(stack):
    refused = stack.run("infrai connect", INFRAI_API_KEY="wrong")
    assert (refused.code, "answered 401" in refused.err, stack.secret("Infrai")) == (3, True, {})
    assert "INFRAI_API_KEY" in stack.run("infrai connect", INFRAI_API_KEY="").err
    assert "does not exist" in stack.run_bare("doctor --stack nothing").err
    assert "Ticked" in stack.run_bare(f"--stack {stack.name} tick").ok()


def test_rotating_every_key_loses_no_work(stack):
    stack.run("infrai connect").ok()
    in_flight = []
    stack.courier.copies = lambda payload: in_flight.append(payload) or 0
    with serving(lambda _: HttpResponse(200)) as url, stack.client() as old_client:
        old_client.put_subscriber("a", url=url, topics=["t"])
        run = old_client.publish("t", "k", 1, "x", {})
        before = {
            name: stack.secret(name)["current"] for name in ("Api", "Tick", "Cron", "Message", "Infrai")
        }
        stack.run("tick").ok()

        stack.stand_in.keys.add("second-key")
        printed = stack.run("rotate api tick cron message infrai", INFRAI_API_KEY="second-key").ok()
        after = {name: stack.secret(name)["current"] for name in before}
        assert not set(after.values()) & set(before.values())
        assert not any(key in printed for key in after.values())
        assert [job.payload for job in stack.courier.jobs.values()] == [{"token": after["Cron"]}]

        with stack.client() as new_client:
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
            publisher = stack.services["Api"].queues.infrai
            new_client.publish("t", "k", 2, "x", {})  # refused by Infrai, so it looks for the new key
            publisher.publish(Message("probe", ("p",)), 0)

        stack.run("rotate api --overlap-seconds 0").ok()
        with stack.client() as newest, pytest.raises(ApiError, match="401"):
            newest.status(), old_client.status()


def test_nothing_replaces_a_key_or_ends_an_overlap_by_accident(stack):
    stack.run("infrai connect").ok()
    stack.stand_in.keys.add("another")
    stack.run("infrai connect", INFRAI_API_KEY="another").ok()
    stack.courier.queues.clear()
    assert "cannot see the queue" in stack.run("rotate infrai", INFRAI_API_KEY="another").err
    assert stack.secret("Infrai")["current"] == INFRAI_KEY
    stack.run("rotate api").ok()
    rotated = stack.secret("Api")
    assert (stack.run("rotate tick api").code, stack.secret("Api")) == (2, rotated)


def test_parameters_that_the_functions_would_refuse_are_caught_before_a_deploy(deploy):
    stack = deploy(AllowedNetworks="")
    assert (
        stack.run("check-parameters RetentionDays=3 AlarmEmail=a@example.com").code == 0
    )  # its retries are short
    assert "RETENTION_DAYS" in stack.run_bare("check-parameters --stack new RetentionDays=3").err
    assert "at least twice" in stack.run("check-parameters AttemptTimeoutSeconds=31").err


def test_with_sqs_no_command_needs_infrai_and_each_says_so(deploy):
    stack = deploy(Queue="sqs")
    for line in ("infrai connect", "infrai connect --dry-run"):
        assert "Nothing to connect: this stack has Queue=sqs" in stack.run(line, INFRAI_API_KEY="").ok()
    assert "Nothing to disconnect" in stack.run("infrai disconnect").ok()
    before = stack.secret("Api")
    for line in ("infrai trigger", "infrai pause", "infrai resume", "rotate api infrai"):
        ran = stack.run(line)
        assert (ran.code, "Queue=sqs" in ran.err) == (2, True)
    assert stack.secret("Api") == before
    printed = stack.run("rotate api tick cron message").ok()
    assert (printed.count("rotated"), "Queue=sqs" in printed) == (4, True)
    assert "Infrai was not checked" in stack.run("doctor").ok()
    assert (stack.infrai_requests, stack.secret("Infrai")) == ([], {})


def test_a_switch_to_sqs_and_back_loses_no_work(deploy):
    stack = deploy(GraceSeconds="2")
    stack.run("infrai connect").ok()
    held = []
    stack.services["Api"].queues.worker = None  # so that these events go through the queue
    stack.courier.copies = lambda payload: held.append(payload) or 0
    with serving(lambda _: HttpResponse(200)) as url, stack.client() as client:

        def is_accepted(run):
            return client.run(run.id).counts.accepted == 1

        client.put_subscriber("a", url=url, topics=["t"])
        pushed, rescued = (client.publish("t", key, 1, "x", {}) for key in ("pushed", "rescued"))
        stack.switch_to("sqs")
        stack.courier.copies = lambda _: 1
        stack.courier.enqueue(stack.outputs["QueueName"], held[0], 0)
        eventually(lambda: is_accepted(pushed))

        stack.infrai_requests.clear()
        assert "infrai disconnect" in stack.run("rotate cron").ok()
        assert "still connected to Infrai" in stack.run("doctor").ok()
        assert stack.infrai_requests == []
        stack.stand_in.keys = {"second-key"}  # the stored one no longer works
        stack.run("rotate infrai", INFRAI_API_KEY="second-key").ok()
        stack.run("infrai disconnect").ok()
        assert (stack.at_infrai(), is_accepted(rescued)) == (([], 0), False)
        eventually(lambda: stack.backstop() and is_accepted(rescued))

        stack.switch_to("infrai")
        unconnected = client.publish("t", "unconnected", 1, "x", {})
        eventually(lambda: is_accepted(unconnected))
        stack.run("infrai connect", INFRAI_API_KEY="second-key").ok()
        assert "round Infrai's queue" in stack.run("doctor").ok()
