import pytest


@pytest.fixture
def world(world):
    world.subscribe("a")
    return world
