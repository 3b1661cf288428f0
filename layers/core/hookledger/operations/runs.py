"""Publishing an event, and changing its run."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from hookledger.engine.context import Context
from hookledger.engine.enqueuing import enqueue
from hookledger.ledger.work import ItemContent
from hookledger.model import identity, limits
from hookledger.model.errors import Busy, Conflict, Invalid, NotFound
from hookledger.model.instructions import Instruction, Recheck, Redrive
from hookledger.model.policy import DeliveryPolicy
from hookledger.model.run import Cohort, Plan, Run, RunItem
from hookledger.model.states import Guarantee, State
from hookledger.operations.races import tries
from hookledger.operations.subscribers import refuse_redrive_if_disabled


class Event(Struct, frozen=True):
    topic: str
    key: str
    version: int
    type: str
    data: bytes
    deliver_at: int | None = None
    expires_at: int | None = None
    guarantee: Guarantee = "at_least_once"
    supersede: bool = False
    shadow: bool = False
    cohort: Cohort | None = None

    def content_hash(self) -> str:
        cohort = (sorted(self.cohort.subscribers), self.cohort.percent) if self.cohort else None
        options = (self.deliver_at, self.expires_at, self.guarantee, self.supersede, cohort)
        return identity.digest(self.type, identity.data_digest(self.data), *options)


def publish(ctx: Context, event: Event) -> tuple[RunItem, bool]:
    """Gives the run, and whether this call made it."""
    if event.expires_at is not None and event.deliver_at is not None and event.expires_at <= event.deliver_at:
        raise Invalid("expires_at", "must be after deliver_at")
    runs, run = ctx.ledger.runs, _new_run(ctx, event)
    for _ in tries(ctx, "version"):
        item = find(ctx, run.id)
        if item is None:
            about: dict[str, str | int] = {"topic": run.topic, "key": run.key, "version": run.version}
            # The payload first: a run must never exist without one.
            runs.put_payload(run, identity.webhook_body(run.type, run.created_at, event.data, **about))
            content = ItemContent(run, Plan(), run.policy.purge_at)
            item = runs.create_if_absent(run.id, content, ctx.schedule(run.policy.due_at))
            enqueue(ctx, [item])
        if item:
            break
    assert item is not None
    if item.doc.content_hash != run.content_hash:
        raise Conflict("version", f"{run.id} has this topic, key and version with other content or options")
    return item, item.doc.uid == run.uid


def _new_run(ctx: Context, event: Event) -> Run:
    now = ctx.now()
    due_at = max(now, event.deliver_at or now)
    return Run(
        id=identity.run_id(event.topic, event.key, event.version, shadow=event.shadow),
        uid=ctx.token(),
        topic=event.topic,
        key=event.key,
        version=event.version,
        type=event.type,
        content_hash=event.content_hash(),
        created_at=now,
        policy=DeliveryPolicy(
            guarantee=event.guarantee,
            due_at=due_at,
            closes_at=due_at + ctx.settings.retention_ms,
            expires_at=event.expires_at,
        ),
        chunk_size=ctx.settings.chunk_size,
        lanes=ctx.settings.lanes,
        supersede=event.supersede,
        shadow=event.shadow,
        cohort=event.cohort,
    )


def find(ctx: Context, run_id: str) -> RunItem | None:
    item = ctx.ledger.runs.get(run_id) if identity.RUN_ID.fullmatch(run_id) else None
    return item if item and not item.doc.policy.is_purged(ctx.now()) else None


def get(ctx: Context, run_id: str) -> RunItem:
    item = find(ctx, run_id)
    if item is None:
        raise NotFound("id", "no run has this id, or its retention has ended")
    return item


def cancel(ctx: Context, run_id: str) -> RunItem:
    return _instruct(ctx, run_id, Recheck(ctx.token(), ctx.now()), lambda run: replace(run, cancelled=True))


def redrive(
    ctx: Context, run_id: str, states: tuple[State, ...], subscribers: frozenset[str] | None
) -> RunItem:
    def checked(run: Run) -> Run:
        if run.shadow:
            raise Conflict("id", "a shadow run sends nothing; publish the event without shadow")
        _refuse_if_over(ctx, run)
        refuse_redrive_if_disabled(named.values(), "subscribers")
        return run

    named = ctx.ledger.subscribers.get_many(sorted(subscribers)) if subscribers and states else {}
    instruction = Redrive(ctx.token(), ctx.now(), states, subscribers)
    if not states or subscribers == frozenset():  # it selects nobody, so there is nothing to store
        item = get(ctx, run_id)
        checked(item.doc)
        return item
    return _instruct(ctx, run_id, instruction, checked)


def widen(ctx: Context, run_id: str, wanted: Cohort) -> RunItem:
    """A list adds to an earlier percentage, and a percentage to an earlier list."""

    def widened(run: Run) -> Run:
        _refuse_if_over(ctx, run)
        cohort = run.cohort or Cohort(percent=100)
        if 0 < wanted.percent < cohort.percent:
            raise Conflict("percent", f"a cohort only widens, and this one is at {cohort.percent}")
        if not wanted.percent and not wanted.subscribers >= cohort.subscribers:
            raise Conflict("subscribers", "a cohort only widens; list everyone who is already named in it")
        wider = Cohort(cohort.subscribers | wanted.subscribers, max(cohort.percent, wanted.percent))
        return replace(run, cohort=wider) if run.cohort else run

    return _instruct(ctx, run_id, Recheck(ctx.token(), ctx.now()), widened)


def _refuse_if_over(ctx: Context, run: Run) -> None:
    if run.cancelled:
        raise Conflict("id", "the run was cancelled; publish a new version")
    run.policy.refuse_if_closed("run", ctx.now())


def _instruct(ctx: Context, run_id: str, instruction: Instruction, change: Callable[[Run], Run]) -> RunItem:
    """One write changes the run and stores the instruction. A worker then forwards that to the chunks."""
    runs = ctx.ledger.runs
    for _ in tries(ctx, "id"):
        item = get(ctx, run_id)
        run = change(item.doc)
        # Until a run is planned, nothing has been sent, so there is nothing to redrive.
        may_reopen = isinstance(instruction, Redrive) and item.progress.complete
        if run == item.doc and not may_reopen:
            break
        if not runs.has_room(item, instruction):
            raise Busy("id", f"over {limits.WAITING_REDRIVE_BYTES} bytes of redrives are waiting on this run")
        # A cancelled run is planned at once, so that its counts are complete. Any other keeps its time.
        due_at = ctx.now() if run.cancelled else max(ctx.now(), run.policy.due_at)
        if instructed := runs.instruct_if_unchanged(item, run, instruction, ctx.schedule(due_at)):
            enqueue(ctx, [instructed])
            return instructed
    return item
