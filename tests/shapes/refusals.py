"""A receiver that flaps, or refuses one payload. Neither may use up a delivery's retries early."""

import math
from collections import Counter
from datetime import datetime

from hookledger.model.times import HOUR, MINUTE, SECOND, from_datetime
from tests.kit.receivers import Answer
from tests.shapes.platform import SteadyPlatform
from tests.shapes.receivers import OK
from tests.shapes.rows import Row, duration
from tests.shapes.traffic import is_finished, publish_steadily

# For this long a receiver may flap, and events are frequent. They go on until the refused one has failed.
BUSY_MS = 6 * HOUR
BUSY_GAP_MS, QUIET_GAP_MS = 10 * SECOND, 5 * MINUTE
REFUSED = "refused"


def flapping(turn_ms):
    def answer(elapsed_ms):
        return Answer(503, 100) if elapsed_ms < BUSY_MS and elapsed_ms // turn_ms % 2 else OK

    shape = f"It flaps every {duration(turn_ms)} for six hours, and refuses one payload with a 500"
    yield _one_refused(shape, 500, answer)


def refusing(status):
    yield _one_refused(f"It is healthy, but refuses one payload with a {status}", status, lambda _: OK)


def _one_refused(shape, status, answer_to_others):
    world = SteadyPlatform()
    world.subscribe("a")
    began, schedule_ms = world.time, world.settings.retry_schedule_ms
    world.receivers.rule = lambda _, name: (
        Answer(status, 100) if name == REFUSED else answer_to_others(world.time - began)
    )
    run = world.send(key=REFUSED)
    others = publish_steadily(world, "K", BUSY_MS // BUSY_GAP_MS, BUSY_GAP_MS)
    world.advance(BUSY_MS)
    while world.time < began + 2 * sum(schedule_ms) and not is_finished(world, run):
        others |= publish_steadily(world, f"L{len(others)}-", HOUR // QUIET_GAP_MS, QUIET_GAP_MS)
        world.advance(HOUR)

    most = max(Counter(post.webhook_id for post in world.receivers.posts).values(), default=0)
    scheduled, failed_ms = len(schedule_ms) + 1, _failed_at(world, run) - began
    missing = len(others) - len(world.receivers.acceptances("a", others))
    return Row(
        shape,
        f"at most twice the schedule's {scheduled} attempts; "
        f"nothing fails before its {duration(sum(schedule_ms))}",
        f"at most {most} attempts; the refused one failed after {duration(failed_ms)}; "
        f"{missing} of {len(others):,} others did not arrive",
        most <= 2 * scheduled and sum(schedule_ms) <= failed_ms < math.inf and missing == 0,
    )


def _failed_at(world, run):
    history = world.api("GET", f"/v1/runs/{run}/deliveries/a").ok()["history"]
    times = (datetime.fromisoformat(entry["at"]) for entry in history if entry["kind"] == "failed")
    return min(map(from_datetime, times), default=math.inf)
