"""The catalogue of event types. It is small, so it is one partition, and its list never lags."""

import msgspec

from hookledger.ledger.table import Row, Table, to_json
from hookledger.model.event_type import EventType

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

    def page(self, after: str, limit: int) -> list[EventType]:
        """In order of name."""
        start = _key(after) if after else None
        return [
            _decode(row)
            for row in self._table.query("pk = :pk", {"pk": _PARTITION}, limit=limit, after=start)
        ]


def _key(name: str) -> Row:
    return {"pk": _PARTITION, "sk": name}


def _decode(row: Row) -> EventType:
    return msgspec.json.decode(row["doc"], type=EventType)
