"""`hookledger doctor`'s checks of what statistics and the export rest on."""

import json
from collections.abc import Iterator

from botocore.exceptions import BotoCoreError, ClientError

from hookledger.adapters.s3 import S3Bucket
from hookledger.cli.deployment.findings import Finding
from hookledger.cli.deployment.stack import Deployment
from hookledger.cli.deployment.tables import stream_label
from hookledger.engine.export import write_probe
from hookledger.model.feed import PROBE, ExportError

STOPPED = "so statistics and the export have stopped"


def check_stream(deployed: Deployment) -> Iterator[Finding]:
    name, function = deployed.outputs["TableName"], deployed.outputs.get("FeedFunction")
    deploy = f"`make deploy STACK={deployed.name}`"
    if function is None:
        yield Finding("warning", "The stack is of a release that has no statistics.", f"Run {deploy}.")
        return
    table = deployed.aws("dynamodb").describe_table(TableName=name)["Table"]
    if not stream_label(table):
        remedy = f"Run `hookledger table prepare {name} --stack {deployed.name}`, and then {deploy}."
        if not deployed.parameters["ExistingTable"]:
            remedy = "See 'When the stream was turned off' in docs/production.md."
        yield Finding("failed", f"The table has no stream of new and old images, {STOPPED}.", remedy)
        return
    triggers = deployed.aws("lambda").list_event_source_mappings(FunctionName=function)["EventSourceMappings"]
    trigger = next((one for one in triggers if one["EventSourceArn"] == table["LatestStreamArn"]), None)
    if trigger is None:
        remedy = f"Run {deploy}, which looks up ExistingTableStream."
        if not deployed.parameters["ExistingTable"]:
            remedy = "See 'When the stream was turned off' in docs/production.md."
        yield Finding("failed", f"The Feed function does not read the table's stream, {STOPPED}.", remedy)
    elif trigger["State"] in ("Disabled", "Disabling"):
        remedy = f"Run `aws lambda update-event-source-mapping --uuid {trigger['UUID']} --enabled`."
        yield Finding("failed", f"The Feed function's trigger is disabled, {STOPPED}.", remedy)
    elif (result := trigger.get("LastProcessingResult", "")).startswith("PROBLEM"):
        remedy = "Read the Feed function's log. Nothing is lost if you mend it within 24 hours."
        yield Finding("failed", f"The Feed function's last batch ended with {result}", remedy)
    else:
        yield Finding("ok", "The Feed function reads the table's stream.")


def check_export(deployed: Deployment) -> Iterator[Finding]:
    bucket = deployed.parameters.get("ExportBucket")
    if not bucket:
        yield Finding("skipped", "The export was not checked, as the stack has no ExportBucket.")
        return
    refusal, writer = _functions_refusal(deployed), "The Feed function"
    is_asked = refusal is not None
    if not is_asked:
        refusal, writer = _own_refusal(deployed, bucket), "Your credentials"
    if refusal:
        remedy = (
            f"Check that it exists, and that its policy and its KMS key admit {deployed.outputs['FeedRole']}."
            " Statistics wait for the export, unless you deploy with ExportBucket=."
        )
        yield Finding("failed", f"{writer} cannot write to the bucket {bucket}. {refusal}", remedy)
    elif is_asked:
        yield Finding("ok", f"The Feed function wrote to the export's bucket, {bucket}.")
    else:
        what = f"You can write to the export's bucket, {bucket}, but the Feed function could not be asked to."
        yield Finding(
            "warning", what, "Run it with credentials that may invoke that function, and read its log."
        )


def _functions_refusal(deployed: Deployment) -> str | None:
    """Empty if it wrote, under its own role. None if it gave no answer."""
    try:
        invoked = deployed.aws("lambda").invoke(
            FunctionName=deployed.outputs["FeedFunction"], Payload=json.dumps(PROBE).encode()
        )
        return str(json.load(invoked["Payload"])["refusal"])
    except (BotoCoreError, ClientError, ValueError, TypeError, KeyError):
        return None


def _own_refusal(deployed: Deployment, bucket: str) -> str:
    try:
        write_probe(S3Bucket(deployed.aws("s3"), bucket, deployed.name))
    except ExportError as error:
        return str(error)
    return ""
