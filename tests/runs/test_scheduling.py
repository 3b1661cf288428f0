"""`deliver_at` and `expires_at`."""

from hookledger.model.times import DAY, MINUTE, SECOND
from tests.kit.calls import ACCEPTED, redrive


def test_a_scheduled_event_goes_to_the_audience_of_its_due_time(world):
    world.subscribe("early", "leaves")
    run = world.send(deliver_at=world.in_(21 * DAY))
    redrive(world, run)
    world.advance(21 * DAY - SECOND)
    assert (world.tally(run), world.receivers.posts) == (("scheduled", {}), [])
    world.subscribe("late")
    world.api("DELETE", "/v1/subscribers/leaves").ok()
    world.advance(2 * SECOND)
    assert world.outcomes(run) == {"early": ACCEPTED, "late": ACCEPTED}


def test_expiry_ends_the_retries_at_its_time(world):
    world.subscribe("a", "b")
    world.receivers.script("a", 500)
    run = world.send(expires_at=world.in_(10 * MINUTE))
    world.advance(10 * MINUTE + SECOND)
    assert world.outcomes(run) == {"a": ("skipped", "expired"), "b": ACCEPTED}
    assert (world.tally(run)[0], world.posts()["a"]) == ("finished", 3)
