import contextlib

import pytest

from tests.reminders.series import QuickWorld


@pytest.fixture
def world(world):
    world.subscribe("a")
    return world


@pytest.fixture
def quick_world():
    with contextlib.closing(QuickWorld()) as world:
        yield world
