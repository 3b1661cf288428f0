"""Requests made up from the OpenAPI document, valid and not: never a 5xx, and every answer as described."""

import functools
import json

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from hookledger.handlers.api import app
from hookledger.handlers.api.openapi import document
from hookledger.local.lambdas import function_url
from hookledger.local.server import serving
from hookledger.model.times import DAY
from tests.kit.world import API_KEY

SCHEMA = schemathesis.openapi.from_dict(json.loads(json.dumps(document(tuple(app.ROUTES)))))
OPERATIONS = [result.ok() for result in SCHEMA.get_all_operations()]
CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]


@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda operation: operation.label)
def test_no_request_gets_a_server_error(world, operation):
    world.subscribe("a")
    world.receivers.script("a", 500, 200)
    known = {"subscribers": "a", "reminders": world.remind("r", 0)["id"], "runs": world.send()}
    world.advance(DAY)
    if operation.path.endswith(("/poll", "/ack")):
        world.api("PUT", "/v1/subscribers/a", {"destination": {"type": "poll"}}).ok()
        world.send(key="waiting")
        world.drain()
    known["redrives"] = world.api("POST", "/v1/subscribers/a/redrive").ok()["id"]
    known["jobs"] = known["redrives"]
    known["tenants"] = world.api("PUT", "/v1/tenants/t").ok()["id"]
    known["keys"] = world.api("POST", "/v1/keys", {"name": "k", "role": "read"}).ok()["id"]
    known["erasures"] = world.api("DELETE", f"/v1/runs/{world.send(version=2)}/body").ok()["erasure"]

    world.api("PUT", "/v1/event-types/t", {"description": "", "example": {}}).ok()

    def check(case, url):
        response = case.call(base_url=url, headers={"authorization": f"Bearer {API_KEY}"})
        case.validate_response(response, checks=CHECKS)

    with serving(function_url(functools.partial(app.handle, world.services))) as url:

        @settings(max_examples=30, suppress_health_check=list(HealthCheck))
        @given(operation.as_strategy() | operation.as_strategy(generation_mode=GenerationMode.NEGATIVE))
        def fuzz(case):
            check(case, url)
            if "id" in (case.path_parameters or {}):  # a made-up id gets no further than a 404
                case.path_parameters["id"] = known[operation.path.split("/")[2]]
                check(case, url)
            for name, value in {"subscriber": "a", "name": "t"}.items():
                if name in (case.path_parameters or {}):
                    case.path_parameters[name] = value
                    check(case, url)

        fuzz()
