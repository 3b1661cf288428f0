"""A turn on a poller's backlog. What is on offer is in flight, and the poller sets the pace."""

from collections.abc import Iterable

from msgspec.structs import replace

from hookledger.engine.backlogs.turn import PAGE_ENTRIES, Taken, Turn
from hookledger.engine.context import Context
from hookledger.engine.scheduling.leases import Step
from hookledger.model import limits
from hookledger.model.backlog import BacklogItem, BacklogProgress
from hookledger.model.delivery import MailingRef
from hookledger.model.offers import Offer, Offers
from hookledger.model.subscriber import Subscriber
from hookledger.model.times import HOUR

# Nothing should need a worker then. It finds a subscriber that was changed by a request which died.
IDLE_LOOK_MS = HOUR


class PolledTurn(Turn):
    most_at_once = limits.PAGE_ITEMS

    def __init__(self, ctx: Context, item: BacklogItem, subscriber: Subscriber) -> None:
        super().__init__(ctx, item, subscriber)
        self.offers = {one.id: one for one in ctx.ledger.offers.open(self.uid)}
        self.in_flight = {one.mailing: self.taken(one) for it in self.offers.values() for one in it.items}
        self.has_looked_last = False  # R16: nothing has been filed since

    def taken(self, offer: Offer) -> Taken:
        return Taken(self, list(offer.entries), supersedes=offer.supersedes)

    def room(self, share: int) -> int:
        if self._only_skips(self._ctx.now()):
            return PAGE_ENTRIES
        return max(0, min(share, limits.ON_OFFER - len(self.in_flight)))

    def _room_for_retries(self) -> int:
        return self.most_at_once

    def _own_entries(self) -> int:
        return entries_to_pass(self.offers.values())

    def _take_early(self, room: int, taken: dict[MailingRef, Taken]) -> dict[MailingRef, Taken]:
        """A catch-up makes them due with no need of room, as a poll would not know of it."""
        return super()._take_early(PAGE_ENTRIES, taken)

    def look(self, share: int, *, may_take: bool) -> list[Taken]:
        taken = super().look(share, may_take=may_take)
        if not taken and self._caught_up_to is not None:
            taken = list(self._take_early(0, {}).values())
        self.has_looked_last = not taken
        return taken

    def step(self) -> Step[BacklogProgress]:
        now = self._ctx.now()
        times = [max(now, one.until) for one in self.offers.values()]
        if self._has_changed or self._caught_up_to is not None or not (self.has_looked_last or times):
            times.append(now)
        if self._due_at is not None:
            times.append(now + IDLE_LOOK_MS)
        step = super().step()
        progress = replace(step.progress, is_behind=False, not_before=0)
        return Step(progress, min(times, default=None), step.instructions)


def entries_to_pass(offered: Iterable[Offers]) -> int:
    """Twice their own, as a cancel gives each another for as long as it is on offer."""
    return 2 * sum(len(one.entries) for offers in offered for one in offers.items)
