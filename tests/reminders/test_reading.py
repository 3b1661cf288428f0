"""Reading and listing reminders."""

from hookledger.model.times import DAY, SECOND
from tests.kit.calls import standing
from tests.kit.receivers import Answer
from tests.kit.world import is_send


def test_a_reminder_in_flight_under_at_most_once_is_pending_and_not_unknown(world):
    world.receivers.script("a", Answer(200, takes_ms=SECOND))
    world.remind("r", 0, guarantee="at_most_once")
    with world.before_effect(1, lambda: standing(world), is_send) as seen:
        world.drain()
    assert seen == [("pending", None)]


def test_reminders_are_listed_soonest_first_and_filtered(world):
    world.subscribe("b")
    for day in range(9, 0, -1):
        world.remind(f"r{day}", day * DAY, subscriber="ab"[day % 2])
    world.api("DELETE", "/v1/reminders/r4").ok()
    world.advance(2 * DAY + SECOND)

    def listed(**query):
        return "".join(one["id"][1] for one in world.listed("/v1/reminders", limit=2, **query))

    assert listed() == "123456789"
    assert (listed(state="accepted"), listed(state="skipped"), listed(state="pending")) == (
        "12",
        "4",
        "356789",
    )
    assert listed(subscriber="a", state="pending") == "68"
    assert listed(due_before=world.in_(3 * DAY)) == "12345"
