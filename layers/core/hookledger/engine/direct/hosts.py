"""What one worker knows of the hosts that it sends to: their load, their pace, and their slots."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from hookledger.engine.context import Context
from hookledger.engine.direct import slots
from hookledger.engine.sending.mailing import AnyMailing, ChunkMailing
from hookledger.ledger.pacing import Slot
from hookledger.model.attempt import Attempt, Reply
from hookledger.model.identity import digest
from hookledger.model.pace import Pace
from hookledger.model.retry import retry_after_ms
from hookledger.model.times import SECOND

STRUGGLING_FAILURES = 8
_HOST_AND_PORT = re.compile(
    r"[^/]*/*([^/?#]*)"
)  # of a URL that has been checked. `urlsplit` takes far longer.


@dataclass(eq=False, slots=True)
class Host:
    name: str  # with its port
    pace: Pace | None = None  # made at its first 429
    slot: Slot | None = None
    has_asked_for_slot: bool = False
    in_flight: int = 0
    accepted: int = 0
    failed: int = 0

    @property
    def next_start_at(self) -> int:
        return self.pace.next_start_at if self.pace else 0

    @property
    def is_paced(self) -> bool:
        return self.pace is not None and self.pace.rate is not None

    @property
    def is_struggling(self) -> bool:
        return self.is_paced or (self.failed >= STRUGGLING_FAILURES and self.failed > self.accepted)


class Hosts:
    def __init__(self, ctx: Context, mailings: Sequence[AnyMailing]) -> None:
        self._ctx = ctx
        self._hosts: dict[str, Host] = {}
        self._began_at = ctx.now()
        only = mailings[0] if len(mailings) == 1 else None
        self._chunk = only if isinstance(only, ChunkMailing) and not only.shadow else None
        self._come_back_at: int | None = None
        self._others_have_untried: bool | None = None
        self.with_slots: list[Host] = []

    def of(self, url: str) -> Host:
        found = _HOST_AND_PORT.match(url)
        name = found[1].lower() if found else url
        if name not in self._hosts:
            stored = self._chunk.paces.get(_stored_name(name)) if self._chunk and self._chunk.paces else None
            self._hosts[name] = Host(name, Pace(stored, now=self._ctx.now()) if stored else None)
        return self._hosts[name]

    def observe(self, host: Host, attempt: Attempt, reply: Reply) -> None:
        now = self._ctx.now()
        if reply.accepted:
            host.accepted += 1
            if host.pace:
                host.pace.accepted(attempt.at)
            return
        host.failed += 1
        if reply.status == 429:
            if host.pace is None:
                host.pace = Pace(
                    now=now, accepted_rate=host.accepted * SECOND / max(SECOND, now - self._began_at)
                )
            asked_ms = retry_after_ms(reply.retry_after, now)
            host.pace.refused(attempt.subscriber, started_at=attempt.at, asked_ms=asked_ms, now=now)
        elif host.pace:
            host.pace.not_refused(attempt.at)

    @property
    def use_slots(self) -> bool:
        """A run with no more chunks than lanes cannot have more workers than that."""
        return self._chunk is not None and self._chunk.chunks_in_run > self._chunk.run.lanes

    @property
    def is_in_lane(self) -> bool:
        """Whether this is its chunk's first worker."""
        return self._chunk is not None and not self._chunk.item.progress.committed

    def take_slot(self, host: Host) -> bool:
        assert self._chunk is not None
        host.has_asked_for_slot = True
        host.slot = slots.take_for_host(self._ctx, self._chunk, host.name)
        if host.slot:
            self.with_slots.append(host)
        return host.slot is not None

    def other_chunks_have_untried(self) -> bool:
        assert self._chunk is not None
        if self._others_have_untried is None:
            chunks, own = self._ctx.ledger.chunks.of(self._chunk.run_item), self._chunk.item.ref
            self._others_have_untried = any(one.progress.has_untried for one in chunks if one.ref != own)
        return self._others_have_untried

    def come_back_at(self) -> int:
        """For deliveries that must wait for a slot. It is one time for all, so they share a message."""
        assert self._chunk is not None
        if self._come_back_at is None:
            self._come_back_at = self._ctx.now() + slots.chunk_wait_ms(self._ctx, self._chunk)
        return self._come_back_at

    def finish(self) -> None:
        """Frees the slots, and leaves on the chunk what its next worker needs."""
        for host in self.with_slots:
            assert host.slot is not None
            self._ctx.ledger.pacing.release_slot(host.slot)
        if self._chunk is None:
            return
        if self._come_back_at is not None:
            self._chunk.slots_missed = self._chunk.item.progress.slots_missed + 1
        for host in self._hosts.values():
            if host.pace and (stored := host.pace.stored()):
                self._chunk.paces[_stored_name(host.name)] = stored
            elif host.pace:
                self._chunk.paces.pop(_stored_name(host.name), None)


def _stored_name(host: str) -> str:
    return digest(host)[:12]
