import pytest

from tests.kit.oauth import authorizing


@pytest.fixture
def server():
    with authorizing() as running:
        yield running
