"""Finding the rows in JSON that holds them in a list, as an API's answer does."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import ijson

from hookledger.cli.imports.columns import Columns
from hookledger.cli.imports.rows import BadFile

Event = tuple[str, str, Any]  # as ijson gives it: a place such as `data.item`, what happens there, a value

_LIST_NAMES = {
    *("data", "items", "rows", "results", "records", "content", "models"),
    *("subscribers", "subscriptions", "endpoints", "webhooks", "hooks", "reminders"),
}
# What an answer may have beside its list, without being a row itself. Stripe's has a `url`.
_ANSWER_FIELDS = (None, "data", "url", "status", "type", "tenant")
_MORE_FOLLOW = [("has_more", True), ("hasMore", True), ("done", False)]


class RowsElsewhere(Exception):
    """Some rows would be passed over."""


def find(start: str, columns: Columns) -> str | None:
    """The place of the rows, if the file's first object is an answer and not itself a row."""
    lists, headings, names = [], [], {*_LIST_NAMES, columns.plural} - {""}
    with contextlib.suppress(ijson.JSONError, UnicodeError):  # the start may end anywhere
        for place, event, key in ijson.parse(start.encode(), multiple_values=True):
            if place == "" and event == "end_map":
                break
            if place == "" and event == "map_key":
                headings.append(key)
            if event == "start_array" and place.removeprefix("data.") in names:
                lists.append(place)
    fields = {None if columns.steers_nothing(one) else columns.knows(one) for one in headings}
    if columns.plural in lists and columns.id_field not in fields:
        found = columns.plural
    elif lists and fields.issubset(_ANSWER_FIELDS):
        found = lists[0]
    else:
        return None
    for heading in headings:  # now, as one that follows the list would be met after its rows were sent
        _check_beside_list(heading, columns)
    return f"{found}.item"


def _check_beside_list(heading: str, columns: Columns) -> None:
    if columns.is_only_for_rows(heading):
        raise BadFile(
            f"has {heading!r} beside its list, where it would have no effect; put it in each row or on the"
            f" command line, or give --ignore-column {heading!r}"
        )


class Pages:
    """Watches what stands around the rows, in a file of one answer or of several."""

    def __init__(self, rows_at: str, columns: Columns) -> None:
        self._rows_at = rows_at
        self._list = rows_at.removesuffix(".item")
        self._columns = columns
        self.more_follow = False

    def watching(self, events: Iterable[Event]) -> Iterator[Event]:
        has_list = False
        for place, event, value in events:
            if place.startswith(self._rows_at):
                pass
            elif place == "" and event in ("start_map", "start_array"):
                has_list = self.more_follow = False
            elif event == "map_key" and self._is_beside_list(place, value):
                _check_beside_list(value, self._columns)
            elif place == self._list and event == "start_array":
                has_list = True
            elif place == "" and event in ("end_map", "end_array") and not has_list:
                raise RowsElsewhere(f"has no list under {self._list!r}, as the first object has")
            elif event == "map_key" and place.endswith(".item") and self._is_second_list(value):
                other = place.removesuffix(".item")
                raise RowsElsewhere(f"has rows under both {self._list!r} and {other!r}; keep only one list")
            elif event == "boolean" and (place.rpartition(".")[2], value) in _MORE_FOLLOW:
                self.more_follow = True
            yield place, event, value

    def _is_beside_list(self, place: str, key: str) -> bool:
        if place in ("", self._list.rpartition(".")[0]):
            return True
        return "." not in place and self._columns.names_tenant_within(place, key)

    def _is_second_list(self, key: str) -> bool:
        """Beside a list that is named for what is being imported, the others are plainly something else."""
        return self._columns.knows(key) == self._columns.id_field and self._list != self._columns.plural
