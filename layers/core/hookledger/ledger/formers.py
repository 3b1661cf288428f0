"""Former subscribers. Each is stored as its subscriber is deleted, and is kept until it is erased.

pk                    sk
subscriber#ID         former␟CREATED_AT␟UID
formers#TENANT_UID    the same
"""

import msgspec

from hookledger.ledger.schema import SEPARATOR
from hookledger.ledger.table import Row, Table, sortable, to_json
from hookledger.model.subscriber import FormerSubscriber
from hookledger.model.tenant import TenantRef

_PREFIX = "former" + SEPARATOR


class Formers:
    def __init__(self, table: Table) -> None:
        self._table = table

    def with_id(self, subscriber_id: str, limit: int | None = None) -> list[FormerSubscriber]:
        """The latest first."""
        return self._in(f"subscriber#{subscriber_id}", limit)

    def of_tenant(self, tenant: TenantRef, limit: int) -> list[FormerSubscriber]:
        return self._in(f"formers#{tenant.uid}", limit)

    def _in(self, partition: str, limit: int | None) -> list[FormerSubscriber]:
        values = {"pk": partition, "prefix": _PREFIX}
        rows = self._table.query(
            "pk = :pk AND begins_with(sk, :prefix)", values, limit=limit, descending=True
        )
        return [msgspec.json.decode(row["doc"], type=FormerSubscriber) for row in rows]

    def forget(self, former: FormerSubscriber) -> None:
        self._table.write_many([], _keys(former))


def rows_of(former: FormerSubscriber) -> list[Row]:
    return [{**key, "doc": to_json(former)} for key in _keys(former)]


def _keys(former: FormerSubscriber) -> list[Row]:
    partitions = [f"subscriber#{former.id}", *([f"formers#{former.tenant.uid}"] if former.tenant else [])]
    name = _PREFIX + sortable(former.created_at) + SEPARATOR + former.uid
    return [{"pk": partition, "sk": name} for partition in partitions]
