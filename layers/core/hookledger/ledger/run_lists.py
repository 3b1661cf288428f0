"""Lists of runs, newest first. Every filter has an index, and the indexes are joined by their keys alone.

A run is running while its own item or any of its chunks has work to do. Each such item is filed under
`RUNNING`, with the run's sort key, by the write that gives it that work. Two kinds are unlisted instead, and
are found in their own half of the wake index:

- A small run's new chunk. Nearly all finish within a second, and filing each would cost two write units.
- A scheduled run, as nothing is written at the moment when it falls due.

Whatever next changes the schedule of either, once it is due, files it.

A tenant's run is filed by state a second time, among that tenant's, and is not filed by topic. Its id has
tags of its topic and key. So a list by topic goes through the ids of the tenant's runs or, if it names no
tenant, of all runs.
"""

from collections.abc import Iterable, Sequence

from hookledger.ledger import run_places, runs
from hookledger.ledger.batches import Batches, is_batch
from hookledger.ledger.joining import Keys, join
from hookledger.ledger.schema import SEPARATOR
from hookledger.ledger.table import ABOVE_ALL, LISTING_SHARDS, Table
from hookledger.ledger.tenants import Tenants
from hookledger.ledger.work import RUNNING, UNLISTED_PARTITIONS, state_partition
from hookledger.model import identity, notices
from hookledger.model.run import RunItem
from hookledger.model.states import RunState
from hookledger.model.tenant import TenantRef

# A tenant's list by key reads this many of its own runs' ids before it turns to the index that all share.
OWN_KEYS = 1000
_FILED_AS: dict[RunState | None, list[str]] = {
    "scheduled": [run_places.SCHEDULED],
    "running": [RUNNING],
    "finished": [run_places.PLANNED],
    None: [run_places.SCHEDULED, RUNNING, run_places.PLANNED],
}


class RunLists:
    def __init__(self, table: Table, bound_to: TenantRef | None = None) -> None:
        self._table = table
        self._bound_to = bound_to
        self._runs = runs.Runs(table, bound_to)

    def newest(
        self,
        after: str,
        limit: int,
        *,
        topic: str | None = None,
        key: str | None = None,
        state: RunState | None = None,
        tenant: TenantRef | None = None,
        shared_topics: Sequence[str] = (),
        wake_by: int,
    ) -> tuple[list[RunItem], str | None]:
        """The caller must check each against the filters. Due unlisted items wake by `wake_by`.

        With a tenant's runs come those of `shared_topics` that have no tenant, such as broadcasts.
        """
        tenant, size = self._bound_to or tenant, limit + 1
        shards = (
            []
            if topic is None or tenant
            else [run_places.topic_partition(topic, n) for n in range(LISTING_SHARDS)]
        )
        of_topic = Keys(self._table, "owner", shards, size)
        tag = identity.tag(topic) if topic is not None and self._may_be_tenants(topic, tenant) else None
        key_tag = identity.tag(key) if key is not None and tenant else None

        required = (
            [] if key is None else [Keys(self._table, "subject", [run_places.key_partition(key)], size)]
        )
        if topic is not None and tag is None:
            required.append(of_topic)
        if state or tenant or not required:
            unlisted = self._unlisted(wake_by, tenant) if state == "running" else []
            names = _FILED_AS[state] + ([] if tenant else [run_places.UNINDEXED])
            shared = [
                run_places.topic_partition(one, n) for one in shared_topics for n in range(LISTING_SHARDS)
            ]
            required.insert(0, self._filed_as(names, tenant, size, unlisted, shared))
        running = self._filed_as([RUNNING] if state == "finished" else [], tenant, size)

        def is_wanted(sort_key: str) -> bool:
            run_id = _run_id_in(sort_key)
            if shared_topics and not _is_tenants(run_id):
                return True
            is_of_key = key_tag is None or identity.may_have(run_id, "key", key_tag)
            is_of_topic = tag is None or identity.may_have(run_id, "topic", tag) or of_topic.has(sort_key)
            return is_of_key and is_of_topic and not running.has(sort_key)

        keys, cursor = join(
            required,
            is_wanted,
            after or ABOVE_ALL,
            limit,
            alone=OWN_KEYS if tenant and not shared_topics else 0,
        )
        items = self._runs.get_many([_run_id_in(one) for one in keys])
        # A key can be left from another run with the same id.
        by_key = {run_places.sort_key(item.doc): item for item in items}
        return [by_key[one] for one in keys if one in by_key], cursor

    def _may_be_tenants(self, topic: str, tenant: TenantRef | None) -> bool:
        return tenant is not None or (topic != notices.TOPIC and Tenants(self._table).has_any_been_made())

    def _filed_as(
        self,
        names: list[str],
        tenant: TenantRef | None,
        page_size: int,
        also: Iterable[str] = (),
        shared: Sequence[str] = (),
    ) -> Keys:
        uid = tenant.uid if tenant else None
        partitions = [state_partition(name, n, uid) for name in names for n in range(LISTING_SHARDS)]
        return Keys(self._table, "owner" if tenant else "listing", [*partitions, *shared], page_size, also)

    def _unlisted(self, wake_by: int, tenant: TenantRef | None) -> list[str]:
        keys = []
        for partition in UNLISTED_PARTITIONS:
            values = {"shard": partition, "by": wake_by}
            keys += self._table.query("wake_pk = :shard AND wake_at <= :by", values, index="wake")
        attributes = ["sort_key", "tenant_uid"]
        rows = self._table.get_many([key for key in keys if not is_batch(key)], attributes)
        for batch in (Batches(self._table).get(key, attributes) for key in keys if is_batch(key)):
            rows += batch.waiting if batch else ()
        return [row["sort_key"] for row in rows if tenant is None or row.get("tenant_uid") == tenant.uid]


def _run_id_in(sort_key: str) -> str:
    return sort_key.split(SEPARATOR)[1]


def _is_tenants(run_id: str) -> bool:
    parts = identity.RUN_ID.fullmatch(run_id)
    return parts is not None and parts["topic"] is not None
