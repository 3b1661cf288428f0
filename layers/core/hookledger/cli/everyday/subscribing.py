"""`hookledger subscribers put` and `create`."""

from typing import Annotated, cast

import typer

from hookledger import views
from hookledger.cli.connecting import Json, if_found, not_retried, with_client
from hookledger.cli.everyday import destinations
from hookledger.cli.options import with_fields
from hookledger.cli.output import Exit, Failure, plain, print_facts, print_json, state, warn
from hookledger.client import ApiError, Client, SubscriberFields
from hookledger.client.encoding import given

Topics = Annotated[
    list[str] | None,
    typer.Option(help="Repeatable, as are --key, --event-type and --header. Each replaces the whole list."),
]
NoTopics = Annotated[
    bool, typer.Option("--no-topics", help="Follow no whole topic: it gets only its follows and reminders.")
]
AllTopics = Annotated[
    bool | None,
    typer.Option(
        "--all-topics/--no-all-topics",
        help="Follow its tenant's topics as they change, or keep to those that it has now.",
    ),
]
Keys = Annotated[list[str] | None, typer.Option(help="Follow only these keys.")]
EventTypes = Annotated[
    list[str] | None, typer.Option(help="Take only these types, such as order.paid or 'order.*'.")
]
Headers = Annotated[list[str] | None, typer.Option(metavar="'NAME: VALUE'")]
RateLimit = Annotated[
    float | None, typer.Option(metavar="N", help="Send it at most this many requests a second, such as 0.5.")
]
Ordered = Annotated[
    bool | None,
    typer.Option(
        "--ordered/--no-ordered",
        help="Send each key's versions in order, one at a time. One that fails holds up the later ones.",
    ),
]
Tenant = Annotated[str | None, typer.Option(help="Whose it is. This is fixed when the subscriber is made.")]
Secret = Annotated[str | None, typer.Option(help="Give a new subscriber this secret, and do not make one.")]
Body = Annotated[
    views.BodyFormat | None, typer.Option(help="With data, it is sent the publisher's JSON alone.")
]
LegacyHeader = Annotated[
    str | None, typer.Option(metavar="NAME", help="Also sign in this header, as an earlier sender did.")
]
LegacyScheme = Annotated[views.SignatureScheme | None, typer.Option(help="How that signature is written.")]
LegacySecret = Annotated[str | None, typer.Option(help="The secret of that signature, which is any text.")]
Asymmetric = Annotated[
    bool | None,
    typer.Option(
        "--asymmetric-signature/--no-asymmetric-signature",
        help="Also sign with the installation's key, which `hookledger signing-keys` verifies.",
    ),
]
Description = Annotated[str | None, typer.Option(help="Text for people. An empty one removes it.")]
Metadata = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help="Repeatable. It replaces all the metadata that there was."),
]


def topics_of(subscriber: views.Subscriber) -> str:
    listed = plain(subscriber.topics)
    return f"all of its tenant's ({listed or 'none yet'})" if subscriber.all_topics else listed


def _lines(name: str, lines: list[str]) -> list[tuple[str, str]]:
    return [("" if number else name, line) for number, line in enumerate(lines)]


def print_subscriber(subscriber: views.Subscriber, json: bool, *, backlog: str | None = None) -> None:
    if json:
        print_json(subscriber)
        return
    legacy = subscriber.legacy_signature
    print_facts(
        [
            ("Subscriber", subscriber.id),
            ("Tenant", subscriber.tenant),
            *_lines("Description", (subscriber.description or "").splitlines()),
            *_lines("Metadata", [f"{key}={value}" for key, value in subscriber.metadata.items()]),
            ("Status", state(subscriber.status)),
            ("Because", subscriber.disabled_reason),
            ("Disabled since", subscriber.disabled_at),
            ("Health", state(subscriber.health)),
            ("Held until", subscriber.held_until),
            ("Failing since", subscriber.failing_since),
            ("Backlog", backlog),
            ("Destination" if subscriber.destination else "URL", subscriber.url),
            *destinations.facts_of(subscriber),
            ("Topics", topics_of(subscriber) or "none"),
            ("Keys", subscriber.keys or "all"),
            ("Event types", subscriber.event_types or "all"),
            ("Headers", list(subscriber.headers)),
            ("Body", "the data alone" if subscriber.body == "data" else None),
            ("Legacy signature", f"{legacy.scheme} in {legacy.header}" if legacy else None),
            (
                "Asymmetric signature",
                subscriber.endpoint_id and f"for the endpoint id {subscriber.endpoint_id}",
            ),
            ("Rate limit", f"{subscriber.rate_limit:g} a second" if subscriber.rate_limit else "none"),
            ("Ordered", subscriber.ordered),
            ("Created", subscriber.created_at),
            ("Secret", subscriber.secret if isinstance(subscriber, views.NewSubscriber) else None),
        ]
    )


def _sending_options(
    tenant: Tenant = None,
    topic: Topics = None,
    key: Keys = None,
    event_type: EventTypes = None,
    header: Headers = None,
    no_topics: NoTopics = False,
    all_topics: AllTopics = None,
    rate_limit: RateLimit = None,
    ordered: Ordered = None,
    secret: Secret = None,
    asymmetric_signature: Asymmetric = None,
) -> SubscriberFields:
    """Those that were given. An empty tenant or secret, as from an unset variable, is the API's to refuse."""
    if topic and no_topics:
        raise Failure("give either --topic or --no-topics")
    if all_topics and (topic or no_topics):
        raise Failure("give either --all-topics, or --topic or --no-topics")
    if rate_limit == 0:
        raise Failure("--rate-limit must be more than 0; --no-rate-limit removes the limit")
    if not all(":" in one for one in header or ()):
        raise Failure("--header must be 'NAME: VALUE'")
    pairs = (one.split(":", 1) for one in header or ())
    fields = given(
        tenant=tenant,
        topics=[] if no_topics else topic or None,
        all_topics=all_topics,
        keys=key or None,
        event_types=event_type or None,
        headers={name.strip(): value.strip() for name, value in pairs} or None,
        rate_limit=rate_limit,
        ordered=ordered,
        secret=secret,
        asymmetric_signature=asymmetric_signature,
    )
    return cast(SubscriberFields, fields)


def _legacy_options(
    body: Body = None,
    legacy_header: LegacyHeader = None,
    legacy_scheme: LegacyScheme = None,
    legacy_secret: LegacySecret = None,
) -> SubscriberFields:
    fields: SubscriberFields = {"body": body} if body else {}
    if legacy_secret and legacy_secret.encode(errors="replace").decode() != legacy_secret:
        raise Failure("--legacy-secret must be UTF-8 text")
    if legacy_header is not None and legacy_scheme is not None and legacy_secret is not None:
        fields["legacy_signature"] = {
            "header": legacy_header,
            "scheme": legacy_scheme,
            "secret": legacy_secret,
        }
    elif (legacy_header, legacy_scheme, legacy_secret) != (None, None, None):
        raise Failure("give --legacy-header, --legacy-scheme and --legacy-secret together")
    return fields


def _describing_options(description: Description = None, metadata: Metadata = None) -> SubscriberFields:
    fields: SubscriberFields = {} if description is None else {"description": description}
    if metadata:
        if not all("=" in one for one in metadata):
            raise Failure("--metadata must be KEY=VALUE")
        pairs = dict(one.split("=", 1) for one in metadata)
        if len(pairs) < len(metadata):
            raise Failure("--metadata gives a key twice")
        fields["metadata"] = pairs
    return fields


_with_subscriber_fields = with_fields(
    destinations.destination_options,
    _sending_options,
    _legacy_options,
    _describing_options,
    destinations.credential_options,
)


@with_client
@_with_subscriber_fields
def put(
    client: Client,
    id: Annotated[str, typer.Argument(metavar="ID", show_default=False)],
    fields: SubscriberFields,
    all_keys: Annotated[bool, typer.Option("--all-keys", help="Follow every key again.")] = False,
    all_event_types: Annotated[
        bool, typer.Option("--all-event-types", help="Take every type again.")
    ] = False,
    no_headers: Annotated[bool, typer.Option("--no-headers", help="Remove its headers.")] = False,
    no_rate_limit: Annotated[bool, typer.Option("--no-rate-limit", help="Remove its rate limit.")] = False,
    no_metadata: Annotated[bool, typer.Option("--no-metadata", help="Remove its metadata.")] = False,
    no_legacy_signature: Annotated[
        bool, typer.Option("--no-legacy-signature", help="Remove that signature, and its secret.")
    ] = False,
    no_oauth2: destinations.NoOAuth2 = False,
    no_tls: destinations.NoTls = False,
    create_only: Annotated[
        bool, typer.Option("--create-only", help="Refuse if a subscriber has this id already.")
    ] = False,
    json: Json = False,
) -> None:
    """Create a subscriber, or change one. What is left out keeps its value."""
    old = if_found(lambda: client.subscriber(id)) if "oauth2" in fields or "tls" in fields else None
    for is_removed, name, either in (
        (all_keys, "keys", "a list or its --all option"),
        (all_event_types, "event_types", "a list or its --all option"),
        (no_headers, "headers", "--header or --no-headers"),
        (no_rate_limit, "rate_limit", "--rate-limit or --no-rate-limit"),
        (no_metadata, "metadata", "--metadata or --no-metadata"),
        (no_legacy_signature, "legacy_signature", "a legacy signature or --no-legacy-signature"),
        (no_oauth2, "oauth2", "OAuth2's options or --no-oauth2"),
        (no_tls, "tls", "TLS's options or --no-tls"),
    ):
        if is_removed and name in fields:
            raise Failure(f"give either {either}")
        if is_removed:
            fields |= cast(SubscriberFields, {name: None})
    try:
        saved = client.put_subscriber(id, create_only=create_only, **fields)
    except ApiError as error:
        if not error.is_about(404, "id"):  # only a tenant's key is answered so
            raise
        advice = "a tenant's key makes a new one with `hookledger subscribers create`"
        raise Failure(f"{error.problem.detail}; {advice}", Exit.NOT_FOUND) from None
    print_subscriber(saved, json)
    if old and (lost := destinations.parts_lost(old, saved)):
        warn(f"a credential is replaced as a whole, so {id} no longer has {plain(lost)}")
    if "secret" in fields and not isinstance(saved, views.NewSubscriber):
        warn(f"{id} exists, so it keeps the secret that it has; `subscribers rotate-secret` changes that")


@with_client
@_with_subscriber_fields
def create(
    client: Client,
    fields: SubscriberFields,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Print only the subscriber's id.")] = False,
    json: Json = False,
) -> None:
    """Create a subscriber with an id that hookledger chooses. A tenant's has --all-topics by default."""
    with not_retried("the subscriber", "subscribers list"):
        made = client.create_subscriber(**fields)
    print(made.id) if quiet else print_subscriber(made, json)
    if not made.topics and "topics" not in fields:
        warn(f"{made.id} follows no topic, as the tenant {made.tenant} has been given none")
