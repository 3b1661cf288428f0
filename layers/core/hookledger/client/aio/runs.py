"""The client's methods for events and runs."""

from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from typing import Any, Unpack, overload

from msgspec import UNSET, UnsetType

from hookledger import views
from hookledger.client.aio.calls import Calls
from hookledger.client.arguments import CohortFields, EventOptions, Redrivable
from hookledger.client.encoding import path_of
from hookledger.views import RunState, State


class RunCalls(Calls):
    @overload
    async def publish(
        self, topic: str, key: str, version: int, type: str, data: Any, **options: Unpack[EventOptions]
    ) -> views.Run: ...

    @overload
    async def publish(
        self, topic: str, key: str, *, type: str, data: Any, **options: Unpack[EventOptions]
    ) -> views.Run: ...

    async def publish(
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
        return await self._api.call(views.Run, "POST", path_of("events"), event)

    async def publish_events(
        self, events: Iterable[Mapping[str, Any]], *, dry_run: bool = False
    ) -> list[views.Result]:
        """Up to 500, each with the arguments of `publish`. A result's `id` is its run's.

        A refused one does not raise: look at each result's `error`.
        """
        return await self._api.batch("events", events, dry_run=dry_run)

    async def run(self, id: str) -> views.Run:
        return await self._api.call(views.Run, "GET", path_of("runs", id))

    def runs(
        self,
        *,
        topic: str | None = None,
        key: str | None = None,
        state: RunState | None = None,
        tenant: str | None = None,
    ) -> AsyncIterator[views.Run]:
        return self._api.listed(
            views.Page[views.Run], path_of("runs"), topic=topic, key=key, state=state, tenant=tenant, limit=25
        )

    async def wait(
        self,
        id: str,
        *,
        timeout: float | None = None,
        interval: float = 1,
        on_progress: Callable[[views.Run], object] | None = None,
    ) -> views.Run:
        """Until the run is finished, which can take days of retries. Raises TimeoutError at `timeout`."""
        return await self._until_finished(views.Run, path_of("runs", id), timeout, interval, on_progress)

    async def body(self, id: str) -> str:
        """What the run's subscribers are sent. If that was erased, the error has status 410."""
        found = await self._api.call(views.RunBody, "GET", path_of("runs", id, "body"))
        return found.body

    async def erase_body(self, id: str) -> views.ErasedRun:
        """Cancels the run and erases its body. The result's `erasure` goes on to erase the replies."""
        return await self._api.call(views.ErasedRun, "DELETE", path_of("runs", id, "body"))

    def chunks(self, id: str) -> AsyncIterator[views.Chunk]:
        return self._api.listed(views.Page[views.Chunk], path_of("runs", id, "chunks"))

    def deliveries(
        self, id: str, *, state: State | None = None, reason: str | None = None, chunk: int | None = None
    ) -> AsyncIterator[views.Delivery]:
        return self._api.listed(
            views.Page[views.Delivery],
            path_of("runs", id, "deliveries"),
            state=state,
            reason=reason,
            chunk=chunk,
        )

    async def delivery(self, id: str, subscriber: str) -> views.DeliveryDetail:
        return await self._api.call(
            views.DeliveryDetail, "GET", path_of("runs", id, "deliveries", subscriber)
        )

    async def redrive_run(
        self,
        id: str,
        *,
        subscribers: Sequence[str] | None = None,
        states: Sequence[Redrivable] = ("failed",),
        dry_run: bool = False,
    ) -> views.RedrivenRun:
        path = path_of("runs", id, "redrive")
        return await self._redrive(views.RedrivenRun, path, states, dry_run, subscribers=subscribers)

    async def resend(
        self, id: str, subscriber: str, *, idempotency_key: str | None = None
    ) -> views.AddressedRun:
        """Sends a copy of an accepted delivery. It has a new webhook-id, so the receiver acts on it again."""
        return await self._send_once(
            path_of("runs", id, "deliveries", subscriber, "resend"), {}, idempotency_key
        )

    async def cancel_run(self, id: str, *, if_pending: bool = False) -> views.Run:
        """With `if_pending`, a run that has nothing pending stays open, and the error has status 409."""
        return await self._api.call(
            views.Run, "POST", path_of("runs", id, "cancel"), {"if_pending": if_pending}
        )

    async def widen_cohort(self, id: str, **cohort: Unpack[CohortFields]) -> views.Run:
        return await self._api.call(views.Run, "PUT", path_of("runs", id, "cohort"), cohort)
