import functools

import pytest

from hookledger.handlers.api import app
from hookledger.local.lambdas import function_url
from hookledger.local.server import serving
from tests.kit.commands import hookledger
from tests.kit.world import API_KEY


@pytest.fixture
def cli(world):
    with serving(function_url(functools.partial(app.handle, world.services))) as url:
        yield lambda line, input=None, **env: hookledger(
            line, {"HOOKLEDGER_URL": url, "HOOKLEDGER_API_KEY": API_KEY} | env, input
        )


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setattr("typer.testing._NamedTextIOWrapper.isatty", lambda self: self.name == "<stdin>")
