import pytest

from tests.shapes.platform import SteadyPlatform


@pytest.fixture
def make_platform():
    """For what needs workers side by side."""
    platforms = []

    def make(**settings):
        platforms.append(SteadyPlatform(**settings))
        return platforms[-1]

    yield make
    for one in platforms:
        one.close()
