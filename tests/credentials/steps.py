"""What the tests of credentials do to a world."""

import itertools
from dataclasses import replace
from datetime import timedelta

import msgspec
import trustme

from hookledger.adapters.sender import HttpSender
from hookledger.model.times import to_datetime
from tests.kit.certificates import identity
from tests.kit.sending import OWN

AUTHORITY = trustme.CA()
_versions = itertools.count(1)


class NewProcesses:
    """The real sender, made anew for each invocation, so that only the ledger can carry anything over."""

    def __init__(self, guard, timeout_ms):
        self.guard, self.timeout_ms = guard, timeout_ms

    def session(self):
        return HttpSender(self.guard, self.timeout_ms, lambda _: ["127.0.0.1"]).session()


def go_live(world):
    """From now on it sends on loopback, to its tenants' subscribers too."""
    guard = msgspec.structs.replace(OWN, trusts_tenants=True)
    world.services = replace(world.services, guard=guard)
    world.receivers = NewProcesses(guard, world.settings.attempt_timeout_ms)
    return world


def put(world, name="a", /, **fields):
    return world.api("PUT", f"/v1/subscribers/{name}", fields)


def fault(answer):
    assert answer.status == 422, answer.text
    (one,) = answer.json["errors"]
    return one["field"], one["cause"]


def deliver(world, name="a", **fields):
    """Publishes an event, and gives its delivery after the first attempt."""
    run = world.send(version=next(_versions), **fields)
    world.drain()
    return world.api("GET", f"/v1/runs/{run}/deliveries/{name}").ok()


def last(delivery):
    return [one for one in delivery["history"] if one["attempt"]][-1]


def lasting(world, days, name="sender"):
    return identity(AUTHORITY, name, not_after=to_datetime(world.time) + timedelta(days=days))
