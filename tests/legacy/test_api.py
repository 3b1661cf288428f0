"""Setting a subscriber's body and legacy signature, and who may see that signature's secret."""

import logging

import pytest

from hookledger.model.times import HOUR, MINUTE
from hookledger.views import MASK
from tests.kit.calls import NEW, put, refusal
from tests.kit.tenants import in_table, key, tenant

LEGACY = {"header": "X-Old", "scheme": "hex", "secret": "PLANTED"}
MASKED = LEGACY | {"secret": MASK}
OLD = NEW | {"body": "data", "legacy_signature": LEGACY}


def settings(world):
    found = world.api("GET", "/v1/subscribers/a").ok()
    return found["body"], found["legacy_signature"]


def secret(world, **options):
    return world.api("GET", "/v1/subscribers/a/secret", **options)


def test_what_is_left_out_is_kept_and_null_clears_it(world):
    assert (put(world, NEW).status, settings(world)) == (201, ("envelope", None))
    assert secret(world).ok()["legacy_secret"] is None
    put(world, OLD).ok()
    put(world, {"url": "https://elsewhere.test/a", "topics": ["other"]}).ok()
    assert (settings(world), secret(world).ok()["legacy_secret"]) == (("data", MASKED), "PLANTED")
    put(world, {"legacy_signature": None}).ok()
    assert (settings(world), in_table(world, ["PLANTED"])) == (("data", None), set())
    put(world, {"body": None}).ok()
    assert settings(world) == ("envelope", None)


def test_a_subscriber_with_neither_stores_nothing_of_them(world):
    put(world, NEW | {"body": "envelope", "legacy_signature": None}).ok()
    assert in_table(world, ["envelope", "legacy", "body_changed_at"]) == set()


def test_it_says_when_the_body_last_changed(world):
    assert put(world, OLD).ok()["body_changed_at"] is None
    world.advance(MINUTE)
    changed_at = put(world, {"body": "envelope"}).ok()["body_changed_at"]
    assert changed_at == "2030-03-17T17:48:00Z"
    world.advance(MINUTE)
    assert put(world, {"body": "envelope"}).ok()["body_changed_at"] == changed_at


def test_the_mask_that_was_read_does_not_become_the_secret(world):
    read = put(world, OLD).ok()["legacy_signature"]
    answer = put(world, {"legacy_signature": read})
    assert refusal(answer) == (422, "legacy_signature.secret")
    assert "leave legacy_signature out" in answer.text
    assert secret(world).ok()["legacy_secret"] == "PLANTED"


@pytest.mark.parametrize(
    ("part", "value"),
    [
        *(("header", one) for one in ["", "X Old", "X-Old:", "X\r\nY", "Xé", "X" * 129, None]),
        *(("header", one) for one in ["Webhook-Signature", "webhook-test", "Content-Type", "HOST"]),
        *(("scheme", one) for one in ["sha1", "HEX", None]),
        *(("secret", one) for one in ["", "PLANTED" * 147, "PLANTED" + "é" * 509, 12345, None]),
    ],
)
def test_a_bad_part_is_refused_by_name_and_the_secret_is_not_quoted(world, part, value):
    answer = put(world, NEW | {"legacy_signature": LEGACY | {part: value}})
    assert refusal(answer) == (422, f"legacy_signature.{part}")
    assert "PLANTED" not in answer.text


def test_other_bad_values_are_refused(world):
    assert refusal(put(world, NEW | {"body": "raw"})) == (422, "body")
    assert refusal(put(world, NEW | {"legacy_signature": "PLANTED"})) == (422, "legacy_signature")
    assert refusal(put(world, NEW | {"legacy_signature": {}})) == (422, "legacy_signature.header")
    half_a_character = put(world, NEW | {"legacy_signature": LEGACY | {"secret": "PLANTED\ud800"}})
    assert (half_a_character.status, "PLANTED" in half_a_character.text) == (400, False)


def test_its_header_cannot_be_one_of_the_subscribers_own_whichever_comes_first(world):
    own = {"headers": {"x-OLD": "1"}}
    assert refusal(put(world, OLD | own)) == (422, "legacy_signature.header")
    put(world, NEW | own).ok()
    assert refusal(put(world, OLD)) == (422, "legacy_signature.header")
    put(world, OLD | {"headers": {}}).ok()
    assert refusal(put(world, own)) == (422, "headers")
    put(world, own | {"legacy_signature": None}).ok()


def test_only_an_audited_read_of_the_secret_gives_it(world, caplog):
    caplog.set_level(logging.INFO)
    batch = {"subscribers": [OLD | {"id": "b"}, OLD | {"id": "c", "url": "ftp://c"}]}
    world.receivers.script("a", 500)
    answers = [
        world.api("POST", "/v1/subscribers/batch", batch | {"dry_run": True}),
        world.api("POST", "/v1/subscribers/batch", batch),
        world.api("POST", "/v1/subscribers", OLD),
        put(world, OLD),
        put(world, OLD),
        world.api("POST", "/v1/subscribers/a/rotate-secret", {"overlap_seconds": 0}),
    ]
    world.send()
    world.advance(HOUR)
    answers += [world.api("GET", f"/v1/subscribers{path}") for path in ("", "/a", "/a/attempts")]
    answers += [world.api("DELETE", "/v1/subscribers/b"), world.api("GET", "/v1/audit")]
    seen = [answer.ok() for answer in answers], [vars(one) for one in caplog.records], world.published
    assert all(seen)
    assert "PLANTED" not in repr([seen, world.receivers.posts])

    assert secret(world, bearer=key(world, "read")).status == 403
    assert secret(world).ok()["legacy_secret"] == "PLANTED"
    reads = [one for one in world.listed("/v1/audit") if one["action"] == "get_secret"]
    assert [one["target"] for one in reads] == ["a"]


def test_a_tenants_key_has_them_for_its_own_subscribers_only(world):
    for name in ("acme", "bolt"):
        tenant(world, name)
    put(world, OLD | {"tenant": "acme"}).ok()
    acme, bolt, change = key(world, tenant="acme"), key(world, tenant="bolt"), {"legacy_signature": None}
    assert (secret(world, bearer=bolt).status, put(world, change, bearer=bolt).status) == (404, 404)
    reader = key(world, "read", tenant="acme")
    assert (secret(world, bearer=reader).status, put(world, change, bearer=reader).status) == (403, 403)
    assert secret(world, bearer=acme).ok()["legacy_secret"] == "PLANTED"
    put(world, change | {"body": "envelope"}, bearer=acme).ok()
    assert settings(world) == ("envelope", None)
    assert world.api("POST", "/v1/subscribers", OLD, acme).ok()["legacy_signature"] == MASKED
