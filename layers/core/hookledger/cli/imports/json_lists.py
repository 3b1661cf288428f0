"""Finding the rows in JSON that holds them in a list, as an API's answer does."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import ijson

from hookledger.cli.imports.columns import Columns

Event = tuple[str, str, Any]  # as ijson gives it: a place such as `data.item`, what happens there, a value

_LIST_NAMES = {
    *("data", "items", "rows", "results", "records", "content", "models"),
    *("subscribers", "subscriptions", "endpoints", "webhooks", "hooks", "reminders"),
}
# What an answer may have beside its list, without being a row itself. Stripe's has a `url`.
_ANSWER_FIELDS = (None, "data", "url", "status", "type")
_MORE_FOLLOW = [("has_more", True), ("hasMore", True), ("done", False)]


class RowsElsewhere(Exception):
    """Some rows would be passed over."""


def find(start: str, columns: Columns) -> str | None:
    """The place of the rows, if the file's first object is an answer and not itself a row."""
    lists, fields = [], set()
    with contextlib.suppress(ijson.JSONError, UnicodeError):  # the start may end anywhere
        for place, event, key in ijson.parse(start.encode(), multiple_values=True):
            if place == "" and event == "end_map":
                break
            if place == "" and event == "map_key":
                fields.add(columns.knows(key))
            if event == "start_array" and place.removeprefix("data.") in _LIST_NAMES:
                lists.append(place)
    if columns.plural in lists and "id" not in fields:
        return f"{columns.plural}.item"
    return f"{lists[0]}.item" if lists and fields.issubset(_ANSWER_FIELDS) else None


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

    def _is_second_list(self, key: str) -> bool:
        """Beside a list that is named for what is being imported, the others are plainly something else."""
        return self._columns.knows(key) == "id" and self._list != self._columns.plural
