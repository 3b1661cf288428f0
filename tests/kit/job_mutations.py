"""Ways of breaking a job, each with what the simulation's checker must say of it."""

from hookledger.engine.jobs import replay, sweep
from hookledger.engine.runs import cancelling
from hookledger.engine.sending import triage
from hookledger.model.job import RunFilter
from hookledger.operations import jobs

_FAULTS = {
    "workers ignore a job's filter": (
        "P14: sent after a job was to cancel it",
        (cancelling.cancel_ahead_of_jobs, {"if wanted.takes(one.doc)": "if False"}),
    ),
    "a job ignores the type": (
        "P14: cancelled, though it does not match",
        (RunFilter.takes, {"self.type in (None, run.type)": "True"}),
    ),
    "a job's filter stays on": (
        "P14: a job's filter outlasted it",
        (sweep._step, {'item.doc.action != "cancel" or': "True or"}),
    ),
    "a job acts before it stores what it selected": (
        "P14: a replay's count is wrong",
        (sweep.sweep, {"if page.selected and not": "if False and not"}),
    ),
    "a replay ignores earlier copies": (
        "P14: replayed, though it was sent already",
        (replay._allow_a_copy, {"return all(": "return True or all("}),
    ),
    "a redrive ignores a replay's copies": (
        "P14: sent after its copy was accepted",
        (triage._replayed_since, {"if one.delivery.redriven_at and": "if False and"}),
    ),
    "a job ignores its Idempotency-Key": (
        "P14: one request, two jobs",
        (jobs.start, {"idempotency_key or ctx": "ctx"}),
    ),
}
JOB_FAULTS = {name: mutation for name, (_, mutation) in _FAULTS.items()}
JOB_COMPLAINTS = {name: complaint for name, (complaint, _) in _FAULTS.items()}
