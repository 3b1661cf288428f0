"""`hookledger stats` and `hookledger worst`."""

import itertools
from typing import Annotated, Literal

import typer

from hookledger import views
from hookledger.cli.connecting import Json, with_client
from hookledger.cli.options import time_of
from hookledger.cli.output import plain, print_facts, print_json, print_list, print_table, say
from hookledger.client import Client

REASONS_IN_A_ROW = 3

Since = Annotated[
    str | None,
    typer.Option(help="A time with an offset, or a span before now such as 3h. The default is 24h."),
]


def _share(figures: views.Figures) -> str:
    """Rounded down, so that 100% means all."""
    return f"{figures.accepted * 1000 // figures.attempts / 10:g}%" if figures.attempts else ""


def _span(span_ms: int | None) -> str:
    if span_ms is None:
        return ""
    units = (("h", 3_600_000), ("min", 60_000), ("s", 1000))
    return next((f"{span_ms / ms:,.1f} {unit}" for unit, ms in units if span_ms >= ms), f"{span_ms} ms")


def _spread(found: views.Percentiles) -> str:
    return (
        "" if found.p50 is None else f"p50 {_span(found.p50)}, p95 {_span(found.p95)}, p99 {_span(found.p99)}"
    )


def _reasons(reasons: dict[str, int], most: int | None = REASONS_IN_A_ROW) -> str:
    shown = [f"{reason} {count:,}" for reason, count in itertools.islice(reasons.items(), most)]
    return ", ".join(shown + ["…"] * (len(shown) < len(reasons)))


def _show(found: views.Stats) -> None:
    total, began = found.total, found.counted_since
    events = (
        None if total.events is None else f"{total.events:,}, of which {total.events_to_nobody:,} to nobody"
    )
    print_facts(
        [
            ("From", f"{plain(found.since)} to {plain(found.until)}"),
            ("Counted since", "nothing has been counted yet" if began is None else None),
            ("Counted since", began if began and began > found.since else None),
            ("Events", events),
            ("Attempts", total.attempts),
            ("Accepted", total.attempts and f"{total.accepted:,} ({_share(total)})"),
            ("Failed attempts", _reasons(total.reasons, None)),
            ("Failed deliveries", total.failed),
            ("Reply time", _spread(total.reply_ms)),
            ("Delay", _spread(total.delay_ms)),
        ]
    )
    if busy := [one for one in found.items if one.attempts]:
        say()
        print_table(
            [found.step.title(), "Attempts", "Accepted", "Reply p95", "Delay p95", "Reasons"],
            (
                (
                    one.at,
                    one.attempts,
                    _share(one),
                    _span(one.reply_ms.p95),
                    _span(one.delay_ms.p95),
                    _reasons(one.reasons),
                )
                for one in busy
            ),
        )


@with_client
def stats(
    client: Client,
    since: Since = None,
    until: Annotated[str | None, typer.Option(help="As --since. The default is now.")] = None,
    step: Annotated[views.StatsStep | None, typer.Option(help="The default suits the range.")] = None,
    tenant: Annotated[str | None, typer.Option(help="Only this tenant's.")] = None,
    subscriber: Annotated[str | None, typer.Option(help="Only this subscriber's.")] = None,
    json: Json = False,
) -> None:
    """Show how many attempts were accepted, why the others failed, and how long they took."""
    start, end = time_of(since, ago=True), time_of(until, ago=True)
    found = client.stats(since=start, until=end, step=step, tenant=tenant, subscriber=subscriber)
    print_json(found) if json else _show(found)


@with_client
def worst(
    client: Client,
    since: Since = None,
    by: Annotated[Literal["subscriber", "tenant"], typer.Option(help="What to rank.")] = "subscriber",
    tenant: Annotated[str | None, typer.Option(help="Only this tenant's.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="At most this many, up to 100.")] = 20,
    json: Json = False,
) -> None:
    """List the subscribers or tenants with the most failed attempts."""
    print_list(
        iter(client.worst(since=time_of(since, ago=True), by=by, tenant=tenant, limit=limit).items),
        limit,
        json,
        ["Subscriber", "Tenant", "Failed attempts", "Failed deliveries", "Reasons"],
        lambda one: (one.subscriber, one.tenant, one.failed_attempts, one.failed, _reasons(one.reasons)),
        unless_empty=("Subscriber", "Tenant"),
    )
