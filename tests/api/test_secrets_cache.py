"""Threads that need a secret at the same moment."""

import threading

import pytest

from hookledger.adapters.aws import SecretsManager
from hookledger.adapters.clock import SystemClock
from hookledger.adapters.threads import in_threads
from hookledger.model.errors import Unavailable
from tests.kit.sockets import eventually


class CountingLock:
    def __init__(self):
        self.lock, self.callers = threading.Lock(), []

    def __enter__(self):
        self.callers.append(None)
        self.lock.acquire()

    def __exit__(self, *_):
        self.lock.release()


@pytest.mark.parametrize("is_down", [False, True])
def test_they_share_one_fetch_and_its_failure(is_down):
    fetches, lock = [], CountingLock()

    class Client:
        def get_secret_value(self, **_):
            fetches.append(None)
            eventually(lambda: len(lock.callers) == 8)
            if is_down:
                raise ConnectionError
            return {"SecretString": '{"current": "key"}'}

    def keys(_):
        try:
            return secrets.keys("message")
        except Unavailable:
            return None

    secrets = SecretsManager(Client(), {"message": "arn"}, SystemClock())
    secrets._lock = lock
    assert (in_threads(keys, range(8)), len(fetches)) == ([None if is_down else ["key"]] * 8, 1)
