"""P10: a broadcast as one tenant's key sees it.

Its counts, its chunks and its cohort tell of other tenants, so all that is shown is made from the deliveries
of this tenant's subscribers. A tenant that has none does not see the broadcast at all.
"""

import bisect
import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import asdict, replace

from hookledger import views
from hookledger.engine import publishing
from hookledger.engine.context import Context
from hookledger.engine.instructions import place
from hookledger.model.delivery import Delivery
from hookledger.model.errors import Unavailable
from hookledger.model.instructions import Redrive
from hookledger.model.run import ChunkItem, RunItem
from hookledger.model.states import STATES, State
from hookledger.model.tenant import TenantRef
from hookledger.operations import run_counts, run_reports, runs
from hookledger.operations.history import delivery_view
from hookledger.operations.races import busy
from hookledger.operations.subscribers import refuse_if_disabled


class _Own(NamedTuple):
    subscriber: str
    chunk: ChunkItem
    delivery: Delivery


@dataclass(frozen=True)
class Share:
    ctx: Context
    tenant: TenantRef
    run: RunItem

    def view(self) -> views.Run:
        found = Counter((one.delivery.state, one.delivery.reason) for one in self.own())
        by_state = {
            state: sum(count for (one, _), count in found.items() if one == state) for state in STATES
        }
        reasons = [
            views.Reason(state, reason, count) for (state, reason), count in found.most_common() if reason
        ]
        is_finished = self.run.progress.complete and not by_state["pending"]
        counts = views.Counts(total=found.total(), **by_state)
        return run_reports.view_with(
            self.ctx, self.run, "finished" if is_finished else "running", counts, reasons
        )

    def deliveries(self, after: str, limit: int, wanted: run_reports.Wanted) -> views.Page[views.Delivery]:
        found: list[views.Delivery] = []
        for one in self.own(after):
            if wanted.takes(one.delivery.state, one.delivery.reason):
                if len(found) == limit:
                    return views.Page(found, found[-1].subscriber)
                found.append(delivery_view(one.chunk.doc.mailing, one.subscriber, one.delivery))
        return views.Page(found, None)

    def find(self, subscriber_id: str) -> tuple[ChunkItem, Delivery] | None:
        subscriber = self.ctx.ledger.subscribers.get(subscriber_id)
        found = subscriber and run_reports.find(self.ctx, self.run, subscriber.id, subscriber.uid)
        return found if found and self.run.doc.lets_through(subscriber_id, found[1]) else None

    def redrive(
        self, states: tuple[State, ...], named: frozenset[str] | None, *, dry_run: bool
    ) -> views.RedrivenRun:
        """It goes straight to the tenant's chunks. On the run, it would wait in line with everyone's."""
        ctx, wanted = self.ctx, Redrive(self.ctx.token(), self.ctx.now(), states, named)
        runs.refuse_if_over(ctx, self.run.doc)
        # A delivery is not named again while a redrive of it waits, so repeats cannot fill a shared chunk.
        own = (one for one in self.own() if not _is_redriven_already(one.delivery))
        selected = [one for one in own if wanted.selects(one.subscriber, one.delivery)]
        reached = ctx.ledger.subscribers.get_many(one.subscriber for one in selected)
        refuse_if_disabled(reached.values(), "subscribers")
        for chunk, group in itertools.groupby([] if dry_run else selected, key=lambda one: one.chunk):
            instruction = replace(wanted, subscribers=frozenset(one.subscriber for one in group))
            if not place(ctx, ctx.ledger.chunks, chunk, instruction, due_at=ctx.now()):
                raise busy("id")
        return views.RedrivenRun(**asdict(self.view()), count=len(selected))

    def own(self, after: str = "") -> Iterator[_Own]:
        """In order of id. Only the chunks that may hold one of the tenant's subscribers are read."""
        ctx, ledger = self.ctx, self.ctx.ledger
        uids = ledger.subscribers.members(self.tenant, after)
        ids = list(uids)
        for chunk in ledger.chunks.of(self.run):
            if bisect.bisect_left(ids, chunk.doc.first) == bisect.bisect_right(ids, chunk.doc.last):
                continue
            if not ctx.has_time():
                raise Unavailable("ledger", "was too slow to read these deliveries")
            for member in ledger.deliveries.of_chunk(chunk.doc):
                if uids.get(member.id) == member.uid:
                    delivery = run_counts.current(ctx, self.run, chunk, member.id, member.delivery)
                    if self.run.doc.lets_through(member.id, delivery):
                        yield _Own(member.id, chunk, delivery)


def _is_redriven_already(delivery: Delivery) -> bool:
    return delivery.state == "pending" and delivery.awaits_operators_attempt


def share(ctx: Context, run_id: str) -> Share | None:
    """None unless the caller is a tenant that has deliveries in a broadcast with this id."""
    item = ctx.tenant and publishing.find(ctx, run_id)
    if not ctx.tenant or not item or not item.doc.broadcast:
        return None
    found = Share(ctx, ctx.tenant.ref, item)
    return found if next(found.own(), None) else None
