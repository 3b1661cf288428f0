import pytest

from tests.shapes.platform import SteadyPlatform


@pytest.fixture
def make_platform():
    platforms = []

    def make(kind=SteadyPlatform, **options):
        platforms.append(kind(**options))
        return platforms[-1]

    yield make
    for one in platforms:
        one.close()
