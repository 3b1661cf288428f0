"""A typed client for the whole API."""

import math
import os
import random
import secrets
import time
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, Self, TypedDict, TypeVar, Unpack
from urllib.parse import quote

import httpx
import msgspec

from hookledger import views
from hookledger.views import Guarantee, RunState, State

T = TypeVar("T")
Time = datetime | str
"""An aware datetime, a naive one beside `timezone`, or text as the API takes it."""
Redrivable = Literal["failed", "skipped", "unknown"]

PAGE_ITEMS = 500
_MAX_WAIT_SECONDS = 30


class HookledgerError(Exception):
    pass


class Unreachable(HookledgerError):
    """No answer came, so the request may or may not have been carried out."""


class ApiError(HookledgerError):
    def __init__(self, problem: views.Problem) -> None:
        super().__init__(problem)
        self.problem = problem
        self.status = problem.status

    def __str__(self) -> str:
        return f"{self.status} {self.problem.title}: {self.problem.detail}"


class SubscriberFields(TypedDict, total=False):
    url: str
    topics: Sequence[str]
    keys: Sequence[str] | None
    event_types: Sequence[str] | None
    headers: Mapping[str, str] | None
    status: Literal["active", "disabled"]
    secret: str


class CohortFields(TypedDict, total=False):
    subscribers: Sequence[str]
    percent: int


class EventOptions(TypedDict, total=False):
    deliver_at: Time | None
    expires_at: Time | None
    timezone: str | None
    guarantee: Guarantee
    supersede: bool
    shadow: bool
    cohort: CohortFields | None


class ReminderOptions(TypedDict, total=False):
    subscriber: str | None
    url: str | None
    timezone: str | None
    expires_at: Time | None
    guarantee: Guarantee
    allow_past: bool


class Client:
    """`url` and `api_key` default to HOOKLEDGER_URL and HOOKLEDGER_API_KEY. Threads may share one client."""

    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, timeout: float = 65, retries: int = 4
    ) -> None:
        url = (url or os.environ.get("HOOKLEDGER_URL", "")).strip()
        api_key = (api_key or os.environ.get("HOOKLEDGER_API_KEY", "")).strip()
        if not url.startswith(("https://", "http://")):
            raise HookledgerError("HOOKLEDGER_URL must be the API's address, starting with https://")
        if not api_key or not api_key.isascii() or not api_key.isprintable():
            raise HookledgerError("HOOKLEDGER_API_KEY must be the API key")
        self._retries = retries
        self._http = httpx.Client(
            base_url=url,
            headers={"authorization": f"Bearer {api_key}", "content-type": "application/json"},
            timeout=timeout,
            trust_env=httpx.URL(url).host not in ("127.0.0.1", "localhost"),  # no proxy can reach those
        )

    def close(self) -> None:
        self._http.close()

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
        response = self._request(
            "PUT", _path("subscribers", id), fields, headers=headers, repeatable=not create_only
        )
        view = views.NewSubscriber if response.status_code == 201 else views.Subscriber
        return msgspec.json.decode(response.content, type=view)

    def put_subscribers(
        self, subscribers: Iterable[Mapping[str, Any]], *, dry_run: bool = False
    ) -> list[views.Result]:
        """Up to 500, each with `id`. A refused one does not raise: look at each result's `error`."""
        return self._batch("subscribers", subscribers, dry_run=dry_run)

    def subscriber(self, id: str) -> views.Subscriber:
        return self._call(views.Subscriber, "GET", _path("subscribers", id))

    def subscribers(self) -> Iterator[views.Subscriber]:
        return self._list(views.Page[views.Subscriber], _path("subscribers"))

    def delete_subscriber(self, id: str) -> None:
        """Does nothing if there is no such subscriber, so that it is safe to repeat."""
        try:
            self._request("DELETE", _path("subscribers", id))
        except ApiError as error:
            if error.status != 404 or [fault.field for fault in error.problem.errors] != ["id"]:
                raise

    def disable_subscriber(self, id: str) -> views.Subscriber:
        return self._call(views.Subscriber, "POST", _path("subscribers", id, "disable"))

    def enable_subscriber(self, id: str) -> views.Subscriber:
        return self._call(views.Subscriber, "POST", _path("subscribers", id, "enable"))

    def secret(self, id: str) -> views.Secret:
        return self._call(views.Secret, "GET", _path("subscribers", id, "secret"))

    def rotate_secret(
        self, id: str, *, overlap_seconds: int = 86400, secret: str | None = None
    ) -> views.Secret:
        # Made here, so that a retry cannot rotate twice.
        secret = secret or "whsec_" + b64encode(secrets.token_bytes(32)).decode()
        body = {"overlap_seconds": overlap_seconds, "secret": secret}
        return self._call(views.Secret, "POST", _path("subscribers", id, "rotate-secret"), body)

    def attempts(
        self, id: str, *, since: Time | None = None, timezone: str | None = None
    ) -> Iterator[views.Attempt]:
        return self._list(
            views.Page[views.Attempt], _path("subscribers", id, "attempts"), since=since, timezone=timezone
        )

    def redrive_subscriber(
        self, id: str, since: Time, *, states: Sequence[Redrivable] = ("failed",), timezone: str | None = None
    ) -> views.Redrive:
        path = _path("subscribers", id, "redrive")
        return self._redrive(views.Redrive, path, states, since=since, timezone=timezone)

    # Events and runs

    def publish(
        self, topic: str, key: str, version: int, type: str, data: Any, **options: Unpack[EventOptions]
    ) -> views.Run:
        """`data` is anything that encodes as JSON, or `msgspec.Raw` for JSON text to send as it is."""
        event = {"topic": topic, "key": key, "version": version, "type": type, "data": data, **options}
        return self._call(views.Run, "POST", _path("events"), event)

    def run(self, id: str) -> views.Run:
        return self._call(views.Run, "GET", _path("runs", id))

    def runs(
        self, *, topic: str | None = None, key: str | None = None, state: RunState | None = None
    ) -> Iterator[views.Run]:
        return self._list(views.Page[views.Run], _path("runs"), topic=topic, key=key, state=state, limit=25)

    def wait(
        self,
        id: str,
        *,
        timeout: float | None = None,
        interval: float = 1,
        on_progress: Callable[[views.Run], object] | None = None,
    ) -> views.Run:
        """Until the run is finished, which can take days of retries. Raises TimeoutError at `timeout`."""
        began = time.monotonic()
        while True:
            run = self.run(id)
            if on_progress:
                on_progress(run)
            if run.state == "finished":
                return run
            left = interval if timeout is None else began + timeout - time.monotonic()
            if left <= 0:
                raise TimeoutError(f"{id} is still {run.state}, with {run.counts.pending} pending")
            time.sleep(min(interval, left))

    def body(self, id: str) -> str:
        """What the run's subscribers are sent."""
        return self._call(views.RunBody, "GET", _path("runs", id, "body")).body

    def chunks(self, id: str) -> Iterator[views.Chunk]:
        return self._list(views.Page[views.Chunk], _path("runs", id, "chunks"))

    def deliveries(
        self, id: str, *, state: State | None = None, chunk: int | None = None
    ) -> Iterator[views.Delivery]:
        return self._list(
            views.Page[views.Delivery], _path("runs", id, "deliveries"), state=state, chunk=chunk
        )

    def delivery(self, id: str, subscriber: str) -> views.DeliveryDetail:
        return self._call(views.DeliveryDetail, "GET", _path("runs", id, "deliveries", subscriber))

    def redrive_run(
        self, id: str, *, subscribers: Sequence[str] | None = None, states: Sequence[Redrivable] = ("failed",)
    ) -> views.Run:
        return self._redrive(views.Run, _path("runs", id, "redrive"), states, subscribers=subscribers)

    def cancel_run(self, id: str) -> views.Run:
        return self._call(views.Run, "POST", _path("runs", id, "cancel"))

    def widen_cohort(self, id: str, **cohort: Unpack[CohortFields]) -> views.Run:
        return self._call(views.Run, "PUT", _path("runs", id, "cohort"), cohort)

    # Reminders

    def put_reminder(
        self, id: str, due_at: Time, type: str, data: Any, **options: Unpack[ReminderOptions]
    ) -> views.Reminder:
        body = {"due_at": due_at, "type": type, "data": data, **options}
        return self._call(views.Reminder, "PUT", _path("reminders", id), body)

    def put_reminders(
        self, reminders: Iterable[Mapping[str, Any]], *, dry_run: bool = False, keep_cancelled: bool = False
    ) -> list[views.Result]:
        """Up to 500, each with `id`. A refused one does not raise: look at each result's `error`."""
        return self._batch("reminders", reminders, dry_run=dry_run, keep_cancelled=keep_cancelled)

    def reminder(self, id: str) -> views.ReminderDetail:
        return self._call(views.ReminderDetail, "GET", _path("reminders", id))

    def reminders(
        self,
        *,
        state: State | None = None,
        subscriber: str | None = None,
        due_before: Time | None = None,
        timezone: str | None = None,
    ) -> Iterator[views.Reminder]:
        filters = {"state": state, "subscriber": subscriber, "due_before": due_before, "timezone": timezone}
        return self._list(views.Page[views.Reminder], _path("reminders"), **filters)

    def move_reminder(
        self, id: str, due_at: Time, *, timezone: str | None = None, allow_past: bool = False
    ) -> views.Reminder:
        body = {"due_at": due_at, "timezone": timezone, "allow_past": allow_past}
        return self._call(views.Reminder, "POST", _path("reminders", id, "move"), body)

    def cancel_reminder(self, id: str) -> views.Reminder:
        return self._call(views.Reminder, "DELETE", _path("reminders", id))

    def redrive_reminder(self, id: str, *, states: Sequence[Redrivable] = ("failed",)) -> views.Reminder:
        return self._redrive(views.Reminder, _path("reminders", id, "redrive"), states)

    # Operations

    def status(self) -> views.Status:
        return self._call(views.Status, "GET", _path("status"))

    def pause(self) -> views.Status:
        return self._call(views.Status, "POST", _path("pause"))

    def resume(self) -> views.Status:
        return self._call(views.Status, "POST", _path("resume"))

    def _call(self, view: type[T], method: str, path: str, body: Mapping[str, Any] | None = None) -> T:
        return _decoded(self._request(method, path, body), view)

    def _redrive(self, view: type[T], path: str, states: Sequence[Redrivable], **fields: Any) -> T:
        # Each redrive of `unknown` is leave to risk one duplicate, so it is not repeated on a guess.
        response = self._request(
            "POST", path, {"states": states, **fields}, repeatable="unknown" not in states
        )
        return _decoded(response, view)

    def _batch(self, name: str, items: Iterable[Mapping[str, Any]], **options: bool) -> list[views.Result]:
        items = list(items)
        results: dict[int, views.Result] = {}
        places = list(range(len(items)))
        fruitless = 0
        while places and fruitless <= self._retries:
            time.sleep(_backoff(fruitless) if results else 0)
            answer = self._call(
                views.Results, "POST", _path(name, "batch"), {name: [items[p] for p in places], **options}
            )
            results |= zip(places, answer.items, strict=True)
            left = [place for place in places if results[place].status == 429]
            places, fruitless = left, fruitless + 1 if left == places else 0
        return [results[place] for place in range(len(items))]

    def _list(self, view: type[views.Page[T]], path: str, **filters: Any) -> Iterator[T]:
        query = {"limit": PAGE_ITEMS} | {
            n: msgspec.to_builtins(v) for n, v in filters.items() if v is not None
        }
        while True:
            page = _decoded(self._request("GET", path, query=query), view)
            yield from page.items
            if page.next_cursor is None:
                return
            query["cursor"] = page.next_cursor

    def _request(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | None = None,
        query: Mapping[str, Any] | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        repeatable: bool = True,
    ) -> httpx.Response:
        content = None if body is None else _encoded(body)
        error: HookledgerError
        for attempt in range(self._retries + 1):
            wait = _backoff(attempt)
            try:
                response = self._http.request(method, path, content=content, params=query, headers=headers)
            except httpx.RequestError as cause:
                error = Unreachable(f"no answer from {self._http.base_url}: {cause or type(cause).__name__}")
                retry = repeatable or isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout)
            else:
                if response.is_success:
                    return response
                error = ApiError(_problem(response))
                retry = response.status_code == 429 or (repeatable and response.is_server_error)
                asked = response.headers.get("retry-after", "")
                wait = max(wait, min(int(asked), _MAX_WAIT_SECONDS)) if asked.isdecimal() else wait
            if not retry or attempt == self._retries:
                break
            time.sleep(wait)
        raise error


def _path(*parts: str) -> str:
    if any(part in ("", ".", "..") for part in parts):
        raise HookledgerError("an id must not be empty, . or ..")
    return "/v1/" + "/".join(quote(part, safe="") for part in parts)


def _backoff(attempt: int) -> float:
    return min(0.2 * 2.0**attempt, _MAX_WAIT_SECONDS) * random.uniform(0.5, 1)


def _encoded(body: Mapping[str, Any]) -> bytes:
    content = msgspec.json.encode(body)
    if b"null" in content:  # which is also how msgspec writes NaN and infinity
        # The hook is for `msgspec.Raw`, which is JSON text already.
        for name, value in msgspec.to_builtins(body, enc_hook=lambda _: None).items():
            _check_finite(name, value)
    return content


def _check_finite(where: str, value: Any) -> None:
    if isinstance(value, float):
        if not math.isfinite(value):
            raise HookledgerError(f"{where} is {value}, which JSON cannot hold; give None or text instead")
    elif isinstance(value, dict):
        for name, member in value.items():
            _check_finite(f"{where}.{name}", member)
    elif isinstance(value, list | tuple):
        for position, member in enumerate(value):
            _check_finite(f"{where}[{position}]", member)


def _decoded(response: httpx.Response, view: type[T]) -> T:
    try:
        return msgspec.json.decode(response.content, type=view)
    except msgspec.DecodeError as error:
        raise HookledgerError(
            f"{response.url.host} did not answer as hookledger's API does: {error}"
        ) from None


def _problem(response: httpx.Response) -> views.Problem:
    try:
        return msgspec.json.decode(response.content, type=views.Problem)
    except msgspec.DecodeError:  # Lambda's own answer, or a proxy's
        return views.Problem(
            "about:blank", response.reason_phrase, response.status_code, response.text[:300], []
        )
