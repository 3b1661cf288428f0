"""Every shape by name, in the order of the table. A shape has parts, which can run in any process."""

import gc
import logging
import time
from functools import partial

from hookledger.model.times import MINUTE, SECOND
from tests.shapes import bursts, outages, overhead, pacing, refusals

SHAPES = {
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
    "supersede": [overhead.supersede],
    "healthy": [
        partial(overhead.small_events, 1, overhead.EVENTS_FOR_ONE),
        partial(overhead.small_events, 3, overhead.EVENTS_FOR_THREE),
        partial(overhead.wide_run, None, overhead.WIDE_RUN_ON_MANY_HOSTS),
        partial(overhead.wide_run, "one.test", overhead.WIDE_RUN_ON_ONE_HOST),
        partial(overhead.reminders_due_together, overhead.REMINDERS_DUE_TOGETHER),
    ],
}
SLOWEST = ("long-outage", "throttled-table")  # they start first, so that the processes end together


def run_part(part):
    """Takes a shape's name and the number of its part. Gives those, the rows, and the seconds of CPU."""
    name, number = part
    logging.disable(logging.CRITICAL)
    gc.set_threshold(100_000)  # this process holds the whole ledger, so a collection is slow
    began = time.process_time()
    rows = list(SHAPES[name][number]())
    return part, rows, time.process_time() - began
