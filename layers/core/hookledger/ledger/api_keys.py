"""The keys that callers make. Only a hash of each is stored."""

from collections.abc import Iterable

import msgspec

from hookledger.ledger.joining import Keys, narrowed
from hookledger.ledger.schema import SEPARATOR
from hookledger.ledger.table import ABOVE_ALL, Row, Table, expiry, sortable, to_json
from hookledger.model.access import ApiKey
from hookledger.model.tenant import TenantRef

_REVOKED_MAKERS = "revoked-makers"  # those with no tenant, as only they can have made links


class ApiKeys:
    def __init__(self, table: Table) -> None:
        self._table = table

    def get(self, key_id: str) -> ApiKey | None:
        row = self._table.get(_key(key_id))
        return _decode(row) if row else None

    def get_many(self, key_ids: Iterable[str]) -> dict[str, ApiKey]:
        return {one.id: one for one in map(_decode, self._table.get_many([_key(one) for one in key_ids]))}

    def put(self, key: ApiKey, purge_at: int | None) -> None:
        self._table.write_many([_row(key, purge_at)])

    def replace_if_present(self, key: ApiKey, purge_at: int) -> bool:
        """P11: its tenant's erasure may have removed it since it was read, and it must not come back."""
        return self._table.put(_row(key, purge_at), "attribute_exists(pk)").applied

    def remove(self, keys: Iterable[ApiKey]) -> None:
        self._table.write_many([], [_key(one.id) for one in keys])

    def page(
        self, after: str, limit: int, tenant: TenantRef | None, *, links: bool, revoked: bool | None = None
    ) -> tuple[list[ApiKey], str | None]:
        """Newest first. The caller must check each one's tenant, and whether it is `revoked`.

        Without `revoked`, these are exactly the tenant's.
        """
        name, size, required = _list_name(links), limit + 1, []
        if tenant:
            required.append(Keys(self._table, "owner", [f"{name}#{tenant.uid}"], size))
        if revoked is not None:
            partitions = [name, _by_state(name, revoked=revoked)]  # format 2 filed them all in the first
            if links and revoked and self._table.index_keys("owner", [_REVOKED_MAKERS], "", 1):
                partitions.append(_by_state(name, revoked=False))  # a link ends with its maker, unwritten
            required.append(Keys(self._table, "listing", partitions, size))
        places, cursor = narrowed(required, after or ABOVE_ALL, limit)
        return list(self.get_many(one.partition(SEPARATOR)[2] for one in places).values()), cursor


def _row(key: ApiKey, purge_at: int | None) -> Row:
    name = _list_name(key.is_link)
    row = {
        **_key(key.id),
        "doc": to_json(key),
        "listing_pk": _by_state(name, revoked=key.revoked_at is not None),
        "sort_key": sortable(key.created_at) + SEPARATOR + key.id,
    }
    if key.tenant:
        row["owner_pk"] = f"{name}#{key.tenant.uid}"  # whatever its state, so that an erasure cannot miss it
    elif key.revoked_at is not None:
        row["owner_pk"] = _REVOKED_MAKERS
    return row if purge_at is None else row | expiry(purge_at)


def _by_state(name: str, *, revoked: bool) -> str:
    return f"{name}#revoked" if revoked else f"{name}#unrevoked"


def _list_name(is_link: bool) -> str:
    """An application makes a link for each visit, and those would bury the other keys."""
    return "portal-links" if is_link else "api-keys"


def _key(key_id: str) -> Row:
    return {"pk": f"api-key#{key_id}", "sk": "key"}


def _decode(row: Row) -> ApiKey:
    return msgspec.json.decode(row["doc"], type=ApiKey)
