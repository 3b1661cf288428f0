"""The seeds for P12 and P13: a few keys with several versions each, to subscribers with and without order."""

import functools
from collections import defaultdict
from dataclasses import dataclass, replace

from hookledger.model.times import HOUR, MINUTE, SECOND
from tests.kit.receivers import HANGS, REFUSED, Answer
from tests.simulation.decoding import key_of
from tests.simulation.order_calls import SMALL, WIDE, OrderedSubscriberCalls, VersionCalls, data_in
from tests.simulation.platform import Platform
from tests.simulation.reminder_calls import ReminderCalls, put_together
from tests.simulation.scenario import FAULTY_MS, Scenario
from tests.simulation.subscriber_calls import create_together
from tests.simulation.survey import survey
from tests.simulation.tempers import ABSENCES, MOODS, SLOW, Moody, Outage, Quota, Resting

# Once faults stop. It is less than the retention, so a delivery that only its expiry ends is noticed.
BOUND_MS = 20 * HOUR
# The long step outlasts what the checker allows after faults, so it shows whatever waits for a retry.
LONG_SCHEDULES = ([5, 4000], [4000])
QUICK = [Answer(), Answer(takes_ms=400), Answer(takes_ms=1200)]
REFUSALS = [Answer(500), Answer(500, takes_ms=900), Answer(400), Answer(502), REFUSED, HANGS]


@dataclass(frozen=True)
class Plot:
    """Tilts a seed towards situations that chance alone seldom brings about."""

    receivers: tuple = ("quick", "slow", "choosy", "choosy", "moody", "throttles", "throttles", "down")
    schedules: tuple = ([], [], [5], [2, 20], *LONG_SCHEDULES)
    ordered_share: float = 0.6
    late_share: float = 0.1  # of the versions, which are published after the next of their key
    longest_gaps_ms: tuple = (0, SECOND, 5 * SECOND, 30 * SECOND)  # between two publishers' calls
    batch_sizes: tuple = (1, 1, 1, 2, 4)
    has_gap: bool = False  # of many versions that nobody takes


STUCK = Plot(("choosy",), LONG_SCHEDULES, ordered_share=1, late_share=0)
FAR_APART = replace(STUCK, late_share=0.3, has_gap=True)
LATE = Plot(("slow", "hangs"), ([5],), ordered_share=1, late_share=0.5, batch_sizes=(1,))
UNORDERED = Plot(("slow", "hangs", "hangs"), LONG_SCHEDULES, ordered_share=0, longest_gaps_ms=(30 * SECOND,))
PLOTS = [Plot()] * 4 + [STUCK] * 3 + [FAR_APART] + [LATE] * 2 + [UNORDERED] * 2


class Choosy:
    """Always refuses some payloads, and takes the others."""

    def __init__(self, random, refusal):
        self._random = random
        self._refusals = defaultdict(lambda: refusal if random.random() < 0.4 else None)

    def __call__(self, now, body):
        return self._refusals[repr(data_in(body))] or self._random.choice(QUICK)


class WatchedPlatform(Platform):
    """Also notes who last put each entry of a backlog."""

    def __init__(self, seed, **settings):
        super().__init__(seed, **settings)
        self.entry_writers = {}

    def _observe(self, item):
        super()._observe(item)
        if key_of(item)[0].startswith("entries#"):
            self.entry_writers[key_of(item)] = self.running


class Order(Scenario):
    def __init__(self, seed):
        super().__init__(seed)
        random = self.random
        self.plot = plot = random.choice(PLOTS)
        has_packs = random.random() < 0.05
        world = WatchedPlatform(
            seed,
            chunk_size=11 if has_packs else 2,
            lanes=random.choice([1, 1, 2]),
            in_flight_per_host=random.choice([2, 64, 64, 64]),
            retry_schedule=random.choice(plot.schedules),
            horizon_seconds=random.choice([30, 3600]),
            retention_days=1,
        )
        # With no faults the checks allow the least. With all, little is sent until they have ended.
        share = random.choice([0, 0.25, 1])
        world.chances = {fault: chance * share for fault, chance in world.chances.items() if share}
        self.stage(world, lambda: Moody(random, QUICK))
        self.subscribers = list("abcdefghijkl"[: 12 if has_packs else random.choice([2, 2, 3, 3, 5])])
        # These take every event. The others take only the wide ones, which a worker has to plan.
        self.regulars = random.sample(self.subscribers, random.choice([1, 1, 2]))
        self.orderings = defaultdict(list)  # by the subscriber's life: (call, whether it is `ordered`)
        self.batches = []  # the ids of each one's runs, as they were listed
        self.skips = []  # (the run's id, the subscriber, call)
        self.glances = []
        self.gap = range(0)  # versions of the first key that nobody takes
        self.erased = set()  # subscribers
        self.always_slow, self.never_paced = set(), set(self.subscribers)
        self.callers = {
            name: OrderedSubscriberCalls(
                self,
                name,
                types=[SMALL, WIDE] if name in self.regulars else [WIDE],
                is_ordered=random.random() < (plot.ordered_share if name in self.regulars else 0.15),
            )
            for name in self.subscribers
        }
        self.versions = VersionCalls(self, most_wide=1 if has_packs else 2)

    def play(self):
        world, random = self.world, self.random
        self.without_faults([functools.partial(create_together, self, list(self.callers.values()))])
        if self.plot.has_gap:
            self.without_faults([self.versions.publish_a_gap])
        began = world.now()
        self.receivers.tempers |= {name: self._temper(name, began) for name in self.regulars}
        actors = [self.versions.publish_all, self.versions.look, self.versions.unblock]
        actors += [self.versions.act] * random.choice([0, 1, 1, 2])
        actors += [functools.partial(self._look_after, name) for name in self.regulars]
        for actor in actors:
            world.spawn(actor, random.choice([0, 0, random.randint(0, 3 * SECOND)]))
        world.run_until(began + FAULTY_MS)
        self.end_faults()
        world.run_until(world.now() + BOUND_MS)
        survey(self, with_filters=False)

    def _temper(self, name, now):
        random = self.random
        kind = random.choice(self.plot.receivers)
        self.situations[f"receiver: {kind}"] += 1
        match kind:
            case "quick":
                return Moody(random, QUICK)
            case "slow":
                self.always_slow.add(name)
                return Moody(random, SLOW)
            case "choosy":
                return Choosy(random, random.choice(REFUSALS))
            case "hangs":
                return Choosy(random, HANGS)
            case "down":
                return Outage(random.choice(ABSENCES), now + random.choice([20 * SECOND, 3 * MINUTE]))
        self.never_paced.remove(name)
        if kind == "moody":
            return Moody(random, random.choice(MOODS[2:]))
        return random.choice([Quota(1, random.choice(["", "3"]), 900), Resting(429, now, now + MINUTE)])

    def _look_after(self, name):
        """Its reminders come first, as one cannot be put for a subscriber that is erased."""
        random, caller = self.random, self.callers[name]
        if random.random() < 0.25:
            names = [f"{name}-{number}" for number in range(2)]
            put_together(self, name, names, random.choice(["at_least_once", "at_most_once"]))
            if random.random() < 0.5:
                self.wait()
                ReminderCalls(self, names[0]).cancel()
        caller.act()
