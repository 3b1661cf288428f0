"""The scan of the wake index. It admits far-off work, and recovers from everything that gets lost."""

from collections import deque

from msgspec.structs import replace

from hookledger.engine.invocation import Invocation
from hookledger.engine.waking import announce, publish
from hookledger.model.message import Message
from hookledger.model.work import MAX_GRACE_MS, WAKE_SHARDS, Ref, Schedule, Work

PAGE_ITEMS = 300
DEATHS_TO_REPORT = 3
HEAD_ITEMS = 25  # how far into each shard to look for overdue work


def tick(call: Invocation, source: str, trigger_id: str) -> bool:
    """False, having done nothing, if this trigger was seen before."""
    if not call.ledger.system.record_trigger_if_new(source, trigger_id, call.now()):
        return False
    call.ledger.system.note_tick(source, call.now())
    if not call.is_paused():
        # In a new order each time, so that a backlog in one shard cannot starve another.
        pages = deque(
            Message("scan", (str(shard),)) for shard in call.random.sample(range(WAKE_SHARDS), WAKE_SHARDS)
        )
        while pages and call.has_time():
            # While the queue is down there is nobody to hand a page to, so the tick goes on by itself.
            pages.extend(scan(call, pages.popleft()))
        for page in pages:
            publish(call, page)
    overdue = oldest_overdue(call)
    call.report_longest("Overdue", call.now() - overdue[0] if overdue else 0)
    return True


def oldest_overdue(call: Invocation) -> tuple[int, Ref] | None:
    """Work that is due and has no worker, or whose worker cannot be its first. A retry is not due yet."""
    now = call.now()
    overdue = [
        (work.schedule.due_at, work.ref)
        for shard in range(WAKE_SHARDS)
        # Work that was rescued wakes up to a grace from now, however overdue it is.
        for work in call.ledger.wake.awake(shard, now + MAX_GRACE_MS, HEAD_ITEMS).work
        if work.schedule and work.schedule.due_at < now - (call.settings.lease_ms if work.leased(now) else 0)
    ]
    return min(overdue, default=None)


def scan(call: Invocation, page: Message) -> list[Message]:
    """One page of one shard. The next goes to a worker; it is given back if it could not be published."""
    awake = call.ledger.wake.awake(int(page.ids[0]), call.now(), PAGE_ITEMS, page.cursor)
    admitted: list[Work] = []
    rescued: list[Work] = []
    more, cursor = awake.cursor is not None, awake.cursor
    for work in awake.work:
        if not call.has_time():
            more, cursor = True, None
            break
        assert work.schedule is not None
        if work.lease and work.leased(call.now()):
            # Changed from outside while leased. Its worker will wake it, unless that worker dies.
            call.ledger.wake.reschedule_if_unchanged(
                work, Schedule(work.schedule.due_at, work.lease.until, 1)
            )
            continue
        due_at, messages = work.schedule.due_at, work.schedule.messages
        schedule = call.settings.wake_policy.schedule(due_at, call.now(), messages + 1)
        if taken := call.ledger.wake.reschedule_if_unchanged(work, schedule):
            (rescued if messages else admitted).append(taken)
            call.report_longest("Overdue", call.now() - due_at)
            # Counted here, as a worker that is killed reports nothing.
            call.counts["RepeatedDeaths"] += work.claims >= DEATHS_TO_REPORT
    call.counts["Admitted"] += len(admitted)
    call.counts["Rescued"] += len(rescued)
    # A scan that took nothing is a copy of another, and ends here: repeats of a message must not multiply.
    following = [replace(page, cursor=cursor)] if more and (admitted or rescued) else []
    unpublished = [one for one in following if not publish(call, one)]
    announce(call, rescued, direct=True)
    announce(call, admitted)
    return unpublished
