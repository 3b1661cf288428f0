"""The owner of a poller's backlog. It is a poll or an acknowledgement, or else a worker that offers nothing.

    end offers → look at the entries → choose → offer → file → commit

R19: an offer is stored before it is answered, and is removed after its delivery's record and entries.
"""

from collections.abc import Collection, Iterator, Sequence

import msgspec
from msgspec.structs import replace

from hookledger import views
from hookledger.engine import notices
from hookledger.engine.backlogs import choosing
from hookledger.engine.backlogs.filing import file
from hookledger.engine.backlogs.polled_turn import PolledTurn
from hookledger.engine.backlogs.turn import Taken, fitting_a_page
from hookledger.engine.context import Context
from hookledger.engine.scheduling.enqueuing import enqueue
from hookledger.engine.scheduling.leases import commit
from hookledger.engine.sending.health import Health
from hookledger.engine.sending.mailing import Recipient
from hookledger.engine.sending.recorder import Recorder
from hookledger.engine.sending.requests import next_attempt, request_for
from hookledger.model import limits
from hookledger.model.attempt import DEFAULT_HEADERS, Attempt
from hookledger.model.backlog import BacklogItem
from hookledger.model.delivery import MailingRef, Record
from hookledger.model.offers import UNACKNOWLEDGED, Offer, Offers
from hookledger.model.subscriber import Subscriber
from hookledger.model.times import SECOND, to_datetime

TURN_MS = 2 * SECOND  # as another call may be waiting for the backlog
STORED_TOGETHER = 50  # offers, so that acknowledging one writes little
# In one round. A poller with a short lease could otherwise give one delivery millions of records.
LAPSES_RECORDED = 10

Ending = tuple[Offers, Offer]


class Offerer:
    def __init__(self, ctx: Context, item: BacklogItem, subscriber: Subscriber) -> None:
        self._ctx = ctx
        self._subscriber = subscriber
        self._stop_at = ctx.now() + TURN_MS
        self._turn = PolledTurn(ctx, item, subscriber)
        self._recorder, self._health = Recorder(ctx), Health(ctx)
        if item.claims_since_commit > 1:
            notices.wake_for_dead_worker(ctx)

    def tend(self) -> None:
        """Ends the offers whose lease has run out, and applies what callers have changed."""
        self.poll(limit=0, lease_ms=0)

    def poll(self, limit: int, lease_ms: int, *, tests_only: bool = False) -> views.Polled:
        ctx, turn, polled = self._ctx, self._turn, views.Polled([], None)
        self._end_lapsed()
        while taken := turn.look(limit, may_take=True):
            chosen = choosing.choose(ctx, self._recorder, self._health, taken)
            is_held = bool(chosen) and (ctx.is_paused() or not chosen[0][1].is_polled)
            wanted = [one for one in chosen if one[0].is_test_event or not tests_only]
            if limit and not is_held:
                polled = self._offer(wanted[: turn.room(limit)], lease_ms)
            self._file(left := [one for one in taken if one.mailing not in turn.in_flight])
            if (limit and chosen) or is_held or ctx.now() >= self._stop_at or not ctx.has_time():
                if left:
                    turn.look_at_what_is_left()
                break
        enqueue(ctx, [commit(ctx, ctx.ledger.backlogs, turn.item, turn.step())])
        return polled

    def _offer(self, chosen: Sequence[tuple[Taken, Subscriber]], lease_ms: int) -> views.Polled:
        ctx, turn, now = self._ctx, self._turn, self._ctx.now()
        until = now + lease_ms

        def write_intent(one: tuple[Taken, Attempt]) -> bool:
            taken, attempt = one
            assert taken.recipient is not None
            intent = replace(attempt.intent_record(), next_attempt_at=until)
            return self._recorder.write_intent(taken.recipient, intent)

        fitting = list(self._fitting_an_answer(chosen))
        once = [(taken, attempt) for taken, attempt, _ in fitting if attempt.intent]
        were_written = ctx.ledger.each(write_intent, once)
        lost = {taken for (taken, _), was_written in zip(once, were_written, strict=True) if not was_written}
        begun = [one for one in fitting if one[0] not in lost]
        made = [
            Offer((*one.entries, *one.waited_at), one.supersedes, it.round, it.number, it.intent, it.tenant)
            for one, it, _ in begun
        ]
        stored = [
            Offers(ctx.token(), now, until, tuple(made[start : start + STORED_TOGETHER]))
            for start in range(0, len(made), STORED_TOGETHER)
        ]
        ctx.ledger.offers.store(turn.uid, "open", stored, ctx.deadline)
        turn.offers |= {one.id: one for one in stored}
        turn.in_flight |= {one.mailing: one for one, _, _ in begun}
        return views.Polled([shown for _, _, shown in begun], to_datetime(until) if begun else None)

    def _fitting_an_answer(
        self, chosen: Sequence[tuple[Taken, Subscriber]]
    ) -> Iterator[tuple[Taken, Attempt, views.Offer]]:
        ctx, size = self._ctx, 0
        for taken, subscriber in chosen:
            assert taken.recipient is not None
            attempt = next_attempt(ctx, taken.recipient, subscriber)
            request = request_for(ctx, 0, taken.recipient.mailing, subscriber, attempt)
            headers = {name.lower(): value for name, value in (DEFAULT_HEADERS | request.headers).items()}
            shown = views.Offer(headers["webhook-id"], headers, (request.body or b"").decode())
            if (size := size + len(msgspec.json.encode(shown))) > limits.PAGE_BYTES:
                return
            if attempt.at < taken.recipient.expires_at:
                yield taken, attempt, shown

    def acknowledge(self, webhook_ids: Collection[str]) -> set[str]:
        """Gives those that are now accepted. The turn goes on with `tend`."""
        ctx, turn, name = self._ctx, self._turn, self._subscriber.id
        found = named(turn.offers.values(), name, webhook_ids)
        if late := set(webhook_ids).difference(found):
            found |= named(ctx.ledger.offers.lapsed(turn.uid), name, late)
        pairs = list(found.items())
        size = fitting_a_page((offer.entries[0] for _, offer in found.values()), limits.PAGE_ITEMS)
        pages = (dict(pairs[start : start + size]) for start in range(0, len(pairs), size))
        return {one for page in pages for one in self._accept(page)}

    def _accept(self, found: dict[str, Ending]) -> set[str]:
        ctx, turn, name, accepted = self._ctx, self._turn, self._subscriber.id, set()
        taken = self._read(list(found.values()))
        for (webhook_id, (offers, offer)), one in zip(found.items(), taken, strict=True):
            recipient = one.recipient
            if recipient and offer.can_be_accepted(recipient.delivery):
                if offers.id not in turn.offers and recipient.delivery.waits_in_backlog:
                    one.entries = [recipient.entry]
                self._record(recipient, offers.acceptance(offer, name, ctx.now()))
            if recipient and recipient.delivery.state == "accepted":
                accepted.add(webhook_id)
        self._file(taken)
        self._forget(list(found.values()))
        return accepted

    def _end_lapsed(self) -> None:
        """A page at a time. A worker is due at once for those that it has no time for."""
        ctx, turn = self._ctx, self._turn
        lapsed = [one for one in turn.offers.values() if one.until <= ctx.now()]
        room = fitting_a_page((offer.entries[0] for one in lapsed for offer in one.items), limits.PAGE_ITEMS)
        size = max(1, room // max((len(one.items) for one in lapsed), default=1))
        for start in range(0, len(lapsed), size):
            self._lapse(lapsed[start : start + size])
            if ctx.now() >= self._stop_at:
                break

    def _lapse(self, lapsed: Sequence[Offers]) -> None:
        ctx, turn = self._ctx, self._turn
        endings = [(offers, offer) for offers in lapsed for offer in offers.items]
        taken = self._read(endings)
        for (offers, offer), one in zip(endings, taken, strict=True):
            recipient = one.recipient
            if recipient is None or not offer.is_open(recipient.delivery):
                continue
            lapse = offers.lapse(offer, recipient.id, is_test_event=recipient.mailing.is_test_event)
            earlier = [it for it in recipient.delivery.records if it.reason == UNACKNOWLEDGED]
            if sum(it.round == lapse.round for it in earlier) < LAPSES_RECORDED:
                self._record(recipient, lapse)
            else:
                recipient.apply(lapse)  # which still moves its entry behind the other retries
        self._file(taken)
        ctx.ledger.offers.store(turn.uid, "lapsed", lapsed, ctx.deadline)
        self._forget(endings)

    def _read(self, endings: Sequence[Ending]) -> list[Taken]:
        taken = [self._turn.taken(offer) for _, offer in endings]
        choosing.read(self._ctx, taken)
        ended_before = []
        for (offers, offer), one in zip(endings, taken, strict=True):
            one.needs_recount = True
            if one.recipient and offers.id in self._turn.offers and not offer.is_open(one.recipient.delivery):
                ended_before.append(one.recipient)
        choosing.finish_recorded(self._ctx, self._recorder, self._health, ended_before)
        return taken

    def _record(self, recipient: Recipient, record: Record) -> None:
        self._recorder.add(recipient, record)
        self._health.observe(self._subscriber, recipient, record)
        self._ctx.counts["Attempts"] += 1

    def _file(self, taken: Sequence[Taken]) -> None:
        self._recorder.flush()
        self._health.store()
        if taken:
            file(self._ctx, taken)

    def _forget(self, endings: Sequence[Ending]) -> None:
        turn = self._turn
        ended: set[MailingRef] = {offer.mailing for offers, offer in endings if offers.id in turn.offers}
        changed = [
            replace(offers, items=left)
            for offers in turn.offers.values()
            if len(left := tuple(one for one in offers.items if one.mailing not in ended)) < len(offers.items)
        ]
        self._ctx.ledger.offers.store(turn.uid, "open", changed, self._ctx.deadline)
        turn.offers = {
            id: one for id, one in (turn.offers | {it.id: it for it in changed}).items() if one.items
        }
        turn.in_flight = {mailing: one for mailing, one in turn.in_flight.items() if mailing not in ended}


def named(offered: Collection[Offers], subscriber: str, webhook_ids: Collection[str]) -> dict[str, Ending]:
    """By `webhook-id`. Takes the latest first, and gives the latest offer of each."""
    endings = ((offers, offer) for offers in reversed(list(offered)) for offer in offers.items)
    by_id = {offer.mailing.webhook_id(subscriber): (offers, offer) for offers, offer in endings}
    return {one: by_id[one] for one in webhook_ids if one in by_id}
