"""The copies that replays have made of one run for one subscriber.

They are numbered, and a copy's id comes from its number. They are therefore found without a list, and two
workers or two jobs that make the next one make the same.
"""

from collections.abc import Sequence
from typing import Literal

from hookledger.engine.context import Context
from hookledger.engine.runs import copying
from hookledger.model import identity
from hookledger.model.instructions import reopening
from hookledger.model.run import Run, RunItem
from hookledger.model.states import State
from hookledger.model.subscriber import Subscriber


def _request(run: Run, subscriber: Subscriber, number: int) -> str:
    return identity.digest("replay", subscriber.uid, run.original.uid, number)


def new_copy(ctx: Context, run: Run, subscriber: Subscriber, number: int) -> Run:
    return copying.new_copy(ctx, run, subscriber, _request(run, subscriber, number))


def copies(ctx: Context, pairs: Sequence[tuple[Run, Subscriber]]) -> list[list[RunItem]]:
    """For each pair, the oldest first. The run may be the original or one of the copies."""
    found: list[list[RunItem]] = [[] for _ in pairs]
    left = list(zip(pairs, found, strict=True))
    while left:
        ids = [copying.id_for(*pair, _request(*pair, len(earlier))) for pair, earlier in left]
        stored = {one.doc.id: one for one in ctx.ledger.runs.get_many(sorted(set(ids)))}
        for (_, earlier), next_id in zip(left, ids, strict=True):
            earlier += [stored[next_id]] if next_id in stored else []
        left = [one for one, next_id in zip(left, ids, strict=True) if next_id in stored]
    return found


def state(ctx: Context, run: RunItem, subscriber: Subscriber) -> State | Literal["given_up"] | None:
    """None if the run is not for the subscriber."""
    for chunk in ctx.ledger.chunks.covering(run, subscriber.id, subscriber.id):
        if ctx.ledger.deliveries.uids(chunk.doc).get(subscriber.id) == subscriber.uid:
            delivery = ctx.ledger.deliveries.get(chunk.doc, subscriber.id)
            if subscriber.id in chunk.doc.given_up and delivery.state != "accepted":
                return "given_up"
            is_redriven = reopening(subscriber.id, delivery, (*chunk.instructions, *run.instructions))
            is_let_in = delivery.reason == "cohort"  # by a wider cohort, which a worker is yet to apply
            return "pending" if is_redriven or is_let_in else delivery.state
    return None


def are_replaced(ctx: Context, pairs: Sequence[tuple[Run, Subscriber]]) -> list[bool]:
    """For each pair, whether a later copy has been accepted or is on its way.

    Only the earlier of two gives way, so they never both do.
    """

    def is_replaced(one: tuple[tuple[Run, Subscriber], list[RunItem]]) -> bool:
        (run, subscriber), made = one
        ids = [copy.doc.id for copy in made]
        later = made[ids.index(run.id) + 1 :] if run.id in ids else [] if run.addressee else made
        return any(
            state(ctx, copy, subscriber) in ("accepted", *["pending"] * (not copy.doc.cancelled))
            for copy in later
        )

    found = list(zip(pairs, copies(ctx, pairs), strict=True))
    return ctx.ledger.each(is_replaced, found) if any(made for _, made in found) else [False] * len(pairs)
