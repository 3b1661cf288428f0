"""`hookledger subscribers test` and `runs resend`. Each makes a run for one subscriber."""

from typing import Annotated

import typer
from msgspec.structs import asdict

from hookledger import views
from hookledger.cli.connecting import Json, with_client
from hookledger.cli.everyday.destinations import is_polled
from hookledger.cli.everyday.explain import print_history, verdict_of
from hookledger.cli.everyday.finding import RunArgument, RunTenant, RunTopic, run_of
from hookledger.cli.everyday.watching import kind_of, tenant_of, watched
from hookledger.cli.options import Timeout
from hookledger.cli.output import Exit, Failure, end, print_facts, print_json, say, state, warn
from hookledger.client import Client

POLL_SECONDS = 10  # enough for `listen --poll`. Nobody may be polling at all.

Wait = Annotated[bool, typer.Option("--wait", help="Wait for the outcome, and exit 1 unless it is accepted.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print only the new run's id.")]
IdempotencyKey = Annotated[
    str | None, typer.Option(metavar="TEXT", help="Repeating the command with the same text sends nothing.")
]


@with_client
def send_test(
    client: Client,
    id: Annotated[str, typer.Argument(metavar="ID", show_default=False)],
    event_type: Annotated[
        str | None,
        typer.Option("--type", help="One of the catalogue. Without it, a plain webhook.test."),
    ] = None,
    idempotency_key: IdempotencyKey = None,
    wait: Wait = False,
    timeout: Timeout = None,
    quiet: Quiet = False,
    json: Json = False,
) -> None:
    """Send an event type's example to this subscriber alone. It is tried once."""
    run = client.send_test_event(id, event_type, idempotency_key=idempotency_key)
    if not (quiet or json) and client.subscriber(id).body == "data":
        warn(f"{id} is sent the data alone, so only the header webhook-test tells it that this is a test")
    _report(client, run, id, wait=wait, timeout=timeout, quiet=quiet, json=json)


@with_client
def resend(
    client: Client,
    run: RunArgument,
    subscriber: Annotated[str, typer.Argument(metavar="SUBSCRIBER", show_default=False)],
    topic: RunTopic = None,
    tenant: RunTenant = None,
    idempotency_key: IdempotencyKey = None,
    wait: Wait = False,
    timeout: Timeout = None,
    quiet: Quiet = False,
    json: Json = False,
) -> None:
    """Send a subscriber a copy of what it accepted. It has a new webhook-id, so it is acted on again."""
    found = run_of(client, run, topic, tenant, for_one=True)
    copy = client.resend(found.id, subscriber, idempotency_key=idempotency_key)
    _report(client, copy, subscriber, wait=wait, timeout=timeout, quiet=quiet, json=json)


def _report(
    client: Client,
    run: views.AddressedRun,
    subscriber: str,
    *,
    wait: bool,
    timeout: float | None,
    quiet: bool,
    json: bool,
) -> None:
    if not run.cancelled and (wait or not (quiet or json)) and is_polled(client.subscriber(subscriber)):
        warn(f"{subscriber} polls, so this waits until it is polled for and acknowledged")
        timeout = POLL_SECONDS if timeout is None else timeout
    if wait and not run.cancelled:
        run = views.AddressedRun(**asdict(watched(client, run.id, timeout, json)), webhook_id=run.webhook_id)
    if quiet:
        say(run.id)
    elif json:
        print_json(run)
    else:
        _print(run, client.delivery(run.id, subscriber) if wait else None)
    if run.cancelled:
        raise Failure(
            f"{run.id} was cancelled, so nothing is sent; give another --idempotency-key", Exit.PROBLEM
        )
    end(all_well=not wait or run.counts.accepted > 0)


def _print(run: views.AddressedRun, outcome: views.DeliveryDetail | None) -> None:
    if outcome:
        say(verdict_of(run, outcome))
        say()
    print_facts(
        [
            ("Run", run.id),
            ("Event", f"{run.key} version {run.version} ({run.type}) on {run.topic}"),
            ("Kind", kind_of(run)),
            ("Tenant", tenant_of(run)),
            ("State", state(run.state)),
            ("webhook-id", run.webhook_id),
        ]
    )
    print_history(outcome.history if outcome else [])
