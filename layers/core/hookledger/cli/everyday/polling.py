"""`hookledger subscribers poll` and `ack`."""

from typing import Annotated

import typer

from hookledger.cli.connecting import Json, with_client
from hookledger.cli.output import end, err, plain, print_json, say, warn
from hookledger.client import Client

Id = Annotated[str, typer.Argument(metavar="ID", show_default=False)]


@with_client
def poll(
    client: Client,
    id: Id,
    limit: Annotated[int | None, typer.Option(help="At most this many. The default is 100.")] = None,
    lease_seconds: Annotated[
        int | None, typer.Option(help="How long until they are offered again. The default is 60.")
    ] = None,
    tests_only: Annotated[bool, typer.Option("--tests-only", help="Take only test events.")] = False,
    json: Json = False,
) -> None:
    """Take the webhooks that wait for a polled subscriber, and print each one's id and body."""
    polled = client.poll(id, limit=limit, lease_seconds=lease_seconds, tests_only=tests_only)
    for offer in polled.items:
        print_json(offer) if json else say(offer.webhook_id, " ", offer.body)
    if not json:
        then = f"Acknowledge them with `hookledger subscribers ack` by {plain(polled.lease_ends_at)}."
        err.print(then if polled.items else "None.", soft_wrap=True)


@with_client
def ack(
    client: Client,
    id: Id,
    webhook_ids: Annotated[list[str], typer.Argument(metavar="WEBHOOK_ID...", show_default=False)],
    json: Json = False,
) -> None:
    """Accept webhooks that a poll gave. Exits 1 if any of them is not on offer."""
    answer = client.ack(id, webhook_ids)
    print_json(answer) if json else say(len(answer.accepted), " accepted.")
    if answer.ignored:
        warn(f"these were not offered, have ended or were acknowledged before: {plain(answer.ignored)}")
    end(all_well=not answer.ignored)
