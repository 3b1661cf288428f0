"""How soon a wide run starts and ends."""

from hookledger.model.times import MINUTE, SECOND
from tests.shapes.crowd import with_crowd
from tests.shapes.rows import Measure, Row, duration, figure
from tests.shapes.traffic import DATA


def prompt_run(count, lanes):
    world, runs = with_crowd(count, lanes=lanes), []
    began, receivers = world.time, world.receivers
    world.spawn(lambda: runs.append(world.send(data=DATA)))
    world.wait_for(lambda: runs and world.next_wake_at() is None, most_ms=10 * MINUTE, step_ms=SECOND // 10)
    first_ms, all_ms = receivers.first_at - began, world.time - began
    is_whole = len(receivers.got) == receivers.got.total() == count
    is_whole &= world.tally(runs[0]) == ("finished", {"accepted": count})
    yield Row(
        f"A run of {count:,} with {lanes} lanes, from its publishing",
        "the first POST within 2 s; finished within 60 s",
        f"{duration(first_ms)} and {duration(all_ms)}, with at most {world.most_workers} workers"
        + ("" if is_whole else "; not everyone got it once"),
        first_ms <= 2 * SECOND and all_ms <= MINUTE and is_whole,
    )
    world.usage.reset()
    world.run(runs[0])
    yield Measure(
        f"The counts of a run of {count:,}", "", f"{figure(world.usage.read_units)} read units", None
    )
