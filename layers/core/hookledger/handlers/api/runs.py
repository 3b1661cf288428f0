"""The routes for events and runs."""

from functools import partial
from typing import Annotated, Literal, Self

import msgspec
from pydantic import AfterValidator, Field, SkipValidation, model_validator

from hookledger import views
from hookledger.engine.publishing import Event
from hookledger.handlers.api import batches
from hookledger.handlers.api.fields import Data, Id, Name, Time, Timezone
from hookledger.handlers.api.requests import ApiRequest, Body, Paged, PagedByTenant, data_in, members
from hookledger.handlers.api.routing import Routes, WithStatus
from hookledger.model import limits
from hookledger.model.errors import Forbidden
from hookledger.model.run import Cohort
from hookledger.model.states import REDRIVABLE_SKIPS
from hookledger.operations import addressed, broadcasts, events, run_reports, runs
from hookledger.views import Guarantee, RunState, State

routes = Routes()

_SKIPS = [f"`{reason}`" for reason in REDRIVABLE_SKIPS]


def _fits(ids: list[str]) -> list[str]:
    if len(msgspec.json.encode(ids)) > limits.NAMED_BYTES:
        raise ValueError(f"must be at most {limits.NAMED_BYTES} bytes as JSON")
    return ids


Named = Annotated[list[Id], Field(max_length=limits.NAMED_SUBSCRIBERS), AfterValidator(_fits)]


class CohortBody(Body):
    subscribers: Named | None = None
    percent: Annotated[int, Field(ge=1, le=100)] | None = None

    @model_validator(mode="after")
    def _one(self) -> Self:
        if (self.subscribers is None) == (self.percent is None):
            raise ValueError("must have either subscribers or percent")
        return self

    def cohort(self) -> Cohort:
        return Cohort(frozenset(self.subscribers or ()), self.percent or 0)


class EventBody(Body):
    topic: Name
    key: Name
    version: Annotated[int, Field(ge=0, le=limits.MAX_VERSION)] = 1
    type: Name
    data: Data
    deliver_at: Time | None = None
    expires_at: Time | None = None
    timezone: Timezone | None = None
    guarantee: Guarantee = "at_least_once"
    supersede: bool = False
    shadow: bool = False
    cohort: CohortBody | None = None
    tenant: Id | None = Field(None, description="Only this tenant's subscribers get the event.")
    broadcast: bool = Field(
        False, description="Tenants' subscribers get it too, and not only those with none."
    )

    def event(self, request: ApiRequest, text: bytes) -> Event:
        return Event(
            topic=self.topic,
            key=self.key,
            version=self.version,
            type=self.type,
            data=data_in(text),
            deliver_at=request.time("deliver_at", self.deliver_at, self.timezone),
            expires_at=request.time("expires_at", self.expires_at, self.timezone),
            guarantee=self.guarantee,
            supersede=self.supersede,
            shadow=self.shadow,
            cohort=self.cohort.cohort() if self.cohort else None,
            tenant=self.tenant,
            broadcast=self.broadcast,
        )


class EventBatch(batches.Batch):
    events: Annotated[list[SkipValidation[EventBody]], Field(max_length=limits.BATCH_ITEMS)]


RedrivableStates = Annotated[
    list[Literal["failed", "pending", "skipped", "unknown"]],
    Field(
        max_length=4,
        description=f"Of `skipped`, only {', '.join(_SKIPS[:-1])} and {_SKIPS[-1]} are taken."
        " `pending` tries now what is waiting for a retry.",
    ),
]


class RedriveStates(Body):
    states: RedrivableStates = Field(["failed"])
    dry_run: bool = Field(False, description="Give the count, but redrive nothing.")

    def selected(self) -> tuple[State, ...]:
        return tuple(dict.fromkeys(self.states))


class RunRedrive(RedriveStates):
    subscribers: Named | None = Field(None, description="An empty list selects nobody.")


class Cancellation(Body):
    if_pending: bool = Field(False, description="Answer 409, and leave the run open, if nothing is pending.")


class RunsQuery(PagedByTenant):
    limit: Annotated[int, Field(ge=1, le=limits.PAGE_ITEMS)] = 25
    topic: Name | None = None
    key: Name | None = None
    state: RunState | None = None


class DeliveriesQuery(Paged):
    state: State | None = None
    reason: Name | None = Field(None, examples=["http_404"])
    subscriber: Id | None = None
    chunk: Annotated[int, Field(ge=0, le=9_999_999)] | None = None


@routes.add("POST", "/v1/events", {202: views.Run, 200: views.Run}, needs="publish")
def publish_event(request: ApiRequest, body: EventBody) -> WithStatus[views.Run]:
    """Publish an event: 202 if it is new, 200 if it is a repeat"""
    run, created = events.publish(request.ctx, body.event(request, request.json))
    return WithStatus(202 if created else 200, run_reports.run_view(request.ctx, run))


@routes.add("POST", "/v1/events/batch", needs="publish")
def publish_events(request: ApiRequest, body: EventBatch) -> views.Results:
    """Publish up to 500 events"""
    return batches.carry_out(
        members(request.json)["events"],
        lambda text: EventBody.model_validate_json(text).event(request, text),
        partial(events.publish_all, request.ctx, dry_run=body.dry_run),
        lambda one: views.Result(one.run_id, 202 if one.created else 200, changed=one.created),
        ids_may_repeat=True,
    )


@routes.add("GET", "/v1/runs", needs="read", for_tenants=True)
def list_runs(request: ApiRequest, query: RunsQuery) -> views.Page[views.Run]:
    """List runs, newest first"""
    return request.page_by_tenant(
        query, partial(run_reports.runs, request.ctx, topic=query.topic, key=query.key, state=query.state)
    )


@routes.add("GET", "/v1/runs/<id>", needs="watch", for_tenants=True)
def get_run(request: ApiRequest, id: Id) -> views.Run:
    """Read a run and its counts"""
    if share := broadcasts.share(request.ctx, id):
        return share.view()
    return run_reports.run_view(request.ctx, runs.get(request.ctx, id))


@routes.add("GET", "/v1/runs/<id>/body", needs="read", for_tenants=True)
def get_run_body(request: ApiRequest, id: Id) -> views.RunBody:
    """Read the body that a run's subscribers are sent"""
    share = broadcasts.share(request.ctx, id)
    return run_reports.body(request.ctx, (share.run if share else runs.get(request.ctx, id)).doc)


@routes.add("DELETE", "/v1/runs/<id>/body", needs="admin")
def erase_run_body(request: ApiRequest, id: Id) -> views.ErasedRun:
    """Cancel a run, and erase its body and the replies to it"""
    return runs.erase_body(request.ctx, id)


@routes.add("GET", "/v1/runs/<id>/chunks", needs="read")
def list_chunks(request: ApiRequest, id: Id, query: Paged) -> views.Page[views.Chunk]:
    """List a run's chunks"""
    run = runs.get(request.ctx, id)
    return request.page(query, partial(run_reports.chunks, request.ctx, run))


@routes.add("GET", "/v1/runs/<id>/deliveries", needs="read", for_tenants=True)
def list_deliveries(request: ApiRequest, id: Id, query: DeliveriesQuery) -> views.Page[views.Delivery]:
    """List a run's deliveries in order of subscriber id"""
    ctx, subscriber, wanted = request.ctx, query.subscriber, run_reports.Wanted(query.state, query.reason)
    if ctx.tenant and query.chunk is not None:
        raise Forbidden("chunk", "cannot be given with a tenant's key")
    share = broadcasts.share(ctx, id)
    run = share.run if share else runs.get(ctx, id)

    def read(after: str, limit: int) -> views.Page[views.Delivery]:
        if subscriber is not None:
            found = share.find(subscriber) if share else run_reports.find(ctx, run, subscriber)
            return run_reports.list_of_one(subscriber, found, wanted)
        if share:
            return share.deliveries(after, limit, wanted)
        return run_reports.deliveries(ctx, run, after, limit, wanted=wanted, only_chunk=query.chunk)

    return request.page(query, read)


@routes.add("GET", "/v1/runs/<id>/deliveries/<subscriber>", needs="read", for_tenants=True)
def get_delivery(request: ApiRequest, id: Id, subscriber: Id) -> views.DeliveryDetail:
    """Read one delivery and its history"""
    if share := broadcasts.share(request.ctx, id):
        return run_reports.detail_of(share.run, subscriber, share.find(subscriber))
    run = runs.get(request.ctx, id)
    return run_reports.detail_of(run, subscriber, run_reports.find(request.ctx, run, subscriber))


@routes.add(
    "POST",
    "/v1/runs/<id>/deliveries/<subscriber>/resend",
    {202: views.AddressedRun, 200: views.AddressedRun},
    needs="operate",
    for_tenants=True,
)
def resend_delivery(
    request: ApiRequest, id: Id, subscriber: Id, idempotency_key: str | None
) -> WithStatus[views.AddressedRun]:
    """Send a copy of an accepted delivery, with the same body and a new webhook-id"""
    copy, created = addressed.resend(request.ctx, id, subscriber, idempotency_key)
    return WithStatus(202 if created else 200, copy)


@routes.add("POST", "/v1/runs/<id>/redrive", needs="operate", for_tenants=True)
def redrive_run(request: ApiRequest, id: Id, body: RunRedrive) -> views.RedrivenRun:
    """Send a run again to those who have not accepted it"""
    named = None if body.subscribers is None else frozenset(body.subscribers)
    if share := broadcasts.share(request.ctx, id):
        return share.redrive(body.selected(), named, dry_run=body.dry_run)
    return runs.redrive(request.ctx, id, body.selected(), named, dry_run=body.dry_run)


@routes.add("POST", "/v1/runs/<id>/cancel", needs="operate")
def cancel_run(request: ApiRequest, id: Id, body: Cancellation) -> views.Run:
    """Skip a run's pending deliveries"""
    return run_reports.run_view(request.ctx, runs.cancel(request.ctx, id, if_pending=body.if_pending))


@routes.add("PUT", "/v1/runs/<id>/cohort", needs="operate")
def widen_cohort(request: ApiRequest, id: Id, body: CohortBody) -> views.Run:
    """Widen a run's cohort"""
    return run_reports.run_view(request.ctx, runs.widen(request.ctx, id, body.cohort()))
