import pytest

from tests.kit.feed import MemoryBucket


@pytest.fixture
def feed(world):
    return world.start_feed(MemoryBucket())
