"""Turning an event into a stored run. The API does it for callers, and the worker for notices."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from hookledger.engine.context import Context
from hookledger.engine.scheduling.enqueuing import enqueue
from hookledger.ledger.table import FAILURES
from hookledger.ledger.work import ItemContent
from hookledger.model import identity
from hookledger.model.policy import DeliveryPolicy
from hookledger.model.run import SMALL_AUDIENCE, Chunk, Cohort, Plan, Run, RunItem
from hookledger.model.states import Guarantee
from hookledger.model.subscriber import Subscriber
from hookledger.model.tenant import TenantRef
from hookledger.model.work import WorkHeader

PREPARED_AT_ONCE = 25  # one ledger request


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
    tenant: str | None = None
    broadcast: bool = False

    @property
    def id(self) -> str | None:
        """Its run's, unless that depends on the ledger."""
        return None if self.tenant else self.run_id(None)

    def run_id(self, tenant_uid: str | None) -> str:
        return identity.run_id(self.topic, self.key, self.version, shadow=self.shadow, tenant_uid=tenant_uid)

    def content_hash(self) -> str:
        cohort = (sorted(self.cohort.subscribers), self.cohort.percent) if self.cohort else None
        options = (self.deliver_at, self.expires_at, self.guarantee, self.supersede, cohort)
        marks = ["broadcast"] if self.broadcast else []  # so that the first release's hashes stand
        return identity.digest(self.type, identity.data_digest(self.data), *options, *marks)


def new_run(ctx: Context, event: Event, tenant: TenantRef | None = None) -> Run:
    now = ctx.now()
    due_at = max(now, event.deliver_at or now)
    return Run(
        id=event.run_id(tenant.uid if tenant else None),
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
        is_indexed=True,
        tenant=tenant,
        broadcast=event.broadcast,
    )


def find(ctx: Context, run_id: str) -> RunItem | None:
    return find_many(ctx, [run_id]).get(run_id) if identity.RUN_ID.fullmatch(run_id) else None


def find_many(ctx: Context, run_ids: Sequence[str]) -> dict[str, RunItem]:
    items = ctx.ledger.runs.get_many(run_ids)
    return {item.doc.id: item for item in items if not item.doc.policy.is_purged(ctx.now())}


def store_unless_published(ctx: Context, run: Run, data: bytes) -> RunItem | None:
    """Gives the run that has this id: the new one, or an earlier one."""
    return find(ctx, run.id) or store(ctx, [(run, data)]).get(run.id)


def store(ctx: Context, new: Sequence[tuple[Run, bytes]]) -> dict[str, RunItem]:
    """Takes runs whose ids were not found, with their data. Small runs share a message.

    Gives the run that now has each id, which is another request's if that won a race. If time ran out, some
    are left out.
    """
    stored: dict[str, RunItem] = {}
    to_enqueue: list[WorkHeader | None] = []
    try:
        for run, members in _prepared(ctx, new):
            made, work = _create(ctx, run, members)
            if item := made or find(ctx, run.id):
                stored[run.id] = item
                to_enqueue += [work] if item.doc.uid == run.uid else []
            if not ctx.has_time():
                break
    except FAILURES:
        enqueue(ctx, to_enqueue)  # what was stored need not wait for the scanner
        raise
    enqueue(ctx, to_enqueue)
    return stored


def store_addressed(ctx: Context, run: Run, addressee: Subscriber, data: bytes) -> RunItem | None:
    """For a test event, or for a copy, which needs no data. Gives the run that now has its id."""
    if run.copy_of:
        ctx.ledger.runs.note_copy(run)  # first, or an erasure of the original could miss the replies
    else:
        ctx.ledger.payloads.put([(run, _body(run, data))])
    made, chunk = _create(ctx, run, {addressee.id: addressee.uid})
    item = made or find(ctx, run.id)
    if item and item.doc.uid == run.uid:
        enqueue(ctx, [chunk])
    return item


def _prepared(ctx: Context, new: Sequence[tuple[Run, bytes]]) -> Iterator[tuple[Run, dict[str, str] | None]]:
    """Gives each run once its payload is stored, with its members if it is due and they are few."""
    for start in range(0, len(new), PREPARED_AT_ONCE):
        part, now = new[start : start + PREPARED_AT_ONCE], ctx.now()
        due = [run for run, _ in part if run.policy.due_at <= now]
        audiences = ctx.ledger.audiences.if_small(
            [run.subject for run in due],
            most=min(SMALL_AUDIENCE, ctx.settings.chunk_size),
            until=now + (ctx.reserve_at - now) // 3,  # on a slow table, a worker plans the rest
        )
        small = {run.id: members for run, members in zip(due, audiences, strict=True)}
        # The payloads first: a run must never exist without one.
        ctx.ledger.payloads.put([(run, _body(run, data)) for run, data in part])
        yield from ((run, small.get(run.id)) for run, _ in part)


def _body(run: Run, data: bytes) -> bytes:
    marks = {"test": True} if run.is_test else {}
    return identity.webhook_body(
        run.type, run.created_at, data, topic=run.topic, key=run.key, version=run.version, **marks
    )


def _create(
    ctx: Context, run: Run, members: dict[str, str] | None
) -> tuple[RunItem | None, WorkHeader | None]:
    """Gives the run unless a race was lost, and the item that needs a message.

    If the members are given, the run is planned here, and so needs no worker for that.
    """
    runs, purge_at, schedule = ctx.ledger.runs, run.policy.purge_at, ctx.schedule(run.policy.due_at)
    if members is None:
        item = runs.create_if_absent(run.id, ItemContent(run, Plan(), purge_at), schedule)
        return item, item
    chunk = None
    if members:
        # R11: the chunk first, as it is all that the wake index will have of this run.
        chunk = ctx.ledger.chunks.create_unlisted(Chunk.of(run, 0, members), purge_at, schedule)
    plan = Plan(chunks=1 if members else 0, complete=True, lanes_opened=True)
    return runs.create_if_absent(run.id, ItemContent(run, plan, purge_at), schedule=None), chunk
