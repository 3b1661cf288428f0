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
    later = [_after(run, made) for (run, _), made in zip(pairs, copies(ctx, pairs), strict=True)]

    def is_replaced(number: int) -> bool:
        _, subscriber = pairs[number]
        return any(_has_or_may_arrive(ctx, copy, subscriber) for copy in later[number])

    return ctx.ledger.each(is_replaced, range(len(pairs))) if any(later) else [False] * len(pairs)


def _after(run: Run, made: list[RunItem]) -> list[RunItem]:
    """A resend or a test event is not among a replay's copies, so none comes after it."""
    if run.addressee is None:
        return made
    ids = [copy.doc.id for copy in made]
    return made[ids.index(run.id) + 1 :] if run.id in ids else []


def _has_or_may_arrive(ctx: Context, copy: RunItem, subscriber: Subscriber) -> bool:
    found = state(ctx, copy, subscriber)
    return found == "accepted" or (found == "pending" and not copy.doc.cancelled)
