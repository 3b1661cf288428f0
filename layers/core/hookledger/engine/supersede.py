"""A run marked `supersede` spares those who accept it the older versions that they have not yet had."""

from collections.abc import Mapping, Sequence

from hookledger.engine.invocation import Invocation
from hookledger.engine.orders import place
from hookledger.model.delivery import Order
from hookledger.model.run import Run

VERSIONS = 25


def superseded(call: Invocation, run: Run, incarnations: Mapping[str, str]) -> set[str]:
    """Those of the subscribers, by id, who have accepted a newer version that supersedes this one."""
    found: set[str] = set()
    for newer in call.ledger.runs.other_versions(run, newer=True, limit=VERSIONS):
        left = [one for one in incarnations if one not in found]
        if newer.doc.supersede and left:
            for chunk in call.ledger.chunks.covering(newer, min(left), max(left)):
                inside = {one: incarnations[one] for one in left if chunk.doc.first <= one <= chunk.doc.last}
                found |= call.ledger.records.accepted_among(chunk.doc.origin.scope, inside)
    return found


def wake_older(call: Invocation, run: Run, accepted: Sequence[str]) -> None:
    """So that an older run shows its skips now, and not at its next retry. `superseded` decides anyway."""
    for older in call.ledger.runs.other_versions(run, newer=False, limit=VERSIONS):
        if not call.can_spare_time():
            return
        for chunk in call.ledger.chunks.covering(older, min(accepted), max(accepted)):
            if chunk.schedule:
                place(call, call.ledger.chunks, chunk, Order(call.token(), call.now()), call.now())
