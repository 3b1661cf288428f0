"""Subscribers on the controlled clock. They keep their own account of what they saw."""

import contextlib
import json
from dataclasses import dataclass

from hookledger.model.attempt import Reply


@dataclass(frozen=True)
class Answer:
    status: int | None = 200
    takes_ms: int = 20
    retry_after: str = ""
    failure: str | None = None
    arrives: bool = True
    stale_connection: bool = False
    excerpt: str | None = None


REFUSED = Answer(None, failure="connect", arrives=False)
RESET = Answer(None, failure="broken_reply")
STALE = Answer(None, takes_ms=1500, failure="broken_reply", arrives=False, stale_connection=True)
HANGS = Answer(200, takes_ms=10**9)  # it takes the webhook, but never says so


@dataclass(frozen=True)
class Post:
    at: int
    subscriber: str
    url: str
    headers: dict
    raw: bytes
    answer: Answer

    @property
    def webhook_id(self):
        return self.headers["webhook-id"]

    @property
    def body(self):
        return json.loads(self.raw)


class Receivers:
    """A `Sender`. The last part of a URL names the subscriber."""

    def __init__(self, world):
        self.world = world
        self.posts = []
        self.most_in_flight = 0
        self._scripts = {}

    def script(self, subscriber, *answers):
        """The last answer is repeated for ever."""
        self._scripts[subscriber] = [Answer(a) if isinstance(a, int) else a for a in answers]

    def answer(self, subscriber, request):
        script = self._scripts.get(subscriber, [Answer()])
        return script.pop(0) if len(script) > 1 else script[0]

    def wait(self, span_ms):
        self.world.sleep(span_ms)

    def to(self, subscriber):
        return [post for post in self.posts if post.subscriber == subscriber]

    @contextlib.contextmanager
    def session(self):
        yield _Session(self)


class _Session:
    def __init__(self, receivers):
        self.receivers = receivers
        self.world = receivers.world
        self.flying = []

    def expect(self, urls):
        pass

    def start(self, requests):
        for request in requests:
            self.world.effect("send", lambda request=request: self._send(request))

    def _send(self, request):
        now, timeout = self.world.now(), self.world.settings.attempt_timeout_ms
        if request.body is None:
            self.flying.append((now, Reply(request.ticket, 0, sent=False)))
            return
        subscriber = request.url.rpartition("/")[2]
        answer = self.receivers.answer(subscriber, request)
        if answer.arrives:
            self.receivers.posts.append(
                Post(now, subscriber, request.url, request.headers, request.body, answer)
            )
        if answer.takes_ms >= timeout:
            reply = Reply(request.ticket, timeout, failure="timeout")
        else:
            outcome = {"retry_after": answer.retry_after, "failure": answer.failure, "sent": answer.arrives}
            reply = Reply(
                request.ticket,
                answer.takes_ms,
                answer.status,
                stale_connection=answer.stale_connection,
                excerpt=answer.excerpt,
                **outcome,
            )
        self.flying.append((now + reply.duration_ms, reply))
        self.receivers.most_in_flight = max(self.receivers.most_in_flight, len(self.flying))

    def collect(self, count, timeout_ms):
        self.flying.sort(key=lambda entry: entry[0])
        if count:
            self.receivers.wait(max(0, min(self.flying[count - 1][0] - self.world.now(), timeout_ms)))
        replies = [reply for at, reply in self.flying if at <= self.world.now()]
        del self.flying[: len(replies)]
        return replies
