"""The sample events in events/ are current, and do what their names say."""

import json
from pathlib import Path

from hookledger.adapters.aws import Keyring
from hookledger.handlers import feed, tick, worker
from hookledger.handlers.api import app
from hookledger.local.samples import KEYS, sample_events
from tests.kit.world import START, Context

EVENTS = {
    path.stem: json.loads(path.read_text()) for path in (Path(__file__).parents[2] / "events").glob("*.json")
}


def test_the_files_are_what_the_product_makes():
    assert sample_events(START) == EVENTS


def test_replayed_in_order_they_deliver_a_run(make_world):
    world = make_world(allowed_networks="127.0.0.0/8")
    world.secrets.rings = {name: Keyring(key) for name, key in KEYS.items()}

    def api(name):
        return app.handle(world.services, EVENTS[name], Context())

    assert [api(name)["statusCode"] for name in ("api-subscribe", "api-publish", "api-remind")] == [
        200,
        202,
        201,
    ]
    for name in ("tick-cron", "tick-signed", "tick-backstop", "tick-push", "tick-sqs"):
        assert tick.handle(world.services, world, EVENTS[name], Context())["statusCode"] == 200
    assert worker.handle(world.services, world.receivers, EVENTS["worker-plan"], Context()) == {
        "Published": 1
    }
    world.drain()
    assert json.loads(api("api-run")["body"])["counts"]["accepted"] == len(world.receivers.posts) == 11


def test_the_streams_sample_tells_of_an_event(world):
    assert len(world.ledger.stream.news(EVENTS["feed-stream"]["Records"]).events_to_nobody) == 1
    feed.handle(world.services, EVENTS["feed-stream"], Context())
