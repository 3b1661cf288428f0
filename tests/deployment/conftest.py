import contextlib

import pytest

from hookledger.adapters import aws
from hookledger.cli.deployment import doctor_infrai, findings
from tests.kit.deployed import deployed
from tests.kit.processes import ministack


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    with ministack(tmp_path_factory.mktemp("ministack"), AUTH="true") as url:
        yield url


@pytest.fixture
def deploy(endpoint, monkeypatch):
    monkeypatch.setattr(aws, "REFRESH_MS", 0)
    monkeypatch.setattr(doctor_infrai, "TRIGGER_EVERY_MS", 1000)
    monkeypatch.setattr(findings, "POLL_MS", 50)
    with contextlib.ExitStack() as stacks:
        yield lambda *dialect, **parameters: stacks.enter_context(deployed(endpoint, *dialect, **parameters))


@pytest.fixture
def stack(deploy):
    return deploy()
