"""What has been offered to a poller. Only its backlog's owner writes these.

    pk            sk
    offers#UID    open␟UNTIL␟ID
    offers#UID    lapsed␟UNTIL␟ID     kept for a late acknowledgement

They only say which deliveries to leave alone, and which an acknowledgement may name. Without them, each
would be offered again.
"""

import zlib
from collections.abc import Sequence
from typing import Literal

import msgspec

from hookledger.ledger.schema import SEPARATOR
from hookledger.ledger.table import ABOVE_ALL, Row, Table, expiry, sortable
from hookledger.model import limits
from hookledger.model.offers import Offers
from hookledger.model.times import DAY

Shelf = Literal["open", "lapsed"]

LATEST_LAPSED = 200
_decode = msgspec.json.Decoder(Offers).decode


def _key(uid: str, shelf: Shelf, offers: Offers) -> Row:
    return {"pk": f"offers#{uid}", "sk": SEPARATOR.join([shelf, sortable(offers.until), offers.id])}


class OfferStore:
    def __init__(self, table: Table) -> None:
        self._table = table

    def open(self, uid: str) -> list[Offers]:
        """With any whose lease has ended, until an owner has recorded that."""
        return self._read(uid, "open", since=0, limit=None)

    def lapsed(self, uid: str) -> list[Offers]:
        """Those that can still be acknowledged, the latest first."""
        return self._read(uid, "lapsed", self._table.clock.now() - limits.LATE_ACK_MS, LATEST_LAPSED)

    def _read(self, uid: str, shelf: Shelf, since: int, limit: int | None) -> list[Offers]:
        prefix = shelf + SEPARATOR
        values = {"pk": f"offers#{uid}", "first": prefix + sortable(since), "last": prefix + ABOVE_ALL}
        condition = "pk = :pk AND sk BETWEEN :first AND :last"
        rows = self._table.query(condition, values, limit=limit, descending=True)
        return [_decode(zlib.decompress(row["body"])) for row in rows]

    def store(self, uid: str, shelf: Shelf, changed: Sequence[Offers], until: int) -> None:
        """Removes those that have no items left."""
        puts = [
            {
                **_key(uid, shelf, one),
                "body": zlib.compress(msgspec.json.encode(one)),
                **expiry(one.until + DAY),
            }
            for one in changed
            if one.items
        ]
        self._table.write_many(puts, [_key(uid, shelf, one) for one in changed if not one.items], until=until)
