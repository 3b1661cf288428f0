"""The template agrees with the code, and is safe by default."""

import graphlib
import json
import re

from hookledger.handlers import tick
from hookledger.ledger.schema import TTL_ATTRIBUTE, table_definition
from hookledger.settings import PREFIX, Settings
from tests.kit.template import resources, translated, written
from tests.kit.world import Context


def test_the_templates_table_is_the_one_that_tests_and_the_local_stack_use():
    (table,) = resources("DynamoDB::Table").values()
    assert table == table_definition() | {
        "TimeToLiveSpecification": {"Enabled": True, "AttributeName": TTL_ATTRIBUTE},
        "PointInTimeRecoverySpecification": {"PointInTimeRecoveryEnabled": True},
    }
    kept = translated()["Resources"]["Table"]
    assert (kept["DeletionPolicy"], kept["UpdateReplacePolicy"]) == ("RetainExceptOnCreate", "Retain")


def test_every_setting_is_a_parameter_with_the_same_default():
    variables, parameters = (
        written()["Globals"]["Function"]["Environment"]["Variables"],
        written()["Parameters"],
    )
    fields = set(Settings.model_fields) - {"tick_seconds", "api_timeout_seconds"}
    names = [PREFIX + field.upper() for field in fields]
    defaults = {name: str(parameters[variables[name]["Ref"]]["Default"]) for name in names}
    assert Settings.from_environment(defaults) == Settings()
    assert resources("Lambda::Function")["Worker"]["Timeout"] == variables[PREFIX + "WORKER_TIMEOUT_SECONDS"]
    assert resources("Lambda::Function")["Api"]["Timeout"] == variables[PREFIX + "API_TIMEOUT_SECONDS"]


def test_only_tick_and_api_have_a_url_and_each_has_both_permissions():
    assert sorted(url["TargetFunctionArn"]["Ref"] for url in resources("Lambda::Url").values()) == [
        "Api",
        "Tick",
    ]
    public = [p for p in resources("Lambda::Permission").values() if p["Principal"] == "*"]
    assert sorted((p["FunctionName"]["Ref"], p["Action"]) for p in public) == [
        (function, f"lambda:{action}")
        for function in ("Api", "Tick")
        for action in ("InvokeFunction", "InvokeFunctionUrl")
    ]
    assert all(p.get("InvokedViaFunctionUrl") or p.get("FunctionUrlAuthType") for p in public)


def test_no_role_has_a_wildcard_or_a_managed_policy():
    for role in resources("IAM::Role").values():
        assert "ManagedPolicyArns" not in role
        for statement in role["Policies"][0]["PolicyDocument"]["Statement"]:
            assert "*" not in json.dumps([statement["Action"], statement["Resource"]])


def test_logs_expire_and_a_dead_worker_is_left_to_the_scanner():
    groups = resources("Logs::LogGroup")
    for function in resources("Lambda::Function").values():
        assert groups[function["LoggingConfig"]["LogGroup"]["Ref"]]["RetentionInDays"] == {
            "Ref": "LogRetentionDays"
        }
    (invoking,) = resources("Lambda::EventInvokeConfig").values()
    assert (invoking["FunctionName"], invoking["MaximumRetryAttempts"]) == ({"Ref": "Worker"}, 0)


def test_the_backstops_event_is_one_that_the_tick_function_takes(world):
    (rule,) = resources("Events::Rule").values()
    assert rule["ScheduleExpression"] == "rate(5 minutes)"
    assert (
        tick.handle(world.services, world, json.loads(rule["Targets"][0]["Input"]), Context())["statusCode"]
        == 200
    )


def test_no_resources_depend_on_each_other_in_a_circle():
    """`sam validate --lint` misses a circle through a function's own URL."""
    found = translated()["Resources"]
    graph = {
        name: set(re.findall(r'(?:"Ref": "|"Fn::GetAtt": \["|\$\{)(\w+)', json.dumps(r))) & set(found)
        for name, r in found.items()
    }
    assert "Worker" in graph["Tick"]
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(found)
