"""Who gets in at the API, and that secrets stay secret."""

import logging
from dataclasses import replace

import pytest

from hookledger.adapters.aws import Keyring, SecretsManager
from hookledger.adapters.infrai import InfraiQueue
from hookledger.model.errors import PublishError
from hookledger.model.message import Message, pack
from hookledger.model.times import SECOND
from tests.kit.world import API_KEY

HINT = Message("chunk", ("0123.0000001",))


@pytest.mark.parametrize("key", ["", "wrong", API_KEY[:-1], API_KEY + "x", "é"])
def test_a_wrong_api_key_touches_nothing_and_learns_no_routes(world, key):
    for method, path in [("GET", "/v1/runs"), ("POST", "/v1/events"), ("GET", "/v1/nothing")]:
        response = world.api(method, path, b"{", bearer=key)
        assert (response.status, response.headers["www-authenticate"]) == (401, "Bearer")
    assert world.requests == []


def test_a_missing_secret_lets_nobody_in(world):
    for name in world.secrets.rings:
        world.secrets.rings[name] = Keyring("")
    assert world.api("GET", "/v1/runs", bearer="").status == 401
    assert world.post_to_tick("/tick", {"token": ""}).status == 401
    assert world.post_to_tick("/push", pack(HINT, "")).status == 401
    assert world.api("GET", "/healthz", bearer="").status == 200


def test_no_secret_header_query_or_payload_is_logged_or_queued(world, caplog):
    caplog.set_level(logging.DEBUG, "hookledger")
    body = {"url": "https://h.test/?k=QUERY/a", "topics": ["shipments"], "headers": {"X-Key": "HEADER"}}
    secret = world.api("PUT", "/v1/subscribers/a", body).ok()["secret"]
    world.receivers.script("a", 500, 200)
    world.send(data={"card": "PAYLOAD"})
    world.remind("r", SECOND, data="PAYLOAD")
    world.tick()
    world.settle()

    text = repr([vars(record) for record in caplog.records]) + repr(world.published)
    assert "Accepted" in text
    keys = [ring.current for ring in world.secrets.rings.values()]
    assert [word for word in ["QUERY", "HEADER", "PAYLOAD", secret[6:], *keys] if word in text] == []


def test_secrets_that_cannot_be_fetched_are_a_503_and_fail_no_publish(world):
    class Down:
        def get_secret_value(self, **request):
            raise ConnectionError

    secrets = SecretsManager(Down(), {"api": "arn", "infrai": "arn"}, world)
    queue = InfraiQueue(None, "q", secrets, world, world.services.random)
    with pytest.raises(PublishError):
        queue.publish(HINT, 0)
    world.services = replace(world.services, secrets=secrets)
    assert (world.api("GET", "/v1/runs").status, world.requests) == (503, [])
