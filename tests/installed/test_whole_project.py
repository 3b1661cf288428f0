"""The package works away from the checkout, installed as users install it."""

import subprocess
import sys

import pytest

from tests.kit.processes import ROOT

UV = ROOT / ".tools/uv/bin/uv"


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True, timeout=600).stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_package_runs_the_demo(tmp_path, source):
    if source == "wheel":
        run(UV, "build", "--quiet", "--wheel", "--python", sys.executable, "-o", tmp_path, cwd=ROOT)
        (wanted,) = tmp_path.glob("*.whl")
    else:
        wanted = f"git+{ROOT.as_uri()}"
    run(UV, "venv", "--quiet", "--python", sys.executable, "venv", cwd=tmp_path)
    run(UV, "pip", "install", "--quiet", "--python", "venv", wanted, cwd=tmp_path)
    printed = run(tmp_path / "venv/bin/hookledger", "demo", "--subscribers", "600", cwd=tmp_path)
    assert "all 600 accounted for, none lost" in printed
    imports = "from hookledger import ApiError, AsyncClient, Client, HookledgerError, Unreachable, views"
    run(tmp_path / "venv/bin/python", "-c", imports, cwd=tmp_path)
