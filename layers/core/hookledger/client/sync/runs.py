# Generated from ../aio/runs.py by `make client`. Change that file, not this one.
"""The client's methods for events and runs."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Unpack, overload

from msgspec import UNSET, UnsetType

from hookledger import views
from hookledger.client.arguments import CohortFields, EventOptions, Redrivable
from hookledger.client.encoding import path_of
from hookledger.client.sync.calls import Calls
from hookledger.views import RunState, State


class RunCalls(Calls):
    @overload
    def publish(
        self, topic: str, key: str, version: int, type: str, data: Any, **options: Unpack[EventOptions]
    ) -> views.Run: ...

    @overload
    def publish(
        self, topic: str, key: str, *, type: str, data: Any, **options: Unpack[EventOptions]
    ) -> views.Run: ...

    def publish(
        self,
        topic: str,
        key: str,
        version: int = 1,
        type: str | UnsetType = UNSET,
        data: Any = UNSET,
        **options: Unpack[EventOptions],
    ) -> views.Run:
        """`data` is JSON's own types, models or dataclasses, or `msgspec.Raw` for text to send as it is."""
        if type is UNSET or data is UNSET:
            raise TypeError(
                "publish() needs type and data; to leave out version, give them as type= and data="
            )
        event = {"topic": topic, "key": key, "version": version, "type": type, "data": data, **options}
        return self._api.call(views.Run, "POST", path_of("events"), event)

    def publish_events(
        self, events: Iterable[Mapping[str, Any]], *, dry_run: bool = False
    ) -> list[views.Result]:
        """Up to 500, each with the arguments of `publish`. A result's `id` is its run's.

        A refused one does not raise: look at each result's `error`.
        """
        return self._api.batch("events", events, dry_run=dry_run)

    def run(self, id: str) -> views.Run:
        return self._api.call(views.Run, "GET", path_of("runs", id))

    def runs(
        self,
        *,
        topic: str | None = None,
        key: str | None = None,
        state: RunState | None = None,
        tenant: str | None = None,
    ) -> Iterator[views.Run]:
        return self._api.listed(
            views.Page[views.Run], path_of("runs"), topic=topic, key=key, state=state, tenant=tenant, limit=25
        )

    def wait(
        self,
        id: str,
        *,
        timeout: float | None = None,
        interval: float = 1,
        on_progress: Callable[[views.Run], object] | None = None,
    ) -> views.Run:
        """Until the run is finished, which can take days of retries. Raises TimeoutError at `timeout`."""
        return self._until_finished(views.Run, path_of("runs", id), timeout, interval, on_progress)

    def body(self, id: str) -> str:
        """What the run's subscribers are sent. If that was erased, the error has status 410."""
        found = self._api.call(views.RunBody, "GET", path_of("runs", id, "body"))
        return found.body

    def erase_body(self, id: str) -> views.ErasedRun:
        """Cancels the run and erases its body. The result's `erasure` goes on to erase the replies."""
        return self._api.call(views.ErasedRun, "DELETE", path_of("runs", id, "body"))

    def chunks(self, id: str) -> Iterator[views.Chunk]:
        return self._api.listed(views.Page[views.Chunk], path_of("runs", id, "chunks"))

    def deliveries(
        self, id: str, *, state: State | None = None, reason: str | None = None, chunk: int | None = None
    ) -> Iterator[views.Delivery]:
        return self._api.listed(
            views.Page[views.Delivery],
            path_of("runs", id, "deliveries"),
            state=state,
            reason=reason,
            chunk=chunk,
        )

    def delivery(self, id: str, subscriber: str) -> views.DeliveryDetail:
        return self._api.call(views.DeliveryDetail, "GET", path_of("runs", id, "deliveries", subscriber))

    def redrive_run(
        self,
        id: str,
        *,
        subscribers: Sequence[str] | None = None,
        states: Sequence[Redrivable] = ("failed",),
        dry_run: bool = False,
    ) -> views.RedrivenRun:
        path = path_of("runs", id, "redrive")
        return self._redrive(views.RedrivenRun, path, states, dry_run, subscribers=subscribers)

    def resend(self, id: str, subscriber: str, *, idempotency_key: str | None = None) -> views.AddressedRun:
        """Sends a copy of an accepted delivery. It has a new webhook-id, so the receiver acts on it again."""
        return self._send_once(path_of("runs", id, "deliveries", subscriber, "resend"), {}, idempotency_key)

    def cancel_run(self, id: str, *, if_pending: bool = False) -> views.Run:
        """With `if_pending`, a run that has nothing pending stays open, and the error has status 409."""
        return self._api.call(views.Run, "POST", path_of("runs", id, "cancel"), {"if_pending": if_pending})

    def widen_cohort(self, id: str, **cohort: Unpack[CohortFields]) -> views.Run:
        return self._api.call(views.Run, "PUT", path_of("runs", id, "cohort"), cohort)
