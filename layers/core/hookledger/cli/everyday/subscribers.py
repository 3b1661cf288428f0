"""`hookledger subscribers`."""

from functools import partial
from typing import Annotated

import typer

from hookledger import views
from hookledger.cli.connecting import Json, with_client
from hookledger.cli.everyday import redrives
from hookledger.cli.everyday.waiting import next_attempt
from hookledger.cli.imports.subscribers import import_subscribers
from hookledger.cli.options import (
    CountOnly,
    Limit,
    RedriveState,
    Timeout,
    Timezone,
    Yes,
    confirm,
    states_of,
    time_of,
)
from hookledger.cli.output import Failure, print_facts, print_json, print_list, say, state
from hookledger.client import ApiError, Client, Redrivable, SubscriberFields

app = typer.Typer(no_args_is_help=True, help="Who gets webhooks.")
app.command("import")(import_subscribers)

Id = Annotated[str, typer.Argument(metavar="ID", show_default=False)]


def _show(subscriber: views.Subscriber, json: bool) -> None:
    if json:
        print_json(subscriber)
        return
    print_facts(
        [
            ("Subscriber", subscriber.id),
            ("Status", state(subscriber.status)),
            ("Because", subscriber.disabled_reason),
            ("Health", state(subscriber.health)),
            ("Held until", subscriber.held_until),
            ("Failing since", subscriber.failing_since),
            ("URL", subscriber.url),
            ("Topics", subscriber.topics or "none"),
            ("Keys", subscriber.keys or "all"),
            ("Event types", subscriber.event_types or "all"),
            ("Headers", list(subscriber.headers)),
            ("Rate limit", f"{subscriber.rate_limit:g} a second" if subscriber.rate_limit else "none"),
            ("Created", subscriber.created_at),
            ("Secret", subscriber.secret if isinstance(subscriber, views.NewSubscriber) else None),
        ]
    )


@app.command()
@with_client
def put(
    client: Client,
    id: Id,
    url: Annotated[str | None, typer.Option(help="Needed for a new subscriber.")] = None,
    topic: Annotated[
        list[str] | None,
        typer.Option(help="Repeatable, as are the next three. Each replaces the whole list."),
    ] = None,
    key: Annotated[list[str] | None, typer.Option(help="Follow only these keys.")] = None,
    event_type: Annotated[
        list[str] | None, typer.Option(help="Take only these types, such as order.paid or 'order.*'.")
    ] = None,
    header: Annotated[list[str] | None, typer.Option(metavar="'NAME: VALUE'")] = None,
    all_keys: Annotated[bool, typer.Option("--all-keys", help="Follow every key again.")] = False,
    all_event_types: Annotated[
        bool, typer.Option("--all-event-types", help="Take every type again.")
    ] = False,
    no_headers: Annotated[bool, typer.Option("--no-headers", help="Remove its headers.")] = False,
    rate_limit: Annotated[
        float | None,
        typer.Option(metavar="N", help="Send it at most this many requests a second, such as 0.5."),
    ] = None,
    no_rate_limit: Annotated[bool, typer.Option("--no-rate-limit", help="Remove its rate limit.")] = False,
    create_only: Annotated[
        bool, typer.Option("--create-only", help="Refuse if a subscriber has this id already.")
    ] = False,
    json: Json = False,
) -> None:
    """Create a subscriber, or change one. What is left out keeps its value."""
    if (key and all_keys) or (event_type and all_event_types):
        raise Failure("give either a list or its --all option")
    if header and no_headers:
        raise Failure("give either --header or --no-headers")
    if rate_limit is not None and no_rate_limit:
        raise Failure("give either --rate-limit or --no-rate-limit")
    if rate_limit == 0:
        raise Failure("--rate-limit must be more than 0; --no-rate-limit removes the limit")
    if not all(":" in one for one in header or ()):
        raise Failure("--header must be 'NAME: VALUE'")
    fields: SubscriberFields = {}
    if url:
        fields["url"] = url
    if topic:
        fields["topics"] = topic
    if key or all_keys:
        fields["keys"] = key or None
    if event_type or all_event_types:
        fields["event_types"] = event_type or None
    if header or no_headers:
        fields["headers"] = {
            name.strip(): value.strip() for name, value in (one.split(":", 1) for one in header or ())
        }
    if rate_limit is not None or no_rate_limit:
        fields["rate_limit"] = rate_limit
    _show(client.put_subscriber(id, create_only=create_only, **fields), json)


@app.command("list")
@with_client
def list_(
    client: Client,
    status: views.SubscriberStatus | None = None,
    health: Annotated[
        views.SubscriberHealth | None,
        typer.Option(help="One that is down is held between tests, and otherwise failing."),
    ] = None,
    topic: Annotated[str | None, typer.Option(help="Only those that follow this topic.")] = None,
    limit: Limit = None,
    json: Json = False,
) -> None:
    """List subscribers in order of id."""
    print_list(
        client.subscribers(status=status, health=health, topic=topic),
        limit,
        json,
        ["Id", "Status", "Health", "Topics", "URL"],
        lambda s: (s.id, state(s.status), state(s.health), s.topics, s.url),
    )


@app.command()
@with_client
def show(client: Client, id: Id, json: Json = False) -> None:
    """Show a subscriber."""
    _show(client.subscriber(id), json)


@app.command()
@with_client
def delete(client: Client, id: Id, yes: Yes = False, json: Json = False) -> None:
    """Delete a subscriber. What it has not been sent is skipped, and cannot be redriven."""
    subscriber = client.subscriber(id)
    confirm(f"Delete {id}, with its secret?", yes)
    client.delete_subscriber(id)
    print_json(subscriber) if json else say("Deleted ", id, ".")


@app.command()
@with_client
def disable(client: Client, id: Id, json: Json = False) -> None:
    """Stop sending to a subscriber. What it misses can be redriven."""
    _show(client.disable_subscriber(id), json)


@app.command()
@with_client
def enable(client: Client, id: Id, json: Json = False) -> None:
    """Send to a subscriber again."""
    _show(client.enable_subscriber(id), json)


@app.command()
@with_client
def secret(client: Client, id: Id, json: Json = False) -> None:
    """Print a subscriber's signing secret."""
    found = client.secret(id)
    print_json(found) if json else say(found.secret)


@app.command()
@with_client
def rotate_secret(
    client: Client,
    id: Id,
    overlap_seconds: Annotated[
        int, typer.Option(help="How long the old one signs too. 0, after a leak, ends every overlap.")
    ] = 86400,
    secret: Annotated[str | None, typer.Option(help="Use this one, and do not make one.")] = None,
    json: Json = False,
) -> None:
    """Give a subscriber a new secret, and print it."""
    rotated = client.rotate_secret(id, overlap_seconds=overlap_seconds, secret=secret)
    print_json(rotated) if json else say(rotated.secret)


@app.command()
@with_client
def attempts(
    client: Client,
    id: Id,
    since: Annotated[str | None, typer.Option(help="A time, or a span before now such as 3d.")] = None,
    timezone: Timezone = None,
    limit: Limit = None,
    json: Json = False,
) -> None:
    """List a subscriber's attempts, newest first."""
    print_list(
        client.attempts(id, since=time_of(since, ago=True), timezone=timezone),
        limit,
        json,
        ["Run or reminder", "At", "Attempt", "Result", "ms", "Detail"],
        lambda a: (
            a.run or a.reminder,
            a.at,
            a.attempt,
            a.reason or state(a.kind),
            a.duration_ms,
            a.error or a.excerpt,
        ),
    )


@app.command()
@with_client
def deliveries(
    client: Client,
    id: Id,
    only: Annotated[Redrivable | None, typer.Option("--state")] = None,
    limit: Limit = None,
    json: Json = False,
) -> None:
    """List what a subscriber is still owed: deliveries that failed, are waiting or can be redriven."""
    print_list(
        client.subscriber_deliveries(id, state=only),
        limit,
        json,
        ["Run or reminder", "Event", "State", "Reason", "Attempts", "Waiting for", "Next attempt"],
        lambda d: (
            d.run or d.reminder,
            f"{d.key} version {d.version}" if d.run else d.type,
            state(d.state),
            d.reason,
            d.attempts,
            d.waiting_for,
            next_attempt(d),
        ),
    )


@app.command()
@with_client
def redrive(
    client: Client,
    id: Id,
    since: Annotated[
        str | None, typer.Option(help="Only what was due since this time, or this long ago, such as 3d.")
    ] = None,
    states: Annotated[
        list[RedriveState] | None,
        typer.Option("--state", help="Repeatable. The default is failed and pending."),
    ] = None,
    timezone: Timezone = None,
    dry_run: CountOnly = False,
    wait: Annotated[
        bool, typer.Option("--wait", help="Follow it, and exit 1 unless every delivery is accepted.")
    ] = False,
    timeout: Timeout = None,
    json: Json = False,
) -> None:
    """Send now what a subscriber missed or is waiting for. What it missed while disabled is skipped."""
    if dry_run and wait:
        raise Failure("give either --dry-run or --wait")
    request = partial(client.redrive_subscriber, id, time_of(since, ago=True), timezone=timezone)
    chosen = states_of(states) if states else None
    if dry_run:
        counted = request(states=chosen, dry_run=True)
        print_json(counted) if json else _say_taken(request, counted, dry_run=True)
        return
    # A redrive selects in the background, so only a dry run can say at once how many it takes.
    expected = None if json else _if_countable(request, chosen)
    started = request(states=chosen)
    assert started.id is not None
    if expected:
        _say_taken(request, expected, dry_run=False)
    elif not json:
        say("Redriving the deliveries of ", id, ", which could not be counted in advance.")
    if wait:
        redrives.follow(client, started.id, timeout, json)
    elif json:
        print_json(started)
    elif expected is None or expected.count:
        say("To follow it: hookledger redrives watch ", started.id)


def _if_countable(request: partial[views.Redrive], states: list[Redrivable] | None) -> views.Redrive | None:
    try:
        return request(states=states, dry_run=True)
    except ApiError as error:
        # There was no time to count them. A fault in the request refuses the redrive itself too.
        if error.status not in (422, 429, 503):
            raise
        return None


def _say_taken(request: partial[views.Redrive], counted: views.Redrive, *, dry_run: bool) -> None:
    """Also names what it leaves out, as a subscriber that was disabled has mostly `skipped` deliveries."""
    redrives.say_taken(counted.count, counted.states, f"of {counted.subscriber}", dry_run=dry_run)
    others: list[Redrivable] = [one.value for one in RedriveState if one.value not in counted.states]
    if others and (left := _if_countable(request, others)):
        for name in others:
            if count := getattr(left.counts, name):
                say(f"That leaves {count:,} {name}, which --state {name} takes.")
