// Code that verifies a webhook, by language.

export const BY_SECRET = {
  Python: `# pip install standardwebhooks
from standardwebhooks import Webhook

def verified(secret, headers, body):
    # Raises WebhookVerificationError unless it is genuine.
    return Webhook(secret).verify(body, headers)`,
  JavaScript: `// npm install standardwebhooks
import { Webhook } from "standardwebhooks";

export function verified(secret, headers, body) {
  // Throws unless it is genuine.
  return new Webhook(secret).verify(body, headers);
}`,
  "Any other": `key      = base64_decode(secret without "whsec_")
signed   = webhook-id + "." + webhook-timestamp + "." + body
expected = "v1," + base64_encode(hmac_sha256(key, signed))

It is genuine if one of the values in webhook-signature, which
spaces separate, equals expected. Compare them in constant time.
Refuse it if webhook-timestamp is over five minutes from now.`,
};

export const BY_PUBLIC_KEY = {
  Python: `# pip install 'standardwebhooks[asymmetric]>=1.4.2'
from standardwebhooks import WebhookAsymmetric

def verified(endpoint_id, public_keys, headers, body):
    # Raises WebhookVerificationError unless it is genuine.
    return WebhookAsymmetric(endpoint_id, public_keys).verify(body, headers)`,
  JavaScript: `// npm install standardwebhooks@^1.4.2
import { WebhookAsymmetric } from "standardwebhooks";

export function verified(endpointId, publicKeys, headers, body) {
  // Throws unless it is genuine.
  return new WebhookAsymmetric(endpointId, publicKeys).verify(body, headers);
}`,
  "Any other": `key    = base64_decode(public key without "whpk_")
signed = sha256(endpoint ID + "." + webhook-id + "." + webhook-timestamp + "." + body)

Spaces separate the values in webhook-signature. It is genuine if one is
"v2a," and then the base64 of an Ed25519 signature of signed, by one of the keys.
Refuse it if webhook-timestamp is over five minutes from now.`,
};

export const FROM_AWS = {
  Python: `# pip install standardwebhooks
import base64, hmac, json
from datetime import datetime, timezone
from standardwebhooks import Webhook, WebhookVerificationError

def from_queue(secret, message):
    # One of receive_message(MessageAttributeNames=["All"], ...)["Messages"]
    headers = {name: one["StringValue"] for name, one in message["MessageAttributes"].items()}
    is_base64 = headers.get("content-transfer-encoding") == "base64"
    return verified(secret, headers, base64.b64decode(message["Body"]) if is_base64 else message["Body"])

def from_bus(secret, event):
    return verified(secret, event["detail"]["headers"], event["detail"]["body"])

def verified(secret, headers, body):
    sent_at = datetime.fromtimestamp(int(headers["webhook-timestamp"]), timezone.utc)
    expected = Webhook(secret).sign(headers["webhook-id"], sent_at, body).encode()
    if not any(hmac.compare_digest(expected, one) for one in headers["webhook-signature"].encode().split()):
        raise WebhookVerificationError("No matching signature found")
    return json.loads(body)`,
  JavaScript: `// npm install standardwebhooks
import { timingSafeEqual } from "node:crypto";
import { Webhook } from "standardwebhooks";

export function fromQueue(secret, message) {
  // One of the Messages of ReceiveMessage, with MessageAttributeNames: ["All"]
  const attributes = Object.entries(message.MessageAttributes);
  const headers = Object.fromEntries(attributes.map(([name, one]) => [name, one.StringValue]));
  const encoding = headers["content-transfer-encoding"] === "base64" ? "base64" : "utf8";
  return verified(secret, headers, Buffer.from(message.Body, encoding).toString());
}

export const fromBus = (secret, event) => verified(secret, event.detail.headers, event.detail.body);

function verified(secret, headers, body) {
  const sentAt = new Date(headers["webhook-timestamp"] * 1000);
  const expected = Buffer.from(new Webhook(secret).sign(headers["webhook-id"], sentAt, body));
  const given = headers["webhook-signature"].split(" ").map((one) => Buffer.from(one));
  if (!given.some((one) => one.length === expected.length && timingSafeEqual(one, expected))) {
    throw new Error("No matching signature found");
  }
  return JSON.parse(body);
}`,
  "Any other": `From a queue: headers = the message's attributes
              body    = the message's body, decoded from base64
                        if content-transfer-encoding is "base64"
From a bus:   headers = detail.headers
              body    = detail.body

Then check either signature as for a request, but not the age of webhook-timestamp.`,
};
