"""A wide run starts as soon as a narrow one."""

from hookledger.model.times import SECOND
from tests.shapes.crowd import with_crowd


def test_the_first_post_comes_as_soon_at_ten_times_the_audience():
    def first_post_ms(count):
        world = with_crowd(count)
        began = world.time
        world.spawn(world.send)
        world.wait_for(lambda: world.receivers.first_at, most_ms=10 * SECOND, step_ms=10)
        return world.receivers.first_at - began

    assert first_post_ms(50_000) == first_post_ms(5000) <= 2 * SECOND
