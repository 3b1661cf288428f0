"""Publishing an event, and changing its run."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from hookledger.engine.invocation import Invocation
from hookledger.engine.orders import has_room
from hookledger.engine.waking import announce
from hookledger.ledger.work import Content
from hookledger.model import identity, limits
from hookledger.model.delivery import Order, Terms
from hookledger.model.errors import Busy, Conflict, Invalid, NotFound
from hookledger.model.run import Cohort, Plan, Run, RunItem
from hookledger.model.times import rfc3339
from hookledger.operations.races import tries
from hookledger.operations.subscribers import refuse_redrive_if_disabled
from hookledger.views import Guarantee, State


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

    def content(self) -> str:
        cohort = self.cohort and (sorted(self.cohort.subscribers), self.cohort.percent)
        options = (self.deliver_at, self.expires_at, self.guarantee, self.supersede, cohort)
        return identity.digest(self.type, identity.data_digest(self.data), *options)


def publish(call: Invocation, event: Event) -> tuple[RunItem, bool]:
    """Gives the run, and whether this call made it."""
    if event.expires_at is not None and event.deliver_at is not None and event.expires_at <= event.deliver_at:
        raise Invalid("expires_at", "must be after deliver_at")
    runs, run = call.ledger.runs, _new_run(call, event)
    for _ in tries(call, "version"):
        item = find(call, run.id)
        if item is None:
            about: dict[str, str | int] = {"topic": run.topic, "key": run.key, "version": run.version}
            # The payload first: a run must never exist without one.
            runs.put_payload(run, identity.webhook_body(run.type, run.created_at, event.data, **about))
            content = Content(run, Plan(), run.terms.purge_at)
            item = runs.create_if_absent(run.id, content, call.schedule(run.terms.due_at))
            announce(call, [item])
        if item:
            break
    assert item is not None
    if item.doc.content != run.content:
        raise Conflict("version", f"{run.id} has this topic, key and version with other content or options")
    return item, item.doc.instance == run.instance


def _new_run(call: Invocation, event: Event) -> Run:
    now = call.now()
    due_at = max(now, event.deliver_at or now)
    return Run(
        id=identity.run_id(event.topic, event.key, event.version, shadow=event.shadow),
        instance=call.token(),
        topic=event.topic,
        key=event.key,
        version=event.version,
        type=event.type,
        content=event.content(),
        created_at=now,
        terms=Terms(event.guarantee, due_at, due_at + call.settings.retention_ms, event.expires_at),
        chunk_size=call.settings.chunk_size,
        lanes=call.settings.lanes,
        supersede=event.supersede,
        shadow=event.shadow,
        cohort=event.cohort,
    )


def find(call: Invocation, run_id: str) -> RunItem | None:
    """A run that TTL may have begun to remove is gone: what is left of it would not be the truth."""
    item = call.ledger.runs.get(run_id) if identity.RUN_ID.fullmatch(run_id) else None
    return item if item and call.now() < item.doc.terms.purge_at else None


def get(call: Invocation, run_id: str) -> RunItem:
    item = find(call, run_id)
    if item is None:
        raise NotFound("id", "no run has this id, or its retention has ended")
    return item


def cancel(call: Invocation, run_id: str) -> RunItem:
    return _order(call, run_id, Order(call.token(), call.now()), lambda run: replace(run, cancelled=True))


def redrive(
    call: Invocation, run_id: str, states: tuple[State, ...], subscribers: frozenset[str] | None
) -> RunItem:
    def checked(run: Run) -> Run:
        if run.shadow:
            raise Conflict("id", "a shadow run sends nothing; publish the event without shadow")
        _still_open(call, run)
        refuse_redrive_if_disabled(named.values(), "subscribers")
        return run

    named = call.ledger.subscribers.get_many(sorted(subscribers)) if subscribers and states else {}
    selects_nobody = subscribers is not None and not subscribers
    return _order(
        call, run_id, Order(call.token(), call.now(), () if selects_nobody else states, subscribers), checked
    )


def widen(call: Invocation, run_id: str, wanted: Cohort) -> RunItem:
    """A list adds to an earlier percentage, and a percentage to an earlier list."""

    def widened(run: Run) -> Run:
        cohort = _still_open(call, run).cohort or Cohort(percent=100)
        if 0 < wanted.percent < cohort.percent:
            raise Conflict("percent", f"a cohort only widens, and this one is at {cohort.percent}")
        if not wanted.percent and not wanted.subscribers >= cohort.subscribers:
            raise Conflict("subscribers", "a cohort only widens; list everyone who is already named in it")
        wider = Cohort(cohort.subscribers | wanted.subscribers, max(cohort.percent, wanted.percent))
        return replace(run, cohort=wider) if run.cohort else run

    return _order(call, run_id, Order(call.token(), call.now()), widened)


def _still_open(call: Invocation, run: Run) -> Run:
    if run.cancelled:
        raise Conflict("id", "the run was cancelled; publish a new version")
    if call.now() >= run.terms.closes_at:
        raise Conflict("id", f"the run closed at {rfc3339(run.terms.closes_at)}, at the end of its retention")
    return run


def _order(call: Invocation, run_id: str, order: Order, change: Callable[[Run], Run]) -> RunItem:
    """One write changes the run and stores the order. A worker then takes the order to the chunks."""
    for _ in tries(call, "id"):
        item = get(call, run_id)
        run = change(item.doc)
        if run == item.doc and not (order.states and item.progress.complete):
            break
        if not has_room(item, order):
            raise Busy("id", f"over {limits.WAITING_ORDER_BYTES} bytes of redrives are waiting on this run")
        # A cancelled run is planned at once, so that its account is complete. Any other keeps its time.
        due_at = call.now() if run.cancelled else max(call.now(), run.terms.due_at)
        if ordered := call.ledger.runs.order_if_unchanged(item, run, order, call.schedule(due_at)):
            announce(call, [ordered])
            return ordered
    return item
