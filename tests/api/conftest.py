import asyncio

import pytest

from hookledger import AsyncClient, Client
from hookledger.client import retries
from hookledger.local.server import serving
from tests.kit.clients import Awaited, Wire
from tests.kit.world import API_KEY


@pytest.fixture(params=["Client", "AsyncClient"])
def connect(request):
    """Takes what `Client` takes. A test that uses this runs once with each client."""
    if request.param == "Client":
        yield Client
    else:
        with asyncio.Runner() as runner:
            yield lambda *arguments, **options: Awaited(AsyncClient(*arguments, **options), runner)


@pytest.fixture
def wire(world, connect, monkeypatch):
    monkeypatch.setattr(retries, "backoff", lambda attempt: 0)
    wire = Wire(world)
    with serving(wire) as url, connect(url + "/", API_KEY, timeout=120) as wire.client:
        yield wire
