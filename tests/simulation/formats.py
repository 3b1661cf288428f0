"""The body and legacy signature that a subscriber is given, and its receiver's own check of them."""

import base64
import hashlib
import hmac

SCHEMES = ["hex", "sha256=hex", "base64", "timestamped"]
USUAL_HEADERS = {
    "webhook-id",
    "webhook-timestamp",
    "webhook-signature",
    "webhook-test",
    "X-Token",
    "traceparent",
}


def any_format(random):
    """Each setting is the default two times in three."""
    legacy = {
        "header": random.choice(["X-Old", "X-Older"]),
        "scheme": random.choice(SCHEMES),
        "secret": f"clé {random.getrandbits(32)}",
    }
    return {
        "body": random.choice(["envelope", "envelope", "data"]),
        "legacy_signature": random.choice([None, None, legacy]),
    }


def has_format(attempt, body, legacy_signature):
    others = {name: value for name, value in attempt.headers.items() if name not in USUAL_HEADERS}
    return attempt.format == body and others == (
        _signed(attempt, **legacy_signature) if legacy_signature else {}
    )


def _signed(attempt, header, scheme, secret):
    timestamp = attempt.headers["webhook-timestamp"]
    plain = hmac.new(secret.encode(), attempt.raw, hashlib.sha256)
    timed = hmac.new(secret.encode(), timestamp.encode() + b"." + attempt.raw, hashlib.sha256)
    values = {
        "hex": plain.hexdigest(),
        "sha256=hex": "sha256=" + plain.hexdigest(),
        "base64": base64.b64encode(plain.digest()).decode(),
        "timestamped": f"t={timestamp},v1={timed.hexdigest()}",
    }
    return {header: values[scheme]}
