"""Due times, zones and expiry."""

import pytest

from hookledger.model.times import DAY, HOUR, MINUTE
from tests.kit.calls import fired, standing


@pytest.mark.parametrize(
    ("due_at", "zone", "expected"),
    [
        ("2031-07-01T09:00", "Europe/Berlin", "2031-07-01T07:00:00Z"),
        ("2031-01-01 09:00:00", "Europe/Berlin", "2031-01-01T08:00:00Z"),
        ("2031-10-26T02:30:00+01:00", "Europe/Berlin", "2031-10-26T01:30:00Z"),
        ("2031-01-01t09:00:00.0001z", None, "2031-01-01T09:00:00.001000Z"),
    ],
)
def test_times_are_read_in_their_zone_and_never_rounded_down(world, due_at, zone, expected):
    assert world.remind("r", 0, due_at=due_at, timezone=zone)["due_at"] == expected


def test_a_time_long_past_is_sent_only_with_allow_past(world):
    world.remind("recent", -59 * MINUTE)
    world.remind("ancient", -400 * DAY, allow_past=True)
    world.drain()
    assert sorted(fired(world)) == ["ancient", "recent"]


def test_late_work_is_sent_unless_it_has_expired_and_a_redrive_overrules_that(world):
    world.remind("patient", 2 * HOUR)
    world.remind("r", 2 * HOUR, expires_at=world.in_(3 * HOUR))
    world.sleep(3 * DAY)
    world.advance(MINUTE)
    assert (fired(world), standing(world)) == (["patient"], ("skipped", "expired"))
    assert world.api("POST", "/v1/reminders/r/redrive").ok()["state"] == "skipped"
    assert world.api("POST", "/v1/reminders/r/redrive", {"states": ["skipped"]}).ok()["state"] == "pending"
    world.drain()
    assert fired(world) == ["patient", "r"]


@pytest.mark.parametrize("zone", ["UTC", "GMT", "Etc/UTC", "Iceland"])
def test_utc_and_the_old_names_of_places_are_still_zones(world, zone):
    assert world.remind("r", 0, due_at="2031-07-21T09:00", timezone=zone)["due_at"] == "2031-07-21T09:00:00Z"


def test_a_move_keeps_the_zone_unless_it_gives_another(world):
    def move(**body):
        return world.api("POST", "/v1/reminders/r/move", body)

    world.remind("r", 0, due_at="2031-01-21T09:00:00", timezone="Europe/Amsterdam")
    moved = move(due_at="2031-02-01T09:00:00Z").ok()
    assert (moved["due_at"], moved["timezone"]) == ("2031-02-01T09:00:00Z", "Europe/Amsterdam")
    assert move(due_at="2031-02-01T09:00:00Z").ok()["webhook_id"] == moved["webhook_id"]
    assert move(due_at="2031-02-02T09:00:00").status == 422  # a local time still has to name its zone
    assert move(due_at="2031-02-02T09:00:00", timezone="Asia/Tokyo").ok()["timezone"] == "Asia/Tokyo"
