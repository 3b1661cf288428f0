"""The catalogue is as its last change left it, and `if_pending` cancels only what has something pending."""

from collections import Counter

from tests.simulation.judging import require
from tests.simulation.tenancy.timelines import FOR_EVER, before, may_have_happened, possible_examples

ENDINGS = ("accepted", "failed", "skipped", "unknown")  # kinds of record


def check_catalogue(scenario):
    listed = {one["name"]: one["example"] for one in scenario.world.listed("/v1/event-types", limit=1)}
    for name in sorted({*listed, *scenario.examples}):
        last = possible_examples(scenario.examples[name], FOR_EVER, before(FOR_EVER))
        require(listed.get(name) in last, "P1: a change of the catalogue was lost", name, listed, last)
    return Counter()


def check_cancels(scenario):
    world, reached = scenario.world, Counter()
    for cancelling in scenario.cancels_if_pending:
        call, target, was = cancelling.call, cancelling.target, cancelling.run_was
        others = [one for one in target.ending if one is not call]
        others += target.tenant.erasing if target.tenant else []
        is_cancelled = world.run(target.id)["cancelled"]
        if call.status == 409:
            require(may_have_happened(others) or not is_cancelled, "a refused cancel was carried out", call)
            for delivery in world.listed(f"/v1/runs/{target.id}/deliveries"):
                records = world.observed.records[delivery["webhook_id"]]
                had_ended = any(one.kind in ENDINGS and one.at <= call.ended for one in records)
                # R9: a dead worker's intent is `unknown` already, before the next worker records that.
                had_ended |= delivery["reason"] == "interrupted" and any(
                    one.kind == "intent" and one.at + world.settings.lease_ms <= call.ended for one in records
                )
                require(had_ended, "a cancel was refused with a delivery pending", call, delivery)
        else:
            require(call.status == 200 and is_cancelled, "P1: a cancel was lost", call)
            # A redrive or a wider cohort can make a delivery pending again while the call is under way.
            reopening = [one.call for one in scenario.redrivings]
            may_be_open = was["state"] != "finished" or was["cohort"]
            has_cause = may_be_open or may_have_happened(reopening + others, call.ended)
            require(has_cause, "cancelled with nothing pending", call, was)
        reached[f"if_pending got {call.status}"] += 1
    return reached
