import pytest

from tests.kit.tenants import tenant


@pytest.fixture
def world(world):
    """`a` is acme's subscriber, `b` is bolt's, and `own` has no tenant."""
    tenant(world, "acme")
    tenant(world, "bolt")
    world.subscribe("a", tenant="acme")
    world.subscribe("b", tenant="bolt")
    world.subscribe("own")
    return world
