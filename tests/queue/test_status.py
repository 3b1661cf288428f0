"""The status names the most overdue work, and reads what is not due yet only when it must."""

from hookledger.model.times import HOUR, MINUTE


def test_work_stays_overdue_however_far_rescues_have_put_off_its_next(world):
    world.subscribe("a")
    world.copies = 0
    world.sqs.publish = world.invoke = lambda *_: None  # every message is lost
    run, began = world.send(), world.now()
    while world.now() < began + 4 * HOUR:
        world.advance(7 * MINUTE)
        overdue = world.api("GET", "/v1/status").ok()["oldest_overdue"]
        assert (overdue["run"], overdue["seconds"]) == (run, (world.now() - began) // 1000)
