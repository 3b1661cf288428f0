"""Reading, deciding and writing again when another caller got there first."""

from collections.abc import Iterator

from hookledger.engine.context import Context
from hookledger.model.errors import Busy

TRIES = 8


def tries(ctx: Context, field: str) -> Iterator[int]:
    for try_number in range(TRIES):
        yield try_number
        back_off(ctx, try_number)
    raise busy(field)


def back_off(ctx: Context, try_number: int) -> None:
    ctx.clock.sleep(ctx.random.randint(1, 10 << try_number))


def busy(field: str) -> Busy:
    return Busy(field, "is being changed by other requests, or the table is throttled; send this again")
