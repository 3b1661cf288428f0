"""Who follows an event, read from the memberships that it matches."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct

from hookledger.ledger import memberships
from hookledger.ledger.follows import Follow, Follows
from hookledger.ledger.schema import SEPARATOR
from hookledger.ledger.subscribers import Subscribers
from hookledger.ledger.table import Row, Table
from hookledger.model.memberships import Membership, Subject, matching
from hookledger.model.subscriber import Subscriber, takes_type

MOST_CHECKED = 1000  # in one page. Each of those subscribers is read whole, and can be 150 KB.
REUSE_MS = 100
_AFTER_SEPARATOR = chr(ord(SEPARATOR) + 1)
_decode_doc = msgspec.json.Decoder(tuple[str, tuple[str, ...]]).decode


class Audience(Struct, frozen=True):
    members: dict[str, str]  # each subscriber's uid by its id, in order of id
    end: str | None  # every id up to this one was considered; None if every id was


class Audiences:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._subscribers = Subscribers(table)
        self._follows = Follows(table)

    def not_following(self, pairs: Sequence[tuple[Subscriber, Subject]]) -> set[tuple[str, Subject]]:
        """Gives, by id, those who take the event neither by their own fields nor by a follow."""
        doubtful = [
            (one, subject, (one.uid, Follow(subject.topic, subject.key)))
            for one, subject in pairs
            if not one.takes(subject)
        ]
        follows = self._follows.existing(
            follow for one, subject, follow in doubtful if one.would_take_by_follow(subject)
        )
        left = [
            (one, subject)
            for one, subject, follow in doubtful
            if not (follow in follows and one.would_take_by_follow(subject))
        ]
        # It may have been given the topic, and have lost the follow, since it was read.
        current = {one.uid: one for one in self._subscribers.get_many(one.id for one, _ in left).values()}
        return {(one.id, subject) for one, subject in left if not current.get(one.uid, one).takes(subject)}

    def page(self, subject: Subject, after: str, limit: int) -> Audience:
        """The next part of the audience, from at most `limit` rows of each membership."""
        whole = [one for one in matching(subject) if one.is_whole_topic]
        filters = [one for one in matching(subject) if not one.is_whole_topic]
        # Filters are read before and after the whole topic, so that a subscriber who is switching from one
        # membership to another is found at least once, however long the reads take.
        reads: list[list[Row]] = []
        for step in (filters, whole, filters):
            reads += self._table.each(lambda one: self._read(one, after, limit), step)
        return self._among(reads, subject, limit)

    def if_small(self, subjects: Sequence[Subject], *, most: int, until: int) -> list[dict[str, str] | None]:
        """Each one's members. None if there may be more than `most`, or it was not reached by `until`.

        No read is made twice, as a busy topic's partitions give only 3,000 reads a second.
        """
        clock, limit = self._table.clock, most + 1
        found: list[dict[str, str] | None] = []
        reads: dict[Membership, list[Row]] = {}
        began_at = clock.now()
        for subject in subjects:
            if clock.now() >= until:
                found.append(None)
                continue
            if clock.now() - began_at >= REUSE_MS:
                reads, began_at = {}, clock.now()
            wanted = matching(subject)
            for one in wanted:
                if one not in reads:
                    reads[one] = self._read(one, "", limit)
            if any(len(reads[one]) == limit for one in wanted):
                audience = None
            elif clock.now() - began_at < memberships.LINGER_MS:
                audience = self._among([reads[one] for one in wanted], subject, limit)
            else:
                audience = self.page(subject, "", limit)
            is_small = audience is not None and audience.end is None and len(audience.members) <= most
            found.append(audience.members if audience and is_small else None)
        return found

    def _read(self, membership: Membership, after: str, limit: int) -> list[Row]:
        condition, values = "pk = :pk", {"pk": memberships.partition(membership)}
        if after:
            condition, values["bound"] = f"{condition} AND sk >= :bound", after + _AFTER_SEPARATOR
        return self._table.query(condition, values, limit=limit, attributes=("sk", "doc"))

    def _among(self, reads: Sequence[list[Row]], subject: Subject, limit: int) -> Audience:
        members, unchecked = {}, set()
        for row in (row for rows in reads for row in rows):
            if "doc" in row:
                uid, event_types = _decode_doc(row["doc"])
                if takes_type(event_types, subject.type):
                    members[_id_in(row)] = uid
            else:
                unchecked.add(_id_in(row))

        to_check = sorted(unchecked - members.keys())
        ends = [_id_in(rows[-1]) for rows in reads if len(rows) == limit]
        if len(to_check) > MOST_CHECKED:
            ends.append(to_check[MOST_CHECKED - 1])
        end = min(ends, default=None)
        checked = self._subscribers.get_many(one for one in to_check if end is None or one <= end).values()
        left_out = self.not_following([(one, subject) for one in checked])
        members |= {one.id: one.uid for one in checked if (one.id, subject) not in left_out}
        return Audience({one: members[one] for one in sorted(members) if end is None or one <= end}, end)


def _id_in(row: Row) -> str:
    return str(row["sk"].partition(SEPARATOR)[0])
