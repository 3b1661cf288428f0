"""Keeping JSON numbers as they are spelled.

ijson gives only a number's value, so `1e3` would be sent as `1E+3` and `-0` as `0`. The API compares numbers
by their spelling, and would take the same event from another source for a conflict.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator

import msgspec

from hookledger.cli.imports.json_lists import Event

_STRING_OR_NUMBER = re.compile(
    r'"[^"\\]*(?:\\.[^"\\]*)*(?:"|(?P<cut_string>\\?)\Z)|(?P<number>[-0-9][-+.0-9eE]*)', re.DOTALL
)


class Spellings:
    """Sees the text before the parser does, and so has each number ready when the parser reports it."""

    def __init__(self) -> None:
        self._numbers: deque[str] = deque()
        self._unfinished = ""

    def see(self, piece: str) -> None:
        """A piece may end in the middle of a string or a number. An empty one is the end of the text."""
        text, self._unfinished = self._unfinished + piece, ""
        for token in _STRING_OR_NUMBER.finditer(text):
            if token["cut_string"] is not None:
                self._unfinished = '"' + token["cut_string"]
            elif token["number"] and piece and token.end() == len(text):
                self._unfinished = token["number"]
            elif token["number"]:
                self._numbers.append(token["number"])

    def restored(self, events: Iterable[Event]) -> Iterator[Event]:
        for place, event, value in events:
            yield place, event, msgspec.Raw(self._numbers.popleft()) if event == "number" else value
