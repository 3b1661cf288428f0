"""Most seeds: a few deliveries, and callers who change everything about them at any moment."""

import functools
from random import Random

from hookledger.model.times import DAY, HOUR, MINUTE, SECOND
from tests.simulation.event_calls import EventCalls
from tests.simulation.listings import read_lists
from tests.simulation.platform import Platform
from tests.simulation.reminder_calls import ReminderCalls, act_after_one_batch
from tests.simulation.scenario import FAULTY_MS, Scenario
from tests.simulation.subscriber_calls import SubscriberCalls
from tests.simulation.survey import survey
from tests.simulation.tempers import MOODS, SLOW, Moody

# Once faults stop: the longest grace, the furthest reminder, and the retries and lanes behind them.
BOUND_MS = 5 * HOUR


class Changes(Scenario):
    def __init__(self, seed):
        super().__init__(seed)
        random = self.random
        # One worker then has a line of slow receivers, so that changes come while it is sending.
        self.congested = congested = random.random() < 0.15
        world = Platform(
            seed,
            chunk_size=5 if congested else random.randint(1, 3),
            lanes=random.randint(1, 2),
            in_flight=1 if congested else random.choice([1, 2, 256]),
            retry_schedule=random.choice([[], [5], [5, 40]]),
            horizon_seconds=random.choice([30, 3600]),
            retention_days=1,
        )
        self.stage(world, lambda: Moody(random, random.choice([SLOW] if congested else MOODS)))
        self.subscribers = list("abcde"[: random.randint(2, 5)])
        self.outage_ms = random.choice([0] * 8 + [2 * HOUR, DAY + HOUR, 8 * DAY + HOUR])
        # A notice is an event, so one that waits out an outage of over the retention expires.
        if self.outage_ms < DAY and Random(f"follower {seed}").random() < 0.1:
            self.follow_notices(Moody(random, MOODS[0]))

    def play(self):
        world, random = self.world, self.random
        callers = [SubscriberCalls(self, name) for name in self.subscribers]
        self.without_faults([caller.create for caller in callers])
        if random.random() < 0.25:  # even a first attempt then waits in a backlog while callers change it
            limits = (functools.partial(one.limit, random.choice([0.05, 1, 5])) for one in callers)
            self.without_faults(limits)
        actors = [functools.partial(self._run, version) for version in range(random.randint(1, 2))]
        if self.congested:
            actors.append(functools.partial(act_after_one_batch, self, ["r", "s"]))
        else:
            actors += [ReminderCalls(self, name).act for name in ["r", "s"][: random.randint(0, 2)]]
        actors += [SubscriberCalls(self, name).act for name in random.sample(self.subscribers, 2)]
        is_listed = random.random() < 0.15  # it takes a hundred queries
        actors += [self._look] if is_listed else []
        for actor in actors:
            world.spawn(
                actor, random.choice([0, 0, random.randint(0, 5 * SECOND), random.randint(0, MINUTE)])
            )
        world.run_until(world.now() + FAULTY_MS)
        self.end_faults()
        world.run_until(world.now() + BOUND_MS)
        survey(self, with_filters=False)
        if is_listed:
            read_lists(self)

    def _run(self, version):
        events = EventCalls(self)
        events.act_on(events.publish(events.draft(version)))

    def _look(self):
        self.wait()
        read_lists(self)
