"""`hookledger jobs`."""

from functools import partial
from typing import Annotated

import typer

from hookledger import views
from hookledger.cli.connecting import Json, with_client
from hookledger.cli.everyday.counts import bar, deliveries
from hookledger.cli.options import (
    Limit,
    Reasons,
    States,
    Timeout,
    Timezone,
    Yes,
    confirm,
    states_of,
    time_of,
    will_ask,
)
from hookledger.cli.output import Failure, end, print_facts, print_json, print_list, say, state
from hookledger.client import Client

app = typer.Typer(no_args_is_help=True, help="Cancel, redrive or replay all the events that match a filter.")

Id = Annotated[str, typer.Argument(metavar="ID", show_default=False)]
COUNT_SECONDS = 60  # a count can take the API 20


def _things(job: views.Job) -> str:
    if job.action == "cancel":
        return f"{job.count:,} {'run' if job.count == 1 else 'runs'}"
    return deliveries(job.count)


def _progress(job: views.Job) -> str:
    return f"{job.done:,} of {'' if job.count_is_exact else 'at least '}{_things(job)}"


def _filter(job: views.Job) -> str:
    names = ("tenant", "subscriber", "topic", "type", "key")
    return ", ".join(f"{name} {value}" for name in names if (value := getattr(job, name)))


@app.command()
@with_client
def start(
    client: Client,
    action: Annotated[views.JobAction, typer.Argument(show_default=False)],
    since: Annotated[
        str, typer.Option(help="Events published since this time, or this long ago, such as 2h.")
    ],
    until: Annotated[str | None, typer.Option(help="And before this time, or this long ago.")] = None,
    tenant: Annotated[str | None, typer.Option(help="Only this tenant's.")] = None,
    topic: Annotated[str | None, typer.Option(help="Only those on this topic.")] = None,
    type: Annotated[str | None, typer.Option(help="Only those of this type.")] = None,
    key: Annotated[str | None, typer.Option(help="Only those with this key.")] = None,
    subscriber: Annotated[str | None, typer.Option(help="Whom to replay to, or whose to redrive.")] = None,
    states: States = None,
    reason: Reasons = None,
    include_accepted: Annotated[
        bool, typer.Option("--include-accepted", help="Also replay what the subscriber has accepted.")
    ] = False,
    timezone: Timezone = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say how many it would take.")] = False,
    wait: Annotated[bool, typer.Option("--wait", help="Follow it until it has finished.")] = False,
    timeout: Timeout = None,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Cancel what is still pending, redrive what has failed, or replay events to one subscriber."""
    if dry_run and wait:
        raise Failure("give either --dry-run or --wait")
    request = partial(
        client.with_timeout(COUNT_SECONDS).start_job,
        action,
        time_of(since, ago=True) or since,
        until=time_of(until, ago=True),
        timezone=timezone,
        tenant=tenant,
        topic=topic,
        type=type,
        key=key,
        subscriber=subscriber,
        states=states_of(states),
        reasons=reason or None,
        include_accepted=include_accepted,
    )
    if action == "cancel" and not dry_run and will_ask(yes):
        confirm("Cancel every matching event that has anything pending? That cannot be undone.", yes)
    job = request(dry_run=dry_run)
    if job.id and wait:
        _follow(client, job.id, timeout, json)
    elif json:
        print_json(job)
    elif dry_run:
        say(f"Would {action} {_things(job)}. This was a dry run; nothing was changed.")
    else:
        say(f"Started to {action} ", _things(job) if job.count_is_exact else "them, counting as it goes", ".")
        say("To follow it: hookledger jobs watch ", job.id)


def _show(job: views.Job, json: bool) -> None:
    if json:
        print_json(job)
        return
    print_facts(
        [
            ("Job", job.id),
            ("Action", job.action + ", with what was accepted" * job.include_accepted),
            ("Of", _filter(job)),
            ("Since", job.since),
            ("Before", job.until),
            ("Takes", job.states),
            ("Reasons", job.reasons),
            ("State", state(job.state)),
            ("Done", _progress(job)),
        ]
    )


def _follow(client: Client, job_id: str, timeout: float | None, json: bool) -> None:
    with bar("starting", json) as draw:
        job = client.wait_for_job(
            job_id,
            timeout=timeout,
            interval=0.5,
            on_progress=lambda one: draw(one.done, one.count if one.count_is_exact else None, _progress(one)),
        )
    _show(job, json)
    end(all_well=job.state == "finished")


@app.command("list")
@with_client
def list_jobs(client: Client, limit: Limit = None, json: Json = False) -> None:
    """List jobs, the newest first."""
    print_list(
        client.jobs(),
        limit,
        json,
        ["Job", "Action", "Of", "Started", "State", "Done"],
        lambda one: [one.id, one.action, _filter(one), one.created_at, state(one.state), _progress(one)],
    )


@app.command()
@with_client
def show(client: Client, id: Id, json: Json = False) -> None:
    """Show a job, and how far it has come."""
    _show(client.job(id), json)


@app.command()
@with_client
def watch(client: Client, id: Id, timeout: Timeout = None, json: Json = False) -> None:
    """Follow a job until it has finished. Exits 1 if it is cancelled."""
    _follow(client, id, timeout, json)


@app.command()
@with_client
def cancel(client: Client, id: Id, json: Json = False) -> None:
    """Stop a job. What it has done stays done."""
    _show(client.cancel_job(id), json)
