"""The seeds with wide chunks beside small runs, and subscribers who keep changing what they follow."""

import functools
import itertools

from hookledger.model.times import DAY, HOUR, MINUTE, SECOND
from tests.kit.receivers import Answer
from tests.simulation.changes import BOUND_MS
from tests.simulation.event_calls import EventCalls
from tests.simulation.listings import read_lists, read_logs
from tests.simulation.platform import Platform
from tests.simulation.reminder_calls import put_together
from tests.simulation.scenario import FAULTY_MS, Scenario
from tests.simulation.subscriber_calls import SubscriberCalls, create_together
from tests.simulation.survey import survey
from tests.simulation.tempers import MOODS, Moody, Quota

WIDE, NARROW = "shipments", "returns"  # everyone starts with the first topic, and a few with both
HEALTHY = [Answer(), Answer(takes_ms=70), Answer(takes_ms=450), Answer(takes_ms=1300)]
MANY = 49  # memberships: too many for a transaction, or for packs
# All of these take SHP-1 of the type shipment.updated.
WAYS_OF_FOLLOWING = [
    {},
    {"keys": ["SHP-1"]},
    {"keys": ["SHP-1", "SHP-2"], "event_types": ["shipment.*"]},
    {"event_types": ["shipment.updated"]},
    {"event_types": ["shipment.*", "shipment.updated"]},
    {"event_types": ["*"]},
]
WITH_MANY = [
    {"keys": [f"SHP-{number}" for number in range(MANY)]},
    {"event_types": ["shipment.*", *(f"other.{number}" for number in range(MANY))]},
    {"event_types": ["*", *(f"other.{number}" for number in range(MANY))]},
]
SUBJECTS = [{}, {}, {}, {"key": "SHP-2"}, {"type": "shipment.label.printed"}, {"type": "order.paid"}]


class Crowds(Scenario):
    def __init__(self, seed):
        super().__init__(seed)
        random = self.random
        is_throttled = random.random() < 0.15  # then all are on one host, which has a quota
        world = Platform(
            seed,
            chunk_size=random.choice([11, 11, 12]),
            lanes=random.randint(1, 2),
            in_flight=random.choice([3, 256, 256]),
            in_flight_per_host=random.choice([2, 64]),
            retry_schedule=[1, 1] if is_throttled else random.choice([[], [5], [5, 40]]),
            horizon_seconds=random.choice([30, 3600]),
            retention_days=1,
        )
        self.stage(world, lambda: Moody(random, HEALTHY if random.random() < 0.8 else random.choice(MOODS)))
        self.subscribers = [f"s{number:02d}" for number in range(random.choice([12, 13, 13, 14, 24]))]
        if is_throttled:
            quota = Quota(random.choice([3, 8]), random.choice(["", "1"]), 20)
            self.receivers.tempers |= dict.fromkeys(self.subscribers, quota)
        self.outage_ms = random.choice([0] * 12 + [2 * HOUR, DAY + HOUR, 8 * DAY + HOUR])
        self.few = random.sample(self.subscribers, 3)
        self.restless = self.few[:2] + random.sample(sorted(set(self.subscribers) - set(self.few)), 1)
        self.callers = {
            name: SubscriberCalls(
                self,
                name,
                topics=[WIDE, NARROW] if name in self.few else [WIDE],
                shared_host="shared" if is_throttled else None,
                ways=WAYS_OF_FOLLOWING * 2 + WITH_MANY if name in self.restless else WAYS_OF_FOLLOWING,
            )
            for name in self.subscribers
        }
        self.events, self.versions = EventCalls(self), itertools.count()

    def play(self):
        world, random = self.world, self.random
        self.without_faults([functools.partial(create_together, self, list(self.callers.values()))])
        if random.random() < 0.7:
            world.tick()  # the first makes the pause's copies
        actors = [self._wide_runs, self._batch, self._lone_event, self._look]
        actors += [self.callers[name].wander for name in self.restless]
        if random.random() < 0.3:
            actors.append(functools.partial(put_together, self, self.few[-1], ["r", "s"], "at_least_once"))
        if random.random() < 0.2:
            actors.append(self.pause)
        if world.settings.in_flight_per_host == 2 and random.random() < 0.5:
            actors.append(self._batch)  # two messages then want one subscriber's only slot
        for actor in actors:
            world.spawn(actor, random.choice([0, 0, random.randint(0, 3 * SECOND)]))
        world.run_until(world.now() + FAULTY_MS)
        read_lists(self)  # by now most runs have finished, and chunks that have no run still wait
        self.end_faults()
        world.run_until(world.now() + BOUND_MS)
        survey(self, with_filters=False)
        read_lists(self)

    def _wide_runs(self):
        """The second is a newer version of the first."""
        for _ in range(1 if len(self.subscribers) > 20 else self.random.randint(1, 2)):
            run_id = self.events.publish(self.events.draft(next(self.versions), topic=WIDE))
            self.world.spawn(functools.partial(self.events.act_on, run_id))
            self.world.sleep(self.random.randint(0, 3 * SECOND))

    def _small_draft(self):
        topic, subject = self.random.choice([NARROW] * 6 + ["unfollowed"]), self.random.choice(SUBJECTS)
        return self.events.draft(next(self.versions), [0] * 5 + [40 * SECOND], topic=topic, **subject)

    def _batch(self):
        drafts = [self._small_draft() for _ in range(self.random.randint(2, 3))]
        if self.random.random() < 0.3:  # those who filter it out can leave its audience on either side of ten
            drafts.append(self.events.draft(next(self.versions), topic=WIDE, **self.random.choice(SUBJECTS)))
        self.events.act_on(self.random.choice(self.events.publish_together(drafts)))

    def _lone_event(self):
        self.wait()
        self.events.publish(self._small_draft())

    def _look(self):
        for longest_ms in (3 * SECOND, 2 * MINUTE):
            self.world.sleep(self.random.randint(0, longest_ms))
            read_lists(self)
            read_logs(self, self.restless)
