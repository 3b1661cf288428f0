"""The access tokens that this process holds. Sessions on any thread share them."""

import functools
import random
import threading
from collections.abc import Callable
from concurrent.futures import Future

from msgspec.structs import replace

from hookledger.adapters.replies import Outcome
from hookledger.model.credentials import Token
from hookledger.model.subscriber import Subscriber
from hookledger.model.times import MINUTE

REMEMBERED = 2000
KEPT_MS = MINUTE  # or a receiver that answers 401 to everything would cost a token for each delivery


class Holder:
    """Of the token for one subscriber on one route."""

    def __init__(self) -> None:
        self.token: Token | None = None
        self._renewal: Future[Token | Outcome] | None = None
        self._lock = threading.Lock()
        # So that one process renews a token, and the others find it stored before their own time comes.
        self._patience = random.random()

    def take_if_newer(self, stored: Token | None) -> None:
        with self._lock:
            if stored and stored.is_newer_than(self.token):
                self.token = stored

    def get(self, now: int, begin_renewal: Callable[[], None]) -> Token | Future[Token | Outcome]:
        """All who need a new token wait for the one renewal, which must end in `renewed`."""
        with self._lock:
            if self.token and now < self.token.renew_at + self._patience * self.token.leeway_ms:
                return self.token
            if self._renewal is None:
                begin_renewal()
                self._renewal = Future()
            return self._renewal

    def renewed(self, result: Token | Outcome) -> None:
        with self._lock:
            if isinstance(result, Token):
                result = self.token = replace(result, serial=self.token.serial + 1 if self.token else 1)
            renewal, self._renewal = self._renewal, None
        assert renewal is not None
        renewal.set_result(result)

    def drop(self, refused: Token, now: int) -> bool:
        """Whether there is to be another token. It may have come already."""
        with self._lock:
            assert self.token is not None
            if now < self.token.kept_until:
                return False
            if self.token.serial == refused.serial:
                self.token = Token("", renew_at=0, serial=refused.serial + 1)
            return True

    def keep(self, now: int) -> None:
        """A new token was refused too."""
        with self._lock:
            if self.token and now >= self.token.kept_until:
                self.token = replace(self.token, kept_until=now + KEPT_MS)


class Holders:
    def __init__(self) -> None:
        self._for = functools.lru_cache(REMEMBERED)(lambda uid, route: Holder())
        self._lock = threading.Lock()

    def of(self, subscriber: Subscriber) -> Holder:
        with self._lock:
            return self._for(subscriber.uid, subscriber.route)
