"""`hookledger-client`, built and installed as users do it: alone, and beside the whole project."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.installed.test_whole_project import UV, run
from tests.kit.processes import ROOT, dev

APPLICATION = Path(__file__).with_name("application.py")
WHAT_HTTPX_BRINGS = {"anyio", "certifi", "h11", "httpcore", "idna", "sniffio", "typing-extensions"}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    build = [UV, "build", "--quiet", "--python", sys.executable, "-o", folder]
    run(*build, "--sdist", "--wheel", "layers/core", cwd=ROOT)
    run(*build, "--wheel", cwd=ROOT)
    patterns = {"wheel": "hookledger_client-*.whl", "sdist": "*.tar.gz", "whole": "hookledger-*.whl"}
    return {name: next(folder.glob(pattern)) for name, pattern in patterns.items()}


@pytest.fixture(scope="module")
def stack():
    with dev() as stack:
        yield stack


class Environment:
    def __init__(self, folder, stack):
        self.folder, self.stack, self.python = folder, stack, folder / "venv/bin/python"
        run(UV, "venv", "--quiet", "--python", sys.executable, "venv", cwd=folder)

    def pip(self, command, *arguments):
        return run(UV, "pip", command, "--python", self.python, *arguments, cwd=self.folder)

    def runs_the_application(self):
        env = os.environ | self.stack.env
        ran = subprocess.run([self.python, "-I", APPLICATION], env=env, stdout=subprocess.PIPE, text=True)
        return ran.stdout == "finished ['o-1'] ApiError\n"


@pytest.fixture
def environment(tmp_path, stack):
    return Environment(tmp_path, stack)


@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_the_client_alone_needs_only_httpx_and_msgspec(environment, built, source):
    environment.pip("install", built.get(source, f"git+{ROOT.as_uri()}#subdirectory=layers/core"))
    installed = {one["name"] for one in json.loads(environment.pip("list", "--format", "json"))}
    assert installed - WHAT_HTTPX_BRINGS == {"hookledger-client", "httpx", "msgspec"}
    assert environment.runs_the_application()


def test_the_oldest_versions_that_it_allows_are_enough(environment, built):
    environment.pip("install", "--resolution", "lowest-direct", "-r", ROOT / "layers/core/pyproject.toml")
    environment.pip("install", built["wheel"])
    assert environment.runs_the_application()


def test_an_application_gets_the_clients_types(environment, built):
    environment.pip("install", built["wheel"])
    mypy = [sys.executable, "-m", "mypy", "--strict", "--python-executable", environment.python]
    (environment.folder / "application.py").write_text(APPLICATION.read_text())
    assert run(*mypy, "application.py", cwd=environment.folder).startswith("Success")


def test_the_two_wheels_have_one_version_and_agree_on_every_file_that_they_share(built):
    def files(name):
        with zipfile.ZipFile(built[name]) as wheel:
            return {path: wheel.read(path) for path in wheel.namelist() if ".dist-info/" not in path}

    assert files("wheel").items() < files("whole").items()
    assert {path.split("/")[1] for path in files("wheel")} == {
        "__init__.py",
        "client",
        "py.typed",
        "views.py",
    }
    assert built["wheel"].name.split("-")[1] == built["whole"].name.split("-")[1]


def test_both_work_in_one_environment_and_a_reinstall_mends_the_one_that_stays(environment, built):
    environment.pip("install", built["wheel"], built["whole"])
    assert environment.runs_the_application()
    demo = [environment.folder / "venv/bin/hookledger", "demo", "--subscribers", "20"]
    assert "all 20 accounted for" in run(*demo, cwd=environment.folder)

    environment.pip("uninstall", "hookledger")
    assert not environment.runs_the_application()  # as the docs warn
    environment.pip("install", "--reinstall-package", "hookledger-client", built["wheel"])
    assert environment.runs_the_application()
