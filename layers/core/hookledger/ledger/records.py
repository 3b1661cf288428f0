"""Rosters and the append-only records beside them."""

import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence

import msgspec
from msgspec import Struct

from hookledger.ledger.schema import SEPARATOR
from hookledger.ledger.table import Row, Table, expiry, sortable, to_json
from hookledger.model.delivery import REDRIVABLE_SKIPS, Origin, Record
from hookledger.model.run import Roster

_ROSTER = SEPARATOR + "roster"  # sorts before every record
_DEFAULTS = {f.name: f.default for f in msgspec.structs.fields(Record) if f.name != "subscriber"}


class Entry(Struct, frozen=True):
    """A record, with what the ledger needs to file it."""

    origin: Origin
    incarnation: str
    purge_at: int
    record: Record


def _partition(scope: str) -> str:
    return f"records#{scope}"


def _log_partition(incarnation: str) -> str:
    return f"log#{incarnation}"


def _name(record: Record, writer: str) -> str:
    if record.kind == "accepted":
        return "accepted"  # one fixed key that no failure shares, so no later write can undo it
    if record.kind == "intent":
        return f"intent.{record.intent}"  # the same for every writer and epoch, so only one can state it
    return f"{record.epoch}.{record.attempt}.{record.kind}.{record.redrive or f'{record.intent}.{writer}'}"


def _row(entry: Entry, writer: str) -> Row:
    record, origin = entry.record, entry.origin
    name = _name(record, writer)
    doc = {n: value for n, default in _DEFAULTS.items() if (value := getattr(record, n)) != default}
    doc |= {"run": origin.run} if origin.run else {"reminder": origin.reminder}
    row = {
        "pk": _partition(origin.scope),
        "sk": record.subscriber + SEPARATOR + name,
        "doc": to_json(doc),
        **expiry(entry.purge_at),
    }
    is_attempt = record.attempt and record.kind not in ("intent", "reopened")
    if is_attempt or record.reason in REDRIVABLE_SKIPS:
        row["listing_pk"] = _log_partition(entry.incarnation)
        row["sort_key"] = SEPARATOR.join([sortable(record.at), origin.scope, name])
    return row


def _read(row: Row) -> tuple[Origin, Record]:
    doc = msgspec.json.decode(row["doc"])
    origin = Origin(row["pk"].partition("#")[2], doc.pop("run", None), doc.pop("reminder", None))
    return origin, Record(row["sk"].partition(SEPARATOR)[0], **doc)


def _roster(row: Row) -> Roster:
    return msgspec.json.decode(zlib.decompress(row["body"]), type=Roster)


class Records:
    def __init__(self, table: Table) -> None:
        self._table = table

    def put_roster_if_absent(self, scope: str, roster: Roster, purge_at: int) -> bool:
        row = {"pk": _partition(scope), "sk": _ROSTER, "body": zlib.compress(to_json(roster).encode())}
        return self._table.put(row | expiry(purge_at), "attribute_not_exists(pk)").applied

    def roster(self, scope: str) -> Roster | None:
        row = self._table.get({"pk": _partition(scope), "sk": _ROSTER})
        return _roster(row) if row else None

    def read(self, scope: str) -> tuple[Roster | None, dict[str, list[Record]]]:
        """The roster, if this is a chunk, and each subscriber's records."""
        roster, records = None, defaultdict(list)
        for row in self._table.query(
            "pk = :pk", {"pk": _partition(scope)}, attributes=("pk", "sk", "doc", "body")
        ):
            if row["sk"] == _ROSTER:
                roster = _roster(row)
            else:
                _, record = _read(row)
                records[record.subscriber].append(record)
        return roster, records

    def of(self, scope: str, subscriber: str) -> list[Record]:
        values = {"pk": _partition(scope), "prefix": subscriber + SEPARATOR}
        return [_read(row)[1] for row in self._table.query("pk = :pk AND begins_with(sk, :prefix)", values)]

    def accepted_among(self, scope: str, incarnations: Mapping[str, str]) -> set[str]:
        """Of these subscribers, by id. What another owner of an id accepted does not count."""
        keys = [{"pk": _partition(scope), "sk": f"{one}{SEPARATOR}accepted"} for one in incarnations]
        logs = {_read(row)[1].subscriber: row["listing_pk"] for row in self._table.get_many(keys)}
        return {one for one, log in logs.items() if log == _log_partition(incarnations[one])}

    def append(self, entries: Sequence[Entry], writer: str, until: int) -> None:
        self._table.write_many([_row(entry, writer) for entry in entries], until=until)

    def state_intent_if_absent(self, entry: Entry) -> bool:
        return self._table.put(_row(entry, ""), "attribute_not_exists(pk)").applied

    def log(
        self, incarnation: str, after: str, limit: int, *, newest_first: bool
    ) -> tuple[list[tuple[Origin, Record]], str | None]:
        """One subscriber's attempts, and the skips that can be redriven, in order of time."""
        listed = self._table.listed(
            "listing", [_log_partition(incarnation)], after, limit, descending=newest_first
        )
        return [_read(row) for row in listed.rows], listed.cursor

    @staticmethod
    def log_position(at: int) -> str:
        """The cursor just before this instant."""
        return sortable(at)
