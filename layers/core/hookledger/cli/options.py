"""Options that several commands take."""

import functools
import inspect
import re
import sys
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from hookledger import views
from hookledger.cli.connecting import Command
from hookledger.cli.output import Failure, plain, warn
from hookledger.client import Redrivable, Time
from hookledger.client.arguments import Traced
from hookledger.model import tracing

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


class RedriveState(StrEnum):
    failed = "failed"
    pending = "pending"
    skipped = "skipped"
    unknown = "unknown"


Limit = Annotated[int | None, typer.Option(min=1, help="At most this many. A table has 50; --json has all.")]
StateFilter = Annotated[views.State | None, typer.Option("--state")]
ReasonFilter = Annotated[str | None, typer.Option(help="Only those with this reason, such as http_404.")]
Timezone = Annotated[str | None, typer.Option(help="The IANA zone of times that have no offset.")]
States = Annotated[
    list[RedriveState] | None,
    typer.Option("--state", help="Repeatable. The default is failed. pending tries now what is waiting."),
]
Reasons = Annotated[
    list[str] | None,
    typer.Option(
        help="Repeatable. disabled, unsubscribed and expired choose among the skipped, and nothing that has"
        " expired is sent without expired or --state skipped. Any other, such as http_404, narrows the rest."
    ),
]
CountOnly = Annotated[bool, typer.Option("--dry-run", help="Say how many it would take, and send nothing.")]
Timeout = Annotated[
    float | None, typer.Option(min=0, help="Give up after this many seconds, with exit code 5.")
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask. Without a terminal, nothing is asked.")]
Data = Annotated[
    str, typer.Option(help="JSON, or @FILE, or @- for standard input. It is sent byte for byte.")
]
Type = Annotated[str, typer.Option("--type", help="The event type, such as shipment.updated.")]
ExpiresAt = Annotated[
    str | None, typer.Option(help="Skip what is not accepted by this time, or this long from now.")
]
SkipPast = Annotated[
    bool, typer.Option("--skip-past", help="A new series leaves out the times that have passed.")
]
Traceparent = Annotated[
    str | None, typer.Option(help="A W3C trace context, for the logs and for subscribers with no tenant.")
]
AtMostOnce = Annotated[bool, typer.Option("--at-most-once", help="Prefer a miss to a duplicate.")]


def with_fields(*groups: Callable[..., Mapping[str, Any]]) -> Callable[[Command], Command]:
    """Gives a command these functions' parameters as options, and what they return as its `fields`."""
    options = {group: inspect.signature(group).parameters for group in groups}

    def decorate(function: Command) -> Command:
        @functools.wraps(function)
        def command(*first: Any, **arguments: Any) -> None:
            fields: dict[str, Any] = {}
            for group, names in options.items():
                fields |= group(**{name: arguments.pop(name) for name in names})
            function(*first, fields=fields, **arguments)

        parameters = list(inspect.signature(function).parameters.values())
        at = [one.name for one in parameters].index("fields")
        parameters[at : at + 1] = [one for group in options.values() for one in group.values()]
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        return command

    return decorate


def states_of(given: list[RedriveState] | None) -> list[Redrivable] | None:
    """None leaves the default to the API."""
    return [one.value for one in given] if given else None


def traced(traceparent: str | None) -> Traced:
    """The API ignores one that is not valid, but whoever typed it would want to know."""
    if traceparent and not tracing.first_valid(traceparent):
        warn("--traceparent is ignored, as it is not 00-, 32 hex digits, -, 16 more, - and 2 more")
    return {"traceparent": traceparent} if traceparent else {}


def guarantee_of(at_most_once: bool) -> views.Guarantee:
    return "at_most_once" if at_most_once else "at_least_once"


def time_of(text: str | None, *, ago: bool = False) -> Time | None:
    """A span such as 90m or 21d counts from now. Anything else is the API's to read."""
    span = span_of(text or "")
    return text if span is None else datetime.now(UTC) + span * (-1 if ago else 1)


def span_of(text: str) -> timedelta | None:
    parts = re.fullmatch(r"\+?(\d{1,5})([smhd])", text)
    return timedelta(**{_UNITS[parts[2]]: int(parts[1])}) if parts else None


def data_of(given: str, option: str = "--data") -> msgspec.Raw:
    try:
        if given.startswith("@"):
            given = (sys.stdin.buffer.read() if given == "@-" else Path(given[1:]).read_bytes()).decode(
                "utf-8-sig"
            )
        return msgspec.json.decode(given, type=msgspec.Raw)
    except OSError as error:
        raise Failure(f"{option}: {error.filename}: {error.strerror}") from None
    except UnicodeError:
        raise Failure(f"{option} is not UTF-8") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise Failure(f"{option} is not JSON: {error}") from None


def will_ask(yes: bool) -> bool:
    return not yes and sys.stdin.isatty()


def confirm(question: str, yes: bool) -> None:
    if will_ask(yes):
        typer.confirm(plain(question), abort=True, err=True)
