"""Subscribers, and the memberships by which a planner finds them.

A subscriber that follows whole topics has one membership in each, changed in the same transaction as the
subscriber itself. One that follows keys may have more memberships than a transaction holds. Those are
written before the subscriber and removed after it, so they are only ever too many, and the planner
checks each against the subscriber.
"""

from collections.abc import Iterable, Sequence
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from hookledger.ledger.notices import fact_row
from hookledger.ledger.schema import SEPARATOR
from hookledger.ledger.table import LISTING_SHARDS, Row, Table, shard, to_json
from hookledger.model.notices import Fact
from hookledger.model.subscriber import PreviousSecret, Subscriber, takes_type

# A subscriber that is filed as `held` may be held no longer, as nothing is written when a hold ends.
Condition = Literal["ok", "failing", "held", "disabled"]

_UNINDEXED, _INDEXED = "subscribers", "all-subscribers"  # the first is where the first release listed all
PAGE_FOLLOWERS = 1000  # each is read whole, and can be 150 KB
TRANSACTION_ITEMS = 100
TRANSACTION_BYTES = 4_000_000
_AFTER_SEPARATOR = chr(ord(SEPARATOR) + 1)
_decode_subscriber = msgspec.json.Decoder(Subscriber).decode
_decode_membership = msgspec.json.Decoder(tuple[str, tuple[str, ...]]).decode


class Change(Struct, frozen=True):
    """`old` is None for a creation, `new` for a deletion."""

    old: Subscriber | None
    new: Subscriber | None


class Audience(Struct, frozen=True):
    members: dict[str, str]  # each subscriber's uid by its id, in order of id
    end: str | None  # every id up to this one was considered; None if every id was


class _Transaction(Struct):
    actions: list[Row] = []
    size: int = 0
    changes: int = 0

    def has_room(self, actions: int, size: int) -> bool:
        return len(self.actions) + actions <= TRANSACTION_ITEMS and self.size + size <= TRANSACTION_BYTES

    def add(self, actions: list[Row], size: int) -> None:
        self.actions += actions
        self.size += size
        self.changes += 1


class _OldSecret(Struct):
    """How the first release stored its one previous secret."""

    old_secret: str | None = None
    old_secret_until: int = 0


def _decode(doc: str) -> Subscriber:
    subscriber = _decode_subscriber(doc)
    if '"old_secret":"' in doc and (old := msgspec.json.decode(doc, type=_OldSecret)).old_secret:
        return replace(subscriber, previous_secrets=(PreviousSecret(old.old_secret, old.old_secret_until),))
    return subscriber


def _key(subscriber_id: str) -> Row:
    return {"pk": f"subscriber#{subscriber_id}", "sk": "subscriber"}


def _topic_partition(topic: str) -> str:
    return f"topic#{topic}"


def _some_keys_partition(topic: str) -> str:
    return f"some-keys#{topic}"


def _shards(name: str) -> list[str]:
    return [f"{name}#{number}" for number in range(LISTING_SHARDS)]


def _condition(subscriber: Subscriber) -> Condition:
    if subscriber.disabled_reason:
        return "disabled"
    if subscriber.breaker or subscriber.retry_after_at:
        return "held"
    return "ok" if subscriber.failing_since is None else "failing"


def _key_partition(topic: str, key: str) -> str:
    return f"topic#{topic}{SEPARATOR}{key}"


def _topic_memberships(subscriber: Subscriber | None) -> dict[str, str]:
    if subscriber is None:
        return {}
    if subscriber.keys:  # these are for the list of a topic's subscribers, and no planner reads them
        return {_some_keys_partition(topic): "{}" for topic in subscriber.topics if subscriber.is_indexed}
    doc = to_json([subscriber.uid, subscriber.event_types])
    return {_topic_partition(topic): doc for topic in subscriber.topics}


def _key_memberships(subscriber: Subscriber | None) -> list[Row]:
    if subscriber is None:
        return []
    # No two changes share a revision, so removing an old membership can never remove a newer one.
    name = subscriber.id + SEPARATOR + subscriber.follows_revision
    return [{"pk": _key_partition(t, k), "sk": name} for t in subscriber.topics for k in subscriber.keys]


def _follows_differ(change: Change) -> bool:
    old, new = change.old, change.new
    return old is None or new is None or (old.topics, old.keys) != (new.topics, new.keys)


class Subscribers:
    def __init__(self, table: Table) -> None:
        self._table = table

    def get(self, subscriber_id: str) -> Subscriber | None:
        row = self._table.get(_key(subscriber_id))
        return _decode(row["doc"]) if row else None

    def get_many(self, subscriber_ids: Iterable[str]) -> dict[str, Subscriber]:
        rows = self._table.get_many([_key(one) for one in subscriber_ids], ["doc"])
        return {subscriber.id: subscriber for subscriber in (_decode(row["doc"]) for row in rows)}

    def page(
        self,
        after: str,
        limit: int,
        *,
        conditions: Iterable[Condition] | None = None,
        topic: str | None = None,
    ) -> tuple[list[Subscriber], str | None]:
        """In order of id: those in these conditions, or else those of this topic, or else all.

        Every subscriber that is not `is_indexed` is given too, so the caller must check each.
        """
        ids = self._listed_ids("listing", _shards(_UNINDEXED), after, limit + 1)
        if conditions is not None:
            partitions = [partition for one in conditions for partition in _shards(f"subscribers#{one}")]
            ids += self._listed_ids("owner", partitions, after, limit + 1)
        elif topic is not None:
            for partition in (_topic_partition(topic), _some_keys_partition(topic)):
                start = {"pk": partition, "sk": after} if after else None
                rows = self._table.query("pk = :pk", {"pk": partition}, limit=limit + 1, after=start)
                ids += [row["sk"] for row in rows]
        else:
            ids += self._listed_ids("listing", _shards(_INDEXED), after, limit + 1)
        ids = sorted(set(ids))
        return list(self.get_many(ids[:limit]).values()), ids[limit - 1] if len(ids) > limit else None

    def _listed_ids(self, index: str, partitions: Iterable[str], after: str, limit: int) -> list[str]:
        return [key["sort_key"] for key in self._table.index_keys(index, partitions, after, limit)]

    def apply_if_unchanged(self, changes: Sequence[Change]) -> list[bool]:
        """Changes share transactions, so one that loses its race fails others with it."""
        changes = [self._stamped(change) for change in changes]
        self._table.write_many([m for c in changes if _follows_differ(c) for m in _key_memberships(c.new)])
        applied: list[bool] = []
        for transaction in self._transactions(changes):
            applied += [self._table.transact(transaction.actions)] * transaction.changes
        unused_memberships = [
            membership
            for change, was_applied in zip(changes, applied, strict=True)
            if _follows_differ(change)
            for membership in _key_memberships(change.old if was_applied else change.new)
        ]
        self._table.write_many(puts=[], deletes=unused_memberships)
        return applied

    def _transactions(self, changes: Sequence[Change]) -> list[_Transaction]:
        """As few as DynamoDB's limits allow. No change is split between two."""
        transactions: list[_Transaction] = []
        for change in changes:
            actions = self._actions(change)
            size = len(to_json(actions).encode())
            if not transactions or not transactions[-1].has_room(len(actions), size):
                transactions.append(_Transaction())
            transactions[-1].add(actions, size)
        return transactions

    def _stamped(self, change: Change) -> Change:
        if change.new is None:
            return change
        revision = self._table.token()
        follows_revision = revision if _follows_differ(change) else change.new.follows_revision
        return Change(
            change.old,
            replace(change.new, revision=revision, follows_revision=follows_revision, is_indexed=True),
        )

    def _actions(self, change: Change) -> list[Row]:
        table, old, new = self._table, change.old, change.new
        unchanged = ("revision = :seen", {"seen": old.revision}) if old else ("attribute_not_exists(pk)", {})
        if new:
            subscriber_id, first = new.id, table.put_action(_row(new), *unchanged)
        else:
            assert old is not None
            subscriber_id, first = old.id, table.delete_action(_key(old.id), *unchanged)
        before, after = _topic_memberships(old), _topic_memberships(new)
        joined = [{"pk": pk, "sk": subscriber_id, "doc": d} for pk, d in after.items() if before.get(pk) != d]
        left = [{"pk": pk, "sk": subscriber_id} for pk in before if pk not in after]
        return [first, *map(table.put_action, joined), *map(table.delete_action, left)]

    def amend_if_unchanged(self, amended: Subscriber) -> bool:
        """For a change that leaves alone what the subscriber follows. It needs no transaction."""
        row = _row(replace(amended, revision=self._table.token()))
        return self._table.put(row, "revision = :seen", {"seen": amended.revision}).applied

    def amend_and_report_if_unchanged(self, amended: Subscriber, fact: Fact, purge_at: int) -> bool:
        """One transaction, so that a notice is made if and only if what it tells of was stored."""
        table, row = self._table, _row(replace(amended, revision=self._table.token()))
        amend = table.put_action(row, "revision = :seen", {"seen": amended.revision})
        return table.transact([amend, table.put_action(fact_row(fact, purge_at))])

    def audience(self, topic: str, key: str, event_type: str, after: str, limit: int) -> Audience:
        """The next part of an event's audience, from at most `limit` memberships of each kind."""

        ends = []  # the last id of each read that was cut short

        def read(partition: str, comparison: str, bound: str, most: int) -> list[Row]:
            condition, values = "pk = :pk", {"pk": partition}
            if after:
                condition, values = f"{condition} AND sk {comparison} :bound", values | {"bound": bound}
            rows = self._table.query(condition, values, limit=most, attributes=("sk", "doc"))
            if len(rows) == most:
                ends.append(rows[-1]["sk"].partition(SEPARATOR)[0])
            return rows

        def read_key_followers() -> list[Row]:
            return read(
                _key_partition(topic, key), ">=", after + _AFTER_SEPARATOR, min(limit, PAGE_FOLLOWERS)
            )

        # Key followers are read before and after the topic's, so that a subscriber who is switching from
        # one way of following to the other is found at least once.
        key_followers = read_key_followers()
        topic_followers = read(_topic_partition(topic), ">", after, limit)
        key_followers += read_key_followers()
        end = min(ends, default=None)

        members = {}
        for row in topic_followers:
            uid, event_types = _decode_membership(row["doc"])
            if takes_type(event_types, event_type):
                members[row["sk"]] = uid
        followers = (row["sk"].partition(SEPARATOR)[0] for row in key_followers)
        for follower in self.get_many(one for one in followers if end is None or one <= end).values():
            if follower.takes(topic, key, event_type):
                members[follower.id] = follower.uid
        return Audience({one: members[one] for one in sorted(members) if end is None or one <= end}, end)


def _row(subscriber: Subscriber) -> Row:
    number = shard(subscriber.id, LISTING_SHARDS)
    row = {
        **_key(subscriber.id),
        "doc": to_json(subscriber),
        "revision": subscriber.revision,
        "listing_pk": f"{_INDEXED if subscriber.is_indexed else _UNINDEXED}#{number}",
        "sort_key": subscriber.id,
    }
    if subscriber.is_indexed:
        row["owner_pk"] = f"subscribers#{_condition(subscriber)}#{number}"
    return row
