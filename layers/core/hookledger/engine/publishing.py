"""Turning an event into a stored run. The API does it for callers, and the worker for notices."""

from msgspec import Struct

from hookledger.engine.context import Context
from hookledger.engine.enqueuing import enqueue
from hookledger.ledger.work import ItemContent
from hookledger.model import identity
from hookledger.model.policy import DeliveryPolicy
from hookledger.model.run import Cohort, Plan, Run, RunItem
from hookledger.model.states import Guarantee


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


def new_run(ctx: Context, event: Event) -> Run:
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


def store_unless_published(ctx: Context, run: Run, data: bytes) -> RunItem | None:
    """Gives the run that has this id: the new one, or an earlier one. None if a race was lost."""
    if earlier := find(ctx, run.id):
        return earlier
    about: dict[str, str | int] = {"topic": run.topic, "key": run.key, "version": run.version}
    # The payload first: a run must never exist without one.
    ctx.ledger.runs.put_payload(run, identity.webhook_body(run.type, run.created_at, data, **about))
    content = ItemContent(run, Plan(), run.policy.purge_at)
    item = ctx.ledger.runs.create_if_absent(run.id, content, ctx.schedule(run.policy.due_at))
    enqueue(ctx, [item])
    return item
