"""Finding and tracing through both clients."""

import asyncio
import functools

from hookledger import AsyncClient, Client
from hookledger.handlers.api import app
from hookledger.ledger import logs
from hookledger.local.lambdas import function_url
from hookledger.local.server import serving
from tests.finding.test_tracing import TRACE
from tests.kit.world import API_KEY


def test_both_clients_trace_describe_and_follow_a_search_to_its_end(world, monkeypatch):
    async def use(url):
        async with AsyncClient(url, API_KEY) as client:
            reminder = await client.put_reminder(
                "r", world.in_(0), "t", {}, subscriber="a", traceparent=TRACE
            )
            return reminder, await client.find_delivery(webhook_id, subscriber="a")

    monkeypatch.setattr(logs, "MOST_KEYS", 1)
    with (
        serving(function_url(functools.partial(app.handle, world.services))) as url,
        Client(url, API_KEY) as client,
    ):
        made = client.put_subscriber("a", url="https://h.test/a", topics=["t"], metadata={"account": 7})
        runs = []
        for version in range(3):
            runs.append(client.publish("t", "k", version, "t", {}, traceparent=TRACE))
            world.advance(1000)
        webhook_id = world.receivers.posts[0].webhook_id
        reminder, found = asyncio.run(use(url))
        assert found == client.find_delivery(webhook_id, subscriber="a")
        assert client.find_delivery("msg_" + "0" * 32, subscriber="a") is None
        assert [one.version for one in client.attempts("a", since=runs[1].created_at)] == [2, 1]
    assert (made.metadata, found.run) == ({"account": "7"}, runs[0].id)
    assert runs[0].traceparent == reminder.traceparent == TRACE
