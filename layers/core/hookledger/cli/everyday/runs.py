"""`hookledger send` and `hookledger runs`."""

import contextlib
import csv
import re
import sys
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import typer

from hookledger import views
from hookledger.cli import options
from hookledger.cli.connecting import Json, if_found, with_client
from hookledger.cli.everyday import counts
from hookledger.cli.everyday.counts import counted
from hookledger.cli.everyday.redrives import say_taken
from hookledger.cli.everyday.waiting import ITS_TURN, next_attempt
from hookledger.cli.options import (
    CountOnly,
    Limit,
    RunArgument,
    States,
    Timeout,
    Timezone,
    Yes,
    confirm,
    run_of,
    time_of,
)
from hookledger.cli.output import (
    Failure,
    end,
    err,
    plain,
    print_facts,
    print_json,
    print_list,
    print_table,
    say,
    state,
)
from hookledger.client import Client, CohortFields

app = typer.Typer(no_args_is_help=True, help="Events on their way, and who has them.")

StateFilter = Annotated[views.State | None, typer.Option("--state")]
# Scripts read these by position, so a new one goes at the end.
_CSV_COLUMNS = (
    "subscriber",
    "state",
    "reason",
    "error",
    "attempts",
    "last_attempt_at",
    "next_attempt_at",
    "webhook_id",
    "waiting_for",
)
# Where a spreadsheet would start a formula: at a cell's start, or after what another locale splits cells on.
_FORMULA = re.compile(r'(^|[;\t\r\n])(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])')


def _show(run: views.Run, json: bool) -> None:
    if json:
        print_json(run)
        return
    marks = [name for name in ("shadow", "cancelled", "supersede") if getattr(run, name)]
    cohort = run.cohort and f"{run.cohort.percent}% and {len(run.cohort.subscribers):,} named"
    print_facts(
        [
            ("Run", run.id),
            ("Event", f"{run.key} version {run.version} ({run.type}) on {run.topic}"),
            ("State", state(run.state)),
            ("Options", [run.guarantee, *marks]),
            ("Cohort", cohort),
            ("Due", run.due_at),
            ("Expires", run.expires_at),
            (
                "Audience",
                f"{run.counts.total:,}: {counted(run.counts)}" if run.planned else "not planned yet",
            ),
        ]
    )
    if run.reasons:
        say()
        print_table(
            ["State", "Reason", "Deliveries"], [(state(r.state), r.reason, r.count) for r in run.reasons]
        )


def _watched(client: Client, run_id: str, timeout: float | None, json: bool) -> views.Run:
    with counts.progress_bar("planning", json) as draw:

        def update(run: views.Run) -> None:
            if run.planned:
                draw(run.counts)

        return client.wait(run_id, timeout=timeout, interval=0.5, on_progress=update)


def _went_well(client: Client, run: views.Run) -> bool:
    if not run.counts.total:
        err.print(
            plain(
                f"Nobody follows this event, so nothing was sent: no subscriber of the topic {run.topic}"
                f" takes the key {run.key} and the type {run.type}."
            ),
            soft_wrap=True,
        )
    named = run.cohort.subscribers if run.cohort else []
    strangers = [one for one in named if if_found(partial(client.delivery, run.id, one)) is None]
    if strangers:
        err.print(f"Named in the cohort, but not in the audience: {plain(strangers)}", soft_wrap=True)
    return not (run.counts.failed or run.counts.unknown or strangers)


def _cohort(percent: int | None, subscribers: list[str] | None) -> CohortFields:
    if (percent is None) == (not subscribers):
        raise Failure("a cohort is either a percentage or a list of subscribers")
    return {"subscribers": subscribers or []} if percent is None else {"percent": percent}


@with_client
def send(
    client: Client,
    topic: str,
    key: str,
    version: int,
    event_type: options.Type,
    data: options.Data = "{}",
    deliver_at: Annotated[str | None, typer.Option(help="A time, or a span from now such as 2h.")] = None,
    expires_at: options.ExpiresAt = None,
    timezone: Timezone = None,
    at_most_once: options.AtMostOnce = False,
    supersede: Annotated[
        bool, typer.Option("--supersede", help="Spare those who accept it older versions.")
    ] = False,
    shadow: Annotated[bool, typer.Option("--shadow", help="Plan and check, but send nothing.")] = False,
    percent: Annotated[int | None, typer.Option(help="Send to this share of the audience for now.")] = None,
    subscriber: Annotated[
        list[str] | None, typer.Option(help="Send only to these for now. Repeatable.")
    ] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Watch the run until it is finished.")] = False,
    timeout: Timeout = None,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Print only the run's id.")] = False,
    json: Json = False,
) -> None:
    """Publish an event. Sending the same one again adds no delivery.

    A span counts from now, so a repeat with one is a conflict: in a script that may repeat, give a time.
    """
    run = client.publish(
        topic,
        key,
        version,
        event_type,
        options.data_of(data),
        deliver_at=time_of(deliver_at),
        expires_at=time_of(expires_at),
        timezone=timezone,
        guarantee=options.guarantee_of(at_most_once),
        supersede=supersede,
        shadow=shadow,
        cohort=_cohort(percent, subscriber) if percent is not None or subscriber else None,
    )
    run = _watched(client, run.id, timeout, json) if wait else run
    say(run.id) if quiet else _show(run, json)
    end(all_well=not wait or _went_well(client, run))


@app.command("list")
@with_client
def list_(
    client: Client,
    topic: str | None = None,
    key: str | None = None,
    run_state: Annotated[views.RunState | None, typer.Option("--state")] = None,
    limit: Limit = None,
    json: Json = False,
) -> None:
    """List runs, newest first."""
    print_list(
        client.runs(topic=topic, key=key, state=run_state),
        limit,
        json,
        ["Run", "Key", "State", "Deliveries"],
        lambda run: (
            run.id,
            run.key,
            state(run.state),
            counted(run.counts) if run.planned else "not planned yet",
        ),
    )


@app.command()
@with_client
def show(client: Client, run: RunArgument, json: Json = False) -> None:
    """Show a run, with its failures grouped by reason."""
    _show(run_of(client, run), json)


@app.command()
@with_client
def watch(client: Client, run: RunArgument, timeout: Timeout = None, json: Json = False) -> None:
    """Follow a run until it is finished. Exits 1 if any delivery is failed or unknown."""
    finished = _watched(client, run_of(client, run).id, timeout, json)
    _show(finished, json)
    end(all_well=_went_well(client, finished))


@app.command()
@with_client
def deliveries(
    client: Client, run: RunArgument, only: StateFilter = None, limit: Limit = None, json: Json = False
) -> None:
    """List a run's deliveries, and what each pending one is waiting for."""
    found, untimed = run_of(client, run), []

    def row(one: views.Delivery) -> tuple[object, ...]:
        if one.state == "pending" and one.next_attempt_at is None:
            untimed.append(one)
        return one.subscriber, state(one.state), one.reason, one.attempts, one.waiting_for, next_attempt(one)

    headers = ["Subscriber", "State", "Reason", "Attempts", "Waiting for", "Next attempt"]
    print_list(client.deliveries(found.id, state=only), limit, json, headers, row)
    if untimed:
        err.print(f"A pending delivery with no next attempt is due. {ITS_TURN}", soft_wrap=True)


@app.command()
@with_client
def export(
    client: Client,
    run: RunArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Standard output unless given.")
    ] = None,
    file_format: Annotated[
        Literal["csv", "jsonl"] | None,
        typer.Option("--format", help="CSV, unless the output ends in .jsonl or .json."),
    ] = None,
    only: StateFilter = None,
) -> None:
    """Write all of a run's deliveries as CSV or JSON Lines."""
    found = client.deliveries(run_of(client, run).id, state=only)
    as_json = file_format == "jsonl" or (
        file_format is None and output is not None and output.suffix in (".jsonl", ".ndjson", ".json")
    )
    # An export that stops half way must not pass for a whole one, nor replace one.
    unfinished = (
        output.with_name(output.name + ".part")
        if output and (output.is_file() or not output.exists())
        else output
    )
    try:
        encoding = "utf-8" if as_json else "utf-8-sig"  # by its mark, Excel knows the CSV for UTF-8
        with (
            unfinished.open("w", encoding=encoding, newline="")
            if unfinished
            else contextlib.nullcontext(sys.stdout) as file
        ):
            if as_json:
                file.writelines(msgspec.json.encode(delivery).decode() + "\n" for delivery in found)
            else:
                writer = csv.writer(file)
                writer.writerow(_CSV_COLUMNS)
                writer.writerows([_csv_cell(getattr(one, name)) for name in _CSV_COLUMNS] for one in found)
        if output and unfinished and unfinished != output:
            unfinished.replace(output)
    except OSError as error:
        if not output:
            raise
        raise Failure(f"{output}: {error.strerror}") from None


def _csv_cell(value: object) -> object:
    if isinstance(value, datetime):
        return msgspec.to_builtins(value)
    return _FORMULA.sub(r"\1'", value) if isinstance(value, str) else value


@app.command()
@with_client
def redrive(
    client: Client,
    run: RunArgument,
    subscriber: Annotated[list[str] | None, typer.Option(help="Only these. Repeatable.")] = None,
    states: States = None,
    dry_run: CountOnly = False,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Send a run again to those who have not accepted it."""
    found, chosen = run_of(client, run), options.states_of(states)
    whose = f"of {found.key} version {found.version}"
    request = partial(client.redrive_run, found.id, subscribers=subscriber or None, states=chosen)
    if not subscriber and not dry_run and options.will_ask(yes):
        confirm(f"Redrive {counts.deliveries(request(dry_run=True).count)} {whose}?", yes)
    redriven = request(dry_run=dry_run)
    if not json:
        say_taken(redriven.count, chosen, whose, dry_run=dry_run)
        say()
    _show(redriven, json)


@app.command()
@with_client
def cancel(client: Client, run: RunArgument, yes: Yes = False, json: Json = False) -> None:
    """Skip a run's pending deliveries, for good."""
    found = run_of(client, run)
    pending = f"{found.counts.pending:,} pending" if found.planned else "all"
    confirm(f"Cancel {pending} deliveries of {found.key} version {found.version}, for good?", yes)
    _show(client.cancel_run(found.id), json)


@app.command()
@with_client
def widen(
    client: Client,
    run: RunArgument,
    percent: Annotated[int | None, typer.Option(help="100 is everyone.")] = None,
    subscriber: Annotated[list[str] | None, typer.Option(help="Add these. Repeatable.")] = None,
    json: Json = False,
) -> None:
    """Widen a run's cohort. Nobody who has had it gets it again."""
    found = run_of(client, run)
    named = [*(found.cohort.subscribers if found.cohort else ()), *subscriber] if subscriber else None
    _show(client.widen_cohort(found.id, **_cohort(percent, named)), json)
