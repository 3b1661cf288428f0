"""The seeds for P9: receivers that throttle, go down and recover, with enough traffic to fall behind."""

import functools
import itertools

from hookledger.model.times import HOUR, MINUTE, SECOND
from tests.kit.receivers import HANGS, Answer
from tests.kit.world import event
from tests.simulation.listings import read_health, read_lists
from tests.simulation.notes import Sent
from tests.simulation.operator_calls import OperatorCalls
from tests.simulation.platform import FAULTS, Platform
from tests.simulation.reminder_calls import put_together
from tests.simulation.scenario import FAULTY_MS, Scenario
from tests.simulation.subscriber_calls import SubscriberCalls
from tests.simulation.survey import survey
from tests.simulation.tempers import (
    ABSENCES,
    MOODS,
    SLOW,
    Ailing,
    Flapping,
    Moody,
    Outage,
    Picky,
    Quota,
    Resting,
    Stubborn,
)

# Once faults stop. It leaves time for the longest hold, and for every 429 that a host can excuse.
BOUND_MS = 20 * HOUR
# The subscriber that gets the stream. The others get only the wide runs.
MAIN = "a"
PLOTS = ["quota", "rate limit", "outage", "resting", "flapping", "stubborn", "moody", "outage", "quota"]
PLOTS += ["down", "ailing", "slow"]

SCHEDULES = {
    "quota": [[1, 1], [1, 1], [5, 40]],  # short enough to run out behind a queue, if 429s used it up
    "outage": [[5, 1800], [1800]],  # without a catch-up, a long step ends well past the checker's bound
    "down": [[5, 1800], [1800]],
    "ailing": [[], [5]],
    "flapping": [[5, 1800], [1800]],
    "moody": [[], [5], [5, 400]],  # so that deliveries fail while there are faults
    "stubborn": [[5], [5, 40], [5, 400]],
}
WIDE_SHARES = {"quota": 0.5, "stubborn": 0.5, "slow": 0.5, "down": 0, "ailing": 0}
# The fewest and the most events in a stream, and its longest gaps to choose from.
STREAMS = {
    "flapping": (8, 8, [20 * SECOND]),
    "down": (34, 40, [2 * SECOND, 8 * SECOND]),  # an outage takes 25 different deliveries
    "ailing": (20, 26, [MINUTE]),  # a notice takes five minutes
    "slow": (4, 10, [0, 3 * SECOND, 10 * SECOND]),
}


class Backlogs(Scenario):
    def __init__(self, seed, plot):
        super().__init__(seed)
        random, self.plot = self.random, plot
        self.is_wide = random.random() < WIDE_SHARES.get(plot, 0.15)
        world = Platform(
            seed,
            chunk_size=random.choice([2, 3]),
            lanes=1 if self.is_wide else random.randint(1, 2),
            in_flight_per_host=2 if self.is_wide else random.choice([2, 64]),
            retry_schedule=random.choice(SCHEDULES.get(plot, [[5, 40], [5, 400]])),
            retention_days=1,
        )
        if random.random() < (0.5 if plot in ("down", "ailing") else 0.25):  # the checks then allow the least
            world.chances = {}
        elif plot == "moody":  # few deaths fall between an outcome and its notice
            world.chances["death"] = 2 * FAULTS["death"]
        self.stage(world, lambda: Moody(random, MOODS[0]))
        self.subscribers = list("abcdef"[: random.randint(5, 6) if self.is_wide else random.randint(1, 2)])
        self.callers = {
            name: SubscriberCalls(self, name, topics=["shipments", f"only-{name}"], shared_host="shared")
            for name in self.subscribers
        }
        self.versions = itertools.count()
        self.back_at = None  # when the receiver's trouble ends, if it has an end

    def play(self):
        world, random = self.world, self.random
        self.without_faults([caller.create for caller in self.callers.values()])
        began = world.now()
        self._cast(began)
        actors = [self._wide_runs, self._reminders] if self.is_wide else [self._stream, self._reminders]
        if self.plot == "rate limit" or random.random() < 0.1:
            self.without_faults([functools.partial(self.callers[MAIN].limit, self._rate_limit())])
            actors.append(self._change_limit)
        if random.random() < 0.5:
            actors.append(OperatorCalls(self, self.callers[MAIN]).act)
        for actor in actors:
            world.spawn(actor, random.choice([0, 0, random.randint(0, 5 * SECOND)]))
        if self.plot == "down":
            world.spawn(self._before_recovery)
        elif self.back_at:
            world.spawn(self._around_recovery)
        latest = 7 if self.plot == "stubborn" else random.choice([1, 1, 7])
        world.run_until(began + random.randint(1, latest) * MINUTE)
        survey(self, with_filters=True)
        read_lists(self)
        world.run_until(began + FAULTY_MS)
        self.end_faults()
        world.run_until(world.now() + BOUND_MS)
        survey(self, with_filters=True)

    def _cast(self, now):
        """On a wide run's host everyone has the one temper, except where that is stubborn."""
        random, tempers = self.random, self.receivers.tempers
        temper = self._temper(now)
        is_shared = self.is_wide and not (self.plot == "stubborn" and random.random() < 0.5)
        tempers |= dict.fromkeys(self.subscribers if is_shared else [MAIN], temper)
        if self.is_wide and not is_shared:
            tempers |= dict.fromkeys(self.subscribers[1:], Quota(1, "", 20))
        if self.is_wide and self.plot == "stubborn":  # so that a chunk is long both failed and pending
            tempers[self.subscribers[1]] = Stubborn(Answer(503, retry_after="600"))
        if self.plot in ("outage", "stubborn", "moody", "ailing") or random.random() < 0.2:
            troubled = [Stubborn(Answer(500)), Outage(random.choice(ABSENCES), now + 30 * MINUTE)]
            self.follow_notices(random.choice([Moody(random, MOODS[0])] * 4 + troubled))

    def _temper(self, now):
        random, absence = self.random, self.random.choice(ABSENCES)
        match self.plot:
            case "quota":
                return Quota(
                    random.choice([1, 1, 2]), random.choice(["", "", "1", "3"]), random.choice([20, 900])
                )
            case "rate limit":
                return Moody(random, [Answer(), Answer(), Answer(takes_ms=2 * SECOND), Answer(500)])
            case "outage":
                self.back_at = now + random.choice([20 * SECOND, 2 * MINUTE, 7 * MINUTE, 25 * MINUTE])
                return Outage(absence, self.back_at)
            case "down":
                self.back_at = now + random.choice([5, 7, 25]) * MINUTE
                return Outage(absence, self.back_at)
            case "ailing":
                return Ailing(random.choice([HANGS, Answer(502), Answer(500)]), self._fates())
            case "slow":
                return Moody(random, random.choice([SLOW, SLOW[:2]]))
            case "resting":
                self.back_at = now + random.choice([MINUTE, 10 * MINUTE, HOUR])
                return Resting(random.choice([429, 503]), now + random.randint(0, 3 * SECOND), self.back_at)
            case "flapping":
                flapping = Flapping(absence, random.choice([8, 20]) * SECOND, random.choice([8, 20]) * SECOND)
                refusal = random.choice([Answer(400), Answer(500), Answer(503)])
                return random.choice(
                    [flapping, Picky(refusal, flapping), Picky(refusal, Moody(random, MOODS[0]))]
                )
            case "stubborn":
                return Stubborn(
                    random.choice([Answer(429), Answer(429, retry_after="20"), Answer(500), absence])
                )
        return Moody(random, random.choice([*MOODS[2:], MOODS[-1]]))

    def _fates(self):
        """Whether each payload fails: a third or four fifths of them, in turn or by chance."""
        fates = self.random.choice([[True, False, False], *[[True] * 4 + [False]] * 2])
        if self.random.random() < 0.5:
            return itertools.cycle(fates)
        return iter(functools.partial(self.random.choice, fates), None)

    def publish(self, topic):
        version = next(self.versions)
        request = event(
            topic=topic, version=version, data=version, supersede=False, guarantee=self._guarantee()
        )
        due_at = self.world.now()
        call = self.call("POST", "/v1/events", request)
        self.runs[call.answer["id"]] = Sent(request, due_at, None, call)

    def _guarantee(self):
        return self.random.choice(["at_least_once"] * 4 + ["at_most_once"])

    def _stream(self):
        random = self.random
        fewest, most, gaps_ms = STREAMS.get(self.plot, (2, 6, [0, SECOND, 10 * SECOND]))
        gap_ms = random.choice(gaps_ms)
        for _ in range(random.randint(fewest, most)):
            self.world.spawn(functools.partial(self.publish, f"only-{MAIN}"))
            self.world.sleep(random.randint(0, gap_ms))
            read_health(self, MAIN)

    def _wide_runs(self):
        for _ in range(self.random.choice([1, 1, 2])):
            self.publish("shipments")

    def _reminders(self):
        """Two batches at once can be more than the subscriber has slots for."""
        random = self.random
        for batch in "rs"[: random.randint(0, 1) if self.is_wide else random.randint(0, 2)]:
            most = 5 if self.plot in ("quota", "rate limit") else 3
            names = [f"{batch}{number}" for number in range(random.randint(2, most))]
            self.world.spawn(functools.partial(put_together, self, MAIN, names, self._guarantee()))

    def _around_recovery(self):
        """An event shortly before the trouble ends, and mostly one that can find that it has."""
        for at in [self.back_at - 15 * SECOND, self.back_at + 70 * SECOND][: self.random.choice([1, 2, 2])]:
            self.world.sleep(max(0, at - self.world.now()))
            self.publish(f"only-{MAIN}")

    def _before_recovery(self):
        """More than an outage lets through in the time that is left, and then nothing new."""
        self.world.sleep(max(0, self.back_at - MINUTE - self.world.now()))
        for _ in range(7):
            self.world.spawn(functools.partial(self.publish, f"only-{MAIN}"))

    def _rate_limit(self):
        return self.random.choice([0.003, 0.05, 0.3, 1, 1.5, 3])

    def _change_limit(self):
        for _ in range(self.random.randint(0, 2)):
            self.wait()
            self.callers[MAIN].limit(self.random.choice([None, self._rate_limit()]))
