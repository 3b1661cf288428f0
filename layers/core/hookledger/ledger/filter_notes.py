"""Notes that say how a topic is filtered, so that an event reads only the partitions that can hold anyone.

They are in the whole topic's partition: one for keys and follows, one for types and one for wildcards.
A note is stored before the first membership of its kind in that scope and topic, and stays when they are
gone. Notes sort after every id, so a query that misses a subscriber who has just taken a filter then comes
to its note. Earlier releases wrote none, so only a table that began in format 3 has them.
"""

from collections.abc import Iterable

from hookledger.ledger import memberships, origin
from hookledger.ledger.table import Row, Table
from hookledger.model.memberships import EVERY_TENANT, NO_TENANT, Membership
from hookledger.model.subscriber import is_wildcard
from hookledger.model.tenant import TenantRef


def name_for(membership: Membership) -> str:
    """The sort key of the note that a key's or a type's membership needs."""
    if membership.key:
        return memberships.KEY_NOTE
    return memberships.WILDCARD_NOTE if is_wildcard(membership.type) else memberships.TYPE_NOTE


class FilterNotes:
    def __init__(self, table: Table) -> None:
        self._table = table

    def store_for(self, coming: Iterable[Membership]) -> None:
        """It reads first, so that an import does not write one item again and again."""
        if not origin.began_in_format_3(self._table):
            return
        needed = {(one.whole_topic, name_for(one)) for one in coming if not one.is_whole_topic}
        rows = {(row["pk"], row["sk"]): row for row in (_row(*one) for one in sorted(needed))}
        for found in self._table.get_many(list(rows.values())):
            del rows[found["pk"], found["sk"]]
        self._table.write_many(list(rows.values()))

    def remove_page(self, tenant: TenantRef, after: str, limit: int) -> str | None:
        """For a tenant that is being erased. Gives the cursor of the next page."""
        listed = self._table.listed("owner", [_tenants_list(tenant.uid)], after, limit)
        self._table.write_many([], [{"pk": row["pk"], "sk": row["sk"]} for row in listed.rows])
        return listed.cursor


def _row(whole_topic: Membership, name: str) -> Row:
    row = {"pk": memberships.partition(whole_topic), "sk": name}
    if whole_topic.scope in (NO_TENANT, EVERY_TENANT):
        return row
    return row | {"owner_pk": _tenants_list(whole_topic.scope), "sort_key": whole_topic.topic + name}


def _tenants_list(tenant_uid: str) -> str:
    return f"filter-notes#{tenant_uid}"
