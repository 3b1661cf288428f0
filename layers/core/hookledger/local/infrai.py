"""A stand-in for Infrai's API, built from its documentation and from public sample clients.

IDEMPOTENCY_CONFLICT, IDEMPOTENCY_KEY_REQUIRED, INSUFFICIENT_CREDIT and KEY_REVOKED are Infrai's codes. The
others, and the fields of list items, are this stand-in's own. Nothing in the product depends on them.
"""

import itertools
import json
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import parse_qs

from hookledger.adapters.infrai_setup import CRON_SPELLINGS, EVERY_MINUTE
from hookledger.local.courier import Courier, Job, Queue
from hookledger.local.server import HttpRequest, HttpResponse
from hookledger.model import limits
from hookledger.model.times import DAY, SECOND, Clock

Body = dict[str, Any]

PAGE_ITEMS = 20
_CREATING = ("queue/create", "queue/push_subscribe", "cron/create")
_TYPES: dict[str, type] = {"string": str, "integer": int, "object": dict}


@dataclass(frozen=True)
class Dialect:
    """The points on which the sources disagree, or say nothing."""

    cron_spelling: int = 0  # an index into CRON_SPELLINGS
    wrapped: bool = False  # whether pushes and cron calls hold our payload under `payload`
    schemas: Literal["page", "index", "none"] = "page"  # where discovery puts `params`
    subscription_names_queue: bool = True


class Refused(Exception):
    def __init__(self, status: int, code: str, message: str) -> None:
        self.status = status
        self.error = {"code": code, "message": message, "hint": "", "retryable": status in (429, 503)}


def _schema(required: dict[str, str], **optional: str) -> Body:
    properties = {name: {"type": kind} for name, kind in (required | optional).items()}
    return {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }


def _schemas(dialect: Dialect) -> dict[str, Body]:
    schedule, target, extra = CRON_SPELLINGS[dialect.cron_spelling]
    subscription = {"url": "string"} | ({"queue": "string"} if dialect.subscription_names_queue else {})
    return {
        "queue/publish": _schema(
            {"queue": "string", "payload": "object"}, delay_seconds="integer", idempotency_key="string"
        ),
        "queue/create": _schema(
            {"name": "string"},
            type="string",
            dead_letter_queue="string",
            max_retries="integer",
            message_retention_days="integer",
            visibility_timeout_default="integer",
        ),
        "queue/push_subscribe": _schema(
            subscription, secret="string", max_retries="integer", visibility_timeout="integer"
        ),
        "cron/create": _schema(
            dict.fromkeys([schedule, target, *extra], "string"),
            name="string",
            payload="object",
            timezone="string",
            idempotency_key="string",
            timeout_seconds="integer",
        ),
    }


class InfraiStandIn:
    def __init__(self, clock: Clock, key: str, minute_ms: int, dialect: Dialect | None = None) -> None:
        self.keys = {key}
        self.revoked_keys: set[str] = set()
        self.dialect = dialect or Dialect()
        self.schemas = _schemas(self.dialect)
        self.courier = Courier(clock, minute_ms, wrapped=self.dialect.wrapped)
        self.refusals: deque[tuple[int, str]] = deque()  # status and Retry-After for the next calls
        self._clock = clock
        self._lock = threading.Lock()
        self._numbers = itertools.count(1)
        self._remembered: dict[str, tuple[int, Body, Any]] = {}

    def __call__(self, request: HttpRequest) -> HttpResponse:
        path = request.path.removeprefix("/v1/")
        if request.method == "GET" and path.startswith("discovery"):
            return self._discover(path.removeprefix("discovery").lstrip("/"))
        with self._lock:
            envelope: Body = {"metadata": {"request_id": f"req_{next(self._numbers)}"}}
            headers = {}
            try:
                if self.refusals:
                    status, headers["retry-after"] = self.refusals.popleft()
                    raise Refused(
                        status, "INSUFFICIENT_CREDIT" if status == 402 else "REFUSED", "as arranged"
                    )
                key = request.headers.get("authorization", "").removeprefix("Bearer ")
                if key in self.revoked_keys:
                    raise Refused(403, "KEY_REVOKED", "the key was revoked")
                if key not in self.keys:
                    raise Refused(401, "UNAUTHORIZED", "unknown key")
                data = self._serve(request, path)
            except Refused as refused:
                envelope |= {"ok": False, "data": None, "error": refused.error}
                return HttpResponse.json(refused.status, envelope, headers)
            return HttpResponse.json(200, {"ok": True, "data": data, "error": None, **envelope})

    def _discover(self, wanted: str) -> HttpResponse:
        entries = {}
        for route, schema in self.schemas.items():
            name, path = (
                route.replace("/", "."),
                f"/v1/{route}" + ("/{queue}" if "subscribe" in route else ""),
            )
            entries[name] = {"id": name, "method": "POST", "path": path, "available": True}
            if self.dialect.schemas == ("page" if wanted else "index"):
                entries[name]["params"] = schema
        if wanted:
            return HttpResponse.json(200, entries[wanted]) if wanted in entries else HttpResponse(404)
        return HttpResponse.json(
            200, {"version": "1", "generated_at": "", "capabilities": list(entries.values())}
        )

    def _serve(self, request: HttpRequest, path: str) -> Any:
        *parts, name = [*path.split("/", 2), ""][:3]
        route = "/".join(parts)
        body = self._checked(route, request.body) if request.method == "POST" else {}
        courier = self.courier
        actions: dict[tuple[str, str], Callable[[], Any]] = {
            ("POST", "queue/publish"): lambda: self._publish(body, len(request.body)),
            ("POST", "queue/create"): lambda: self._create_queue(body),
            ("POST", "queue/push_subscribe"): lambda: self._subscribe(name, body),
            ("GET", "queue/list"): lambda: _page([{"name": one} for one in courier.queues], request.query),
            ("DELETE", "queue/delete"): lambda: courier.queues.pop(_known(courier.queues, name)) and {},
            ("POST", "cron/create"): lambda: self._create_job(body),
            ("GET", "cron/list"): lambda: _page([self._listed(one) for one in courier.jobs], request.query),
            ("POST", "cron/trigger"): lambda: courier.trigger(_known(courier.jobs, name)),
            ("POST", "cron/pause"): lambda: courier.pause(_known(courier.jobs, name), paused=True),
            ("POST", "cron/resume"): lambda: courier.pause(_known(courier.jobs, name), paused=False),
            ("DELETE", "cron/delete"): lambda: courier.jobs.pop(_known(courier.jobs, name)) and {},
        }
        if (request.method, route) not in actions:
            raise Refused(404, "NOT_FOUND", "no such route")
        key = request.headers.get("idempotency-key") or body.get("idempotency_key")
        if not key and route in _CREATING:
            raise Refused(400, "IDEMPOTENCY_KEY_REQUIRED", "a call that creates something needs a key")
        return (
            self._once(key, body, actions[request.method, route]) if key else actions[request.method, route]()
        )

    def _checked(self, route: str, text: bytes) -> Body:
        schema = self.schemas.get(route) or _schema({})
        try:
            body = dict(json.loads(text))
        except (ValueError, TypeError):
            raise Refused(400, "INVALID_ARGUMENT", "the body is not a JSON object") from None
        for name in [*schema["required"], *body]:
            if name not in schema["properties"]:
                raise Refused(400, "INVALID_ARGUMENT", f"unknown field {name}")
            if type(body.get(name)) is not _TYPES[schema["properties"][name]["type"]]:
                raise Refused(400, "INVALID_ARGUMENT", f"{name} is missing or of the wrong type")
        return body

    def _once(self, key: str, body: Body, action: Callable[[], Any]) -> Any:
        now = self._clock.now()
        while self._remembered and next(iter(self._remembered.values()))[0] <= now - DAY:
            del self._remembered[next(iter(self._remembered))]
        if key not in self._remembered:
            self._remembered[key] = now, body, action()
        _, first, result = self._remembered[key]
        if first != body:
            raise Refused(409, "IDEMPOTENCY_CONFLICT", "this key was used with other parameters")
        return result

    def _publish(self, body: Body, size: int) -> Body:
        delay_seconds = body.get("delay_seconds", 0)
        if not 0 <= delay_seconds <= limits.QUEUE_DELAY_SECONDS or size > limits.QUEUE_MESSAGE_BYTES:
            raise Refused(400, "INVALID_ARGUMENT", "the delay or the size is over the limit")
        self.courier.enqueue(
            _known(self.courier.queues, body["queue"]), body["payload"], delay_seconds * SECOND
        )
        return {"message_id": f"msg_{next(self._numbers)}"}

    def _create_queue(self, body: Body) -> Body:
        queues = self.courier.queues
        if body["name"] in queues:
            raise Refused(409, "CONFLICT", "the queue exists")
        dead_letters = _known(queues, body["dead_letter_queue"]) if "dead_letter_queue" in body else None
        queues[body["name"]] = Queue(dead_letters, body.get("max_retries", 3))
        return {"name": body["name"]}

    def _subscribe(self, queue: str, body: Body) -> Body:
        self.courier.subscribe(_known(self.courier.queues, queue), body["url"])
        return {
            "subscription_id" if self.dialect.subscription_names_queue else "id": f"sub_{next(self._numbers)}"
        }

    def _create_job(self, body: Body) -> Body:
        schedule, target, _ = CRON_SPELLINGS[self.dialect.cron_spelling]
        if body[schedule] != EVERY_MINUTE or body.get("timeout_seconds", 0) > 900:
            raise Refused(400, "INVALID_ARGUMENT", "the stand-in runs jobs every minute, for at most 900 s")
        job_id = f"job_{next(self._numbers)}"
        self.courier.add_job(job_id, Job(body.get("name", ""), body[target], body.get("payload", {})))
        return self._listed(job_id)

    def _listed(self, job_id: str) -> Body:
        id_field = "cron_id" if self.dialect.cron_spelling == 2 else "job_id"
        return {id_field: job_id, "name": self.courier.jobs[job_id].name}


def _known(things: dict[str, Any], name: str) -> str:
    if name not in things:
        raise Refused(404, "NOT_FOUND", f"{name} does not exist")
    return name


def _page(items: list[Body], query: str) -> Body:
    start = int(parse_qs(query).get("cursor", ["0"])[0])
    stop = start + PAGE_ITEMS
    return {"items": items[start:stop], "next_cursor": str(stop) if items[stop:] else None}
