import functools
import gc
import os
import sys

import pytest
import typer.testing
from botocore.loaders import JSONFileLoader
from hypothesis import settings

pytest.register_assert_rewrite("tests.kit")

from tests.kit.world import World  # noqa: E402
from tests.shapes.platform import SteadyPlatform  # noqa: E402

# Nothing here may find real credentials, or anything but loopback.
os.environ |= {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:1",
    "AWS_EC2_METADATA_DISABLED": "true",
}
for name in [
    name for name in os.environ if name.startswith("HOOKLEDGER_") or name in ("AWS_PROFILE", "AWS_REGION")
]:
    del os.environ[name]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("seeded")

# Without bytecode, each process that a test starts would compile all its libraries again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
# Each boto3 session would parse megabytes of AWS's service models again.
JSONFileLoader.load_file = staticmethod(functools.cache(JSONFileLoader().load_file))
# Each run of a command in this process would build every command again.
typer.testing._get_command = functools.cache(typer.testing._get_command)
gc.set_threshold(50_000, 20, 100)


def pytest_collection_finish():
    """Modules and tests last to the end, so the garbage collector need not look at them again."""
    gc.freeze()


@pytest.fixture
def make_world():
    worlds = []

    def make(**settings):
        worlds.append(World(**settings))
        return worlds[-1]

    yield make
    for one in worlds:
        one.close()


@pytest.fixture
def world(make_world):
    return make_world()


@pytest.fixture
def make_platform():
    """For what needs workers side by side."""
    platforms = []

    def make(kind=SteadyPlatform, **options):
        platforms.append(kind(**options))
        return platforms[-1]

    yield make
    for one in platforms:
        one.close()
