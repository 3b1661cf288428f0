"""`hookledger audit`."""

from typing import Annotated

import typer

from hookledger.cli.connecting import Json, with_client
from hookledger.cli.everyday.keys import id_of_key
from hookledger.cli.everyday.periods import Since, Until, period_of
from hookledger.cli.options import Limit, Timezone
from hookledger.cli.output import print_list, state
from hookledger.client import Client


@with_client
def audit(
    client: Client,
    since: Since = None,
    until: Until = None,
    key: Annotated[str | None, typer.Option(help="Only this key's: its id, itself, or `stack`.")] = None,
    action: Annotated[str | None, typer.Option(help="Only this action, such as get_secret.")] = None,
    target: Annotated[str | None, typer.Option(help="Only what was done to the thing with this id.")] = None,
    timezone: Timezone = None,
    limit: Limit = None,
    json: Json = False,
) -> None:
    """List the changes that were made and the secrets that were read, newest first."""
    period = period_of(since, until, timezone)
    print_list(
        client.audit(key=key and id_of_key(key), action=action, target=target, **period),
        limit,
        json,
        ["Key", "Name", "Tenant", "At", "Action", "Target", "Outcome", "Address"],
        lambda one: (
            one.key,
            None if one.key_name == one.key else one.key_name,
            one.tenant,
            one.at,
            one.action,
            one.target,
            state(one.outcome),
            one.address,
        ),
        unless_empty=("Name", "Tenant"),
    )
