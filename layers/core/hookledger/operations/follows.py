"""Adding, removing and listing a subscriber's follows."""

from collections.abc import Callable, Sequence

from hookledger import views
from hookledger.engine.context import Context
from hookledger.ledger.follows import Follow, Follower
from hookledger.ledger.memberships import LINGER_MS
from hookledger.model.errors import Busy, Invalid
from hookledger.model.subscriber import Subscriber
from hookledger.operations import subscribers
from hookledger.operations.races import tries


def follow(ctx: Context, subscriber_id: str, topic: str, keys: Sequence[str]) -> views.Follows:
    return _write(ctx, subscribers.get(ctx, subscriber_id), topic, keys, ctx.ledger.follows.add)


def unfollow(ctx: Context, subscriber_id: str, topic: str, keys: Sequence[str]) -> views.Follows:
    subscriber = subscribers.get(ctx, subscriber_id)
    if topic in subscriber.topics:
        ctx.clock.sleep(LINGER_MS)  # it may just have been given the topic, which a reader has yet to see
    return _write(ctx, subscriber, topic, keys, ctx.ledger.follows.remove)


def _write(
    ctx: Context,
    subscriber: Subscriber,
    topic: str,
    keys: Sequence[str],
    write: Callable[[Follower, Sequence[Follow], int], list[Follow]],
) -> views.Follows:
    """The subscriber's own item is left alone, so requests for different keys never meet."""
    follower = Follower(subscriber.id, subscriber.uid, subscriber.tenant)
    left = [Follow(topic, key) for key in keys]
    for _ in tries(ctx, "keys"):
        if not (left := write(follower, left, ctx.reserve_at)):
            break
        if not ctx.has_time():
            stored = keys.index(left[0].key)
            raise Busy("keys", f"only the first {stored} were stored in time; send the others again")
    return views.Follows(subscriber.id, topic, list(keys))


def page(
    ctx: Context, subscriber_id: str, after: str, limit: int, *, topic: str | None, key: str | None
) -> views.Page[views.Follow]:
    uid = subscribers.get(ctx, subscriber_id).uid
    if key is None:
        found = ctx.ledger.follows.page(uid, after, limit + 1, topic=topic)
    elif topic is None:
        raise Invalid("key", "needs topic")
    else:
        found = [follow for _, follow in ctx.ledger.follows.existing([(uid, Follow(topic, key))])]
    cursor = found[limit - 1].position if found[limit:] else None
    return views.Page([views.Follow(*one) for one in found[:limit]], cursor)
