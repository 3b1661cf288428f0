"""A world in which every URL, secret, header, payload and reply is a marker that says whose it is."""

import base64
import contextlib
from collections import defaultdict

from hookledger.local.lambdas import Killed
from hookledger.model.times import DAY, MINUTE, SECOND
from tests.kit.receivers import Answer
from tests.kit.tenants import follow, key, tenant

OWNERS = ("acme", "bolt", None)


class Planted:
    """For each owner: `…-1` accepts, `…-2` fails, `…-gone` was deleted, and four more make runs wide."""

    def __init__(self, world, owners=OWNERS):
        self.world = world
        self.markers = defaultdict(set)  # by the id of everything whose erasure must remove them
        self.runs = {}
        for owner in owners:
            self._subscribe(owner)
        self.runs["broadcast"] = world.send(broadcast=True, data=self.mark("broadcast's body", "broadcast"))
        for owner in owners:
            self._send(owner)
        world.advance(MINUTE)
        for owner in owners:
            self._resend_and_test(owner)
        for owner in owners:
            self._change(owner)
        world.advance(SECOND)

    def mark(self, what, *ids):
        marker = f"<{what}>".replace(" ", "_")
        for one in ids:
            self.markers[one].add(marker)
        return marker

    def of(self, *ids):
        return set().union(*(self.markers[one] for one in ids))

    @property
    def all(self):
        return self.of(*self.markers)

    def _subscribe(self, owner):
        world = self.world
        if owner:
            tenant(world, owner, name=self.mark(f"{owner} name", owner))
            key(world, tenant=owner, name=self.mark(f"{owner} key", owner))
        for name in (f"{owner}-{one}" for one in ("1", "2", "gone", "w", "x", "y", "z")):
            url = f"https://h.test/?{self.mark(f'{name} url', owner, name)}/{name}"
            headers = {"x-token": self.mark(f"{name} header", owner, name)}
            legacy = {"header": "x-old", "scheme": "hex", "secret": self.mark(f"{name} legacy", owner, name)}
            secrets = {"secret": self._secret("first", name, owner), "legacy_signature": legacy}
            described = {
                "description": self.mark(f"{name} description", owner, name),
                "metadata": {"note": self.mark(f"{name} metadata", owner, name)},
            }
            oauth2 = {
                "token_url": f"https://login.test/?{self.mark(f'{name} token url', owner, name)}",
                "client_id": self.mark(f"{name} client id", owner, name),
                "client_secret": self.mark(f"{name} client secret", owner, name),
            }
            world.subscribe(
                name, tenant=owner, url=url, headers=headers, oauth2=oauth2, **secrets, **described
            )
            rotation = {"secret": self._secret("second", name, owner)}
            world.api("POST", f"/v1/subscribers/{name}/rotate-secret", rotation).ok()
            follow(world, name, self.mark(f"{name} follow", owner, name))
            status = 500 if name.endswith("2") else 200
            world.receivers.script(name, Answer(status, excerpt=self.mark(f"{name} reply", owner, name)))

    def _secret(self, which, name, owner):
        secret = base64.b64encode(f"{which} secret of {name}".ljust(30).encode()).decode()
        self.markers[owner].add(secret)
        self.markers[name].add(secret)
        return f"whsec_{secret}"

    def _send(self, owner):
        world = self.world
        for version, (name, later_ms) in enumerate({"sent": 0, "far off": 900 * DAY}.items()):
            data = self.mark(f"{owner} {name} body", owner, f"{owner} {name}")
            fields = {"tenant": owner, "version": version + 2, "deliver_at": world.in_(later_ms)}
            with (
                contextlib.suppress(Killed),
                world.before_effect(1, world.die, lambda name, _: name == "put_item"),
            ):
                world.send(data=data, **fields)  # this leaves a body with no run
            self.runs[f"{owner} {name}"] = world.send(data=data, **fields)
        for subscriber in (f"{owner}-{one}" for one in ("1", "2", "gone")):
            for name, later_ms in {"sent": 0, "far off": 900 * DAY, "cancelled": DAY}.items():
                reminder = f"{subscriber} {name}"
                data = self.mark(f"{reminder} data", owner, subscriber, reminder)
                world.remind(reminder, later_ms, subscriber=subscriber, data=data)
            world.api("DELETE", f"/v1/reminders/{subscriber} cancelled").ok()

    def _resend_and_test(self, owner):
        """`…-w` replies to a copy, to a copy of that, and to a test event, each time with a new marker."""
        world, name, original = self.world, f"{owner}-w", f"{owner} sent"

        def send(what, path, *ids):
            world.receivers.script(name, Answer(excerpt=self.mark(f"{name} {what} reply", owner, name, *ids)))
            run = self.runs[f"{owner} {what}"] = world.api("POST", path).ok()["id"]
            world.drain()
            return run

        copy = send("copy", f"/v1/runs/{self.runs[original]}/deliveries/{name}/resend", f"{original} copies")
        send("second copy", f"/v1/runs/{copy}/deliveries/{name}/resend", f"{original} copies")
        send(
            "broadcast copy",
            f"/v1/runs/{self.runs['broadcast']}/deliveries/{name}/resend",
            "broadcast copies",
        )
        send("test", f"/v1/subscribers/{name}/test", f"{owner} test replies")
        if owner:
            link = world.api("POST", f"/v1/tenants/{owner}/portal-link").ok()
            self.markers[owner].add(f"api-key#{link['id']}")

    def _change(self, owner):
        self.world.api("PUT", f"/v1/subscribers/{owner}-1", {"topics": ["other"]}).ok()
        self.world.api("DELETE", f"/v1/subscribers/{owner}-gone").ok()
