"""The translated template, deployed to a ministack server that enforces IAM.

The functions run in this process, each from its own environment and under its own role. Their URLs and
Infrai are loopback servers.
"""

import contextlib
import functools
import io
import json
import zipfile
from dataclasses import replace

import boto3

from hookledger.adapters.aws import CLIENT_CONFIG, LambdaInvoker
from hookledger.adapters.clock import SystemClock
from hookledger.handlers import tick, worker
from hookledger.handlers.api import app
from hookledger.handlers.environment import services_from
from hookledger.local.infrai import InfraiStandIn
from hookledger.local.lambdas import Workers, function_url
from hookledger.local.server import serving
from hookledger.model.addresses import Guard
from hookledger.model.times import HOUR
from tests.kit.sockets import eventually
from tests.kit.template import resources, translated

ROOT_KEYS = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
INFRAI_KEY = "infrai-key"
PARAMETERS = {
    "AllowedNetworks": "127.0.0.0/8",
    "ChunkSize": "2",
    "RetrySchedule": "0.1",
    "HorizonSeconds": "1",
}


def client(endpoint, service, keys=ROOT_KEYS):
    return boto3.Session(region_name="us-east-1", **keys).client(
        service, endpoint_url=endpoint, config=CLIENT_CONFIG
    )


class Deployed:
    def __init__(self, endpoint, name):
        self.endpoint, self.name = endpoint, name
        self.aws = functools.cache(functools.partial(client, endpoint))
        self.stand_in = None
        self.calls = {"Tick": [], "Worker": [], "Api": []}  # each role's requests to AWS
        self.keys, self.services, self.apps = {}, {}, {}

    def deploy(self, urls):
        code = io.BytesIO()
        with zipfile.ZipFile(code, "w") as archive:
            archive.writestr("app.py", "def handler(event, context): pass")
        self.aws("s3").create_bucket(Bucket="bucket")
        self.aws("s3").put_object(Bucket="bucket", Key="key", Body=code.getvalue())
        text = json.dumps(translated())
        for secret in resources(
            "SecretsManager::Secret"
        ):  # a Ref is the ARN in AWS, but the name in ministack
            text = text.replace(json.dumps({"Ref": secret}), json.dumps({"Fn::GetAtt": [secret, "Id"]}))
        template = json.loads(text)
        # ministack has no metric math, so alarms and the dashboard are left to test_alarms.py.
        template["Resources"] = {
            n: r for n, r in template["Resources"].items() if "CloudWatch" not in r["Type"]
        }
        del template["Outputs"]["DashboardUrl"]
        for function, url in urls.items():
            template["Outputs"][f"{function}Url"]["Value"] = url + "/"
        self.aws("s3").put_object(Bucket="bucket", Key=self.name, Body=json.dumps(template))
        formation = self.aws("cloudformation")
        formation.create_stack(
            StackName=self.name,
            TemplateURL=f"{self.endpoint}/bucket/{self.name}",
            Parameters=[
                {"ParameterKey": name, "ParameterValue": value} for name, value in PARAMETERS.items()
            ],
            Capabilities=["CAPABILITY_IAM"],
        )

        def finished():
            (stack,) = formation.describe_stacks(StackName=self.name)["Stacks"]
            return None if stack["StackStatus"].endswith("IN_PROGRESS") else stack

        stack = eventually(finished)
        events = formation.describe_stack_events(StackName=self.name)["StackEvents"]
        assert [e["ResourceStatusReason"] for e in events if e["ResourceStatus"] == "CREATE_FAILED"] == []
        self.outputs = {one["OutputKey"]: one["OutputValue"] for one in stack["Outputs"]}
        # ministack's CloudFormation ignores ExcludePunctuation, which is what makes this key valid base64.
        rules = resources("SecretsManager::Secret")["TickKey"]["GenerateSecretString"]
        key = self.aws("secretsmanager").get_random_password(
            **{name: rules[name] for name in ("PasswordLength", "ExcludePunctuation")}
        )["RandomPassword"]
        self.aws("secretsmanager").put_secret_value(
            SecretId=self.outputs["TickSecret"], SecretString=json.dumps({"current": key})
        )

    def physical(self, resource):
        found = self.aws("cloudformation").describe_stack_resource(
            StackName=self.name, LogicalResourceId=resource
        )
        return found["StackResourceDetail"]["PhysicalResourceId"]

    def as_role(self, function, service):
        made = client(self.endpoint, service, self.keys[function])
        made.meta.events.register(
            "provide-client-params",
            lambda params, model, **_: self.calls[function].append((model.name, params)),
        )
        return made

    def start(self, function, infrai_url):
        configuration = self.aws("lambda").get_function_configuration(FunctionName=self.physical(function))
        role = self.aws("sts").assume_role(RoleArn=configuration["Role"], RoleSessionName="test")[
            "Credentials"
        ]
        self.keys[function] = {
            "aws_access_key_id": role["AccessKeyId"],
            "aws_secret_access_key": role["SecretAccessKey"],
            "aws_session_token": role["SessionToken"],
        }
        environment = configuration["Environment"]["Variables"]
        environment |= {"HOOKLEDGER_INFRAI_URL": infrai_url, "HOOKLEDGER_TICK_SECONDS": "0.002"}
        services = services_from(environment, functools.partial(self.as_role, function))
        # No metrics on the commands' standard output, and no way out of loopback.
        self.services[function] = replace(
            services, stack=None, guard=Guard(services.guard.allowed_networks, allow_public=False)
        )
        return self.services[function], environment


@contextlib.contextmanager
def deployed(endpoint, name, dialect=None):
    stack = Deployed(endpoint, name)
    stack.stand_in = InfraiStandIn(SystemClock(), INFRAI_KEY, HOUR, dialect)  # it ticks only when triggered
    with contextlib.ExitStack() as parts:
        stack.infrai_url = parts.enter_context(serving(stack.stand_in)) + "/v1"
        urls = {
            f: parts.enter_context(serving(lambda request, f=f: stack.apps[f](request)))
            for f in ("Tick", "Api")
        }
        stack.deploy(urls)
        services, _ = stack.start("Worker", stack.infrai_url)
        stack.workers = Workers(functools.partial(worker.handle, services, worker.http_sender(services)), 60)
        parts.callback(stack.workers.close)

        services, environment = stack.start("Tick", stack.infrai_url)
        lambdas = stack.as_role("Tick", "lambda")

        def to_the_real_worker(params, **_):
            """ministack judges the call and the event goes to the worker here; its own copy is not run."""
            stack.workers.invoke_with(json.loads(params["Payload"]))
            params["InvocationType"] = "DryRun"

        lambdas.meta.events.register("provide-client-params.lambda.Invoke", to_the_real_worker)
        invoker = LambdaInvoker(lambdas, environment["HOOKLEDGER_WORKER"])
        stack.invoker = invoker
        stack.apps["Tick"] = function_url(functools.partial(tick.handle, services, invoker))
        stack.apps["Api"] = function_url(
            functools.partial(app.handle, stack.start("Api", stack.infrai_url)[0])
        )
        parts.enter_context(stack.stand_in.courier.running())
        yield stack
