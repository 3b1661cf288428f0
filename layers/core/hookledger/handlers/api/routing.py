"""Routes as typed functions. Powertools matches and describes them; their arguments are read here.

Its own validation is not used, because `data` must pass in and out as the bytes that the caller wrote.
"""

import base64
import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar
from urllib.parse import parse_qsl, unquote

import msgspec
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from hookledger.adapters import urls
from hookledger.engine.invocation import Invocation
from hookledger.handlers.api.fields import instant
from hookledger.handlers.http import Answer, Event, answer, body_of, problem
from hookledger.model import limits
from hookledger.model.addresses import Guard
from hookledger.model.errors import Invalid, Refusal, TooLarge
from hookledger.model.signing import is_among, seal
from hookledger.views import Fault, Page, Problem

T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., Any])


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)


class Query(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class Paged(Query):
    limit: Annotated[int, Field(ge=1, le=limits.PAGE_ITEMS)] = 100
    cursor: Annotated[str, Field(max_length=1024)] = ""


@dataclass(frozen=True)
class WithStatus(Generic[T]):
    status: int
    view: T


def problem_in(error: ValidationError, whole: str) -> Problem:
    causes = {"extra_forbidden": "is not a known field", "missing": "is required"}
    found = error.errors(include_url=False, include_input=False)
    faults = [
        Fault(
            ".".join(str(part)[:64] for part in fault["loc"]) or whole,
            causes.get(fault["type"], fault["msg"].removeprefix("Value error, ")),
        )
        for fault in found
    ]
    return problem(400 if found[0]["type"] == "json_invalid" else 422, faults)


class Rejected(Exception):
    def __init__(self, document: Problem) -> None:
        self.document = document


@dataclass(frozen=True)
class Request:
    call: Invocation
    guard: Guard
    api_keys: Sequence[str]
    event: Event

    @functools.cached_property
    def json(self) -> bytes:
        """The body, known to be JSON. It is read as such whatever its content type says."""
        try:
            text = body_of(self.event).decode("utf-8-sig").encode().strip() or b"{}"
            msgspec.json.decode(text, type=msgspec.Raw)
        except UnicodeError:
            raise Refusal("body", "is not UTF-8") from None
        except msgspec.DecodeError as error:
            raise Refusal("body", str(error)) from None
        except RecursionError:
            raise Refusal("body", f"must be nested at most {limits.NESTING} deep") from None
        return text

    def time(self, field: str, text: str | None, timezone: str | None) -> int | None:
        return None if text is None else instant(field, text, timezone, self.call.now())

    def url(self, text: str | None) -> str | None:
        try:
            if text is not None:
                urls.check(text, self.guard)
        except urls.BadUrl as error:
            raise Invalid("url", str(error)) from None
        return text

    def page(self, query: Paged, read: Callable[[str, int], Page[T]]) -> Page[T]:
        """A cursor is sealed to its list and filters, so the use cases can trust what is in one."""
        purpose = (
            f"cursor {unquote(self.event['rawPath'])} {query.model_dump_json(exclude={'cursor', 'limit'})}"
        )
        position, _, given = query.cursor.partition(".")
        if query.cursor and not is_among(given, [seal(key, purpose, position)[:32] for key in self.api_keys]):
            raise Invalid("cursor", "is not one that this list gave with these filters")
        after = base64.urlsafe_b64decode(position + "==").decode()
        page = read(after, query.limit)
        while (size := len(msgspec.json.encode(page))) > limits.PAGE_BYTES:
            page = read(after, len(page.items) * limits.PAGE_BYTES // size)
        if page.next_cursor is None:
            return page
        position = base64.urlsafe_b64encode(page.next_cursor.encode()).decode().rstrip("=")
        return Page(page.items, f"{position}.{seal(self.api_keys[0], purpose, position)[:32]}")


def members(json: bytes) -> dict[str, msgspec.Raw]:
    return msgspec.json.decode(json, type=dict[str, msgspec.Raw])


def data_in(json: bytes) -> bytes:
    data = bytes(members(json)["data"])
    if len(data) > limits.DATA_BYTES:
        raise TooLarge("data", f"must be at most {limits.DATA_BYTES} bytes (256 KiB)")
    return data


@dataclass(frozen=True, eq=False)
class Route:
    """Its function takes the request, the path's parameters, and any of `query`, `body` and `create_only`.

    The last says whether the request has `If-None-Match: *`.
    """

    method: str
    path: str
    function: Callable[..., Any]
    answers: dict[int, Any]  # the view for each status, the usual one first

    @functools.cached_property
    def parameters(self) -> dict[str, Any]:
        return {p.name: p.annotation for p in list(inspect.signature(self.function).parameters.values())[1:]}

    def serve(self, request: Request, path: dict[str, str]) -> Answer:
        pairs = parse_qsl(request.event.get("rawQueryString") or "", keep_blank_values=True)
        query, arguments, part = dict(pairs), {}, "query"
        if len(query) < len(pairs):
            raise Invalid("query", "a parameter is given more than once")
        try:
            arguments["query"] = self.parameters.get("query", Query).model_validate(query)
            for part, value in path.items():
                arguments[part] = _adapter(self.parameters[part]).validate_python(
                    unquote(value, errors="strict")
                )
            part = "body"
            if self.method != "GET":
                arguments["body"] = self.parameters.get("body", Body).model_validate_json(request.json)
        except ValidationError as error:
            raise Rejected(problem_in(error, part)) from None
        except UnicodeError:
            raise Invalid(part, "is not percent-encoded UTF-8") from None
        arguments["create_only"] = self.method != "GET" and self._is_create_only(request)
        result = self.function(request, **{name: arguments[name] for name in self.parameters})
        if isinstance(result, WithStatus):
            return answer(result.status, result.view)
        return answer(next(iter(self.answers)), result)

    def _is_create_only(self, request: Request) -> bool:
        """To ignore a condition would overwrite what the caller meant to keep."""
        headers = request.event.get("headers") or {}
        if "if-match" in headers:
            raise Invalid("If-Match", "is not taken by any route")
        condition = headers.get("if-none-match")
        if condition is not None and (condition.strip() != "*" or "create_only" not in self.parameters):
            raise Invalid("If-None-Match", "is taken only by PUT /v1/subscribers/{id}, and only as *")
        return condition is not None


@functools.cache
def _adapter(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(annotation)


class Routes(list[Route]):
    def add(
        self, method: str, path: str, answers: dict[int, Any] | None = None
    ) -> Callable[[Function], Function]:
        def register(function: Function) -> Function:
            self.append(Route(method, path, function, answers or {200: function.__annotations__["return"]}))
            return function

        return register
