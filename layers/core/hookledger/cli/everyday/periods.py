"""The options that limit a list to a period."""

from typing import Annotated

import typer

from hookledger.cli.options import time_of
from hookledger.client.arguments import Period

Since = Annotated[str | None, typer.Option(help="From this time on, or from this long ago, such as 3d.")]
Until = Annotated[str | None, typer.Option(help="Before this time, or before this long ago.")]


def period_of(since: str | None, until: str | None, timezone: str | None) -> Period:
    return {"since": time_of(since, ago=True), "until": time_of(until, ago=True), "timezone": timezone}
