"""The attempts in subscribers' logs."""

from hookledger import views
from hookledger.engine.context import Context
from hookledger.operations.history import entry_fields
from hookledger.operations.subscribers import get


def of_subscriber(
    ctx: Context, subscriber_id: str, after: str, limit: int, *, since: int
) -> views.Page[views.Attempt]:
    """Newest first."""
    subscriber = get(ctx, subscriber_id)
    log = ctx.ledger.logs().newest(subscriber, after, limit, since=since, until=ctx.reserve_at)
    run_ids = [entry.mailing.run for entry in log.entries if entry.mailing.run]
    runs = {item.doc.id: item.doc for item in ctx.ledger.runs.get_many(run_ids)}
    reminders = ctx.ledger.reminders.of_mailings(entry.mailing for entry in log.entries)
    reminder_types = {item.doc.mailing: item.doc.type for item in reminders}
    items = []
    for entry in (entry for entry in log.entries if entry.record.attempt):
        run = runs.get(entry.mailing.run or "")
        items.append(
            views.Attempt(
                **entry_fields(entry.record),
                run=entry.mailing.run,
                key=run.key if run else None,
                version=run.version if run else None,
                reminder=entry.mailing.reminder,
                occurrence=entry.mailing.occurrence,
                type=run.type if run else reminder_types.get(entry.mailing),
                test=bool(run and run.is_test),
                copy_of=run.copy_of.id if run and run.copy_of else None,
                webhook_id=entry.mailing.webhook_id(subscriber.id),
            )
        )
    return views.Page(items, log.next_cursor)
