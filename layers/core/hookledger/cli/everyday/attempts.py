"""`hookledger attempts`, and `hookledger subscribers attempts`."""

from collections.abc import Iterator
from typing import Annotated, Literal

import typer

from hookledger import views
from hookledger.cli.connecting import Json, with_client
from hookledger.cli.everyday.finding import TenantFilter, of_known_tenant, require_customer
from hookledger.cli.everyday.periods import Since, Until, period_of
from hookledger.cli.everyday.watching import short_kind
from hookledger.cli.options import Limit, Timezone
from hookledger.cli.output import print_list, state
from hookledger.cli.repeats import name_of
from hookledger.client import Client

Outcome = Annotated[
    Literal["accepted", "failed"] | None, typer.Option(help="failed is every attempt that was not accepted.")
]
OfType = Annotated[str | None, typer.Option("--type", help="Only those of this event type.")]
WebhookId = Annotated[str | None, typer.Option(help="Only those of the delivery with this webhook-id.")]


@with_client
def attempts(
    client: Client,
    tenant: TenantFilter = None,
    subscriber: Annotated[str | None, typer.Option(help="Only this subscriber's.")] = None,
    since: Since = None,
    until: Until = None,
    outcome: Outcome = None,
    event_type: OfType = None,
    webhook_id: WebhookId = None,
    timezone: Timezone = None,
    limit: Limit = None,
    json: Json = False,
) -> None:
    """List a tenant's or a subscriber's attempts, newest first."""
    require_customer(client, tenant, subscriber)
    found = client.attempts(
        tenant=tenant,
        subscriber=subscriber,
        outcome=outcome,
        type=event_type,
        webhook_id=webhook_id,
        **period_of(since, until, timezone),
    )
    _print(of_known_tenant(client, tenant, found), limit, json, are_of_one=subscriber is not None)


@with_client
def of_subscriber(
    client: Client,
    id: Annotated[str, typer.Argument(metavar="ID", show_default=False)],
    since: Since = None,
    until: Until = None,
    outcome: Outcome = None,
    event_type: OfType = None,
    webhook_id: WebhookId = None,
    timezone: Timezone = None,
    limit: Limit = None,
    json: Json = False,
) -> None:
    """List a subscriber's attempts, newest first."""
    period = period_of(since, until, timezone)
    found = client.attempts(id, outcome=outcome, type=event_type, webhook_id=webhook_id, **period)
    _print(found, limit, json, are_of_one=True)


def _print(found: Iterator[views.Attempt], limit: int | None, json: bool, *, are_of_one: bool) -> None:
    print_list(
        found,
        limit,
        json,
        ["Run or reminder", "Subscriber", "Type", "Kind", "At", "Attempt", "Result", "ms", "Detail"],
        lambda a: (
            a.run or name_of(a.reminder, a.occurrence),
            None if are_of_one else a.subscriber,
            a.type,
            short_kind(test=a.test, copy_of=a.copy_of),
            a.at,
            a.attempt,
            a.reason or state(a.kind),
            a.duration_ms,
            a.error or a.excerpt,
        ),
        unless_empty=("Subscriber", "Kind"),
    )
