"""What a function's own process loads: libraries only for the webhooks that need them, and every root."""

import json
import os
import subprocess
import sys

import pytest
import trustme

from hookledger.local.lambdas import url_event
from hookledger.local.sam import ENV_FILE, serving_containers
from hookledger.local.samples import KEYS
from hookledger.local.server import HOST, HttpRequest
from hookledger.local.stack import LOOPBACK, Options
from hookledger.settings import Settings
from tests.kit.processes import ROOT
from tests.kit.sockets import OK, listening

INVOKE = """
import json, sys
from types import SimpleNamespace

import app

context = SimpleNamespace(aws_request_id="request", get_remaining_time_in_millis=lambda: 60_000)
answers = [app.handler(event, context) for event in json.load(sys.stdin)]
print(json.dumps([answers, list(sys.modules)]))
"""
ON_DEMAND = {
    *("cryptography", "jwt", "hookledger.model.asymmetric"),
    *(
        f"hookledger.adapters.{one}"
        for one in ("oauth2", "pem", "aws_sending", "aws_sessions", "role_checks")
    ),
}


def request(method, path, body):
    headers = {"authorization": f"Bearer {KEYS['api']}", "content-type": "application/json"}
    return url_event(HttpRequest(method, path, "", headers, json.dumps(body).encode()))


@pytest.mark.parametrize(
    ("fields", "needed"),
    [({}, set()), ({"asymmetric_signature": True}, {"cryptography", "hookledger.model.asymmetric"})],
    ids=["plain", "v2a"],
)
def test_a_webhook_loads_only_what_it_needs_and_a_root_of_the_systems_is_trusted(tmp_path, fields, needed):
    def invoke(function, *events):
        environment = os.environ | json.loads((tmp_path / ENV_FILE).read_text())["Parameters"]
        ran = subprocess.run(
            [sys.executable, "-c", INVOKE],
            cwd=ROOT / "functions" / function,
            env=environment | {"SSL_CERT_FILE": str(tmp_path / "system.pem")},
            input=json.dumps(events),
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert ran.returncode == 0, ran.stderr
        answers, modules = json.loads(ran.stdout.splitlines()[-1])
        return answers, ON_DEMAND.intersection(modules)

    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "system.pem")
    with (
        serving_containers(Settings.from_environment(LOOPBACK), Options(), tmp_path, HOST, lambda _: None),
        listening(OK, certificate=authority.issue_cert(HOST)) as listener,
    ):
        subscriber = {"url": f"https://{HOST}:{listener.port}/", "topics": ["t"], **fields}
        event = {"topic": "t", "key": "k", "version": 1, "type": "x", "data": {}}
        answers, in_api = invoke(
            "api", request("PUT", "/v1/subscribers/a", subscriber), request("POST", "/v1/events", event)
        )
        assert [one["statusCode"] for one in answers] == [201, 202]
        (message,) = tmp_path.glob("inbox/*-Worker.json")
        _, in_worker = invoke("worker", json.loads(message.read_text()))
    (arrived,) = listener.requests
    assert (b" v2a," in arrived, in_api, in_worker) == (bool(fields), set(), needed)
