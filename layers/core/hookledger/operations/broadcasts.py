"""P10: a broadcast as one tenant's key sees it.

Its counts, its chunks and its cohort tell of other tenants, so all that is shown is made from the deliveries
of this tenant's subscribers. A tenant that has none does not see the broadcast at all.
"""

import bisect
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
from msgspec.structs import asdict

from hookledger import views
from hookledger.engine import publishing
from hookledger.engine.context import Context
from hookledger.model import limits
from hookledger.model.delivery import Delivery
from hookledger.model.errors import Invalid, Unavailable
from hookledger.model.run import ChunkItem, RunItem
from hookledger.model.states import STATES, State
from hookledger.model.tenant import TenantRef
from hookledger.operations import run_reports, runs
from hookledger.operations.history import delivery_view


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

    def deliveries(self, after: str, limit: int, state: State | None) -> views.Page[views.Delivery]:
        found: list[views.Delivery] = []
        for one in self.own(after):
            if state in (None, one.delivery.state):
                if len(found) == limit:
                    return views.Page(found, found[-1].subscriber)
                found.append(delivery_view(one.chunk.doc.mailing, one.subscriber, one.delivery))
        return views.Page(found, None)

    def find(self, subscriber_id: str) -> tuple[ChunkItem, Delivery] | None:
        subscriber = self.ctx.ledger.subscribers.get(subscriber_id)
        found = subscriber and run_reports.find(self.ctx, self.run, subscriber.id, subscriber.uid)
        return found if found and self._is_shown(subscriber_id, found[1]) else None

    def redrive(
        self, states: tuple[State, ...], named: frozenset[str] | None, *, dry_run: bool
    ) -> views.RedrivenRun:
        own = (one.subscriber for one in self.own() if one.delivery.state in states)
        wanted = frozenset(one for one in own if named is None or one in named)
        if len(wanted) > limits.NAMED_SUBSCRIBERS or len(msgspec.json.encode(wanted)) > limits.NAMED_BYTES:
            raise Invalid(
                "subscribers", f"must name up to {limits.NAMED_SUBSCRIBERS}, as there are more to redrive"
            )
        run, count = runs.place_redrive(self.ctx, self._read, states, wanted, dry_run=dry_run)
        return views.RedrivenRun(**asdict(Share(self.ctx, self.tenant, run).view()), count=count)

    def _read(self) -> RunItem:
        item = publishing.find(self.ctx, self.run.doc.id)
        if item is None or item.doc.uid != self.run.doc.uid:
            raise runs.not_found()
        return item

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
                    delivery = run_reports.current(ctx, self.run, chunk, member.id, member.delivery)
                    if self._is_shown(member.id, delivery):
                        yield _Own(member.id, chunk, delivery)

    def _is_shown(self, subscriber: str, delivery: Delivery) -> bool:
        """Not if the operator has kept the event from this subscriber."""
        run = self.run.doc
        is_in_cohort = run.cohort is None or run.cohort.admits(subscriber)
        return is_in_cohort and not run.shadow and (delivery.attempts > 0 or not run.cancelled)


def share(ctx: Context, run_id: str) -> Share | None:
    """None unless the caller is a tenant that has deliveries in a broadcast with this id."""
    item = ctx.tenant and publishing.find(ctx, run_id)
    if not ctx.tenant or not item or not item.doc.broadcast:
        return None
    found = Share(ctx, ctx.tenant.ref, item)
    return found if next(found.own(), None) else None
