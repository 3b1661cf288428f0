"""Traces, and the searches of a subscriber's log."""

from collections import Counter

from tests.simulation.judging import grouped, require


def check_traces(scenario):
    """Each request to publish has a trace of its own, so a repeat that replaced the first would show."""
    reached = Counter()
    for tries in grouped(scenario.receivers.tries, lambda one: one.webhook_id).values():
        trace, *others = {one.headers.get("traceparent") for one in tries}
        require(not others, "the attempts of one delivery have different traces", tries)
        if trace:
            require(_names(*scenario.traces[trace], tries[0].body), "another request's trace was sent", tries)
            reached["traced"] += 1
    for sent in scenario.runs.values():
        if trace := sent.call.answer.get("traceparent"):  # a batch's result does not show it
            tries = [one for one in scenario.receivers.tries if _is_of(sent.request, one.body)]
            require(all(one.headers.get("traceparent") == trace for one in tries), "a trace was lost", sent)
    return reached


def _names(path, request, body):
    if "reminder" in body:
        return body["reminder"] in (
            path.rpartition("/")[2],
            *(one["id"] for one in request.get("reminders", ())),
        )
    return any(_is_of(one, body) for one in request.get("events", [request]))


def _is_of(event, body):
    return all(event.get(field) == body.get(field) for field in ("topic", "key", "version"))


def check_searches(scenario):
    for log in scenario.logs:
        failed = [one for one in log.entries if one["kind"] != "accepted"]
        require(log.failed == failed, "a log's failed attempts are not those in the whole of it", log)
        oldest = [(one["run"], one["reminder"]) for one in log.entries[-1:]]
        require(
            [(one["run"], one["reminder"]) for one in log.found] == oldest, "a webhook-id was not found", log
        )
    return Counter()
