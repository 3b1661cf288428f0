"""A TypeScript client made from the OpenAPI file with openapi-typescript's defaults compiles and works."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from hookledger.local.server import HttpResponse, serving
from tests.kit.processes import ROOT, dev

MODULES = ROOT / ".tools/typescript/node_modules"


def test_a_program_publishes_schedules_and_reads(tmp_path):
    def run(*command, env=None):
        env = os.environ | (env or {})
        ran = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=300)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout

    shutil.copytree(Path(__file__).with_name("app"), tmp_path, dirs_exist_ok=True)
    (tmp_path / "node_modules").symlink_to(MODULES)
    run(MODULES / ".bin/openapi-typescript", ROOT / "docs/openapi.json", "-o", "hookledger.d.ts")
    run(MODULES / ".bin/tsc")

    posts = []
    with serving(lambda request: posts.append(request) or HttpResponse(200)) as url, dev() as stack:
        printed = run("node", "main.js", url, env=stack.env)
    assert json.loads(printed) == {
        "version": 1,
        "repeated": [200],
        "deliveries": [["acme", "accepted"]],
        "redriven": 0,
        "reminders": {"other": "2090-01-21T09:00:00Z", "renew": "2091-01-21T09:00:00Z"},
        "refused": "type: is required",
    }
    assert [json.loads(post.body)["data"] for post in posts] == [{"total": 120}]
