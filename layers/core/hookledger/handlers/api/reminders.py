"""The routes under /v1/reminders."""

from functools import partial
from typing import Annotated

from msgspec.structs import replace
from pydantic import Field, SkipValidation

from hookledger import views
from hookledger.handlers.api import batches
from hookledger.handlers.api.fields import Data, Id, Name, Time, Timezone, Url, instant
from hookledger.handlers.api.requests import ApiRequest, Body, Erasing, PagedByTenant, data_in, members
from hookledger.handlers.api.routing import Routes, WithStatus
from hookledger.handlers.api.runs import RedriveStates
from hookledger.model import limits
from hookledger.model.errors import Invalid, Refusal
from hookledger.model.identity import url_subscriber_id
from hookledger.operations import erasures, reminder_reports, reminders
from hookledger.operations.reminders import ReminderDraft, SavedReminder
from hookledger.views import Guarantee, State

routes = Routes()


class ReminderBody(Body):
    """Needs either `subscriber` or `url`."""

    due_at: Time
    type: Name
    data: Data
    subscriber: Id | None = None
    url: Url | None = None
    tenant: Id | None = Field(None, description="Beside `url`, it says whose subscriber that is.")
    timezone: Timezone | None = None
    expires_at: Time | None = None
    guarantee: Guarantee = "at_least_once"
    allow_past: bool = False

    def draft(self, request: ApiRequest, reminder_id: str, json: bytes) -> ReminderDraft:
        if (self.subscriber is None) == (self.url is None):
            raise Invalid("subscriber", "give either subscriber or url")
        return ReminderDraft(
            id=reminder_id,
            due_at=instant("due_at", self.due_at, self.timezone, request.ctx.now()),
            type=self.type,
            data=data_in(json),
            subscriber=self.subscriber or url_subscriber_id(self.url or "", self.tenant),
            url=request.url(self.url),
            tenant=self.tenant,
            timezone=self.timezone,
            expires_at=request.time("expires_at", self.expires_at, self.timezone),
            guarantee=self.guarantee,
            allow_past=self.allow_past,
        )


class ReminderItem(ReminderBody):
    id: Id


class ReminderBatch(batches.Batch):
    keep_cancelled: bool = Field(
        False, description="Content that a reminder has or had neither revives it nor sends it again."
    )
    reminders: Annotated[list[SkipValidation[ReminderItem]], Field(max_length=limits.BATCH_ITEMS)]


class Move(Body):
    due_at: Time
    timezone: Timezone | None = None
    allow_past: bool = False


class RemindersQuery(PagedByTenant):
    state: State | None = None
    subscriber: Id | None = None
    due_before: Time | None = None
    timezone: Timezone | None = None


@routes.add("POST", "/v1/reminders/batch", needs="publish")
def put_reminders(request: ApiRequest, body: ReminderBatch) -> views.Results:
    """Create, replace or revive up to 500 reminders"""

    def read(text: bytes) -> ReminderDraft:
        item = ReminderItem.model_validate_json(text)
        return replace(item.draft(request, item.id, text), is_import=body.keep_cancelled)

    def result(saved: SavedReminder) -> views.Result:
        view, status = saved.reminder, 201 if saved.created else 200
        return views.Result(view.id, status, changed=saved.changed, state=view.state, too_late=view.too_late)

    items = members(request.json)["reminders"]
    return batches.carry_out(
        items, read, lambda drafts: reminders.save(request.ctx, drafts, dry_run=body.dry_run), result
    )


@routes.add("PUT", "/v1/reminders/<id>", {200: views.Reminder, 201: views.Reminder}, needs="publish")
def put_reminder(request: ApiRequest, id: Id, body: ReminderBody) -> WithStatus[views.Reminder]:
    """Create, replace or revive a reminder"""
    (saved,) = reminders.save(request.ctx, [body.draft(request, id, request.json)])
    if isinstance(saved, Refusal):
        raise saved
    return WithStatus(201 if saved.created else 200, saved.reminder)


@routes.add("GET", "/v1/reminders", needs="read", for_tenants=True)
def list_reminders(request: ApiRequest, query: RemindersQuery) -> views.Page[views.Reminder]:
    """List reminders, soonest first"""
    due_before = request.time("due_before", query.due_before, query.timezone)
    read = partial(
        reminder_reports.page,
        request.ctx,
        state=query.state,
        subscriber=query.subscriber,
        due_before=due_before,
    )
    return request.page_by_tenant(query, read)


@routes.add("GET", "/v1/reminders/<id>", needs="read", for_tenants=True)
def get_reminder(request: ApiRequest, id: Id) -> views.ReminderDetail:
    """Read a reminder, its data and its history"""
    return reminder_reports.detail(request.ctx, id)


@routes.add("POST", "/v1/reminders/<id>/move", needs="publish")
def move_reminder(request: ApiRequest, id: Id, body: Move) -> views.Reminder:
    """Replace a reminder with the same one at another time"""
    due_at = instant("due_at", body.due_at, body.timezone, request.ctx.now())
    return reminders.move(request.ctx, id, due_at, body.timezone, allow_past=body.allow_past).reminder


@routes.add("DELETE", "/v1/reminders/<id>", needs="publish")
def cancel_reminder(request: ApiRequest, id: Id, query: Erasing) -> views.Reminder:
    """Cancel a reminder; too_late says that an attempt may have been made"""
    if query.erase:
        return reminder_reports.current_view(request.ctx, erasures.erase_reminder(request.ctx, id))
    return reminders.cancel(request.ctx, id)


@routes.add("POST", "/v1/reminders/<id>/redrive", needs="operate", for_tenants=True)
def redrive_reminder(request: ApiRequest, id: Id, body: RedriveStates) -> views.RedrivenReminder:
    """Send a reminder again if it was not accepted"""
    return reminders.redrive(request.ctx, id, body.selected(), dry_run=body.dry_run)
