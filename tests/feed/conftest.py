import pytest

from tests.kit.feed import MemoryBucket


@pytest.fixture
def world(make_world):
    return make_world(export_bucket="exports")


@pytest.fixture
def feed(world):
    return world.start_feed(MemoryBucket())
