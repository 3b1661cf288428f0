"""The key of asymmetric signatures, in Secrets Manager and in the functions' caches."""

import time
from datetime import UTC, datetime

import httpx
import time_machine
from standardwebhooks import WebhookAsymmetric

from hookledger.local.server import HttpResponse, serving
from hookledger.model.asymmetric import public_key
from tests.kit.sockets import eventually


def call(stack, method, path, body=None):
    headers = {"authorization": f"Bearer {stack.secret('Api')['current']}"}
    url = stack.outputs["ApiUrl"] + path
    return httpx.request(method, url, json=body, headers=headers, trust_env=False).raise_for_status().json()


def listed(stack):
    return [one["public_key"] for one in call(stack, "GET", "v1/signing-keys")["items"]]


def test_whatever_a_worker_has_cached_verifies_throughout_the_quickest_rotation(deploy, monkeypatch):
    stack, posts = deploy(Queue="sqs"), []
    with serving(lambda request: posts.append(request) or HttpResponse(200)) as url:
        fields = {"url": url, "topics": ["t"], "asymmetric_signature": True}
        endpoint_id = call(stack, "PUT", "v1/subscribers/a", fields)["endpoint_id"]
        call(stack, "POST", "v1/events", {"topic": "t", "key": "k", "version": 1, "type": "x", "data": {}})
        (post,) = eventually(lambda: posts)
    (old,) = listed(stack)
    assert WebhookAsymmetric(endpoint_id, [old]).verify(post.body, dict(post.headers))["version"] == 1

    assert "360 s more" in stack.run("rotate signing --overlap-seconds 0").ok()
    rotated_at, ring = time.time(), stack.secret("Signing")
    assert "Nothing was changed" in stack.run("rotate api signing --overlap-seconds 0").err
    assert (stack.secret("Signing"), "previous" in stack.secret("Api")) == (ring, False)

    signed_at = datetime.now(UTC)  # ministack's clock does not travel, and it checks a request's time
    for signer in ("botocore.auth", "botocore.crt.auth"):
        monkeypatch.setattr(f"{signer}.get_current_datetime", lambda **_: signed_at)
    new, fetched, signing = public_key(ring["current"]), {-1: [old]}, {}
    for second in (0, 150, 301, 350, 361, 700):
        with time_machine.travel(rotated_at + second):
            fetched[second] = listed(stack)
            signing[second] = [public_key(one) for one in stack.services["Worker"].secrets.keys("signing")]
    assert (signing[0], fetched[0]) == ([old], [new, old])
    assert (signing[361], fetched[361]) == ([new], [new])
    for second, keys in signing.items():
        in_use = [one for at, one in fetched.items() if second - 300 <= at <= second]
        assert all(set(keys) & set(one) for one in in_use), second
    with time_machine.travel(rotated_at + 701):
        stack.run("rotate signing").ok()
        assert listed(stack)[1:] == [new]


def test_doctor_gives_the_public_key_and_says_when_there_is_none(deploy):
    stack = deploy(Queue="sqs")
    assert listed(stack)[0] in stack.run("doctor --wait-seconds 0").out
    stack.aws("secretsmanager").put_secret_value(SecretId=stack.outputs["SigningSecret"], SecretString="junk")
    assert "SigningKey holds no key" in stack.run("doctor --wait-seconds 0").out
    stack.run("rotate signing").ok()
    assert len(listed(stack)) == 1
