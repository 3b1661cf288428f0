"""What `sam build` made, under AWS's runtime emulator and Python 3.13, with only the layer on the path."""

import contextlib
import gzip
import json
import platform
import subprocess

import httpx
import pytest
from cfnlint.decode import cfn_yaml

from hookledger.local.server import HttpResponse, serving
from tests.kit.processes import HOOKLEDGER, ROOT, answers, dev, process
from tests.kit.sockets import eventually, free_port

BUILD = ROOT / ".aws-sam/build"
LAYER = BUILD / "CoreLayer/python"
PYTHON = ROOT / ".tools/runtime/bin/python"
ARM = platform.machine() == "aarch64"


@pytest.fixture(scope="module")
def layer(tmp_path_factory):
    """The built one is for arm64, so elsewhere the same recipe is run for this machine."""
    if ARM:
        return LAYER
    folder = tmp_path_factory.mktemp("layer")
    subprocess.run(["make", "layer", "LAYER_ARCH=x86_64", f"LAYER_DIR={folder}"], cwd=ROOT, check=True)
    return folder


@contextlib.contextmanager
def emulated(function, layer, overrides, log):
    template = cfn_yaml.load(BUILD / "template.yaml")
    own = template["Resources"][function]["Properties"].get("Environment", {"Variables": {}})
    # As `sam local invoke` does, set only the variables that the template gives this function.
    named = template["Globals"]["Function"]["Environment"]["Variables"] | own["Variables"]
    env = {name: overrides[name] for name in named} | {"PYTHONPATH": str(layer)}
    env |= dict.fromkeys(["AWS_REGION", "AWS_DEFAULT_REGION"], "us-east-1")  # Lambda sets both
    (emulator,) = ROOT.glob(
        f".tools/sam/lib/*/site-packages/samcli/local/rapid/aws-lambda-rie-{'arm64' if ARM else 'x86_64'}"
    )
    address = f"127.0.0.1:{free_port()}"
    # Unless it is given both addresses, the emulator binds every interface.
    flags = [
        "--runtime-interface-emulator-address",
        address,
        "--runtime-api-address",
        f"127.0.0.1:{free_port()}",
    ]
    command = [emulator, *flags, PYTHON, "-B", "-m", "awslambdaric", "app.handler"]
    with process(*command, env=env, cwd=BUILD / function, stdout=log, stderr=log):
        eventually(lambda: answers(f"http://{address}/") is not None)
        yield f"http://{address}/2015-03-31/functions/function/invocations"


@pytest.mark.parametrize("queue", ["infrai", "sqs"])
def test_the_built_functions_carry_a_fan_out_through(tmp_path, layer, queue):
    folder, log_path = tmp_path / "sam", tmp_path / "functions.log"
    with contextlib.ExitStack() as parts:
        settings = {"HOOKLEDGER_CHUNK_SIZE": "4", "HOOKLEDGER_LANES": "1", "HOOKLEDGER_GRACE_SECONDS": "600"}
        settings["HOOKLEDGER_INFRAI_TIMEOUT_SECONDS"] = "5"  # so that a busy machine causes no failover
        stack = parts.enter_context(
            dev("--queue", queue, "--sam", str(folder), "--sam-host", "127.0.0.1", env=settings)
        )
        overrides, log = (
            json.loads((folder / "env.json").read_text())["Parameters"],
            parts.enter_context(log_path.open("w")),
        )
        exported = []

        def s3(request):
            if not request.path.startswith("/exports/"):
                gateway = overrides["HOOKLEDGER_AWS_ENDPOINT"] + request.path
                answer = httpx.post(gateway, content=request.body, headers=request.headers, trust_env=False)
                return HttpResponse(answer.status_code, answer.content)
            exported.extend(gzip.decompress(request.body).splitlines())
            return HttpResponse(200)

        exporting = overrides | {
            "HOOKLEDGER_EXPORT_BUCKET": "exports",
            "HOOKLEDGER_AWS_ENDPOINT": parts.enter_context(serving(s3)),
        }
        urls = {
            name: parts.enter_context(
                emulated(name, layer, exporting if name == "Export" else overrides, log)
            )
            for name in ("Api", "Tick", "Worker", "Feed", "Export")
        }

        def invoke(function, path):
            answer = httpx.post(urls[function], content=path.read_bytes(), timeout=60, trust_env=False).json()
            assert "errorType" not in answer, answer
            return answer

        def sample(name):
            return invoke(name.partition("-")[0].title(), folder / f"{name}.json")

        subprocess.run([HOOKLEDGER, "events", folder], check=True, capture_output=True)
        assert [sample(name)["statusCode"] for name in ("api-subscribe", "api-remind", "api-publish")] == [
            200,
            201,
            202,
        ]
        received, steps, through_sqs = [], [], []
        while len(steps) < 7:  # an invocation for the run, and a message and one for each of its three chunks
            _, function, path = (line := stack.process.stdout.readline()).split(" ", 2)
            if line.startswith("next: "):
                steps.append(function)
                through_sqs.append("Records" in json.loads((folder / path.strip()).read_text()))
                invoke(function, folder / path.strip())
            else:
                received.append(json.loads(line))
        received += [json.loads(stack.process.stdout.readline()) for _ in range(3)]  # the last chunk's
        run = json.loads(sample("api-run")["body"])
        ticks = ("tick-cron", "tick-signed", "tick-backstop", "tick-push", "tick-sqs")
        assert [sample(name)["statusCode"] for name in ticks] == [200] * 5
        assert sample("worker-plan") == {"Unclaimed": 1}
        sample("feed-stream")
        assert "Exported" not in invoke("Feed", folder / "inbox/Feed.json")
        assert invoke("Export", folder / "inbox/Feed.json")["Exported"] == len(exported) == 11
        assert all(stack.client.status().last_ticks.values())

    assert steps == ["Worker"] + ["Tick", "Worker"] * 3
    assert through_sqs == [False] + [queue == "sqs", False] * 3
    assert (run["state"], run["counts"]["accepted"]) == ("finished", 11)
    assert [(one["verified"], one["repeat"]) for one in received] == [(True, False)] * 11
    logged = log_path.read_text()
    assert (logged.count('"Accepted":[4.0]'), logged.count('"Accepted":[3.0]')) == (2, 1)
    assert "ForLocalUseOnly" not in logged
    assert "whsec_" not in logged


def test_the_layer_has_what_is_loaded_only_when_a_subscriber_needs_it(layer):
    lazy = ", ".join(["assertions", "aws_sending", "oauth2", "pem", "role_checks"])
    code = f"from hookledger.adapters import {lazy}; from hookledger.model.asymmetric import public_key"
    command = [PYTHON, "-B", "-c", f"{code}; print(public_key('a key'))"]
    assert subprocess.check_output(command, env={"PYTHONPATH": str(layer)}, text=True).startswith("whpk_")


def test_the_layer_holds_only_what_the_functions_need_with_bytecode():
    top = {path.name for path in LAYER.iterdir()}
    assert not top & {"ministack", "rich", "typer", "pytest", "standardwebhooks", "jsonschema", "awscrt"}
    assert (LAYER / "certifi/cacert.pem").exists()
    assert not {"cli", "client", "local", "testing"} & {
        path.name for path in (LAYER / "hookledger").iterdir()
    }
    assert (LAYER / "hookledger/engine/__pycache__/worker.cpython-313.pyc").exists()
    assert {path.name.split("-")[2] for path in LAYER.rglob("*.cpython-*.so")} == {"aarch64"}
    assert [path.name for path in (BUILD / "Worker").iterdir()] == ["app.py"]
