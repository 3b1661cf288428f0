"""Every shape by name, in the order of the table. A shape has parts, which can run in any process."""

import gc
import logging
import time
from functools import partial

from hookledger.model.times import MINUTE, SECOND
from tests.shapes import (
    backlogs,
    bursts,
    costs,
    finding,
    infrai_down,
    jobs,
    lists,
    mixed,
    outages,
    overhead,
    owed,
    pacing,
    polling,
    refusals,
    reminders,
    small_events,
    statistics,
    subscribers,
    tenants,
    wide,
)

RECEIVERS = {
    "throttled-host": [partial(pacing.throttled_host, "1"), partial(pacing.throttled_host, "")],
    "retry-after": [pacing.retry_after],
    "rate-limit": [pacing.rate_limit],
    "hanging-subscriber": [outages.hanging_subscriber],
    "long-outage": [outages.long_outage],
    "short-outage": [outages.short_outage],
    "flapping": [
        partial(refusals.flapping, 30 * SECOND),
        partial(refusals.flapping, 3 * MINUTE),
        partial(refusals.refusing, 400),
        partial(refusals.refusing, 500),
    ],
    "slow-host": [bursts.hanging_host, bursts.slow_host],
    "reminder-burst": [bursts.reminder_burst],
    "throttled-table": [partial(bursts.throttled_table, 1), partial(bursts.throttled_table, 8000)],
    "infrai-down": [
        *(partial(infrai_down.steady_events, one) for one in infrai_down.FAILURES),
        infrai_down.wide_run,
    ],
    "prompt-run": [partial(wide.prompt_run, 100_000, 8)],
    "million": [partial(wide.prompt_run, 1_000_000, 32)],
    "jobs": [jobs.cancel_waiting, jobs.cancel_scheduled, jobs.replay],
    "supersede": [overhead.supersede],
    "healthy": [
        partial(overhead.small_events, 1, overhead.EVENTS_FOR_ONE),
        partial(overhead.small_events, 3, overhead.EVENTS_FOR_THREE),
        partial(overhead.wide_run, None, overhead.WIDE_RUN_ON_MANY_HOSTS),
        partial(overhead.wide_run, "one.test", overhead.WIDE_RUN_ON_ONE_HOST),
        partial(overhead.reminders_due_together, overhead.REMINDERS_DUE_TOGETHER),
    ],
}
BACKLOGS = {
    "slow-subscriber": [backlogs.slow_subscriber],
    "burst": [partial(backlogs.burst, SECOND, 50), partial(backlogs.burst, 5 * SECOND, 1000)],
    "slow-endpoints": [backlogs.slow_endpoints],
    "hanging-endpoints": [backlogs.hanging_endpoints],
    "bad-payloads": [partial(backlogs.bad_payloads, share) for share in (1 / 3, 0.8)],
    "own-pace": [backlogs.own_pace],
    "throttled-urls": [backlogs.throttled_urls],
    "stragglers": [backlogs.stragglers],
    "ordered": [partial(backlogs.many_ordered_keys, 2), backlogs.many_ordered_keys, backlogs.one_ordered_key],
    "polling": [
        partial(polling.stream, 500, 500),
        partial(polling.stream, 500, 500, ordered=True),
        partial(polling.backlog, 500),
        partial(polling.backlog, 100),
    ],
    "other-paces": [
        partial(backlogs.own_pace, 3000, 40),
        partial(mixed.token_bucket, 2, 2),
        partial(mixed.token_bucket, 25, 5),
    ],
    "mixed": [partial(mixed.everything_at_once, seed) for seed in (1, 2)],
}
COSTS = {
    "one-recipient": [costs.one_recipient],
    "batches": [partial(costs.batches, 1), partial(costs.batches, costs.BATCH_EVENTS)],
    "latency": [small_events.latency],
    "scheduled": [small_events.scheduled],
    "event-batches": [small_events.batches],
    "no-recipient": [costs.no_recipient],
    "busiest-key": [partial(costs.busiest_key, 1), partial(costs.busiest_key, 500)],
    "type-filter": [costs.type_filter],
    "some-recipients": [partial(costs.some_recipients, 3, 300), partial(costs.some_recipients, 100, 30)],
    "wide-run": [partial(costs.wide_run, typed=False), partial(costs.wide_run, typed=True)],
    "lists": [lists.among_finished_runs, lists.among_scheduled_runs, lists.among_reminders],
    "series": [reminders.series],
    "reminder-batches": [reminders.batches],
    "subscriber-batches": [
        *(partial(subscribers.batch, whose, topics) for whose in subscribers.OWNERS for topics in (1, 3)),
        subscribers.follows,
        subscribers.tenants_topics,
    ],
    "subscriber-lists": [partial(subscribers.lists, mixed=False), partial(subscribers.lists, mixed=True)],
    "attempt-log": [lists.attempt_log],
    "finding": [finding.long_log, finding.traced_and_described],
    "owed": [owed.flat_lists, owed.backlog_count, owed.packed_attempts],
    "statistics": [statistics.steady, statistics.wide_run, statistics.broadcast, statistics.chart],
    "polling-costs": [polling.empty, polling.one_subscriber, polling.many_subscribers],
    "export": [statistics.export],
    "tenants": [tenants.many_tenants, tenants.wide_broadcast, tenants.many_follows, tenants.erasure],
}
SHAPES = RECEIVERS | BACKLOGS | COSTS
# They start first, so that the processes end together.
SLOWEST = ("million", "long-outage", "throttled-table", "lists", "attempt-log", "tenants")


def run_part(part):
    """Takes a shape's name and the number of its part. Gives those, the rows, and the seconds of CPU."""
    name, number = part
    logging.disable(logging.CRITICAL)
    gc.set_threshold(100_000)  # this process holds the whole ledger, so a collection is slow
    began = time.process_time()
    rows = list(SHAPES[name][number]())
    return part, rows, time.process_time() - began
