"""A subscriber that polls, for a world."""

import json

from tests.kit.world import API_KEY

POLL = {"type": "poll"}


def poller(world, name="p", **fields):
    body = {"destination": POLL, "topics": ["shipments"], **fields}
    return world.api("PUT", f"/v1/subscribers/{name}", body).ok()


def poll(world, name="p", bearer=API_KEY, **body):
    return world.api("POST", f"/v1/subscribers/{name}/poll", body, bearer=bearer).ok()["items"]


def ack(world, offers, name="p", bearer=API_KEY):
    body = {"webhook_ids": [one["webhook_id"] for one in offers]}
    return world.api("POST", f"/v1/subscribers/{name}/ack", body, bearer=bearer).ok()


def versions(offers):
    return [(body["key"], body["version"]) for body in (json.loads(one["body"]) for one in offers)]
