"""The checks of `hookledger doctor`: all that cannot be verified without a live deployment."""

from collections.abc import Iterator
from contextlib import closing
from datetime import datetime

from botocore.exceptions import ClientError
from msgspec import Struct

from hookledger.adapters.infrai import InfraiError
from hookledger.adapters.infrai_setup import SetupError
from hookledger.cli.deployment import doctor_infrai
from hookledger.cli.deployment.doctor_infrai import CONNECT, REMEDIES
from hookledger.cli.deployment.doctor_webhook import Receiver, check_webhook
from hookledger.cli.deployment.findings import Finding, send_round, sqs_of, within, worker_remedy
from hookledger.cli.deployment.stack import Deployment
from hookledger.cli.output import plain
from hookledger.client import HookledgerError
from hookledger.client.encoding import path_of
from hookledger.client.sync.connection import Connection
from hookledger.client.transports import Transport
from hookledger.model.errors import PublishError
from hookledger.model.times import SECOND

SQS_BATCHES = 5  # an SQS event source starts with this many invocations of the tick function at once
RECENT_TICK_MS = 150 * SECOND  # EventBridge may call at any time within its minute


class _Status(Struct):
    """No more of the API's status than is needed, so that the first release's can be read too."""

    paused: bool
    infrai_bypassed_at: datetime | None = None


def examine(deployed: Deployment, wait_ms: int, receiver: Receiver | None) -> Iterator[Finding]:
    yield from _guarded(_api(deployed))
    yield from _guarded(_concurrency(deployed))
    yield from _guarded(_paging(deployed))
    if deployed.sqs_url:
        yield from _guarded(_sqs(deployed, wait_ms))
        yield from _guarded(_eventbridge(deployed, wait_ms))
    else:
        what = "The stack is of an earlier release, with no SQS queue to stand in for Infrai."
        yield Finding("warning", what, "Run `make deploy` to upgrade it.")
    yield from _guarded(_infrai(deployed, wait_ms) if deployed.uses_infrai else _without_infrai(deployed))
    yield from _guarded(check_webhook(deployed, receiver, wait_ms))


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
        url, key = deployed.outputs["ApiUrl"], deployed.ring("api").current
        with closing(Transport(url, key)) as transport:
            status = Connection(transport, timeout=None, retries=4).call(_Status, "GET", path_of("status"))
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
    if status.infrai_bypassed_at:
        yield Finding(
            "warning",
            f"Infrai has been bypassed since {plain(status.infrai_bypassed_at)}, as its messages do not"
            " arrive. SQS carries the work.",
            "The bypass ends by itself when they arrive again. The checks of Infrai below may say why not.",
        )


def _concurrency(deployed: Deployment) -> Iterator[Finding]:
    lanes, cap = int(deployed.parameters["Lanes"]), int(deployed.parameters["WorkerConcurrency"])
    # A lane can be handed on while its last chunk waits for stragglers, and reminders need workers too.
    workers = 2 * lanes + 2
    # The tick and the api share the quota, and so do workers that have no reservation.
    batches = SQS_BATCHES if deployed.sqs_url else 0
    needed = lanes + batches + (0 if cap else workers)
    quota = deployed.aws("lambda").get_account_settings()["AccountLimit"]["UnreservedConcurrentExecutions"]
    if 0 < cap < workers:
        what = f"WorkerConcurrency is {cap}, and {lanes} lanes can use {workers} workers."
        yield Finding("warning", what, "Raise WorkerConcurrency or lower Lanes, and deploy.")
    elif quota < needed:
        users = f"{lanes} lanes" + (f" and the Tick function's {batches} SQS batches" if batches else "")
        yield Finding(
            "warning",
            f"Lambda's concurrency quota leaves {quota}, and {users} can use {needed}.",
            'Ask for more "Concurrent executions" in Service Quotas, or lower Lanes.',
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


def _sqs(deployed: Deployment, wait_ms: int) -> Iterator[Finding]:
    try:
        trip = send_round(deployed, sqs_of(deployed), wait_ms)
    except PublishError as error:
        if "AccessDenied" in str(error):
            remedy = "Run it with credentials that allow sqs:SendMessage."
            yield Finding("warning", f"A check could not run: {error}", remedy)
        else:
            remedy = "Check that the queue in the stack's SqsUrl output exists, and try again."
            yield Finding("failed", f"A message could not be sent to {error}", remedy)
        return
    if trip.reached == "worker":
        yield Finding("ok", f"A message went round SQS to the worker in {trip.seconds:.1f} s.")
    elif trip.reached == "tick":
        what = "SQS's messages reach the Tick function, but one did not reach the worker."
        yield Finding("failed", what, worker_remedy(deployed))
    else:
        remedy = "Check that the Tick function's SQS trigger is enabled, and look for errors in its log."
        yield Finding("failed", "SQS took a message, but the Tick function did not receive it.", remedy)


def _eventbridge(deployed: Deployment, wait_ms: int) -> Iterator[Finding]:
    def age_ms() -> int:
        return deployed.clock.now() - deployed.ledger.system.last_ticks().get("backstop", 0)

    if within(deployed, wait_ms, lambda: age_ms() <= RECENT_TICK_MS):
        yield Finding("ok", f"EventBridge ticked {max(0, age_ms()) // SECOND} s ago.")
    else:
        remedy = (
            "Check that the stack's EventBridge rule is enabled, and look for errors in the Tick log. A new"
            " rule can take a few minutes to start."
        )
        yield Finding("failed", "EventBridge has not ticked lately, and it should each minute.", remedy)


def _infrai(deployed: Deployment, wait_ms: int) -> Iterator[Finding]:
    try:
        setup = deployed.setup()
    except SetupError:
        yield Finding("failed", "No Infrai key is stored.", f"{CONNECT} Or deploy with Queue=sqs.")
        return
    yield from _guarded(doctor_infrai.check_requests(setup))
    yield from _guarded(doctor_infrai.check_queue(deployed, setup, wait_ms))
    yield from _guarded(doctor_infrai.check_cron(deployed, setup, wait_ms))


def _without_infrai(deployed: Deployment) -> Iterator[Finding]:
    if deployed.ring("infrai").current:
        what = "The stack has Queue=sqs, and is still connected to Infrai, which may charge for its cron job."
        yield Finding("warning", what, "Run `hookledger infrai disconnect`. No work is lost.")
    else:
        yield Finding("skipped", "Infrai was not checked, as the stack has Queue=sqs.")
