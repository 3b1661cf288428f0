"""Large jobs: how soon a cancel stops the sending, and what a job does to another tenant."""

from hookledger.model import limits
from hookledger.model.times import DAY, HOUR, MINUTE, SECOND
from tests.kit.tenants import tenant
from tests.kit.world import event
from tests.shapes.backlogs import OTHER, WORKERS, p99, waits
from tests.shapes.platform import SteadyPlatform
from tests.shapes.rows import Row, duration
from tests.shapes.traffic import publish_steadily

EVENTS = 100_000
OTHERS_SECONDS = 400


def _two_tenants():
    world = SteadyPlatform(workers=WORKERS)
    for name in ("acme", OTHER):
        tenant(world, name)
    world.subscribe(OTHER, host="other.test", tenant=OTHER)
    return world


def _publish(world, count, **fields):
    for start in range(0, count, limits.BATCH_ITEMS):
        numbers = range(start, min(count, start + limits.BATCH_ITEMS))
        events = [event(key=f"K{number}", tenant="acme", **fields) for number in numbers]
        world.api("POST", "/v1/events/batch", {"events": events}).ok()
        world.advance(SECOND)


def _beside_another(world, action, **fields):
    """Gives when the job was answered, the job as it ended, how long it took, and the other tenant's p99."""
    body, answers = {"action": action, "since": world.in_(-DAY), "tenant": "acme", **fields}, []
    world.spawn(lambda: answers.append((world.api("POST", "/v1/jobs", body).ok()["id"], world.time)))
    others = publish_steadily(world, "O", OTHERS_SECONDS, SECOND, tenant=OTHER)
    world.wait_for(lambda: answers, most_ms=MINUTE, step_ms=100)
    ((job_id, answered_at),) = answers

    def read():
        return world.api("GET", f"/v1/jobs/{job_id}").ok()

    world.wait_for(lambda: read()["state"] == "finished", most_ms=2 * HOUR)
    took_ms = world.time - answered_at
    world.advance(OTHERS_SECONDS * SECOND)
    return answered_at, read(), took_ms, p99(waits(world, OTHER, others))


def _cancel(world, count, what):
    answered_at, job, took_ms, others_ms = _beside_another(world, "cancel")
    world.advance(2 * HOUR)
    starts = [post.at for post in world.receivers.to("a")]
    late_ms = max(0, max(starts, default=0) - answered_at)
    return Row(
        f"Cancelling {count:,} events {what}",
        "no attempt 5 s after the answer; another tenant's p99 under 1 s",
        f"the last attempt {duration(late_ms)} after it; {duration(others_ms)}; {job['count']:,} cancelled"
        f" in {duration(took_ms)}, and {len(starts):,} sent before",
        late_ms <= 5 * SECOND and others_ms < SECOND and job["count"] + len(starts) >= count,
    )


def cancel_waiting(count=EVENTS):
    world = _two_tenants()
    world.subscribe("a", tenant="acme", rate_limit=20)
    _publish(world, count)
    yield _cancel(world, count, "that a backlog is sending")


def cancel_scheduled(count=EVENTS):
    world = _two_tenants()
    world.subscribe("a", tenant="acme")
    _publish(world, count, deliver_at=world.in_(2 * HOUR))
    yield _cancel(world, count, "that are scheduled")


def replay(count=EVENTS):
    world = _two_tenants()
    _publish(world, count)
    world.subscribe("a", tenant="acme")
    _, job, took_ms, others_ms = _beside_another(world, "replay", subscriber="a")
    sent = world.posts()["a"]
    yield Row(
        f"Replaying {count:,} events to a new subscriber",
        "each once; another tenant's p99 under 1 s",
        f"{sent:,} sent in {duration(took_ms)}; {duration(others_ms)}",
        sent == job["count"] == count and others_ms < SECOND,
    )
