"""Reminders, series and their occurrences, and how they are listed."""

from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec.structs import replace

from hookledger.ledger.schema import SEPARATOR, TTL_ATTRIBUTE
from hookledger.ledger.table import ABOVE_ALL, LISTING_SHARDS, Row, expiry, shard, sortable, to_json
from hookledger.ledger.work import OCCURRENCE, WITHOUT_BODY, ItemContent, Store, key_of, scheduled
from hookledger.model.delivery import MailingRef
from hookledger.model.policy import FINDABLE_MS
from hookledger.model.reminder import Reminder, ReminderItem, ReminderSummary, listed_at, purge_at
from hookledger.model.states import State
from hookledger.model.tenant import TenantRef
from hookledger.model.work import Schedule, WorkRef

_REPLACED = "replaced" + SEPARATOR
# An accepted occurrence would crowd the lists, so it is filed only as `sent`, where an erasure finds it.
FiledAs = State | Literal["sent"]


def _subscribers_partition(state: FiledAs, subscriber: str, tenant: TenantRef | None) -> str:
    return f"reminders#{state}#{subscriber}" + (SEPARATOR + tenant.uid if tenant else "")


def _partition(state: FiledAs, listing_shard: int, tenant: TenantRef | None = None) -> str:
    return f"reminders#{state}#{listing_shard}" + (f"#{tenant.uid}" if tenant else "")


class Reminders(Store[Reminder, ReminderSummary]):
    kind, doc_type, progress_type = "reminder", Reminder, ReminderSummary

    def _concerns(self, doc: Reminder, tenant: TenantRef) -> bool:
        return doc.tenant == tenant

    def _filed(
        self, ref: WorkRef, doc: Reminder, progress: ReminderSummary, schedule: Schedule | None
    ) -> Row:
        listing_shard = shard(doc.id, LISTING_SHARDS)
        row = scheduled(ref, schedule) | {
            "listing_pk": _partition(progress.state, listing_shard),
            "owner_pk": _subscribers_partition(progress.state, doc.subscriber, doc.tenant),
            "subject_pk": doc.tenant and _partition(progress.state, listing_shard, doc.tenant),
            "sort_key": sortable(listed_at(doc, progress)) + SEPARATOR + ref.id,
        }
        if doc.is_occurrence and progress.state == "accepted":
            sent = _subscribers_partition("sent", doc.subscriber, doc.tenant)
            row |= {"listing_pk": None, "owner_pk": sent, "subject_pk": None}
        if doc.repeat:
            at = purge_at(doc, progress)
            row |= expiry(at) if at else {TTL_ATTRIBUTE: None}
        return row

    def _woken(self, item: ReminderItem, doc: Reminder, schedule: Schedule) -> Row:
        return scheduled(item.ref, schedule)  # it stays filed under the state of its last commit

    def soonest(
        self,
        states: Iterable[FiledAs],
        subscriber: str | None,
        after: str,
        limit: int,
        tenant: TenantRef | None,
    ) -> tuple[list[ReminderItem], str | None]:
        """Without their bodies. The caller must check the state, the subscriber and the tenant of each.

        A subscriber's are those that it has under this tenant, or under none.
        """
        tenant = self._bound_to or tenant
        if subscriber is not None:
            # The first release filed all of a subscriber's together.
            index, partitions = "owner", [] if tenant else [f"subscriber#{subscriber}"]
            partitions += [_subscribers_partition(state, subscriber, tenant) for state in states]
        else:
            index = "subject" if tenant else "listing"
            partitions = [_partition(state, n, tenant) for state in states for n in range(LISTING_SHARDS)]
        listed = self._table.listed(index, partitions, after, limit, attributes=WITHOUT_BODY)
        return self._shown(listed.rows), listed.cursor

    def replace_if_unchanged(
        self, item: ReminderItem, content: ItemContent[Reminder, ReminderSummary], schedule: Schedule | None
    ) -> ReminderItem | None:
        """A delivery that was started is noted first, as its replies may quote the reminder's data."""
        if item.started and item.doc.series_uid is None:
            old = item.doc
            name = _REPLACED + sortable(old.created_at) + SEPARATOR + old.delivery_id
            row = {**key_of(item.ref), "sk": name, "doc": to_json(old.tenant)}
            self._table.write_many([row | expiry(old.policy.purge_at + FINDABLE_MS)])
        return super().replace_if_unchanged(item, content, schedule)

    def replaced_deliveries(
        self, reminder_id: str, created_by: int, tenant: TenantRef | None
    ) -> list[MailingRef]:
        """Not those that were another tenant's."""
        values = {
            "pk": key_of(WorkRef(self.kind, reminder_id))["pk"],
            "first": _REPLACED,
            "last": _REPLACED + sortable(created_by + 1),
        }
        rows = self._table.query("pk = :pk AND sk BETWEEN :first AND :last", values)
        return [
            MailingRef(row["sk"].rpartition(SEPARATOR)[2], reminder=reminder_id)
            for row in rows
            if row["doc"] in (to_json(None), to_json(tenant))
        ]

    def occurrences(
        self, reminder_id: str, after: str, before: str, limit: int, *, newest_first: bool = False
    ) -> list[ReminderItem]:
        """Those between two delivery ids, without their bodies. The caller must check the tenant of each."""
        values = {
            "pk": key_of(WorkRef(self.kind, reminder_id))["pk"],
            "first": OCCURRENCE + after + SEPARATOR,
            "last": OCCURRENCE + (before or ABOVE_ALL),
        }
        rows = self._table.query(
            "pk = :pk AND sk BETWEEN :first AND :last",
            values,
            limit=limit + 1,
            descending=newest_first,
            attributes=("sk", *WITHOUT_BODY),
        )
        return [self._item(row) for row in rows if row["sk"] != values["last"]][:limit]

    def occurrences_of(self, series: Reminder, after: int, limit: int) -> list[ReminderItem]:
        """Those with a higher number, and not those of earlier series with its id."""
        assert series.series_uid is not None
        start = series.occurrence_mailing(after).id
        return self.occurrences(series.id, start, series.series_uid + ABOVE_ALL, limit)

    def with_their_series(self, items: Sequence[ReminderItem]) -> list[ReminderItem]:
        """One write to a series calls off all its occurrences. This shows those as cancelled themselves."""
        named = [item.doc.id for item in items if item.doc.is_occurrence]
        series = {one.doc.series_uid: one.doc for one in self.get_many(named)}

        def joined(item: ReminderItem) -> ReminderItem:
            own = series.get(item.doc.series_uid)
            if not item.doc.is_occurrence or (own and not own.cancelled):
                return item
            body = b"" if own and own.erasure else item.body
            return replace(item, doc=replace(item.doc, cancelled=True), body=body)

        return [joined(item) for item in items]

    def of_mailings(self, mailings: Iterable[MailingRef]) -> list[ReminderItem]:
        """Without their bodies. A reminder that was replaced is left out."""
        wanted = {one: one.reminder_work_id for one in mailings if one.reminder}
        found = self.get_many(list(wanted.values()))
        return self.with_their_series([item for item in found if item.doc.mailing in wanted])

    def erase_finished_if_unchanged(self, item: ReminderItem, doc: Reminder) -> ReminderItem | None:
        return self._change(item, {"doc": to_json(doc), "body": b""})
