"""Standard Webhooks' JavaScript library verifies both signatures of a webhook as it arrives."""

import json
import subprocess

import httpx

from hookledger.local.server import HttpResponse, serving
from tests.kit.processes import ROOT, dev
from tests.kit.sockets import eventually

VERIFY = """
import { readFileSync } from "node:fs";
import { Webhook, WebhookAsymmetric, WebhookVerificationError } from "standardwebhooks";

const { secret, endpointIds, publicKeys, body, headers } = JSON.parse(readFileSync(0, "utf8"));
const verdicts = [];
const asymmetric = endpointIds.map((id) => new WebhookAsymmetric(id, publicKeys));
for (const verifier of [new Webhook(secret), ...asymmetric]) {
  try {
    verdicts.push((await verifier.verify(body, headers)).data);
  } catch (error) {
    if (!(error instanceof WebhookVerificationError)) throw error;
    verdicts.push("refused");
  }
}
console.log(JSON.stringify(verdicts));
"""


def test_a_webhook_verifies_by_either_signature_and_only_at_its_own_endpoint():
    posts = []
    with serving(lambda request: posts.append(request) or HttpResponse(200)) as url, dev() as stack:
        bearer = {"authorization": f"Bearer {stack.env['HOOKLEDGER_API_KEY']}"}
        with httpx.Client(base_url=stack.env["HOOKLEDGER_URL"], headers=bearer, trust_env=False) as api:
            fields = {"url": url, "asymmetric_signature": True}
            own, other = (
                api.put(f"/v1/subscribers/{one}", json=fields | {"topics": [one]}).json() for one in "ab"
            )
            keys = api.get("/v1/signing-keys").json()["items"]
        stack.client.publish("a", "k", 1, "x", "Zürich 🚚")
        (post,) = eventually(lambda: posts)
    given = {
        "secret": own["secret"],
        "endpointIds": [own["endpoint_id"], other["endpoint_id"]],
        "publicKeys": [one["public_key"] for one in keys],
        "body": post.body.decode(),
        "headers": dict(post.headers),
    }
    ran = subprocess.run(
        ["node", "--input-type=module", "-e", VERIFY],
        cwd=ROOT / ".tools/typescript",
        input=json.dumps(given),
        capture_output=True,
        encoding="utf-8",
        timeout=60,
    )
    assert ran.returncode == 0, ran.stderr
    assert json.loads(ran.stdout) == ["Zürich 🚚", "Zürich 🚚", "refused"]
