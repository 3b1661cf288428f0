"""How the client's requests travel: encoding, retries, paging and errors."""

import math
import os
import random
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
import msgspec

from hookledger import views

T = TypeVar("T")

PAGE_ITEMS = 500
_MAX_WAIT_SECONDS = 30


class HookledgerError(Exception):
    pass


class Unreachable(HookledgerError):
    """No answer came, so the request may or may not have been carried out."""


class ApiError(HookledgerError):
    follows_lost_answer = False  # whether an earlier try of the same request may have been carried out

    def __init__(self, problem: views.Problem) -> None:
        super().__init__(problem)
        self.problem = problem
        self.status = problem.status

    def is_about(self, status: int, field: str) -> bool:
        return self.status == status and [fault.field for fault in self.problem.errors] == [field]

    def __str__(self) -> str:
        return f"{self.status} {self.problem.title}: {self.problem.detail}"


class Connection:
    def __init__(self, url: str | None, api_key: str | None, *, timeout: float, retries: int) -> None:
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

    def call(self, view: type[T], method: str, path: str, body: Mapping[str, Any] | None = None) -> T:
        return decoded(self.request(method, path, body), view)

    def batch(self, name: str, items: Iterable[Mapping[str, Any]], **options: bool) -> list[views.Result]:
        items = list(items)
        results: dict[int, views.Result] = {}
        places = list(range(len(items)))
        fruitless = 0
        while places and fruitless <= self._retries:
            time.sleep(_backoff(fruitless) if results else 0)
            answer = self.call(
                views.Results, "POST", path_of(name, "batch"), {name: [items[p] for p in places], **options}
            )
            results |= zip(places, answer.items, strict=True)
            left = [place for place in places if results[place].status == 429]
            places, fruitless = left, fruitless + 1 if left == places else 0
        return [results[place] for place in range(len(items))]

    def listed(self, view: type[views.Page[T]], path: str, **filters: Any) -> Iterator[T]:
        query = {"limit": PAGE_ITEMS} | {
            n: msgspec.to_builtins(v) for n, v in filters.items() if v is not None
        }
        while True:
            page = decoded(self.request("GET", path, query=query), view)
            yield from page.items
            if page.next_cursor is None:
                return
            query["cursor"] = page.next_cursor

    def request(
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
        may_be_done = False
        for attempt in range(self._retries + 1):
            wait = _backoff(attempt)
            try:
                response = self._http.request(method, path, content=content, params=query, headers=headers)
            except httpx.RequestError as cause:
                error = Unreachable(f"no answer from {self._http.base_url}: {cause or type(cause).__name__}")
                was_sent = not isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout)
                retry = repeatable or not was_sent
                may_be_done |= was_sent
            else:
                if response.is_success:
                    return response
                error = ApiError(_problem(response))
                error.follows_lost_answer = may_be_done
                may_be_done |= response.is_server_error
                retry = response.status_code == 429 or (repeatable and response.is_server_error)
                asked = response.headers.get("retry-after", "")
                wait = max(wait, min(int(asked), _MAX_WAIT_SECONDS)) if asked.isdecimal() else wait
                retry &= not error.is_about(429, "tenant")  # its limit for the hour is used up
            if not retry or attempt == self._retries:
                break
            time.sleep(wait)
        raise error


def path_of(*parts: str) -> str:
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


def decoded(response: httpx.Response, view: type[T]) -> T:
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
