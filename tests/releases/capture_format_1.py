"""Wrote the files in `format_1`, using the code and the test kit of commit 0ded913. It runs nowhere else:

    git archive 0ded913 | tar -x -C OLD && cp -R tests/releases OLD/tests/ && cd OLD
    PYTHONPATH=layers/core python -m tests.releases.capture_format_1

The keys and secrets in those files are made up, and open nothing.
"""

import contextlib
import json
from pathlib import Path

import msgspec

from hookledger.adapters.aws import Keyring
from hookledger.model.message import Message, pack
from hookledger.model.times import DAY, HOUR, MINUTE, SECOND, rfc3339
from tests.kit.receivers import HANGS, REFUSED, Answer, Receivers
from tests.kit.world import World, is_send
from tests.releases import observing

FOLDER = Path(__file__).with_name("format_1")
SETTINGS = {"chunk_size": 2, "lanes": 1, "retry_schedule": [5], "retention_days": 40}
MESSAGE_KEY = "the-message-key"

world = World(**SETTINGS)
world.secrets.rings["message"] = Keyring(MESSAGE_KEY)
secrets = []


def subscribe(topic, *names, answers=(200,), **fields):
    secrets.extend(world.subscribe(*names, topics=[topic], **fields).values())
    for name in names:
        world.receivers.script(name, *answers)


def send(topic, **fields):
    return world.send(topic=topic, **{"data": {"about": topic, "price": 1.5, "name": "Zoë"}, **fields})


def call(method, path, body=None):
    return world.api(method, f"/v1{path}", body).ok()


@contextlib.contextmanager
def alone():
    """Keeps the messages that are already queued from being worked off."""
    held, world.queue = world.queue, []
    yield
    world.queue += held


def is_ledger_write(prefix):
    return lambda name, request: name == "put_item" and request["Item"]["pk"]["S"].startswith(prefix)


def long_ago():
    subscribe("old", "old")
    send("old", key="past its retention")  # TTL has not removed it yet
    world.remind("past its retention", 0, subscriber="old")
    world.advance(6 * DAY)
    send("old", key="closed")
    world.advance(35 * DAY)
    subscribe("failing", "failing", answers=[500])
    for version in range(3):
        send("failing", version=version)
        world.advance(5 * DAY // 2 + HOUR)
    world.advance(DAY)


def finished_work():
    subscribe("mixed", "accepts", headers={"X-Token": "made up"})
    subscribe("mixed", "by-key", keys=["SHP-1", "SHP-2"])
    subscribe("mixed", "by-type", event_types=["shipment.updated"])
    subscribe("mixed", "other-type", event_types=["shipment.lost"])
    subscribe("mixed", "Zoë", answers=[REFUSED, 200])
    subscribe("mixed", "fails", answers=[500])
    subscribe("mixed", "gone", answers=[410])
    subscribe("mixed", "disabled", status="disabled")
    subscribe("mixed", "reused")
    send("mixed")
    world.step()
    call("DELETE", "/subscribers/reused")
    subscribe("mixed", "reused")
    world.advance(MINUTE)

    subscribe("options", "a", "b")
    send("options", key="shadow", shadow=True)
    send("options", key="cohort", cohort={"subscribers": ["a"]})
    send("options", key="expired", expires_at=world.in_(-SECOND))
    call("POST", f"/runs/{send('options', key='cancelled')}/cancel")
    send("options", key="versions", version=2, supersede=True)
    world.drain()
    send("options", key="versions", version=1)
    send("nobody")
    subscribe("once", "hangs", answers=[HANGS])
    send("once", guarantee="at_most_once")
    world.advance(MINUTE)

    world.remind("interrupted", 0, guarantee="at_most_once")
    with world.before_effect(1, world.die, is_send):
        world.drain()
    world.advance(3 * MINUTE)

    subscribe("withdrawn", "withdrawn")
    send("withdrawn", guarantee="at_most_once")
    world.step()
    with world.before_effect(1, lambda: world.sleep(40 * SECOND), is_ledger_write("records#")):
        world.drain()

    subscribe("recovered", "recovered", answers=[500, 500, 200])
    send("recovered")
    world.advance(MINUTE)
    call("POST", "/subscribers/recovered/redrive", {"since": rfc3339(0)})
    call("POST", "/subscribers/recovered/rotate-secret", {"overlap_seconds": 1})
    secrets.append(call("GET", "/subscribers/recovered/secret")["secret"])

    for name, subscriber in [("accepted", "a"), ("failed", "fails"), ("skipped", "disabled"), ("late", "a")]:
        world.remind(name, 0, subscriber=subscriber)
    world.remind("unknown", 0, subscriber="hangs", guarantee="at_most_once")
    world.remind("tombstone", DAY)
    call("DELETE", "/reminders/tombstone")
    world.advance(5 * MINUTE)
    call("DELETE", "/reminders/late")
    world.drain()


def what_later_releases_refuse():
    subscribe("orders", "wildcard", event_types=["order.*"])
    subscribe("*", "star")
    world.remind("in EST", 3 * DAY, due_at=world.in_(3 * DAY)[:19], timezone="EST")
    by_url = world.remind("edited", 3 * DAY, subscriber=None, url="https://first.test/first")["subscriber"]
    call("PUT", f"/subscribers/{by_url}", {"url": "https://second.test/second"})
    secrets.append(call("GET", f"/subscribers/{by_url}/secret")["secret"])


def waiting_redrives():
    names = ["on the run", "on a chunk", "unswept", "swept once"]
    runs = {}
    for name in names:
        subscribe(name, name.replace(" ", "-"), answers=[500])
        runs[name] = send(name)
    world.remind("redriven", 0, subscriber="on-the-run")
    world.advance(MINUTE)
    with alone():
        call("POST", "/subscribers/swept-once/redrive", {"since": rfc3339(0)})
        world.step()
    with alone():
        call("POST", f"/runs/{runs['on a chunk']}/redrive", {"subscribers": ["on-a-chunk"]})
        world.step()
    call("POST", f"/runs/{runs['on the run']}/redrive")
    call("POST", "/subscribers/unswept/redrive", {"since": rfc3339(0)})
    call("POST", "/reminders/redriven/redrive")


def work_in_flight():
    subscribe("wide", *(f"w{number}" for number in range(5)))
    with alone():
        send("wide", key="out of time")
        with world.before_effect(1, lambda: world.sleep(51 * SECOND), is_ledger_write("chunk#")):
            world.step()
    with alone():
        send("wide", key="half planned")
        with world.before_effect(2, world.die, is_ledger_write("chunk#")):
            world.drain()
    with alone():
        send("wide", key="one chunk done")
        world.step()
        world.step()
    with alone():
        run = send("wide", key="cancel waiting")
        world.step()
        call("POST", f"/runs/{run}/cancel")
    with alone():
        run = send("options", key="widening", cohort={"subscribers": ["a"]})
        world.drain()
        call("PUT", f"/runs/{run}/cohort", {"percent": 100})

    subscribe("lease", "quick", "slow")
    with alone():
        send("lease", key="dead worker")
        world.step()
        world.receivers.script("slow", Answer(None, takes_ms=SECOND, failure="connect", arrives=False))
        with world.before_effect(2, world.die, lambda name, _: name == "batch_write_item"):
            world.step()
    subscribe("intent", "sent", "unsent")
    with alone():
        send("intent", key="open intent", guarantee="at_most_once")
        world.step()
        with world.before_effect(2, world.die, is_ledger_write("records#")):
            world.drain()
    for name, guarantee in [("dead worker", "at_least_once"), ("open intent", "at_most_once")]:
        with alone():
            world.remind(name, 0, guarantee=guarantee)
            with world.before_effect(1, world.die, is_send):
                world.drain()

    subscribe("retry", "throttles", answers=[Answer(429, retry_after="1800")])
    secrets.append(call("POST", "/subscribers/throttles/rotate-secret")["secret"])
    with alone():
        send("retry")
        world.remind("retrying", 0, subscriber="throttles")
        world.drain()
    send("retry", key="after the overlap", deliver_at=world.in_(21 * DAY))
    send("options", key="soon", deliver_at=world.in_(10 * MINUTE))
    send("options", key="unplanned")
    send("mixed", key="SHP-2")
    world.remind("soon", 10 * MINUTE)
    world.remind("replaced", 10 * MINUTE, data="old")
    world.remind("replaced", 20 * MINUTE, data="new", subscriber="b", expires_at=world.in_(DAY))
    by_url = world.remind("far", 20 * DAY, subscriber=None, url="https://far.test/far", timezone="Asia/Tokyo")
    secrets.append(call("GET", f"/subscribers/{by_url['subscriber']}/secret")["secret"])
    world.queue_down = True
    send("options", key="never enqueued")
    world.queue_down = False


def system():
    world.work(Message("probe", ("doctor",)))
    world.ledger.system.keep_note(
        "infrai", '{"push_url":"https://tick.test/push","cron_name":"","cron_id":""}'
    )
    world.publish(Message("scan", ("0",)), 0)
    world.publish(Message("probe", ("in flight",)), 0)
    call("POST", "/pause")
    world.backstop()


def paths():
    yield from ["/v1/status", "/v1/subscribers", "/v1/runs", "/v1/reminders"]
    for one in world.listed("/v1/subscribers"):
        yield from (f"/v1/subscribers/{one['id']}/{part}" for part in ("secret", "attempts"))
    yield from (f"/v1/reminders/{one['id']}" for one in world.listed("/v1/reminders"))
    yield "/v1/reminders/past its retention"
    for run in world.listed("/v1/runs"):
        path = f"/v1/runs/{run['id']}"
        yield from (f"{path}/{part}" for part in ("body", "chunks", "deliveries"))
        yield from (f"{path}/deliveries/{one['subscriber']}" for one in world.listed(f"{path}/deliveries"))


def write(name, rows):
    lines = (json.dumps(row, ensure_ascii=False, sort_keys=True, separators=(",", ":")) for row in rows)
    (FOLDER / f"{name}.jsonl").write_text("".join(f"{line}\n" for line in lines), "utf-8")


def main():
    for step in (
        long_ago,
        finished_work,
        what_later_releases_refuse,
        waiting_redrives,
        work_in_flight,
        system,
    ):
        step()
    items = msgspec.to_builtins(world.items())
    write("ledger", sorted(items, key=lambda item: (item["pk"]["S"], item["sk"]["S"])))
    write("messages", [{"at": one.at, "payload": pack(one.message, MESSAGE_KEY)} for one in world.queue])
    write("answers", [{"path": path, "answer": observing.read(world, path)} for path in paths()])
    taken = {post.webhook_id for post in world.receivers.posts if post.answer.status == 200}
    facts = {"now": world.now(), "settings": SETTINGS, "message_key": MESSAGE_KEY, "secrets": secrets}

    world.receivers = Receivers(world)
    call("POST", "/resume")
    observing.finish(world)
    write("webhooks", observing.received(world, secrets))
    facts |= {"already_taken": sorted(taken), "outcomes": observing.outcomes(world)}
    (FOLDER / "facts.json").write_text(json.dumps(facts, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
