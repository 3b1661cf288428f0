"""Follows: single keys of a topic that a subscriber takes, beside what its own fields give it.

    pk                 sk                  is
    follows#UID        TOPIC␟KEY           the follow
    topic#TOPIC␟KEY    ID␟follow.UID       a membership with no doc, by which an event finds it

They are written in one transaction, so a follow and an unfollow that race leave both or neither.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from hookledger.ledger import memberships
from hookledger.ledger.filter_notes import FilterNotes
from hookledger.ledger.schema import SEPARATOR
from hookledger.ledger.table import Row, Table
from hookledger.model.memberships import Membership, scopes_of
from hookledger.model.tenant import TenantRef

AT_ONCE = 33  # a tenant's follow is three items, and a transaction holds 100


class Follower(NamedTuple):
    id: str
    uid: str
    tenant: TenantRef | None


class Follow(NamedTuple):
    topic: str
    key: str

    @property
    def position(self) -> str:
        return self.topic + SEPARATOR + self.key


class Follows:
    def __init__(self, table: Table) -> None:
        self._table = table

    def add(self, follower: Follower, follows: Sequence[Follow], until: int) -> list[Follow]:
        """Gives those that are left, as another writer got in the way or they were not reached by `until`."""
        FilterNotes(self._table).store_for(_memberships(follower, follows))
        return self._write(self._table.put_action, follower, follows, until)

    def remove(self, follower: Follower, follows: Sequence[Follow], until: int) -> list[Follow]:
        """As `add`."""
        return self._write(self._table.delete_action, follower, follows, until)

    def _write(
        self, action: Callable[[Row], Row], follower: Follower, follows: Sequence[Follow], until: int
    ) -> list[Follow]:
        def left_from(start: int) -> Sequence[Follow]:
            part = follows[start : start + AT_ONCE]
            is_late = start > 0 and self._table.clock.now() > until
            return part if is_late or not self._table.transact([*map(action, _keys(follower, part))]) else []

        return [one for left in self._table.each(left_from, range(0, len(follows), AT_ONCE)) for one in left]

    def existing(self, wanted: Iterable[tuple[str, Follow]]) -> set[tuple[str, Follow]]:
        """Takes and gives each with its subscriber's uid."""
        rows = self._table.get_many([_key(uid, follow) for uid, follow in wanted])
        return {(row["pk"].partition("#")[2], _follow_in(row)) for row in rows}

    def page(self, subscriber_uid: str, after: str, limit: int, *, topic: str | None = None) -> list[Follow]:
        """In order of topic and key."""
        condition, values = "pk = :pk", {"pk": _partition(subscriber_uid)}
        if topic is not None:
            condition, values["prefix"] = "pk = :pk AND begins_with(sk, :prefix)", topic + SEPARATOR
        start = {"pk": values["pk"], "sk": after} if after else None
        return [_follow_in(row) for row in self._table.query(condition, values, limit=limit, after=start)]

    def topics(self, subscriber_uid: str) -> Iterator[str]:
        """One read for each, however many of its keys are followed."""
        after = ""
        while found := self.page(subscriber_uid, after, limit=1):
            yield found[0].topic
            after = found[0].topic + chr(ord(SEPARATOR) + 1)

    def clear_page(self, follower: Follower, limit: int) -> bool:
        """For a subscriber that is gone, so that nothing races with this. False once none is left."""
        follows = self.page(follower.uid, "", limit)
        self._table.write_many([], _membership_keys(follower, follows))
        self._table.write_many([], [_key(follower.uid, one) for one in follows])
        return len(follows) == limit


def _partition(subscriber_uid: str) -> str:
    return f"follows#{subscriber_uid}"


def _key(subscriber_uid: str, follow: Follow) -> Row:
    return {"pk": _partition(subscriber_uid), "sk": follow.position}


def _follow_in(row: Row) -> Follow:
    return Follow(*row["sk"].split(SEPARATOR))


def _memberships(follower: Follower, follows: Sequence[Follow]) -> list[Membership]:
    scopes = scopes_of(follower.tenant)
    return [Membership(one.topic, one.key, scope=scope) for one in follows for scope in scopes]


def _membership_keys(follower: Follower, follows: Sequence[Follow]) -> list[Row]:
    name = f"{follower.id}{SEPARATOR}follow.{follower.uid}"
    return [{"pk": memberships.partition(one), "sk": name} for one in _memberships(follower, follows)]


def _keys(follower: Follower, follows: Sequence[Follow]) -> list[Row]:
    return [*(_key(follower.uid, one) for one in follows), *_membership_keys(follower, follows)]
