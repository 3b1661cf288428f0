"""The runs that match a job's filter, the oldest first."""

from collections.abc import Sequence

from hookledger.engine.context import Context
from hookledger.model.delivery import MailingRef
from hookledger.model.job import Job
from hookledger.model.run import RunItem


def page_of_runs(ctx: Context, job: Job, position: str, limit: int) -> tuple[list[RunItem], str | None]:
    wanted = job.runs
    assert wanted is not None
    runs, cursor = ctx.ledger.run_lists.newest(
        position,
        limit,
        topic=wanted.topic,
        key=wanted.key,
        tenant=wanted.tenant,
        shared_topics=wanted.shared_topics,
        since=wanted.since,
        until=wanted.until,
        oldest_first=True,
    )
    return [one for one in runs if wanted.takes(one.doc) and not one.doc.policy.is_closed(ctx.now())], cursor


def name_of(run: RunItem) -> MailingRef:
    """How a job that acts on whole runs keeps one in its progress."""
    return MailingRef(run.doc.uid, run=run.doc.id)


def runs_named(ctx: Context, names: Sequence[MailingRef]) -> list[RunItem]:
    found = ctx.ledger.runs.get_many([one.run for one in names if one.run])
    return [one for one in found if name_of(one) in names]
