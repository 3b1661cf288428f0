"""How much a tenant's own keys may have sent in an hour. The operator's keys have no such limit."""

from hookledger.engine.context import Context
from hookledger.model import limits
from hookledger.model.errors import OverLimit
from hookledger.model.job import Action
from hookledger.model.times import HOUR, rfc3339, seconds_up


def use_test_event(ctx: Context) -> None:
    _use(ctx, "test events", limits.TESTS_AN_HOUR)


def use_resend(ctx: Context) -> None:
    _use(ctx, "resends", limits.RESENDS_AN_HOUR)


def use_role_check(ctx: Context) -> None:
    _use(ctx, "checks of a role", limits.ROLE_CHECKS_AN_HOUR)


def use_job(ctx: Context, action: Action) -> None:
    _use(ctx, f"jobs to {action}", limits.REPLAYS_AN_HOUR if action == "replay" else limits.REDRIVES_AN_HOUR)


def _use(ctx: Context, what: str, most: int) -> None:
    ends_at = (ctx.now() // HOUR + 1) * HOUR
    if ctx.tenant and not ctx.ledger.tenants.count_if_below(ctx.tenant.ref, what, most, ends_at):
        cause = f"may ask for {most} {what} in an hour; the next hour begins at {rfc3339(ends_at)}"
        raise OverLimit("tenant", cause, seconds=max(1, seconds_up(ends_at - ctx.now())))
