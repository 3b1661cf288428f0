"""`hookledger erasures`, and what the four `erase` commands share."""

from typing import Annotated

import typer

from hookledger import views
from hookledger.cli.connecting import Json, with_client
from hookledger.cli.options import Limit, Timeout
from hookledger.cli.output import Exit, Failure, err, print_facts, print_json, print_list, state
from hookledger.client import Client

app = typer.Typer(no_args_is_help=True, help="Follow what an `erase` command has started.")

Id = Annotated[str, typer.Argument(metavar="ID", show_default=False)]
Wait = Annotated[bool, typer.Option("--wait", help="Watch the erasure until it is finished.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print only the erasure's id.")]


def _show(erasure: views.Erasure, json: bool) -> None:
    if json:
        print_json(erasure)
        return
    what = "the body of" if erasure.kind == "run" else f"the {erasure.kind}"
    is_running = erasure.state == "running"
    print_facts(
        [
            ("Erasure", erasure.id),
            ("Erases", f"{what} {erasure.target}"),
            ("Tenant", None if erasure.kind == "tenant" else erasure.tenant),
            ("State", state(erasure.state)),
            ("Started", erasure.created_at),
            ("Finished", erasure.finished_at),
            ("To follow it", f"hookledger erasures watch {erasure.id}" if is_running else None),
        ]
    )


def _watched(client: Client, erasure_id: str, timeout: float | None) -> views.Erasure:
    if err.is_terminal:
        err.print(f"Waiting for {erasure_id}. It goes on if you stop this command.", soft_wrap=True)
    try:
        return client.wait_for_erasure(erasure_id, timeout=timeout, interval=0.5)
    except TimeoutError as error:
        raise Failure(f"{error}; `hookledger erasures watch {erasure_id}` follows it", Exit.TIMEOUT) from None


def report(
    client: Client, erasure: views.Erasure, *, wait: bool, timeout: float | None, quiet: bool, json: bool
) -> None:
    """Ends an `erase` command."""
    if quiet:
        print(erasure.id, flush=True)  # before the wait, so that a script has it whatever happens
    if wait:
        erasure = _watched(client, erasure.id, timeout)
    if not quiet:
        _show(erasure, json)


@app.command("list")
@with_client
def list_erasures(
    client: Client,
    target: Annotated[str | None, typer.Option(help="Only those of what had this id.")] = None,
    limit: Limit = None,
    json: Json = False,
) -> None:
    """List erasures, newest first."""
    print_list(
        client.erasures(target=target),
        limit,
        json,
        ["Erasure", "Kind", "Target", "Tenant", "State", "Started"],
        lambda one: (one.id, one.kind, one.target, one.tenant, state(one.state), one.created_at),
    )


@app.command()
@with_client
def show(client: Client, id: Id, json: Json = False) -> None:
    """Show an erasure, and whether it has finished."""
    _show(client.erasure(id), json)


@app.command()
@with_client
def watch(client: Client, id: Id, timeout: Timeout = None, json: Json = False) -> None:
    """Follow an erasure until it is finished."""
    _show(_watched(client, id, timeout), json)
