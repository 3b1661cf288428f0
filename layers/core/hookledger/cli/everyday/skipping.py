"""`hookledger runs skip`."""

from typing import Annotated

import typer

from hookledger.cli.connecting import Json, with_client
from hookledger.cli.everyday.finding import RunArgument, RunTenant, RunTopic, described, run_of
from hookledger.cli.options import Yes, confirm, will_ask
from hookledger.cli.output import Exit, Failure, print_json, say
from hookledger.client import ApiError, Client


@with_client
def skip(
    client: Client,
    run: RunArgument,
    subscriber: Annotated[str, typer.Argument(metavar="SUBSCRIBER", show_default=False)],
    topic: RunTopic = None,
    tenant: RunTenant = None,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Give up on one pending or failed delivery, for good. What waits behind it can then go."""
    found = run_of(client, run, topic, tenant, for_good=True, for_one=True)
    what = f"the delivery to {subscriber} of {described(found)}"
    if will_ask(yes) and client.delivery(found.id, subscriber).state in ("pending", "failed"):
        confirm(f"Skip {what}, for good?", yes)
    try:
        delivery = client.skip_delivery(found.id, subscriber)
    except ApiError as error:
        if not error.is_about(409, "subscriber"):
            raise
        raise Failure(f"nothing was skipped: {error.problem.errors[0].cause}", Exit.PROBLEM) from None
    if json:
        print_json(delivery)
    elif delivery.state == "skipped":
        say(f"Skipped {what}.")
    else:
        say(f"An attempt was under way, so {what} is {delivery.state}. It gets no other.")
