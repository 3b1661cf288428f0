"""Finds out that Infrai accepts messages and does not deliver them, which no publish can tell.

Every ten seconds while work is on its way, the tick function publishes an echo through Infrai, and looks
whether the last one came back. If not, every function bypasses Infrai until one does.
"""

from hookledger.engine.context import Context
from hookledger.engine.enqueuing import publish_to, send_message
from hookledger.engine.scan import scan_all, takeover_until
from hookledger.model.message import Message
from hookledger.model.times import SECOND
from hookledger.model.watch import WATCH_SECONDS, Watch
from hookledger.model.work import WAKE_SHARDS

ECHO_MS = WATCH_SECONDS * SECOND // 2  # an echo is given at least this long


def plan_watches(ctx: Context) -> None:
    """EventBridge calls once a minute at most, so delayed messages fill the time until its next call."""
    for delay_seconds in range(WATCH_SECONDS, round(ctx.settings.tick_seconds), WATCH_SECONDS):
        send_message(ctx, Message("watch", ()), delay_seconds, sqs_first=True)


def watch(ctx: Context) -> None:
    system, now = ctx.ledger.system, ctx.now()
    old = system.watch()
    if ctx.queues.infrai is None or (old.asked_at and now < old.asked_at + ECHO_MS):
        return
    bypassed_at = old.bypassed_at
    if old.asked_at:
        bypassed_at = None if system.probe_seen_at(old.echo_name) else bypassed_at or now
    new = Watch(asked_at=now if bypassed_at or _is_work_on_its_way(ctx) else None, bypassed_at=bypassed_at)
    if new != old and not system.change_watch_if_unchanged(old, new):
        return
    ctx.queues.note_bypassing(bypassed_at is not None, now)
    ctx.counts["InfraiBypassed"] += bypassed_at is not None
    if new.asked_at:
        publish_to(ctx, "infrai", Message("echo", (new.echo_name,)), 0)


def take_over_if_bypassing(ctx: Context) -> None:
    """Infrai still holds the messages that it took before the bypass, and their work must not wait."""
    if ctx.queues.is_bypassing(ctx.ledger, ctx.now()) and not ctx.is_paused():
        scan_all(ctx)


def _is_work_on_its_way(ctx: Context) -> bool:
    """An idle installation publishes no echo, as Infrai may charge for each message."""
    until = takeover_until(ctx)
    return any(ctx.ledger.wake.has_any(shard, until) for shard in range(WAKE_SHARDS))
