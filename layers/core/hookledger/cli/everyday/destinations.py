"""How a subscriber is reached: the options that say so, and what `show` says of it."""

import json
import os
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, cast

import typer
from rich.text import Text

from hookledger import views
from hookledger.cli.output import Failure, plain
from hookledger.client import OAuth2Fields, SubscriberFields, TlsFields
from hookledger.client.encoding import given

SOURCE_BYTES = 1024 * 1024
_WHERE = "In place of --url"
_OAUTH2 = "OAuth2, replaced as a whole. A SOURCE is a file, - or env:NAME"
_TLS = "TLS, replaced as a whole. A SOURCE is a file, - or env:NAME"


def text_at(source: str) -> str:
    """No refusal quotes the source, as it may be the secret itself, given by mistake."""
    try:
        if source.startswith("env:"):
            data = os.fsencode(os.environ.get(source.removeprefix("env:"), ""))
        elif source == "-":
            data = sys.stdin.buffer.read(SOURCE_BYTES + 1)
        else:
            with Path(source).open("rb") as file:
                data = file.read(SOURCE_BYTES + 1)
        if len(data) > SOURCE_BYTES:
            raise typer.BadParameter(f"it is over {SOURCE_BYTES:,} bytes")
        text = data.decode(json.detect_encoding(data)).strip()
    except OSError as error:
        raise typer.BadParameter(f"{error.strerror}. Give a file, - or env:NAME, and not the value") from None
    except UnicodeError:
        raise typer.BadParameter("it is not UTF-8 or UTF-16 text. Convert DER or PKCS #12 to PEM") from None
    if not text:
        raise typer.BadParameter("it is empty, or is not set")
    return text


def _option(panel: str, help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, **more)


def _source(panel: str, help: str) -> Any:
    return _option(panel, help, metavar="SOURCE", parser=text_at)


def destination_options(
    url: Annotated[str | None, typer.Option(help="Where to POST its webhooks.")] = None,
    poll: Annotated[bool, _option(_WHERE, "Keep its webhooks until it polls for them.", "--poll")] = False,
    queue_arn: Annotated[str | None, _option(_WHERE, "Send to this SQS queue.")] = None,
    bus_arn: Annotated[str | None, _option(_WHERE, "Send to this EventBridge bus.")] = None,
    role_arn: Annotated[str | None, _option(_WHERE, "The role that reaches the queue or the bus.")] = None,
) -> SubscriberFields:
    if sum([bool(url), poll, queue_arn is not None, bus_arn is not None]) > 1:
        raise Failure("give only one of --url, --poll, --queue-arn and --bus-arn")
    if queue_arn is not None and role_arn is not None:
        return {"destination": {"type": "sqs", "queue_arn": queue_arn, "role_arn": role_arn}}
    if bus_arn is not None and role_arn is not None:
        return {"destination": {"type": "eventbridge", "bus_arn": bus_arn, "role_arn": role_arn}}
    if (queue_arn, bus_arn, role_arn) != (None, None, None):
        raise Failure("give --role-arn together with --queue-arn or --bus-arn")
    if poll:
        return {"destination": {"type": "poll"}}
    return {"url": url} if url else {}


def credential_options(
    oauth2_token_url: Annotated[str | None, _option(_OAUTH2, "Where to fetch a token.")] = None,
    oauth2_client_id: Annotated[str | None, _option(_OAUTH2, "Whom the token is for.")] = None,
    oauth2_client_secret: Annotated[str | None, _source(_OAUTH2, "The client's secret.")] = None,
    oauth2_private_key: Annotated[str | None, _source(_OAUTH2, "Or a PEM key, to sign a JWT with.")] = None,
    oauth2_key_id: Annotated[str | None, _option(_OAUTH2, "That JWT's kid.")] = None,
    oauth2_scope: Annotated[str | None, _option(_OAUTH2, "The scopes, with spaces between them.")] = None,
    oauth2_audience: Annotated[str | None, _option(_OAUTH2, "The audience to ask for.")] = None,
    oauth2_method: Annotated[
        views.OAuth2Method | None, _option(_OAUTH2, "How the secret is sent. The default is basic.")
    ] = None,
    tls_certificate: Annotated[str | None, _source(_TLS, "A client certificate, as PEM.")] = None,
    tls_private_key: Annotated[str | None, _source(_TLS, "Its key, as PEM.")] = None,
    tls_ca: Annotated[str | None, _source(_TLS, "The private CA of the receiver, as PEM.")] = None,
) -> SubscriberFields:
    """The API says which parts are missing."""
    fields: SubscriberFields = {}
    if oauth2 := given(
        token_url=oauth2_token_url,
        client_id=oauth2_client_id,
        client_secret=oauth2_client_secret,
        private_key=oauth2_private_key,
        key_id=oauth2_key_id,
        scope=oauth2_scope,
        audience=oauth2_audience,
        method=oauth2_method,
    ):
        fields["oauth2"] = cast(OAuth2Fields, oauth2)
    if tls := given(certificate=tls_certificate, private_key=tls_private_key, ca=tls_ca):
        fields["tls"] = cast(TlsFields, tls)
    return fields


NoOAuth2 = Annotated[bool, _option(_OAUTH2, "Remove it.", "--no-oauth2")]
NoTls = Annotated[bool, _option(_TLS, "Remove it.", "--no-tls")]


def parts_lost(old: views.Subscriber, new: views.Subscriber) -> list[str]:
    """The options that a credential had before it was replaced, and has no longer."""
    return [
        f"--{name}-{part.replace('_', '-')}"
        for name, before, after in (("oauth2", old.oauth2, new.oauth2), ("tls", old.tls, new.tls))
        if before and after
        for part in before.__struct_fields__
        if part != "expires_at" and getattr(before, part) and not getattr(after, part)
    ]


def is_polled(subscriber: views.Subscriber | None) -> bool:
    return subscriber is not None and subscriber.destination == views.Destination("poll")


def facts_of(subscriber: views.Subscriber) -> list[tuple[str, object]]:
    """They have no secret, nor the mask of one."""
    destination, oauth2, tls = subscriber.destination, subscriber.oauth2, subscriber.tls
    return [
        ("Role", destination and destination.role_arn),
        ("OAuth2", oauth2 and _grant(oauth2)),
        ("Client certificate", tls and tls.expires_at and _expiry(tls.expires_at)),
        ("Private CA", bool(tls and tls.ca) or None),
    ]


def _grant(oauth2: views.OAuth2) -> str:
    proof = "a signed JWT" if oauth2.private_key else f"a secret ({oauth2.method})"
    more = given(key=oauth2.key_id, scope=oauth2.scope, audience=oauth2.audience)
    return plain([f"{oauth2.client_id} at {oauth2.token_url} by {proof}", *map(" ".join, more.items())])


def _expiry(at: datetime) -> Text:
    return Text(f"expired {plain(at)}", "red") if at <= datetime.now(UTC) else Text(f"expires {plain(at)}")
