"""Tenants and keys for a world, and a search of its whole table."""

import base64
import contextlib
import json
import zlib

from hookledger.model.times import MINUTE


def tenant(world, name, /, **fields):
    return world.api("PUT", f"/v1/tenants/{name}", {"topics": ["shipments"], **fields}).ok()


def key(world, role="operate", **fields):
    return world.api("POST", "/v1/keys", {"name": "a key", "role": role, **fields}).ok()["key"]


def follow(world, name, *keys, topic="shipments", verb="follow"):
    return world.api("POST", f"/v1/subscribers/{name}/{verb}", {"topic": topic, "keys": keys}).ok()


def unfollow(world, name, *keys, **options):
    return follow(world, name, *keys, verb="unfollow", **options)


def erasure_state(world, erasure_id):
    return world.api("GET", f"/v1/erasures/{erasure_id}").ok()["state"]


def erase(world, path, **query):
    """Waits until the erasure has finished, and gives the first answer."""
    answer = world.api("DELETE", path, **query).ok()
    wait_for_erasure(world, answer.get("erasure") or answer["id"])
    return answer


def wait_for_erasure(world, erasure_id):
    for _ in range(30):
        if erasure_state(world, erasure_id) == "finished":
            return
        world.advance(MINUTE)
    raise AssertionError("the erasure has not finished in half an hour")


def table_text(world):
    """Every key and value, with compressed ones unpacked."""
    parts = []
    for item in world.items():
        for (value,) in (typed.values() for typed in item.values()):
            if isinstance(value, bytes):
                with contextlib.suppress(zlib.error):
                    value = zlib.decompress(value)
                value = value.decode("latin-1")
            parts.append(value)
    return "\n".join(parts)


def in_table(world, markers):
    text = table_text(world)
    return {marker for marker in markers if marker in text}


def told(response):
    """All that an answer says, with what its cursor holds."""
    cursor = json.loads(response.text).get("next_cursor") or ""
    return response.text + base64.urlsafe_b64decode(cursor.partition(".")[0] + "==").decode()
