"""Batches: each item is judged and stored as a PUT of it would be, whatever becomes of the others."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

import msgspec
from pydantic import Field, ValidationError

from hookledger.handlers.api.requests import Body, problem_in
from hookledger.handlers.http import problem_of
from hookledger.model.errors import Conflict, Refusal
from hookledger.views import Problem, Result, Results


class Batch(Body):
    dry_run: bool = Field(False, description="Give the results, but store nothing.")


class HasId(Protocol):
    @property
    def id(self) -> str: ...


Draft = TypeVar("Draft", bound=HasId)
Saved = TypeVar("Saved")


def carry_out(
    items: msgspec.Raw,
    read: Callable[[bytes], Draft],
    save: Callable[[Sequence[Draft]], Sequence[Saved | Refusal]],
    result: Callable[[Saved], Result],
) -> Results:
    texts = [bytes(item) for item in msgspec.json.decode(items, type=list[msgspec.Raw])]
    drafts: dict[str, Draft] = {}
    places: dict[str, int] = {}
    results: dict[int, Result] = {}
    for place, text in enumerate(texts):
        try:
            draft = read(text)
            if draft.id in drafts:
                raise Conflict("id", "is used by an earlier item of this batch")
            drafts[draft.id], places[draft.id] = draft, place
        except ValidationError as error:
            results[place] = _refused(text, problem_in(error, "item"))
        except Refusal as refusal:
            results[place] = _refused(text, problem_of(refusal))
    for place, saved in zip(places.values(), save(list(drafts.values())), strict=True):
        results[place] = (
            _refused(texts[place], problem_of(saved)) if isinstance(saved, Refusal) else result(saved)
        )
    return Results([results[place] for place in range(len(texts))])


class _Named(msgspec.Struct):
    id: str


def _refused(text: bytes, problem: Problem) -> Result:
    try:
        return Result(msgspec.json.decode(text, type=_Named).id[:256], problem.status, problem)
    except msgspec.DecodeError:
        return Result(None, problem.status, problem)
