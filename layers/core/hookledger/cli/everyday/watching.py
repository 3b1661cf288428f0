"""Showing a run, and watching it until it is finished."""

from functools import partial

from hookledger import views
from hookledger.cli.connecting import if_allowed, if_found
from hookledger.cli.everyday import counts
from hookledger.cli.everyday.counts import counted
from hookledger.cli.output import err, plain, print_facts, print_json, print_table, say, state
from hookledger.client import Client


def tenant_of(run: views.Run) -> str | None:
    return "(broadcast)" if run.broadcast else run.tenant


def kind_of(run: views.Run) -> str | None:
    """None for an ordinary run."""
    if run.copy_of:
        return f"a copy of {'the test event ' * run.test}{run.copy_of}, resent to {run.addressee}"
    return f"a test event for {run.addressee}" if run.test else None


def short_kind(*, test: bool, copy_of: str | None) -> str | None:
    """For a table."""
    return " ".join(["test"] * test + ["copy"] * bool(copy_of)) or None


def print_run(run: views.Run, json: bool) -> None:
    if json:
        print_json(run)
        return
    marks = [name for name in ("shadow", "cancelled", "supersede") if getattr(run, name)]
    cohort = run.cohort and f"{run.cohort.percent}% and {len(run.cohort.subscribers):,} named"
    print_facts(
        [
            ("Run", run.id),
            ("Event", f"{run.key} version {run.version} ({run.type}) on {run.topic}"),
            ("Kind", kind_of(run)),
            ("Tenant", tenant_of(run)),
            ("State", state(run.state)),
            ("Options", [run.guarantee, *marks]),
            ("Cohort", cohort),
            ("Due", run.due_at),
            ("Expires", run.expires_at),
            (
                "Audience",
                f"{run.counts.total:,}: {counted(run.counts)}" if run.planned else "not planned yet",
            ),
        ]
    )
    if run.reasons:
        say()
        print_table(
            ["State", "Reason", "Deliveries"], [(state(r.state), r.reason, r.count) for r in run.reasons]
        )


def watched(client: Client, run_id: str, timeout: float | None, json: bool) -> views.Run:
    with counts.progress_bar("planning", json) as draw:

        def update(run: views.Run) -> None:
            if run.planned:
                draw(run.counts)

        return client.wait(run_id, timeout=timeout, interval=0.5, on_progress=update)


def went_well(client: Client, run: views.Run) -> bool:
    if not run.counts.total:
        err.print(plain(f"Nobody follows this event, so nothing was sent: {_nobody(run)}"), soft_wrap=True)
    strangers = _strangers(client, run, run.cohort) if run.cohort else None
    if strangers:
        err.print(f"Named in the cohort, but not in the audience: {strangers}", soft_wrap=True)
    return not (run.counts.failed or run.counts.unknown or strangers)


def _nobody(run: views.Run) -> str:
    why = f"no subscriber of the topic {run.topic} takes the key {run.key} and the type {run.type}."
    if run.tenant:
        return f"{why} Only the subscribers of the tenant {run.tenant} count."
    return why if run.broadcast else f"{why} Those of a tenant count only with --tenant or --broadcast."


def _strangers(client: Client, run: views.Run, cohort: views.Cohort) -> str | None:
    named = cohort.subscribers
    absent = if_allowed(lambda: [one for one in named if not if_found(partial(client.delivery, run.id, one))])
    if absent is not None:
        return plain(absent)
    # A publish key can read only the counts.
    admitted = run.counts.total - sum(one.count for one in run.reasons if one.reason == "cohort")
    return f"at least {len(named) - admitted:,} of {plain(named)}" if admitted < len(named) else None
