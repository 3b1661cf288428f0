"""Routes are typed functions. This finds the route for a path, and validates the function's arguments.

Powertools only describes the routes, in `openapi.py`. Its resolver would parse `data`, which must pass
through as the bytes that the caller wrote, and it keeps each event in a class attribute, which the threads
of the local stack would share.
"""

import functools
import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar
from urllib.parse import parse_qsl, unquote

from pydantic import TypeAdapter, ValidationError

from hookledger.handlers.api.requests import ApiRequest, Body, FailedValidation, Query
from hookledger.handlers.http import HttpAnswer, answer
from hookledger.model.errors import Invalid

T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class WithStatus(Generic[T]):
    status: int
    view: T


@dataclass(frozen=True, eq=False)
class Route:
    """Its function takes the request, the path's parameters, and any of `query`, `body` and `create_only`.

    The last says whether the request has `If-None-Match: *`.
    """

    method: str
    path: str  # such as /v1/runs/<id>
    function: Callable[..., Any]
    answers: dict[int, Any]  # the view for each status, the usual one first

    @functools.cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(re.sub(r"<(\w+)>", r"(?P<\1>[^/]+)", self.path))

    @functools.cached_property
    def parameters(self) -> dict[str, Any]:
        _request, *others = inspect.signature(self.function).parameters.values()
        return {parameter.name: parameter.annotation for parameter in others}

    def serve(self, request: ApiRequest, path_parameters: dict[str, str]) -> HttpAnswer:
        arguments = {"query": self._query(request), "create_only": False}
        for name, encoded in path_parameters.items():
            arguments[name] = self._path_parameter(name, encoded)
        if self.method != "GET":
            arguments["body"] = _validated(
                "body", self.parameters.get("body", Body).model_validate_json, request.json
            )
            arguments["create_only"] = self._is_create_only(request)
        result = self.function(request, **{name: arguments[name] for name in self.parameters})
        if isinstance(result, WithStatus):
            return answer(result.status, result.view)
        return answer(next(iter(self.answers)), result)

    def _query(self, request: ApiRequest) -> Any:
        """A route that takes no query still checks it, so that an unknown parameter is refused."""
        pairs = parse_qsl(request.event.get("rawQueryString") or "", keep_blank_values=True)
        if len(dict(pairs)) < len(pairs):
            raise Invalid("query", "a parameter is given more than once")
        return _validated("query", self.parameters.get("query", Query).model_validate, dict(pairs))

    def _path_parameter(self, name: str, encoded: str) -> Any:
        try:
            text = unquote(encoded, errors="strict")
        except UnicodeError:
            raise Invalid(name, "is not percent-encoded UTF-8") from None
        return _validated(name, _adapter(self.parameters[name]).validate_python, text)

    def _is_create_only(self, request: ApiRequest) -> bool:
        """To ignore a condition would overwrite what the caller meant to keep."""
        headers = request.event.get("headers") or {}
        if "if-match" in headers:
            raise Invalid("If-Match", "is not taken by any route")
        condition = headers.get("if-none-match")
        if condition is not None and (condition.strip() != "*" or "create_only" not in self.parameters):
            raise Invalid("If-None-Match", "is taken only by PUT /v1/subscribers/{id}, and only as *")
        return condition is not None


def _validated(part: str, validate: Callable[[Any], Any], value: object) -> Any:
    try:
        return validate(value)
    except ValidationError as error:
        raise FailedValidation(error, part) from None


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


def match(routes: Iterable[Route], path: str) -> dict[str, tuple[Route, dict[str, str]]]:
    """For each method that this path takes: the route, and the path's parameters, still percent-encoded."""
    return {
        route.method: (route, found.groupdict())
        for route in routes
        if (found := route.pattern.fullmatch(path))
    }
