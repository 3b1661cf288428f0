"""The catalogue of event types. It is small, so it is one partition, and its list never lags."""

from collections.abc import Iterator

import msgspec

from hookledger.ledger.table import Row, Table, to_json
from hookledger.model.event_type import EventType

READ_AT_ONCE = 50
_PARTITION = "event-types"


class EventTypes:
    def __init__(self, table: Table) -> None:
        self._table = table

    def get(self, name: str) -> EventType | None:
        row = self._table.get(_key(name))
        return _decode(row) if row else None

    def put(self, event_type: EventType) -> None:
        self._table.write_many([{**_key(event_type.name), "doc": to_json(event_type)}])

    def remove(self, name: str) -> None:
        self._table.write_many([], [_key(name)])

    def after(self, name: str) -> Iterator[EventType]:
        """In order of name. They are read a few at a time, as each may be large."""
        start = _key(name) if name else None
        while True:
            rows = self._table.query("pk = :pk", {"pk": _PARTITION}, limit=READ_AT_ONCE, after=start)
            yield from map(_decode, rows)
            if len(rows) < READ_AT_ONCE:
                return
            start = _key(rows[-1]["sk"])


def _key(name: str) -> Row:
    return {"pk": _PARTITION, "sk": name}


def _decode(row: Row) -> EventType:
    return msgspec.json.decode(row["doc"], type=EventType)
