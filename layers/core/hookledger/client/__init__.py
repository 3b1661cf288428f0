"""A typed client for the whole API."""

import secrets
import time
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self, TypeVar, Unpack

import msgspec

from hookledger import views
from hookledger.client.arguments import (
    CohortFields,
    EventOptions,
    Redrivable,
    ReminderOptions,
    SubscriberFields,
    Time,
)
from hookledger.client.connection import ApiError, Connection, HookledgerError, Unreachable, decoded, path_of
from hookledger.views import RunState, State, SubscriberHealth, SubscriberStatus

__all__ = [
    "ApiError",
    "Client",
    "CohortFields",
    "EventOptions",
    "HookledgerError",
    "Redrivable",
    "ReminderOptions",
    "SubscriberFields",
    "Time",
    "Unreachable",
]

T = TypeVar("T")
Watched = TypeVar("Watched", views.Run, views.Redrive)


class Client:
    """`url` and `api_key` default to HOOKLEDGER_URL and HOOKLEDGER_API_KEY. Threads may share one client."""

    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, timeout: float = 65, retries: int = 4
    ) -> None:
        self._api = Connection(url, api_key, timeout=timeout, retries=retries)

    def close(self) -> None:
        self._api.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Subscribers

    def put_subscriber(
        self, id: str, *, create_only: bool = False, **fields: Unpack[SubscriberFields]
    ) -> views.Subscriber:
        """Gives a `NewSubscriber`, which has `secret`, if this call made it.

        With `create_only`, a subscriber that exists is left alone, and the error has status 412.
        """
        # Sent again after a lost answer, a create-only request would be refused by its own first try.
        headers = {"if-none-match": "*"} if create_only else None
        response = self._api.request(
            "PUT", path_of("subscribers", id), fields, headers=headers, repeatable=not create_only
        )
        view = views.NewSubscriber if response.status_code == 201 else views.Subscriber
        return msgspec.json.decode(response.content, type=view)

    def put_subscribers(
        self, subscribers: Iterable[Mapping[str, Any]], *, dry_run: bool = False
    ) -> list[views.Result]:
        """Up to 500, each with `id`. A refused one does not raise: look at each result's `error`."""
        return self._api.batch("subscribers", subscribers, dry_run=dry_run)

    def subscriber(self, id: str) -> views.Subscriber:
        return self._api.call(views.Subscriber, "GET", path_of("subscribers", id))

    def subscribers(
        self,
        *,
        status: SubscriberStatus | None = None,
        health: SubscriberHealth | None = None,
        topic: str | None = None,
    ) -> Iterator[views.Subscriber]:
        filters = {"status": status, "health": health, "topic": topic}
        return self._api.listed(views.Page[views.Subscriber], path_of("subscribers"), **filters)

    def delete_subscriber(self, id: str) -> None:
        """Does nothing if there is no such subscriber, so that it is safe to repeat."""
        try:
            self._api.request("DELETE", path_of("subscribers", id))
        except ApiError as error:
            if error.status != 404 or [fault.field for fault in error.problem.errors] != ["id"]:
                raise

    def disable_subscriber(self, id: str) -> views.Subscriber:
        return self._api.call(views.Subscriber, "POST", path_of("subscribers", id, "disable"))

    def enable_subscriber(self, id: str) -> views.Subscriber:
        return self._api.call(views.Subscriber, "POST", path_of("subscribers", id, "enable"))

    def secret(self, id: str) -> views.Secret:
        return self._api.call(views.Secret, "GET", path_of("subscribers", id, "secret"))

    def rotate_secret(
        self, id: str, *, overlap_seconds: int = 86400, secret: str | None = None
    ) -> views.Secret:
        # Made here, so that a retry cannot rotate twice.
        secret = secret or "whsec_" + b64encode(secrets.token_bytes(32)).decode()
        body = {"overlap_seconds": overlap_seconds, "secret": secret}
        return self._api.call(views.Secret, "POST", path_of("subscribers", id, "rotate-secret"), body)

    def attempts(
        self, id: str, *, since: Time | None = None, timezone: str | None = None
    ) -> Iterator[views.Attempt]:
        return self._api.listed(
            views.Page[views.Attempt], path_of("subscribers", id, "attempts"), since=since, timezone=timezone
        )

    def subscriber_deliveries(
        self, id: str, *, state: Redrivable | None = None
    ) -> Iterator[views.OutstandingDelivery]:
        """Those that have failed, are waiting or can be redriven. The latest due time comes first."""
        path = path_of("subscribers", id, "deliveries")
        return self._api.listed(views.Page[views.OutstandingDelivery], path, state=state)

    def redrive_subscriber(
        self,
        id: str,
        since: Time | None = None,
        *,
        states: Sequence[Redrivable] | None = None,
        timezone: str | None = None,
        dry_run: bool = False,
    ) -> views.Redrive:
        """Without `states` it takes `failed` and `pending`, and without `since`, all of the retention.

        The redrive goes on in the background, and its `count` grows. A dry run has the whole count at once.
        """
        path = path_of("subscribers", id, "redrive")
        return self._redrive(views.Redrive, path, states, dry_run, since=since, timezone=timezone)

    def redrive(self, id: str) -> views.Redrive:
        """Reads a redrive that `redrive_subscriber` started."""
        return self._api.call(views.Redrive, "GET", path_of("redrives", id))

    def wait_for_redrive(
        self,
        id: str,
        *,
        timeout: float | None = None,
        interval: float = 1,
        on_progress: Callable[[views.Redrive], object] | None = None,
    ) -> views.Redrive:
        """Until each delivery has been tried once, or must wait. Raises TimeoutError at `timeout`."""
        return _until_finished(lambda: self.redrive(id), timeout, interval, on_progress)

    # Events and runs

    def publish(
        self, topic: str, key: str, version: int, type: str, data: Any, **options: Unpack[EventOptions]
    ) -> views.Run:
        """`data` is anything that encodes as JSON, or `msgspec.Raw` for JSON text to send as it is."""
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
        self, *, topic: str | None = None, key: str | None = None, state: RunState | None = None
    ) -> Iterator[views.Run]:
        return self._api.listed(
            views.Page[views.Run], path_of("runs"), topic=topic, key=key, state=state, limit=25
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
        return _until_finished(lambda: self.run(id), timeout, interval, on_progress)

    def body(self, id: str) -> str:
        """What the run's subscribers are sent."""
        return self._api.call(views.RunBody, "GET", path_of("runs", id, "body")).body

    def chunks(self, id: str) -> Iterator[views.Chunk]:
        return self._api.listed(views.Page[views.Chunk], path_of("runs", id, "chunks"))

    def deliveries(
        self, id: str, *, state: State | None = None, chunk: int | None = None
    ) -> Iterator[views.Delivery]:
        return self._api.listed(
            views.Page[views.Delivery], path_of("runs", id, "deliveries"), state=state, chunk=chunk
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

    def cancel_run(self, id: str) -> views.Run:
        return self._api.call(views.Run, "POST", path_of("runs", id, "cancel"))

    def widen_cohort(self, id: str, **cohort: Unpack[CohortFields]) -> views.Run:
        return self._api.call(views.Run, "PUT", path_of("runs", id, "cohort"), cohort)

    # Reminders

    def put_reminder(
        self, id: str, due_at: Time, type: str, data: Any, **options: Unpack[ReminderOptions]
    ) -> views.Reminder:
        body = {"due_at": due_at, "type": type, "data": data, **options}
        return self._api.call(views.Reminder, "PUT", path_of("reminders", id), body)

    def put_reminders(
        self, reminders: Iterable[Mapping[str, Any]], *, dry_run: bool = False, keep_cancelled: bool = False
    ) -> list[views.Result]:
        """Up to 500, each with `id`. A refused one does not raise: look at each result's `error`."""
        return self._api.batch("reminders", reminders, dry_run=dry_run, keep_cancelled=keep_cancelled)

    def reminder(self, id: str) -> views.ReminderDetail:
        return self._api.call(views.ReminderDetail, "GET", path_of("reminders", id))

    def reminders(
        self,
        *,
        state: State | None = None,
        subscriber: str | None = None,
        due_before: Time | None = None,
        timezone: str | None = None,
    ) -> Iterator[views.Reminder]:
        filters = {"state": state, "subscriber": subscriber, "due_before": due_before, "timezone": timezone}
        return self._api.listed(views.Page[views.Reminder], path_of("reminders"), **filters)

    def move_reminder(
        self, id: str, due_at: Time, *, timezone: str | None = None, allow_past: bool = False
    ) -> views.Reminder:
        body = {"due_at": due_at, "timezone": timezone, "allow_past": allow_past}
        return self._api.call(views.Reminder, "POST", path_of("reminders", id, "move"), body)

    def cancel_reminder(self, id: str) -> views.Reminder:
        return self._api.call(views.Reminder, "DELETE", path_of("reminders", id))

    def redrive_reminder(
        self, id: str, *, states: Sequence[Redrivable] = ("failed",), dry_run: bool = False
    ) -> views.RedrivenReminder:
        return self._redrive(views.RedrivenReminder, path_of("reminders", id, "redrive"), states, dry_run)

    # Operations

    def status(self) -> views.Status:
        return self._api.call(views.Status, "GET", path_of("status"))

    def pause(self) -> views.Status:
        return self._api.call(views.Status, "POST", path_of("pause"))

    def resume(self) -> views.Status:
        return self._api.call(views.Status, "POST", path_of("resume"))

    def _redrive(
        self, view: type[T], path: str, states: Sequence[Redrivable] | None, dry_run: bool, **fields: Any
    ) -> T:
        body = {"dry_run": dry_run, **fields} | ({} if states is None else {"states": states})
        # Each redrive of `unknown` is leave to risk one duplicate, so it is not repeated on a guess.
        repeatable = dry_run or "unknown" not in (states or ())
        return decoded(self._api.request("POST", path, body, repeatable=repeatable), view)


def _until_finished(
    read: Callable[[], Watched],
    timeout: float | None,
    interval: float,
    on_progress: Callable[[Watched], object] | None,
) -> Watched:
    began = time.monotonic()
    while True:
        found = read()
        if on_progress:
            on_progress(found)
        if found.state == "finished":
            return found
        left = interval if timeout is None else began + timeout - time.monotonic()
        if left <= 0:
            raise TimeoutError(f"{found.id} is still {found.state}, with {found.counts.pending} pending")
        time.sleep(min(interval, left))
