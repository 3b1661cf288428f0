"""Making the queue, its push subscription and the cron job at Infrai, in whichever spelling it takes."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import quote, urlencode

import httpx

from hookledger.adapters.infrai import Infrai, InfraiError, publish_body
from hookledger.model.identity import digest

Body = dict[str, Any]

EVERY_MINUTE = "* * * * *"
LIST_PAGES = 100
# The fields for the schedule and the target: the sample clients', the docs' example's, the docs' table's.
CRON_SPELLINGS: list[tuple[str, str, Body]] = [
    ("cron_expr", "task", {}),
    ("cron_expr", "task_url", {"task_type": "http_url"}),
    ("schedule", "url", {}),
]


class SetupError(Exception):
    pass


class Discovery:
    """Infrai's own description of its routes. It needs no key and has no envelope."""

    def __init__(self, http: httpx.Client) -> None:
        self._http = http

    def _get(self, path: str) -> Body:
        try:
            found = self._http.get(path).raise_for_status().json()
        except (httpx.HTTPError, ValueError):
            return {}
        return found if isinstance(found, dict) else {}

    @functools.cached_property
    def capabilities(self) -> list[Body]:
        return [one for one in self._get("/discovery").get("capabilities") or () if isinstance(one, dict)]

    def capability(self, route: str) -> Body | None:
        """By its path, as only some ids are documented."""
        for one in self.capabilities:
            if str(one.get("method")).upper() == "POST" and f"{one.get('path')}/".startswith(f"/v1{route}/"):
                return one
        return None

    def schema(self, route: str) -> Body | None:
        """The JSON Schema of the request, from the index entry or from the capability's own page."""
        capability = self.capability(route)
        if capability and "params" not in capability:
            capability["params"] = self._get(f"/discovery/{capability.get('id')}").get("params")
        params = capability and capability["params"]
        return params if isinstance(params, dict) and isinstance(params.get("properties"), dict) else None

    def takes(self, route: str, field: str) -> bool | None:
        """None if discovery does not say."""
        schema = self.schema(route)
        return field in schema["properties"] if schema else None


@dataclass
class Made:
    """What set-up has made. Infrai has no known route that lists a queue's subscriptions."""

    push_url: str = ""
    cron_name: str = ""
    cron_id: str = ""


@dataclass
class Setup:
    infrai: Infrai
    queue: str
    tick_url: str
    cron_token: str
    made: Made
    keep: Callable[[Made], None]
    new_key: Callable[[], str]

    def __post_init__(self) -> None:
        self.discovery = Discovery(self.infrai.http)
        self.dead_letters = f"{self.queue}-dead"
        self.push_url = f"{self.tick_url.rstrip('/')}/push"
        self._cron_target = f"{self.tick_url.rstrip('/')}/tick"
        # A job cannot be updated, so its name stands for all that is in it.
        self.cron_name = f"{self.queue}-tick-{digest(self._cron_target, self.cron_token)[:8]}"

    def bodies(self) -> dict[str, Body]:
        """A request as we would send it, for each route that we send a body to."""
        return {
            "/queue/publish": publish_body(self.queue, {"hookledger": "{}", "seal": "0"}, 0, "key"),
            "/queue/create": self._queue_body(self.queue),
            "/queue/push_subscribe": self._subscription_body(),
            "/cron/create": self._cron_bodies()[0],
        }

    def connect(self, *, dry_run: bool = False) -> Iterator[str]:
        """Makes what is missing, and says what it does. Safe to repeat, and to interrupt."""
        verb, queues = "would create" if dry_run else "created", self.queues()
        if self.queue not in queues and self.made.push_url:
            self.made.push_url = ""  # the subscription went with the queue
            if not dry_run:
                self.keep(self.made)
        for name in (self.dead_letters, self.queue):
            if name not in queues and not dry_run:
                with _tolerating(409):
                    self._create("/queue/create", self._queue_body(name))
            yield f"{'found' if name in queues else verb} the queue {name}"

        subscribed = self.made.push_url == self.push_url
        if not subscribed and not dry_run:
            with _tolerating(409):
                self._create(f"/queue/push_subscribe/{self.queue}", self._subscription_body())
            self.made.push_url = self.push_url
            self.keep(self.made)
        yield f"{'found' if subscribed else verb} the push subscription to {self.push_url}"

        jobs = self.jobs()
        current = next((job_id for job_id, name in jobs.items() if name == self.cron_name), None)
        fields = "" if current else f" with the fields {', '.join(self._cron_bodies()[0])}"
        if not dry_run:
            self.made.cron_name, self.made.cron_id = self.cron_name, current or self._create_cron()
            self.keep(self.made)
        yield f"{'found' if current else verb} the cron job {self.cron_name}{fields if dry_run else ''}"
        # The new job before the old one goes, so that no minute is without a tick.
        for job_id, name in jobs.items():
            if job_id != current:
                if not dry_run:
                    self._delete(f"/cron/delete/{quote(job_id, safe='')}")
                yield f"{'would delete' if dry_run else 'deleted'} the outdated cron job {name}"

    def disconnect(self) -> Iterator[str]:
        """Deleting the queue is the one known way to end its subscription. Its messages are only hints."""
        for job_id, name in self.jobs().items():
            self._delete(f"/cron/delete/{quote(job_id, safe='')}")
            yield f"deleted the cron job {name}"
        queues = self.queues()
        for name in (self.queue, self.dead_letters):
            if name in queues:
                self._delete(f"/queue/delete/{name}")
                yield f"deleted the queue {name}"
        self.made = Made()
        self.keep(self.made)

    def cron(self, action: Literal["trigger", "pause", "resume"]) -> None:
        job_id = next((job_id for job_id, name in self.jobs().items() if name == self.cron_name), None)
        if job_id is None:
            raise SetupError(f"Infrai has no cron job {self.cron_name}; run `hookledger infrai connect`")
        self.infrai.call("POST", f"/cron/{action}/{quote(job_id, safe='')}")

    def queues(self) -> set[str]:
        return {
            i if isinstance(i, str) else i.get("name") or i.get("queue") for i in self._list("/queue/list")
        }

    def jobs(self) -> dict[str, str]:
        """This stack's cron jobs: id to name."""
        jobs = {}
        for job in self._list("/cron/list"):
            job_id = _job_id(job)
            name = self.made.cron_name if job_id == self.made.cron_id else str(job.get("name"))
            if job_id and name.rpartition("-tick-")[0] == self.queue:
                jobs[job_id] = name
        return jobs

    def _list(self, path: str) -> Iterator[Any]:
        query = ""
        for _ in range(LIST_PAGES):
            data = self.infrai.call("GET", path + query)
            if not isinstance(data, dict) or not isinstance(data.get("items"), list):
                raise SetupError(f"Infrai's answer to GET {path} has no data.items")
            yield from data["items"]
            if not data.get("next_cursor"):
                return
            query = "?" + urlencode({"cursor": data["next_cursor"]})
        raise SetupError(f"GET {path} has over {LIST_PAGES} pages")

    def _create(self, path: str, body: Body) -> Any:
        """Always a new key: with one that Infrai remembers, a deleted queue would not be made again."""
        return self.infrai.call("POST", path, body, idempotency_key=self.new_key())

    def _delete(self, path: str) -> None:
        with _tolerating(404):
            self.infrai.call("DELETE", path)

    def _queue_body(self, name: str) -> Body:
        return {"name": name} | ({"dead_letter_queue": self.dead_letters} if name == self.queue else {})

    def _subscription_body(self) -> Body:
        names_queue = self.discovery.takes("/queue/push_subscribe", "queue") is not False
        return {"url": self.push_url} | ({"queue": self.queue} if names_queue else {})

    def _cron_bodies(self) -> list[Body]:
        """The spelling that discovery describes or, if it describes none, all of them."""
        takes = functools.partial(self.discovery.takes, "/cron/create")
        common: Body = {"name": self.cron_name, "payload": {"token": self.cron_token}}
        bodies = [
            {schedule: EVERY_MINUTE, target: self._cron_target, **common}
            | {name: value for name, value in extra.items() if takes(name) is not False}
            for schedule, target, extra in CRON_SPELLINGS
            if takes(schedule) is not False and takes(target) is not False
        ]
        if not bodies:
            fields = ", ".join((self.discovery.schema("/cron/create") or {})["properties"])
            raise SetupError(
                f"Infrai's cron.create takes {fields}, which is no spelling that this release knows"
            )
        return bodies

    def _create_cron(self) -> str:
        *others, last = self._cron_bodies()
        for body in others:
            with _tolerating(400, 422):
                return _job_id(self._create("/cron/create", body))
        return _job_id(self._create("/cron/create", last))


def _job_id(job: Any) -> str:
    return (
        str(job.get("job_id") or job.get("cron_id") or job.get("id") or "") if isinstance(job, dict) else ""
    )


@contextlib.contextmanager
def _tolerating(*statuses: int) -> Iterator[None]:
    try:
        yield
    except InfraiError as error:
        if error.status not in statuses:
            raise
