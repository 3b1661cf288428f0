"""How receivers answer. A temper is called with the time and the body, and several may share one."""

from collections import Counter, defaultdict

from hookledger.model.times import SECOND
from tests.kit.receivers import HANGS, REFUSED, RESET, Answer

SLOW = [Answer(takes_ms=4 * SECOND), Answer(takes_ms=12 * SECOND), Answer(500, takes_ms=8 * SECOND)]
MOODS = [
    [Answer()],
    [Answer(), Answer(takes_ms=4 * SECOND), Answer(takes_ms=12 * SECOND)],
    [Answer(), Answer(500), Answer(429, retry_after="20"), REFUSED, RESET, HANGS],
    [Answer(), Answer(500), Answer(400), Answer(400), REFUSED],
    [Answer(), Answer(), Answer(410), Answer(503)],
]
ABSENCES = [HANGS, REFUSED, Answer(503)]


class Moody:
    """Gives any of its answers."""

    def __init__(self, random, answers):
        self.random, self.answers = random, answers

    def __call__(self, now, body):
        return self.random.choice(self.answers)


class Quota:
    """Accepts so many in each second, and answers the rest 429."""

    def __init__(self, per_second, retry_after, takes_ms):
        self.per_second, self.retry_after, self.takes_ms = per_second, retry_after, takes_ms
        self._used = Counter()

    def __call__(self, now, body):
        self._used[now // SECOND] += 1
        if self._used[now // SECOND] > self.per_second:
            return Answer(429, retry_after=self.retry_after)
        return Answer(takes_ms=self.takes_ms)


class Resting:
    """For a span, it asks not to be called until that span has ended."""

    def __init__(self, status, since, until):
        self.status, self.since, self.until = status, since, until

    def __call__(self, now, body):
        if self.since <= now < self.until:
            return Answer(self.status, retry_after=str((self.until - now) // SECOND + 1))
        return Answer()


class Outage:
    """Gives this answer until a time, and then recovers."""

    def __init__(self, answer, until):
        self.answer, self.until = answer, until

    def __call__(self, now, body):
        return self.answer if now < self.until else Answer()


class Stubborn:
    """Never accepts."""

    def __init__(self, answer):
        self.answer = answer

    def __call__(self, now, body):
        return self.answer


class Flapping:
    def __init__(self, answer, down_ms, up_ms):
        self.answer, self.down_ms, self.up_ms = answer, down_ms, up_ms

    def __call__(self, now, body):
        return self.answer if now % (self.down_ms + self.up_ms) < self.down_ms else Answer()


class Ailing:
    """Always gives this answer to the payloads that are fated to fail, and accepts the others."""

    def __init__(self, answer, fates):
        self._answers = defaultdict(lambda: answer if next(fates) else Answer())

    def __call__(self, now, body):
        return self._answers[body]


class Picky:
    """Always refuses the first payload that it was sent, and otherwise has another temper."""

    def __init__(self, answer, otherwise):
        self.answer, self.otherwise, self._refused = answer, otherwise, None

    def __call__(self, now, body):
        self._refused = self._refused or body
        return self.answer if body == self._refused else self.otherwise(now, body)
