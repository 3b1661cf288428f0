"""The checks of `hookledger doctor`: all that cannot be verified without a live deployment."""

import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import SystemRandom
from typing import Literal

import jsonschema
from botocore.exceptions import ClientError
from referencing import Registry
from referencing.exceptions import Unresolvable

from hookledger.adapters.infrai import InfraiError, InfraiQueue
from hookledger.adapters.infrai_setup import Body, Setup, SetupError
from hookledger.cli.deployment.stack import Deployment
from hookledger.client import HookledgerError
from hookledger.model.errors import PublishError
from hookledger.model.message import Message
from hookledger.model.times import MINUTE, SECOND

POLL_MS = 250
TRIGGER_EVERY_MS = 10 * SECOND
CONNECT = "Run `hookledger infrai connect`."
REMEDIES = {
    401: "Infrai refuses the stored key. Set INFRAI_API_KEY and run `hookledger rotate infrai`.",
    402: "Add credit to the Infrai account.",
    403: "The key is revoked, or may not use queue and cron. Store another with `hookledger rotate infrai`.",
    404: CONNECT,
}


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "failed"]
    what: str
    remedy: str = ""


def examine(deployed: Deployment, wait_ms: int) -> Iterator[Finding]:
    yield from _guarded(_api(deployed))
    yield from _guarded(_concurrency(deployed))
    yield from _guarded(_paging(deployed))
    try:
        setup = deployed.setup()
    except SetupError:
        yield Finding("failed", "No Infrai key is stored.", CONNECT)
        return
    yield from _guarded(_requests(setup))
    yield from _guarded(_queue(deployed, setup, wait_ms))
    yield from _guarded(_cron(deployed, setup, wait_ms))


def _guarded(check: Iterator[Finding]) -> Iterator[Finding]:
    """One check's failure does not hide the others' findings."""
    try:
        yield from check
    except InfraiError as error:
        yield Finding(
            "failed", str(error), REMEDIES.get(error.status or 0, "Try again; if it lasts, ask Infrai.")
        )
    except (SetupError, PublishError) as error:
        yield Finding("failed", str(error), "See docs/infrai.md for what this release expects.")
    except ClientError as error:
        yield Finding(
            "warning", f"A check could not run: {error}", "Run it with credentials that allow this call."
        )


def _api(deployed: Deployment) -> Iterator[Finding]:
    try:
        with deployed.client() as client:
            status = client.status()
    except HookledgerError as error:
        yield Finding(
            "failed",
            f"The API does not answer: {error}",
            "Read the Api function's log; it names any setting that it refuses.",
        )
        return
    yield Finding("ok", "The API answers to its key.")
    if status.paused:
        yield Finding("warning", "Sending is paused.", "Run `hookledger resume`.")


def _concurrency(deployed: Deployment) -> Iterator[Finding]:
    lanes, cap = int(deployed.parameters["Lanes"]), int(deployed.parameters["WorkerConcurrency"])
    # A lane can be handed on while its last chunk waits for stragglers, and reminders need workers too.
    workers = 2 * lanes + 2
    quota = deployed.aws("lambda").get_account_settings()["AccountLimit"]["UnreservedConcurrentExecutions"]
    if 0 < cap < workers:
        what = f"WorkerConcurrency is {cap}, and {lanes} lanes can use {workers} workers."
        yield Finding("warning", what, "Raise WorkerConcurrency or lower Lanes, and deploy.")
    elif not cap and quota < workers + lanes:  # the tick and the api share the quota
        what = f"Lambda's concurrency quota leaves {quota}, and {lanes} lanes can use {workers + lanes}."
        yield Finding(
            "warning", what, 'Ask for more "Concurrent executions" in Service Quotas, or lower Lanes.'
        )
    else:
        yield Finding("ok", f"There is enough concurrency for {lanes} lanes.")


def _paging(deployed: Deployment) -> Iterator[Finding]:
    topic = deployed.outputs["AlarmTopic"]
    subscriptions = deployed.aws("sns").list_subscriptions_by_topic(TopicArn=topic)["Subscriptions"]
    if any(one["SubscriptionArn"].startswith("arn:") for one in subscriptions):
        yield Finding("ok", "Alarms have a subscriber.")
    else:
        remedy = f"Deploy with AlarmEmail and confirm the mail, or subscribe your pager to {topic}."
        yield Finding("warning", "Alarms reach nobody.", remedy)


def _requests(setup: Setup) -> Iterator[Finding]:
    for route, body in setup.bodies().items():
        capability, schema = setup.discovery.capability(route), setup.discovery.schema(route)
        if capability and capability.get("available") is False:
            yield Finding(
                "failed",
                f"Infrai says that {route} is not available.",
                "Ask Infrai. Until then the backstop moves work.",
            )
        elif schema is None or (faults := _faults(body, schema)) is None:
            what = f"Discovery has no usable schema for {route}."
            yield Finding("warning", what, "Nothing to do if the message and the tick below arrive.")
        elif faults:
            remedy = "Infrai's API has changed. Upgrade hookledger, or report this line."
            yield Finding(
                "failed", f"Our {route} request does not fit discovery: {'; '.join(faults)}.", remedy
            )
        else:
            yield Finding("ok", f"Our {route} request fits discovery.")


def _faults(body: Body, schema: Body) -> list[str] | None:
    """Names fields and rules, never values: the cron job's payload holds its token."""
    try:
        jsonschema.Draft202012Validator.check_schema(schema)
        errors = list(jsonschema.Draft202012Validator(schema, registry=Registry()).iter_errors(body))
    except (jsonschema.SchemaError, Unresolvable):
        return None
    faults = [f"{name} is unknown" for name in body if name not in schema["properties"]]
    for error in errors:
        if error.validator == "required":
            faults.append(error.message)
        elif error.path or error.validator != "additionalProperties":
            faults.append(f"{error.json_path} fails {error.validator}: {error.validator_value}")
    return faults


def _queue(deployed: Deployment, setup: Setup, wait_ms: int) -> Iterator[Finding]:
    name, began = secrets.token_hex(8), deployed.clock.now()
    queue = InfraiQueue(setup.infrai.http, setup.queue, deployed, deployed.clock, SystemRandom())
    queue.publish(Message("probe", (name,)), 0)
    if _within(deployed, wait_ms, lambda: deployed.ledger.system.probe_seen_at(name) is not None):
        seconds = (deployed.clock.now() - began) / SECOND
        yield Finding("ok", f"A message went round the queue to the worker in {seconds:.1f} s.")
    else:
        remedy = (
            "Run `hookledger infrai disconnect` and then `connect`, to make the subscription anew. If that"
            " does not help, look for refused pushes in the Tick log, and for errors in the Worker log."
        )
        yield Finding("failed", "Infrai took a message, but it did not reach the worker.", remedy)


def _cron(deployed: Deployment, setup: Setup, wait_ms: int) -> Iterator[Finding]:
    def last() -> int | None:
        return deployed.ledger.system.last_ticks().get("infrai")

    if setup.cron_name not in setup.jobs().values():
        yield Finding("failed", "Infrai has no cron job with this stack's URL and token.", CONNECT)
        return
    before, give_up_at = last(), deployed.clock.now() + wait_ms
    if before and deployed.clock.now() - before > 3 * MINUTE:
        yield Finding(
            "warning",
            "The cron job has not called for over three minutes.",
            "Run `hookledger infrai resume`.",
        )
    while True:
        setup.cron("trigger")  # again and again, as a second tick in one half minute is taken for a replay
        if _within(
            deployed, min(TRIGGER_EVERY_MS, give_up_at - deployed.clock.now()), lambda: last() != before
        ):
            yield Finding("ok", "The cron job was triggered, and its tick arrived.")
            return
        if deployed.clock.now() >= give_up_at:
            remedy = (
                "Read the Tick log. A refusal there lists the keys of a body in which no token was found."
            )
            yield Finding("failed", "The cron job was triggered, but no tick arrived.", remedy)
            return


def _within(deployed: Deployment, wait_ms: int, happened: Callable[[], bool]) -> bool:
    give_up_at = deployed.clock.now() + wait_ms
    while not happened():
        if deployed.clock.now() >= give_up_at:
            return False
        deployed.clock.sleep(POLL_MS)
    return True
