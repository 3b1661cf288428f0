"""Starting jobs, and following them."""

from hookledger.model.times import DAY, MINUTE


def ask(world, action, *, bearer=None, headers=None, **fields):
    body = {"action": action, "since": world.in_(-30 * DAY)} | fields
    return world.api("POST", "/v1/jobs", body, headers=headers, **{"bearer": bearer} if bearer else {})


def job(world, job_id):
    return world.api("GET", f"/v1/jobs/{job_id}").ok()


def carried_out(world, action, **fields):
    """Its count, which must be the dry run's."""
    before = len(world.items())
    counted = ask(world, action, dry_run=True, **fields).ok()
    assert (counted["id"], counted["state"], len(world.items())) == (None, "dry_run", before)
    started = ask(world, action, **fields).ok()
    world.advance(2 * MINUTE)
    ended = job(world, started["id"])
    assert (ended["state"], ended["count_is_exact"]) == ("finished", True)
    assert counted["count"] == started["count"] == ended["count"] == ended["done"]
    return ended["count"]


def keys_sent(world, subscriber):
    return [one.body["key"] for one in world.receivers.to(subscriber)]
