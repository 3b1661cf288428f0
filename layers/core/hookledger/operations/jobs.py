"""Starting, reading and cancelling jobs."""

from msgspec import Struct
from msgspec.structs import replace

from hookledger import views
from hookledger.engine.context import Context
from hookledger.engine.jobs import sweep
from hookledger.engine.redrives.outstanding import backfill
from hookledger.engine.scheduling.enqueuing import enqueue
from hookledger.model import identity, limits
from hookledger.model.errors import Busy, Conflict, Forbidden, Invalid, NotFound
from hookledger.model.instructions import Recheck, Redrive
from hookledger.model.job import Action, Job, JobItem, RunFilter
from hookledger.model.subscriber import Subscriber
from hookledger.model.tenant import Tenant, id_of
from hookledger.model.times import SECOND, to_datetime
from hookledger.operations import allowances, subscribers, tenants
from hookledger.operations.history import moment
from hookledger.operations.races import tries

COUNT_MS = 2 * SECOND  # a job that would take longer to count in advance is counted as it goes


class JobDraft(Struct, frozen=True, kw_only=True):
    action: Action
    since: int
    until: int | None
    tenant: str | None
    topic: str | None
    type: str | None
    key: str | None
    subscriber: str | None
    redrive: Redrive  # without states, unless that is the action
    include_accepted: bool


def start(
    ctx: Context, draft: JobDraft, *, dry_run: bool, idempotency_key: str | None
) -> tuple[views.Job, bool]:
    """Gives the job, and whether this call made it."""
    if ctx.tenant and draft.action == "cancel":
        raise Forbidden("authorization", "a tenant's key may not cancel events")
    assert ctx.caller is not None
    job_id = f"job_{draft.action}_{identity.digest(ctx.caller.key_id, idempotency_key or ctx.token())[:20]}"
    if idempotency_key and not dry_run and (repeated := ctx.ledger.jobs.get(job_id)):
        return _view_of_repeat(ctx, repeated, draft), False

    job = _new_job(ctx, job_id, draft)
    most = limits.TENANTS_REPLAY if ctx.tenant and job.action == "replay" else None
    must_count = dry_run or most is not None
    count = sweep.count(ctx, job, until=ctx.reserve_at if must_count else ctx.now() + COUNT_MS, most=most)
    if count is None and must_count:
        raise Invalid(
            "since", "takes in too many runs to count in one request; narrow the times or the filter"
        )
    if most and count and count > most:
        raise Invalid("since", f"takes in over {most:,} events, which is the limit for a tenant's key")
    job = replace(job, expected=count)
    if dry_run:
        return replace(_view_with(job, count or 0), id=None), False
    allowances.use_job(ctx, job.action)
    item = _start_cancelling(ctx, job) if job.action == "cancel" else sweep.store(ctx, job)
    enqueue(ctx, [item])
    return view(item), True


def _new_job(ctx: Context, job_id: str, draft: JobDraft) -> Job:
    ctx.clock.sleep(1)  # so that the job's start is after all that was published before it
    now = ctx.now()
    if draft.until is not None and draft.until <= draft.since:
        raise Invalid("until", "must be after since")
    if draft.since >= now:
        raise Invalid("since", "is in the future; it is a time of publishing, whenever the event is due")
    subscriber = _subscriber(ctx, draft)
    tenant = _tenant(ctx, draft, subscriber)
    runs = RunFilter(
        since=draft.since,
        until=now if draft.until is None else min(draft.until, now),
        tenant=tenant.ref if tenant else None,
        shared_topics=_shared_topics(ctx, draft, tenant, subscriber),
        topic=draft.topic,
        type=draft.type,
        key=draft.key,
    )
    named = frozenset([subscriber.id]) if subscriber else None
    return Job(
        action=draft.action,
        instruction=replace(draft.redrive, id=job_id, at=now, subscribers=named),
        runs=runs,
        since=draft.since,  # nothing is due before it is published
        subscriber=subscriber.id if subscriber else "",
        subscriber_uid=subscriber.uid if subscriber else "",
        include_accepted=draft.include_accepted,
        tenant=ctx.tenant.ref if ctx.tenant else None,
    )


def _shared_topics(
    ctx: Context, draft: JobDraft, tenant: Tenant | None, subscriber: Subscriber | None
) -> tuple[str, ...]:
    """A cancel for one tenant takes no broadcast, as that would stop it for all."""
    if tenant is None or draft.action == "cancel":
        return ()
    if draft.topic:
        return (draft.topic,)
    own = (*subscriber.topics, *ctx.ledger.follows.topics(subscriber.uid)) if subscriber else ()
    return tuple(sorted({*tenant.topics, *own}))


def _subscriber(ctx: Context, draft: JobDraft) -> Subscriber | None:
    if draft.subscriber is None:
        return None
    subscriber = ctx.ledger.subscribers.get(draft.subscriber)
    if subscriber is None:
        raise NotFound("subscriber", "no subscriber has this id")
    subscribers.refuse_if_disabled([subscriber], "subscriber")
    if draft.action == "redrive" and not backfill(ctx, subscriber):
        raise Busy("subscriber", "its log from before the upgrade is still being read; send this again")
    return subscriber


def _tenant(ctx: Context, draft: JobDraft, subscriber: Subscriber | None) -> Tenant | None:
    tenants.refuse_another(ctx, draft.tenant)
    if subscriber and draft.tenant not in (None, id_of(subscriber.tenant)):
        raise Invalid("tenant", "is not the subscriber's")
    tenant_id = id_of(subscriber.tenant) if subscriber else draft.tenant
    if ctx.tenant or tenant_id is None:
        return ctx.tenant
    return tenants.to_write_for(tenant_id, ctx.ledger.tenants.get_many([tenant_id]))


def _start_cancelling(ctx: Context, job: Job) -> JobItem:
    for _ in tries(ctx, "action"):
        switch = ctx.ledger.system.switch_to_change()
        schedule = ctx.schedule(job.instruction.at)
        if len(switch.cancelling) >= limits.CANCELLING_JOBS and job.id not in switch.cancelling:
            raise Busy(
                "action", f"{limits.CANCELLING_JOBS} jobs are cancelling, which is the limit; wait for one"
            )
        made = ctx.ledger.jobs.start_cancelling_if_unchanged(sweep.content(ctx, job), schedule, switch)
        if item := made or ctx.ledger.jobs.get(job.id):
            break
    assert item is not None
    return item


def _view_of_repeat(ctx: Context, item: JobItem, draft: JobDraft) -> views.Job:
    """The times may differ, as a script that asks for the last hour gives others each time."""
    found, stored = view(item), item.doc.instruction
    names = ["topic", "type", "key", "subscriber", "include_accepted"]
    names += ["tenant"] if draft.tenant or not (ctx.tenant or draft.subscriber) else []  # or it is implied
    is_same = all(getattr(found, one) == getattr(draft, one) for one in names)
    if not is_same or (stored.states, stored.reasons) != (draft.redrive.states, draft.redrive.reasons):
        raise Conflict("Idempotency-Key", f"was used for {found.id}, which has another filter")
    return found


def get(ctx: Context, job_id: str) -> JobItem:
    item = ctx.ledger.jobs.get(job_id)
    if item is None:
        raise NotFound("id", "no job has this id, or its retention has ended")
    return item


def cancel(ctx: Context, job_id: str) -> views.Job:
    """What it has done stays done. One that has finished is left as it is."""
    for _ in tries(ctx, "id"):
        item = get(ctx, job_id)
        if item.schedule and not item.doc.cancelled:
            doc, recheck = replace(item.doc, cancelled=True), Recheck(ctx.token(), ctx.now())
            cancelled = ctx.ledger.jobs.instruct_if_unchanged(item, doc, recheck, ctx.schedule(ctx.now()))
            if cancelled is None:
                continue
            enqueue(ctx, [item := cancelled])
        if item.doc.action != "cancel" or ctx.ledger.system.stop_cancelling(job_id):
            break
    return view(item)


def page(ctx: Context, after: str, limit: int) -> views.Page[views.Job]:
    """Newest first."""
    items, cursor = ctx.ledger.jobs.newest(after, limit)
    return views.Page(list(map(view, items)), cursor)


def view(item: JobItem) -> views.Job:
    job, progress = item.doc, item.progress
    found, is_looking = progress.done + progress.to_do, progress.position is not None and not job.cancelled
    # Workers cancel ahead of the sweep, so a job that was cancelled may not have counted all.
    is_short = job.cancelled and job.action == "cancel"
    return replace(
        _view_with(job, max(found, job.expected or 0) if is_looking else found),
        state="cancelled" if job.cancelled else "running" if item.schedule else "finished",
        count_is_exact=job.expected is not None if is_looking else not is_short,
        done=progress.done,
    )


def _view_with(job: Job, count: int) -> views.Job:
    runs = job.runs
    return views.Job(
        id=job.id,
        action=job.action,
        state="dry_run",
        count=count,
        count_is_exact=True,
        done=0,
        since=moment(runs.since if runs else job.since or None),
        until=moment(runs.until if runs else job.until),
        tenant=id_of(runs.tenant if runs else job.tenant),
        topic=runs.topic if runs else None,
        type=runs.type if runs else None,
        key=runs.key if runs else None,
        subscriber=job.subscriber or None,
        states=list(job.instruction.states),
        reasons=sorted(job.instruction.reasons or ()),
        include_accepted=job.include_accepted,
        created_at=to_datetime(job.instruction.at),
    )
