"""The deployment commands use the region and the sign-in that the operator's shell names."""

import hashlib
import json
import os
import re
import subprocess

import pytest

from hookledger.local.server import HttpResponse, serving
from tests.kit.commands import hookledger
from tests.kit.processes import ROOT

NO_STACK = b"<ErrorResponse><Error><Message>does not exist</Message></Error></ErrorResponse>"
REGIONS = [
    ({"AWS_REGION": "eu-west-1"}, "eu-west-1"),
    ({"AWS_REGION": "eu-west-1", "AWS_DEFAULT_REGION": "us-west-2"}, "eu-west-1"),
    ({"AWS_DEFAULT_REGION": "us-west-2"}, "us-west-2"),
]


def signed_as(tmp_path, line, env, profile=""):
    """Runs a command against a CloudFormation with no stack. Gives the key and region that it used."""
    (tmp_path / "config").write_text(f"[default]\nregion = ap-south-1\n{profile}")
    env = {"AWS_DEFAULT_REGION": None, "AWS_CONFIG_FILE": str(tmp_path / "config")} | env
    env["AWS_SHARED_CREDENTIALS_FILE"] = str(tmp_path / "none")
    requests = []
    with serving(lambda request: requests.append(request) or HttpResponse(400, NO_STACK)) as url:
        ran = hookledger(line, env | {"AWS_ENDPOINT_URL": url})
    assert requests, ran.err
    return re.search(r"Credential=(\w+)/\d+/([\w-]+)/", requests[0].headers["authorization"]).groups()


@pytest.mark.parametrize("line", ["check-parameters", "doctor", "status --stack hooks"])
@pytest.mark.parametrize(("env", "region"), [*REGIONS, ({}, "ap-south-1")])
def test_aws_region_wins_in_the_commands(tmp_path, line, env, region):
    assert signed_as(tmp_path, line, env)[1] == region


@pytest.mark.parametrize(("env", "region"), REGIONS)
def test_aws_region_wins_in_every_step_of_make_deploy(tmp_path, env, region):
    """SAM and boto3 read AWS_DEFAULT_REGION, so that is what each step must be given."""
    stub = tmp_path / "hookledger"
    stub.write_text('#!/bin/sh\necho "$1 $AWS_DEFAULT_REGION" >&2\n')
    stub.chmod(0o755)
    env = {name: value for name, value in os.environ.items() if not re.match("MAKE|AWS_.*REGION", name)} | env
    command = ["make", "-s", "-o", "install", "-o", "build", "deploy", f"SAM={stub}", f"BIN={tmp_path}"]
    printed = subprocess.check_output(command, cwd=ROOT, env=env, text=True, stderr=subprocess.STDOUT)
    assert printed.splitlines() == [
        f"{step} {region}" for step in ("check-parameters", "deploy", "infrai", "doctor")
    ]


def test_make_deploy_spells_a_cleared_parameter_as_sam_needs_it(tmp_path):
    stub = tmp_path / "hookledger"
    stub.write_text('#!/bin/sh\n[ "$1" = check-parameters ] || echo "$@"\n')
    stub.chmod(0o755)
    command = ["make", "-s", "-o", "install", "-o", "build", "deploy", f"SAM={stub}", f"BIN={tmp_path}"]
    printed = subprocess.check_output([*command, "PARAMETERS=SubnetIds= Lanes=4"], cwd=ROOT, text=True)
    assert '--parameter-overrides SubnetIds="" Lanes=4\n' in printed


def test_a_profile_made_by_aws_login_works(tmp_path):
    session = "arn:aws:iam::000000000000:user/test"
    keys = {"accessKeyId": "FROMLOGIN", "secretAccessKey": "x", "sessionToken": "x", "accountId": "0" * 12}
    token = dict.fromkeys(["refreshToken", "dpopKey", "clientId"], "x")
    token["accessToken"] = keys | {"expiresAt": "2099-01-01T00:00:00Z"}
    (tmp_path / f"{hashlib.sha256(session.encode()).hexdigest()}.json").write_text(json.dumps(token))
    env = {
        "AWS_ACCESS_KEY_ID": None,
        "AWS_SECRET_ACCESS_KEY": None,
        "AWS_LOGIN_CACHE_DIRECTORY": str(tmp_path),
    }
    assert signed_as(tmp_path, "check-parameters", env, f"login_session = {session}\n")[0] == "FROMLOGIN"
