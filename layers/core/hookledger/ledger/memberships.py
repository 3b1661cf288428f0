"""How memberships are laid out in the table.

    pk                    sk             doc
    topic#TOPIC           ID             [UID, EVENT_TYPES]
    topic#TOPIC␟KEY       ID␟REVISION    the same, or none
    type#TOPIC␟TYPE       ID␟REVISION    the same, or none
    filtered#TOPIC        ID
    members#TENANT_UID    ID             UID

One with a doc was written in the same transaction as its subscriber, and is true. One without may be left
over, so a reader checks it against the subscriber. That is how a subscriber can have more than a transaction
holds: they are written before it, and removed after it. The last two rows are only for lists.

A tenant's subscriber has each membership twice: under `for#TENANT_UID#`, and under `for#*#` for broadcasts.
Even those of whole topics are laid out like the others, as there may be more than a transaction holds.
"""

from msgspec import Struct

from hookledger.ledger.schema import SEPARATOR
from hookledger.ledger.table import Row, to_json
from hookledger.model import limits
from hookledger.model.memberships import FEW, Membership, scopes_of
from hookledger.model.subscriber import Subscriber

# A subscriber that moves from one partition to another keeps its old key or type for this long. A reader
# that takes less time over both therefore cannot miss it.
LINGER_MS = 250
# The sort keys of the notes that `filter_notes.py` keeps with a whole topic. They come after every id.
NOTES = KEY_NOTE, TYPE_NOTE, WILDCARD_NOTE = "\U0010ffffkey", "\U0010fffftype", "\U0010ffffwildcard"


class Layout(Struct, frozen=True):
    """One subscriber's rows: each partition, with the row's doc."""

    of_topics: dict[str, str] = {}
    of_filters: dict[str, str | None] = {}
    filters: list[Membership] = []  # what `of_filters` was made from


def partition(membership: Membership) -> str:
    topic, key, event_type, scope = membership
    prefix = f"for#{scope}#" if scope else ""
    if event_type:
        return f"{prefix}type#{topic}{SEPARATOR}{event_type}"
    return f"{prefix}topic#{topic}{SEPARATOR}{key}" if key else f"{prefix}topic#{topic}"


def filtered_partition(topic: str) -> str:
    return f"filtered#{topic}"


def members_partition(tenant_uid: str) -> str:
    return f"members#{tenant_uid}"


def layout(subscriber: Subscriber | None) -> Layout:
    if subscriber is None:
        return Layout()
    doc, memberships = to_json([subscriber.uid, subscriber.event_types]), subscriber.memberships()
    scopes = scopes_of(subscriber.tenant)
    # With very many types, it is cheaper to read it for every event than to write them all at each change.
    is_filed_by_type = subscriber.is_indexed and len(memberships) <= limits.FOLLOWS * len(scopes)
    if not any(one.key or (one.type and is_filed_by_type) for one in memberships):
        memberships = [Membership(topic, scope=scope) for topic in subscriber.topics for scope in scopes]
        if subscriber.tenant is None:
            return Layout(of_topics={partition(one): doc for one in memberships})
    elif not subscriber.is_indexed:
        return Layout({}, {partition(one): None for one in memberships}, memberships)
    elif not subscriber.keys:
        doc = to_json([subscriber.uid, []])  # the partition already says that it takes the type
    for_lists = {filtered_partition(topic): "{}" for topic in subscriber.topics}
    if subscriber.tenant:
        for_lists[members_partition(subscriber.tenant.uid)] = subscriber.uid
    fits_transaction = len(subscriber.topics) + len(memberships) <= FEW + 1
    of_filters = {partition(one): doc if fits_transaction else None for one in memberships}
    return Layout(for_lists, of_filters, memberships)


def filter_key(name: str, subscriber: Subscriber) -> Row:
    """No two changes share a revision, so removing an old membership can never remove a newer one."""
    return {"pk": name, "sk": subscriber.id + SEPARATOR + subscriber.follows_revision}
