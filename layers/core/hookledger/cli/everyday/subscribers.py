"""`hookledger subscribers`."""

from typing import Annotated

import typer

from hookledger import views
from hookledger.cli.connecting import Json, with_client
from hookledger.cli.imports.subscribers import import_subscribers
from hookledger.cli.options import Limit, States, Timezone, Yes, confirm, states_of, time_of
from hookledger.cli.output import Failure, print_facts, print_json, print_list, say, state
from hookledger.client import Client, SubscriberFields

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
            ("Failing since", subscriber.failing_since),
            ("URL", subscriber.url),
            ("Topics", subscriber.topics or "none"),
            ("Keys", subscriber.keys or "all"),
            ("Event types", subscriber.event_types or "all"),
            ("Headers", list(subscriber.headers)),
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
    _show(client.put_subscriber(id, create_only=create_only, **fields), json)


@app.command("list")
@with_client
def list_(client: Client, limit: Limit = None, json: Json = False) -> None:
    """List subscribers in order of id."""
    print_list(
        client.subscribers(),
        limit,
        json,
        ["Id", "Status", "Topics", "URL"],
        lambda s: (s.id, state(s.status), s.topics, s.url),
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
def redrive(
    client: Client,
    id: Id,
    since: Annotated[str, typer.Option(help="What was due since this time, or this long ago, such as 3d.")],
    states: States = None,
    timezone: Timezone = None,
    json: Json = False,
) -> None:
    """Send again what a subscriber missed. Add --state skipped for what it missed while disabled."""
    stored = client.redrive_subscriber(
        id, time_of(since, ago=True) or since, states=states_of(states), timezone=timezone
    )
    print_json(stored) if json else say(
        "Redriving what is ", stored.states, " for ", id, " since ", stored.since, "."
    )
